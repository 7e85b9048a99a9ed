"""A frame's column of text, where training had numbers, booleans or dates, read as a file's would be."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.features.columns import CellKind, Column
from leafbound.features.text import dates, numbers
from leafbound.features.text.cells import NO_MEASUREMENT, cleaned, parse_booleans


def read_numbers(column: Column, is_usual: Callable[[np.ndarray], bool]) -> Column:
    text = _labels(column)
    if len(marks := numbers.possible_marks(text, is_usual)) > 1:
        _refuse(column, numbers.are_doubtful(text), "it may have a decimal mark or a thousands separator.")
    values, units = numbers.parse_quantities(text, marks.pop())
    _refuse(column, pc.and_(text.is_valid(), values.is_null()), "expected numbers.")
    (unit,) = units.drop_null()[:1].to_pylist() or [""]
    _refuse(column, pc.not_equal(units, unit), f"other rows are in {unit!r}." if unit else "other rows have no unit.")
    return _by_row(column, "number", values, unit)


def read_booleans(column: Column) -> Column:
    values = parse_booleans(text := _labels(column))
    _refuse(column, pc.and_(text.is_valid(), values.is_null()), "expected booleans.")
    return _by_row(column, "number", values.cast(pa.float64()))


def read_dates(column: Column) -> Column:
    text = _labels(column)
    if (day_first := dates.evident_day_first(text)) is None:
        _refuse(column, dates.need_order(text), "it may have the day or the month first.")
    values = dates.parse_dates(text, day_first, None)
    _refuse(column, pc.and_(text.is_valid(), values.is_null()), "expected dates.")
    return _by_row(column, "date", values)


def _labels(column: Column) -> pa.Array:
    return cleaned(pa.array(column.labels, pa.string()), NO_MEASUREMENT)


def _by_row(column: Column, kind: CellKind, values: pa.Array, unit: str = "") -> Column:
    missing = column.missing | np.asarray(values.is_null())[column.values]
    return Column(column.title, kind, np.asarray(values)[column.values], missing, unit=unit)


def _refuse(column: Column, wrong: pa.Array, reason: str) -> None:
    if wrong.true_count:
        rows = np.asarray(wrong.fill_null(False))[column.values] & ~column.missing
        column.refuse(rows, f"{reason} Correct the cell, or convert the column.")
