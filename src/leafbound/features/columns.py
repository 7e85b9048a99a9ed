"""One column of any library, reduced to NumPy arrays and one of a few kinds."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Complex, Integral, Real
from typing import Any, Literal, NoReturn

import narwhals as nw
import numpy as np

CellKind = Literal["number", "boolean", "date", "duration", "category", "other"]

_KIND_OF_DTYPE: dict[str, CellKind] = {
    "f": "number",
    "i": "number",
    "u": "number",
    "b": "boolean",
    "M": "date",
    "m": "duration",
}
# The order matters: a bool is a Real, and so is NumPy's timedelta64.
_KIND_OF_TYPE: tuple[tuple[tuple[type, ...], CellKind], ...] = (
    ((bool, np.bool_), "boolean"),
    ((dt.date, np.datetime64), "date"),
    ((dt.timedelta, dt.time, np.timedelta64), "duration"),
    ((Real, Decimal), "number"),
    ((str, bytes), "category"),
)


class RowError(ValueError):
    """A fault at a position. The parts are kept, for a caller that knows the column and the row by other names."""

    def __init__(self, title: str, found: str, row: int, reason: str) -> None:
        super().__init__(title, found, row, reason)
        self.title, self.found, self.row, self.reason = title, found, row, reason

    def __str__(self) -> str:
        return self.message(self.title, f"{self.row} (counting from 0)")

    def message(self, title: str, row: object) -> str:
        return f"{title} holds {self.found} in row {row}: {self.reason}"


@dataclass(frozen=True)
class Column:
    """The cells of one column. The kind "other" is a mixture of kinds, or objects of no known kind.

    For "category" and "other", `values` are positions in `labels`. Where `missing` is set, they mean nothing.
    `title` is what an error calls the column, such as "Column 'age'" or "y". `order` holds an ordered category's
    declared labels, used or not. `unit` is what a file wrote beside the numbers.
    """

    title: str
    kind: CellKind
    values: np.ndarray
    missing: np.ndarray
    labels: Sequence[Any] = ()
    order: Sequence[Any] = ()
    unit: str = ""

    def distinct(self) -> tuple[Sequence[Any], np.ndarray]:
        """The distinct cells, and each row's position among them, or -1 where it is missing."""
        present = ~self.missing
        codes = np.full(len(present), -1, np.int64)
        if self.kind in ("category", "other"):
            codes[present] = self.values[present]
            return self.labels, codes
        labels, codes[present] = np.unique(self.values[present], return_inverse=True)
        return list(labels), codes

    def refuse(self, wrong: np.ndarray, reason: str) -> NoReturn:
        """Raise an error that shows the first of the `wrong` rows."""
        row = int(wrong.argmax())
        if self.missing[row]:
            shown = "a missing value (NaN or None)"
        else:
            cell = self.labels[self.values[row]] if self.labels else self.values[row]
            shown = repr(str(cell))[:80] if isinstance(cell, str) else repr(str(cell))[1:-1][:80]
        raise RowError(self.title, shown, row, reason)


def kind_of(cell_type: type) -> CellKind:
    """The kind of column that cells of this Python type make."""
    return next((kind for types, kind in _KIND_OF_TYPE if issubclass(cell_type, types)), "other")


def read_column(cells: Any, title: str) -> Column:
    """Read a one-dimensional NumPy array, or a Series of any library that narwhals knows."""
    if isinstance(cells, np.ndarray):
        return _from_numpy(cells, title)
    if isinstance(cells, nw.Series):
        cells = cells.to_native()
    if nw.dependencies.is_pandas_series(cells):
        if isinstance(cells.dtype, np.dtype) or hasattr(cells, "sparse"):
            return _from_numpy(cells.to_numpy(), title)
        if cells.dtype.name == "category":
            codes = cells.array.codes
            return _from_dictionary(codes, codes < 0, cells.array.categories.to_numpy(), cells.array.ordered, title)
        if cells.dtype.name.startswith("period"):
            return _from_numpy(cells.dt.start_time.to_numpy(), title)
    series = nw.from_native(cells, series_only=True)
    if series.dtype in (nw.Object, nw.Int128, nw.UInt128):  # Arrow has no such types.
        return _from_objects(np.fromiter(series.to_list(), object), title)
    column = _from_arrow(series.to_arrow(), title)
    return replace(column, order=series.dtype.categories) if isinstance(series.dtype, nw.Enum) else column


def _from_numpy(cells: np.ndarray, title: str) -> Column:
    kind = _KIND_OF_DTYPE.get(cells.dtype.kind)
    if kind is None:
        return _from_objects(cells.astype(object, copy=False), title)
    return Column(title, kind, cells, cells != cells)


