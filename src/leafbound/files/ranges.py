"""A column's values in a few words."""

from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

_MOST_LEVELS = 4


def describe_range(column: pa.ChunkedArray) -> str:
    """The least and the greatest value, or the first levels, and how many cells are missing."""
    missing = f"; {column.null_count:,} missing" if column.null_count else ""
    if column.type != pa.string():
        return " to ".join(map(spell, extremes(column))) + missing
    levels = column.drop_null().unique().sort()
    listed = ", ".join(repr(level[:20]) for level in levels[:_MOST_LEVELS].to_pylist())
    return listed + (f" and {len(levels) - _MOST_LEVELS:,} more" if len(levels) > _MOST_LEVELS else "") + missing


def extremes(column: pa.ChunkedArray) -> list[float | datetime]:
    return [value.as_py() for value in pc.min_max(column).values()]


def spell(value: float | datetime, exactly: bool = False) -> str:
    """A number, boolean or date as both a person and TOML read it."""
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool) or exactly or 1e6 <= abs(value) < 1e15:
        return repr(value).lower().removesuffix(".0")
    return f"{value:g}"
