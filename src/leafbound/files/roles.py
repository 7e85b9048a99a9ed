"""What each column is for: the roles that a user gives, and the identifiers and groups that a table shows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.docstrings import documented
from leafbound.features.grouping import Grouping, likely_groups
from leafbound.features.names import is_named_like_id, is_named_like_row_number
from leafbound.features.schema import learn_schema
from leafbound.runtime.limits import check_limit
from leafbound.spelling import listing

# pandas and Dask store an unnamed index under these names. In a sorted table it would give y away.
_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class Roles:
    features: list[str]
    target: str
    weights: str | None
    groups: list[str]
    exposure: str | None = None
    time: str | None = None
    treatment: str | None = None
    instrument: str | None = None
    propensity: str | None = None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.features, self.target, *self.arguments.values(), *self.groups]))

    @property
    def arguments(self) -> dict[str, str]:
        """The single columns that are in use, under the names by which `fit` takes them."""
        named = {name: getattr(self, name) for name in ("exposure", "time", "treatment", "instrument", "propensity")}
        return {argument: name for argument, name in ({"sample_weight": self.weights} | named).items() if name}


def assign_roles(names: Sequence[str], target: str, features: Any, weights: str | None, groups: Any) -> Roles:
    """Each role is given by exact names. By default, the features are the columns that have no other role."""
    known = Counter(names)

    def find(role: str, given: Any) -> list[str]:
        wanted = () if given is None else given if isinstance(given, list | tuple) else [given]
        for name in wanted:
            if not isinstance(name, str):
                raise TypeError(f"Give {role} by column name, not as a {type(name).__name__}.")
            if name not in known:
                raise ValueError(f"{role} names {name!r}, and there is no such column among {listing(names)}.")
        return list(dict.fromkeys(wanted))

    (target,), weighting, grouping = find("target", [target]), find("weights", weights), find("groups", groups)
    if len(weighting) > 1:
        raise ValueError(f"weights must name one column, got {weights!r}.")
    taken = {target, *weighting, *grouping, *filter(_STORED_INDEX.fullmatch, names)}
    chosen = [name for name in known if name not in taken] if features is None else find("features", features)
    if target in (*chosen, *weighting, *grouping):
        raise ValueError(f"The target {target!r} cannot also be a feature, the weights or a group.")
    check_limit("columns", len(chosen))
    return Roles(chosen, target, next(iter(weighting), None), grouping)


def find_identifiers(table: pa.Table) -> dict[str, str]:
    """The columns that only tell rows apart, each with the reason for thinking so.

    Numbers need a telling name as well, because a year or a price may also differ in every row.
    """
    reasons = {}
    for name, column in zip(table.column_names, table.itercolumns(), strict=True):
        numbers_rows, identifies = is_named_like_row_number(name), is_named_like_id(name)
        is_text = column.type == pa.string()
        if not (is_text or ((numbers_rows or identifies) and _is_whole(column))):
            continue
        distinct = pc.count_distinct(column).as_py()
        if numbers_rows and distinct == len(table):
            reasons[name] = "it is named like a row number and differs in every row"
        elif identifies and distinct >= 0.9 * len(table):
            reasons[name] = f"it is named like an ID and has {distinct:,} values in {len(table):,} rows"
        elif is_text and distinct == len(table) - column.null_count >= 20:
            reasons[name] = "its text never repeats, so nothing can be learnt from it"
    return reasons


@documented
def find_grouping(table: pa.Table) -> Grouping | None:
    """Columns whose values repeat in small clusters, if any.

    Parameters
    ----------
    table : Arrow table
        The features only, without the target.

    Returns
    -------
    Grouping or None
        The `columns`, and the number of `groups` that they make.

    Examples
    --------
    >>> table.to_csv("study.csv", index=False)
    >>> find_grouping(read_table("study.csv", drop=["y"]).values) is None
    True
    """
    return likely_groups(*learn_schema(table))


def group_numbers(table: pa.Table) -> np.ndarray:
    """Numbers from 0 that are equal where whole rows are. A missing value equals another."""
    numbers = np.zeros(len(table), np.int64)
    for column in table.itercolumns():
        coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        numbers = np.unique(numbers * len(coded.dictionary) + coded.indices.to_numpy(), return_inverse=True)[1]
    return numbers


def _is_whole(column: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(column.type):
        return bool(pc.all(pc.equal(pc.floor(column), column)).as_py())
    return pa.types.is_integer(column.type)