def _from_dictionary(codes: np.ndarray, missing: np.ndarray, declared: np.ndarray, ordered: bool, title: str) -> Column:
    """A categorical column, less the declared categories that no row uses."""
    used = np.bincount(codes[~missing], minlength=len(declared)) > 0
    positions = np.zeros(len(codes), np.int64)
    positions[~missing] = (np.cumsum(used) - 1)[codes[~missing]]
    return Column(title, "category", positions, missing, list(declared[used]), list(declared) if ordered else ())


def _from_arrow(cells: Any, title: str) -> Column:
    import pyarrow as pa

    types = pa.types
    if isinstance(cells, pa.ChunkedArray):  # As from concatenated frames.
        cells = cells.combine_chunks()
    if types.is_string_view(cells.type):
        cells = cells.cast(pa.large_string())
    if types.is_string(cells.type) or types.is_large_string(cells.type):
        cells = cells.dictionary_encode()
    if types.is_decimal(cells.type):
        # Through text, because Arrow's direct cast does not always give the nearest float.
        cells = cells.cast(pa.string()).cast(pa.float64())
    missing = cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if types.is_dictionary(cells.type):
        codes = cells.indices.fill_null(0).to_numpy().astype(np.int64)
        declared = cells.dictionary.to_numpy(zero_copy_only=False)
        return _from_dictionary(codes, missing, declared, cells.type.ordered, title)
    if types.is_integer(cells.type) or types.is_boolean(cells.type):
        # With nulls left in, NumPy would get floats, which round large integers.
        filled = cells.fill_null(pa.scalar(0).cast(cells.type)).to_numpy(zero_copy_only=False)
        return replace(_from_numpy(filled, title), missing=missing)
    return _from_numpy(cells.to_numpy(zero_copy_only=False), title)


def _from_objects(cells: np.ndarray, title: str) -> Column:
    """Find the kind from the types of the cells that are present."""
    missing = _find_missing(cells, title)
    present = cells[~missing]
    types = set(map(type, present))
    kinds = set(map(kind_of, types))
    kind: CellKind = "number" if kinds in (set(), {"number", "boolean"}) else "other"
    if len(kinds) == 1:
        (kind,) = kinds

    labels: list[Any] = []
    if kind == "boolean":
        found = present.astype(bool)
    elif kind == "number":
        found = _numbers(present, whole=all(issubclass(each, Integral) for each in types))
    else:
        labels, found = _factorize(present)
        if kind in ("date", "duration"):
            labels, found = [], np.array([as_numpy_time(label) for label in labels])[found]
    values = np.zeros(len(cells), found.dtype)
    values[~missing] = found
    return Column(title, kind, values, missing, labels)


def _find_missing(cells: np.ndarray, title: str) -> np.ndarray:
    """Mark None, NA, NaN and NaT, and refuse the cells that no column can hold."""
    types, codes = _factorize(list(map(type, cells)))
    missing = np.zeros(len(cells), bool)
    for code, cell_type in enumerate(types):
        rows = codes == code
        place = f"{title} holds a {cell_type.__name__} in row {rows.argmax()} (counting from 0)"
        if issubclass(cell_type, Complex) and not issubclass(cell_type, Real):
            raise ValueError(f"Complex data not supported. {place}.")
        if cell_type.__hash__ is None:
            raise TypeError(f"{place}: each argument must be a string, a number, a boolean or a date.")
        absent = cell_type.__name__ in ("NoneType", "NAType")
        missing[rows] = absent or cells[rows] != cells[rows]
    return missing


def _factorize(cells: Any) -> tuple[list[Any], np.ndarray]:
    positions = {label: position for position, label in enumerate(dict.fromkeys(cells))}
    return list(positions), np.fromiter(map(positions.__getitem__, cells), np.int64, len(cells))


def _numbers(cells: np.ndarray, whole: bool) -> np.ndarray:
    try:
        return cells.astype(np.int64 if whole else np.float64)
    except OverflowError:
        return cells


def as_numpy_time(cell: Any) -> Any:
    """A date or datetime as a datetime64 in UTC; a duration or time of day as a timedelta64."""
    if hasattr(cell, "to_numpy"):  # pandas' scalars, which carry nanoseconds
        return cell.to_numpy()
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, tzinfo=None) - dt.datetime.min
    if isinstance(cell, dt.datetime) and cell.tzinfo is not None:
        cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
    return np.timedelta64(cell) if isinstance(cell, dt.timedelta | np.timedelta64) else np.datetime64(cell)
