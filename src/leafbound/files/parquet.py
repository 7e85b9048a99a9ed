"""A Parquet file or folder as one table, in runs of row groups that can be read apart."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from leafbound.files.sources import BLOCK_CELLS, Block, Source, gather, reading

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_FOLDER_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.date32())


class Run(NamedTuple):
    path: str
    first_row: int
    row_groups: list[int]
    schema: pa.Schema  # of the whole table
    stated: dict[str, pa.Scalar]  # the columns that a path such as year=2020/part.parquet states

    @property
    def place(self) -> str:
        return f"{self.path}, after its first {self.first_row:,} rows" if self.first_row else self.path

    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        """These columns, in the whole table's types and in bounded memory."""
        schema = pa.schema(map(self.schema.field, names))
        with (
            reading(self.path, "Parquet"),
            pq.ParquetFile(pa.OSFile(self.path), pre_buffer=False, buffer_size=1 << 16) as file,
        ):
            stored = set(file.schema_arrow.names)
            if absent := [name for name in names if name not in stored and name not in self.stated]:
                raise ValueError(f"In {self.path}: There is no column {absent[0]!r}. Give all files the same columns.")
            wanted = [name for name in names if name in stored]
            for batch in file.iter_batches(max(1, BLOCK_CELLS // len(names)), self.row_groups, wanted):
                columns = [
                    batch[name] if name in stored else pa.repeat(self.stated[name], len(batch)) for name in names
                ]
                yield pa.table(columns, names).cast(schema)

    def read(self, names: list[str]) -> pa.Table:
        return pa.concat_tables(self.batches(names))


def open_parquet(path: Path) -> tuple[list[str], list[Run]]:
    """The columns' names, and the runs in the table's order. Only the files' footers are read."""
    if not path.exists():
        raise ValueError(f"There is no file or folder {path}.")
    with reading(path, "Parquet"):
        fragments = ds.dataset(path.absolute(), pa.schema([]), "parquet").get_fragments()
    # Natural order, so that part.10 follows part.9.
    files = sorted(fragments, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.path))
    if not files:
        raise ValueError(f"{path} holds no Parquet table.")
    stored = pa.schema([])
    for file in files:
        with reading(file.path, "Parquet, like the table's other files" if stored else "Parquet"):
            stored = pa.unify_schemas([stored, file.physical_schema], promote_options="permissive")
    types = dict(zip(stored.names, stored.types, strict=True))
    stated = _folder_columns([Path(file.path).relative_to(path.absolute()).parent for file in files])
    schema = pa.schema(types | {name: values.type for name, values in stated.items() if name not in types})
    runs = []
    for k, file in enumerate(files):
        first, rows, run, values = 0, 0, [], {name: column[k] for name, column in stated.items()}
        for group in (groups := [group for group in file.row_groups if group.num_rows]):
            rows += group.num_rows
            run.append(group.id)
            if rows * len(schema) >= BLOCK_CELLS or group is groups[-1]:
                runs.append(Run(file.path, first, run, schema, values))
                first, rows, run = first + rows, 0, []
    return schema.names, runs


def parquet_source(path: Path) -> Source:
    names, runs = open_parquet(path)

    def chunks() -> Iterator[Block]:
        done = 0
        for cells in (cells for run in runs for cells in run.batches(names)):
            yield Block(cells, np.arange(len(cells)) + done + 1)
            done += len(cells)

    return Source(str(path), names, lambda: gather(chunks(), path), [], is_text=False)


def _folder_columns(folders: list[Path]) -> dict[str, pa.Array]:
    """The value that each folder's name=value parts give each name. A leading zero, as in 00501, marks a label."""
    keys = [dict(unquote(part).split("=", 1) for part in folder.parts if "=" in part) for folder in folders]
    columns = {}
    for name in dict.fromkeys(chain(*keys)):
        text = pa.array([None if (value := each.get(name)) == _NO_VALUE else value for each in keys], pa.string())
        columns[name] = text
        for stored in () if pc.match_substring_regex(text, r"^0[\dxX]").true_count else _FOLDER_TYPES:
            with suppress(pa.ArrowInvalid):
                columns[name] = text.cast(stored)
                break
    return columns
