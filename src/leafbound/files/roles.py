"""What each column is for: the roles that a user gives, and the identifiers and groups that a table shows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.runtime.limits import check_limit
from leafbound.spelling import listing

# Both are matched against a name's lower-case words, joined by single spaces.
_ROW_NUMBER = re.compile(r"unnamed( \d+)*|index( level \d+)?|idx|row ?(names?|n(o|r|um|umber))?|no|nr|obs|#")
_IDENTIFIER = re.compile(
    r"(.* )?(id|uuid|guid|identifier)|id .*"
    r"|(serial|sample|specimen|case|record|order|invoice|customer|patient|subject) ?(id|no|nr|num|number|#)"
)
# pandas and Dask store an unnamed index under these names. In a sorted table it would give y away.
_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_MOST_VARYING = 3
_MOST_PAIRS = 2_000


@dataclass(frozen=True)
class Roles:
    features: list[str]
    target: str
    weights: str | None
    groups: list[str]
    exposure: str | None = None

    @property
    def names(self) -> list[str]:
        return list(
            dict.fromkeys([*self.features, self.target, *filter(None, [self.weights, self.exposure]), *self.groups])
        )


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


@dataclass(frozen=True)
class Grouping:
    """Rows that agree in all of `columns` form `groups` groups."""

    columns: list[str]
    groups: int


def find_identifiers(table: pa.Table) -> dict[str, str]:
    """The columns that only tell rows apart, each with the reason for thinking so.

    Numbers need a telling name as well, because a year or a price may also differ in every row.
    """
    reasons = {}
    for name, column in zip(table.column_names, table.itercolumns(), strict=True):
        words, is_text = _words(name), column.type == pa.string()
        numbers_rows, identifies = _ROW_NUMBER.fullmatch(words), _IDENTIFIER.fullmatch(words)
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


def find_grouping(table: pa.Table) -> Grouping | None:
    """Columns whose values repeat in small clusters, if any. Pass the features only, without the target."""
    return _by_label(table) or _by_repeated_values(table)


def is_named_like_id(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(_words(name)))


def group_numbers(table: pa.Table) -> np.ndarray:
    """Numbers from 0 that are equal where whole rows are. A missing value equals another."""
    numbers = np.zeros(len(table), np.int64)
    for column in table.itercolumns():
        coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        numbers = np.unique(numbers * len(coded.dictionary) + coded.indices.to_numpy(), return_inverse=True)[1]
    return numbers


def _by_label(table: pa.Table) -> Grouping | None:
    """An ID that repeats, or else a category with many levels of few rows each."""
    named, unnamed = [], []
    for name, column in zip(table.column_names, table.itercolumns(), strict=True):
        is_text, identifies = column.type == pa.string(), is_named_like_id(name)
        if (is_text or (identifies and _is_whole(column))) and column.null_count < len(table) / 10:
            groups = pc.count_distinct(column, mode="all").as_py()
            if identifies and 10 <= groups < 0.9 * len(table) and len(table) <= groups**2 * 10:
                named.append(Grouping([name], groups))
            elif groups >= 50 and 1.5 <= len(table) / groups <= 10:
                unnamed.append(Grouping([name], groups))
    return max(named or unnamed, key=lambda grouping: grouping.groups, default=None)


def _by_repeated_values(table: pa.Table) -> Grouping | None:
    """All columns but a few, if together they repeat far more than chance would have them."""
    if table.num_columns < 2 or len(table) < 20:
        return None
    codes = [_codes(column) for column in table.itercolumns()]
    varying = _varying_columns(codes, min(_MOST_VARYING, (len(codes) - 1) // 2))
    names = [name for position, name in enumerate(table.column_names) if position not in varying]
    shared = [code for position, code in enumerate(codes) if position not in varying]
    sizes = np.unique(_row_hashes(shared), return_counts=True)[1]
    clustered = sizes[(sizes > 1) & (sizes <= max(20, len(table) // 10))].sum()
    if len(sizes) < 10 or clustered < len(table) / 2:
        return None
    # Discrete features repeat by chance, and go on doing so when each column is shuffled by itself.
    # Correlated ones repeat more than that, so some column must also take many values.
    rng = np.random.default_rng(0)
    order = rng.permutation(len(table))
    shuffled = _row_hashes(code[np.roll(order, rng.integers(len(order)))] for code in shared)
    if _count(shuffled) < 0.8 * len(table) or all(_count(code) < min(20, len(sizes)) for code in shared):
        return None
    return Grouping(names, len(sizes))


def _varying_columns(codes: list[np.ndarray], most: int) -> set[int]:
    """The columns, `most` at most, in which nearly equal rows often differ.

    Deal the columns into most + 1 bands. Two rows that differ in `most` columns or fewer agree in some
    whole band, so sorting by each band's hash brings such pairs together.
    """
    differences = []
    for band in range(most + 1):
        hashes = _row_hashes(codes[band :: most + 1])
        order = np.argsort(hashes)
        ties = np.flatnonzero(np.diff(hashes[order]) == 0)
        ties = ties[:: len(ties) // _MOST_PAIRS + 1]
        first, second = order[ties], order[ties + 1]
        differs = np.stack([code[first] != code[second] for code in codes], axis=1)
        differences.append(differs[differs.sum(axis=1) <= most])
    near = np.concatenate(differences)
    counts = near.sum(axis=0)
    return {int(position) for position in np.argsort(-counts)[:most] if counts[position] > len(near) / 3}


def _codes(column: pa.ChunkedArray) -> np.ndarray:
    """Integers that are equal where the values are."""
    if column.type == pa.float64():
        return column.to_numpy().view(np.uint64)
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return coded.indices.to_numpy().astype(np.uint64)


def _row_hashes(codes: Iterable[np.ndarray]) -> np.ndarray:
    hashes = np.zeros(1, dtype=np.uint64)
    for code in codes:
        # The shift carries a float's high bits down; the odd multiplier spreads them up again.
        hashes = (hashes ^ code ^ (code >> 32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> 29
    return hashes


def _count(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + 1


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _is_whole(column: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(column.type):
        return bool(pc.all(pc.equal(pc.floor(column), column)).as_py())
    return pa.types.is_integer(column.type)
