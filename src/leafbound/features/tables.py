"""Arrays, lists and dataframes behind one interface: a shape, names and columns."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from leafbound.features.columns import Column, read_column
from leafbound.runtime.limits import check_limit, check_memory

# The key under which an Arrow field tells a column's `unit` or `order`, as JSON.
FIELD_KEY = b"leafbound"
# A fit holds about this many times the dense matrix: the copy in the sample's order, its ranks and its bins.
_COPIES_IN_A_FIT = 5


class ArrayTable:
    """A two-dimensional array. The other tables have the same attributes and methods."""

    names: list[str] | None = None

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.shape = array.shape

    def column(self, position: int, title: str) -> Column:
        return read_column(self.array[:, position], title)

    def numbers(self, positions: Sequence[int] | None) -> np.ndarray | None:
        """These columns (None for all) as one block, if they are plain numbers."""
        array = self.array if positions is None else self.array[:, positions]
        if array.dtype == object:
            return array if set(map(type, array.flat)) <= {float, int} else None
        return array if array.dtype.kind in "fiub" else None

    def first_row(self) -> Sequence[Any]:
        """Its cells, as Python objects. Empty if they would not keep their meaning."""
        return () if self.array.dtype.kind in "mM" else self.array[0].tolist()


class PandasTable:
    """A pandas frame, read directly: narwhals refuses repeated names, and is slower on a single row."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.shape = frame.shape
        self.names = list(map(str, frame.columns.tolist()))

    def column(self, position: int, title: str) -> Column:
        return read_column(self.frame.iloc[:, position], title)

    def numbers(self, positions: Sequence[int] | None) -> np.ndarray | None:
        array = (self.frame if positions is None else self.frame.take(positions, axis=1)).to_numpy()
        return array if array.dtype.kind in "fiu" else None

    def first_row(self) -> Sequence[Any]:
        return self.frame.iloc[0].tolist()


class NarwhalsTable:
    """Any other dataframe. `told` is what Arrow's fields say of some columns, by position."""

    def __init__(self, frame: nw.DataFrame[Any], names: list[str], told: dict[int, dict[str, Any]]) -> None:
        self.frame = frame
        self.shape = frame.shape
        self.names = names
        self._keys, self._told = frame.columns, told

    def column(self, position: int, title: str) -> Column:
        column = read_column(self.frame.get_column(self._keys[position]).to_native(), title)
        return replace(column, **self._told[position]) if position in self._told else column

    def numbers(self, positions: Sequence[int] | None) -> np.ndarray | None:
        if self.shape[0] == 1 or self._told:  # `first_row` is faster, and a block has no units.
            return None
        frame = self.frame if positions is None else self.frame[:, positions]
        plain = set(frame.schema.values()) <= {nw.Float64(), nw.Float32(), nw.Int64(), nw.Int32()}
        return frame.to_numpy() if plain else None

    def first_row(self) -> Sequence[Any]:
        return () if self._told else self.frame.row(0)


AnyTable = ArrayTable | PandasTable | NarwhalsTable


def as_table(X: Any) -> AnyTable:
    """Wrap a user's X, and refuse one that is not a table, is empty or is past the limits."""
    table = as_frame(X)
    if table is None:
        array = _dense(X) if issparse(X) else as_array(X, "X")
        if array.ndim != 2:
            raise ValueError(
                f"X must be a 2-D array or a dataframe, but this {type(X).__name__} has shape {array.shape}. "
                "Reshape your data to one row per sample and one column per feature: "
                "X.reshape(-1, 1) for a single feature, or X.reshape(1, -1) for a single sample."
            )
        table = ArrayTable(array)
    rows, columns = table.shape
    if rows == 0 or columns == 0:
        lacking = "feature" if columns == 0 else "sample"
        raise ValueError(f"X has 0 {lacking}(s) (shape={table.shape}) while a minimum of 1 is required.")
    check_limit("rows", rows)
    check_limit("columns", columns)
    return table


def as_frame(data: Any) -> AnyTable | None:
    """The table of a dataframe, collected if it is lazy. None for anything else."""
    if isinstance(data, (np.ndarray, list, tuple)):  # A union would be built anew for every row predicted.
        return None
    if isinstance(data, nw.DataFrame | nw.LazyFrame):
        data = data.to_native()
    if nw.dependencies.is_pandas_dataframe(data):
        return PandasTable(data)
    if nw.dependencies.is_pyarrow_table(data):  # Its names may repeat, which narwhals refuses.
        numbered = data.rename_columns(list(map(str, range(data.num_columns))))
        told = {position: facts for position, field in enumerate(data.schema) if (facts := told_by(field))}
        return NarwhalsTable(nw.from_native(numbered, eager_only=True), data.column_names, told)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return as_frame(frame.collect())
    if isinstance(frame, nw.DataFrame):
        return NarwhalsTable(frame, list(map(str, frame.columns)), {})
    return None


def told_by(field: Any) -> dict[str, Any]:
    """What the reader of a file noted on an Arrow field."""
    return json.loads(note) if (note := (field.metadata or {}).get(FIELD_KEY)) else {}


def _dense(X: Any) -> np.ndarray:
    """A sparse matrix with its zeros written out, since trees cut every column by rank."""
    rows, columns = X.shape[0], X.shape[-1] if X.ndim > 1 else 1
    check_memory(
        8 * _COPIES_IN_A_FIT * rows * columns,
        f"A sparse X of {rows:,} rows and {columns:,} columns is used as a dense one, which",
        "Pass categories as they are, without one-hot encoding, or fewer columns, or fewer queries at a time.",
    )
    return X.toarray(order="C")


def as_array(data: Any, title: str) -> np.ndarray:
    """An array-like as an array. A list keeps its cells' types, where NumPy would make them all text."""
    if type(data) is np.ndarray:
        return data
    if issparse(data):
        raise TypeError(f"{title} is sparse, which only X may be. Pass {title}.toarray().")
    if isinstance(data, np.ma.MaskedArray):
        blank = np.nan if data.dtype.kind == "f" else np.array(None)
        return np.where(np.ma.getmaskarray(data), blank, data.data)
    if not isinstance(data, list | tuple):
        return np.asarray(data)
    array = np.array(data, dtype=object)
    if array.ndim == 1 and set(map(type, data)) & {list, tuple, np.ndarray}:
        lengths = [np.size(row) for row in data]
        row = int(np.argmax(np.not_equal(lengths, lengths[0])))
        raise ValueError(
            f"{title} is ragged: row {row} has {lengths[row]} value(s) and row 0 has {lengths[0]}. "
            "Give every row the same length, with None for a missing value."
        )
    return array
