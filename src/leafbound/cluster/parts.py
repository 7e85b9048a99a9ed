"""A large table as parts, each of which one task can read."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from leafbound.cluster.clients import later
from leafbound.features.columns import Column, read_column
from leafbound.features.encoding import as_numbers
from leafbound.runtime.arrays import Floats
from leafbound.runtime.limits import check_limit

_CELLS_PER_PART = 2_000_000
# pandas and Dask store an unnamed index under these names. In a sorted table it would give y away.
_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class Part(NamedTuple):
    place: str  # what an error calls it
    frame: Any  # a task that reads it


@dataclass(frozen=True)
class Roles:
    """What each column is for, by name."""

    features: tuple[str, ...]
    target: str
    weights: str | None
    groups: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        weights = [] if self.weights is None else [self.weights]
        return list(dict.fromkeys([*self.features, self.target, *weights, *self.groups]))

    def weight(self, frame: Any) -> Floats:
        if self.weights is None:
            return np.ones(len(frame))
        column = complete_column(frame, self.weights)
        if ((weight := as_numbers(column)) < 0).any():
            column.refuse(weight < 0, "a weight cannot be negative.")
        return weight


def open_parts(data: Any, target: str, features: Any, weights: str | None, groups: Any) -> tuple[Roles, list[Part]]:
    """The parts of a Dask DataFrame, or of a Parquet file or folder, in the table's order."""
    assign = partial(_assign_roles, target=target, features=features, weights=weights, groups=groups)
    if isinstance(data, str | os.PathLike):
        dataset = _open_parquet(Path(data))
        roles = assign(_column_names(dataset))
        return roles, [part for file in dataset.get_fragments() for part in _file_parts(file, roles.names)]
    if not nw.dependencies.is_dask_dataframe(data):
        raise TypeError(
            f"data must be a Dask DataFrame or a folder of Parquet files, got a {type(data).__name__}. "
            "For a table that fits in memory, use HonestForestRegressor."
        )
    roles = assign(list(map(str, data.columns)))
    frames = data.rename(columns=str)[roles.names].to_delayed()
    return roles, [Part(f"partition {number}", frame) for number, frame in enumerate(frames)]


def leading_rows(path: Path, count: int) -> Any:
    """The start of a Parquet file or folder, as an Arrow table."""
    dataset = _open_parquet(path)
    return dataset.head(count, columns=_column_names(dataset), batch_readahead=0, fragment_readahead=0)


def column_of(frame: Any, name: str) -> Column:
    return read_column(frame[name], f"Column {name!r}")


def complete_column(frame: Any, name: str) -> Column:
    column = column_of(frame, name)
    if column.missing.any():
        column.refuse(column.missing, "drop that row, or fill it in.")
    return column


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say which part an error's row is counted in."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"In {place}: {error}") from error


def _assign_roles(names: list[str], target: str, features: Any, weights: str | None, groups: Any) -> Roles:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The table has more than one column named {repeated[0]!r}. Rename or drop the others.")
    known = set(names)

    def find(role: str, given: Any) -> tuple[str, ...]:
        wanted = () if given is None else given if isinstance(given, list | tuple) else [given]
        for name in wanted:
            if not isinstance(name, str):
                raise TypeError(f"Give {role} by column name, not as a {type(name).__name__}.")
            if name not in known:
                raise ValueError(f"{role} names {name!r}, and there is no such column among {names[:20]}.")
        return tuple(dict.fromkeys(wanted))

    (target,), weighting, grouping = find("target", [target]), find("weights", weights), find("groups", groups)
    if len(weighting) > 1:
        raise ValueError(f"weights must name one column, got {weights!r}.")
    taken = {target, *weighting, *grouping}
    chosen = tuple(name for name in names if name not in taken) if features is None else find("features", features)
    if target in (*chosen, *weighting, *grouping):
        raise ValueError(f"The target {target!r} cannot also be a feature, the weights or a group.")
    if not chosen:
        raise ValueError(f"No column is left to predict {target!r} from.")
    check_limit("columns", len(chosen))
    return Roles(chosen, target, next(iter(weighting), None), grouping)


def _open_parquet(path: Path) -> Any:
    import pyarrow.dataset

    if not path.exists():
        raise ValueError(f"There is no file or folder {path}.")
    with naming(f"{path}, which must hold only Parquet"):
        dataset = pyarrow.dataset.dataset(path.resolve(), format="parquet", partitioning="hive")
    if not dataset.files:
        raise ValueError(f"There are no Parquet files in {path}.")
    return dataset


def _column_names(dataset: Any) -> list[str]:
    return [name for name in dataset.schema.names if not _STORED_INDEX.fullmatch(name)]


def _file_parts(file: Any, names: list[str]) -> Iterator[Part]:
    """Runs of row groups. Only the file's footer is read here."""
    with naming(file.path):
        row_groups = file.row_groups
    first, rows, run = 0, 0, []
    for group in row_groups:
        rows += group.num_rows
        run.append(group.id)
        if rows * len(names) >= _CELLS_PER_PART or group is row_groups[-1]:
            place = f"{file.path}, after its first {first:,} rows" if first else file.path
            yield Part(place, later(partial(_read_run, file.path, run, names, _folder_values(file))))
            first, rows, run = first + rows, 0, []


def _folder_values(file: Any) -> dict[str, Any]:
    """The columns that a path such as year=2020/part.parquet states."""
    import pyarrow.dataset

    return pyarrow.dataset.get_partition_keys(file.partition_expression)


def _read_run(path: str, row_groups: Sequence[int], names: list[str], stated: dict[str, Any]) -> Any:
    import pyarrow as pa
    import pyarrow.parquet

    with naming(path), pyarrow.parquet.ParquetFile(path) as file:
        stored = set(file.schema_arrow.names)
        if absent := [name for name in names if name not in stored and name not in stated]:
            raise ValueError(f"There is no column {absent[0]!r}. Every file must have the same columns.")
        table = file.read_row_groups(row_groups, [name for name in names if name in stored], use_threads=False)
    return pa.table({name: table[name] if name in stored else pa.repeat(stated[name], len(table)) for name in names})
