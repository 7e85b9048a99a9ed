"""Arrays, lists and dataframes behind one interface: a shape, names and columns."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from leafbound.runtime.limits import check_limit


class ArrayTable:
    """A two-dimensional array. The other tables have the same attributes and methods."""

    names: list[str] | None = None

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.shape = array.shape

    def cells(self, position: int) -> Any:
        """One column, as `read_column` takes it."""
        return self.array[:, position]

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

    def cells(self, position: int) -> Any:
        return self.frame.iloc[:, position]

    def numbers(self, positions: Sequence[int] | None) -> np.ndarray | None:
        array = (self.frame if positions is None else self.frame.take(positions, axis=1)).to_numpy()
        return array if array.dtype.kind in "fiu" else None

    def first_row(self) -> Sequence[Any]:
        return self.frame.iloc[0].tolist()


class NarwhalsTable:
    """Any other dataframe."""

    def __init__(self, frame: nw.DataFrame[Any], names: list[str]) -> None:
        self.frame = frame
        self.shape = frame.shape
        self.names = names
        self._keys = frame.columns

    def cells(self, position: int) -> Any:
        return self.frame.get_column(self._keys[position]).to_native()

    def numbers(self, positions: Sequence[int] | None) -> np.ndarray | None:
        if self.shape[0] == 1:  # `first_row` is faster.
            return None
        frame = self.frame if positions is None else self.frame[:, positions]
        plain = set(frame.schema.values()) <= {nw.Float64(), nw.Float32(), nw.Int64(), nw.Int32()}
        return frame.to_numpy() if plain else None

    def first_row(self) -> Sequence[Any]:
        return self.frame.row(0)


AnyTable = ArrayTable | PandasTable | NarwhalsTable


def as_table(X: Any) -> AnyTable:
    """Wrap a user's X, and refuse one that is not a table, is empty or is past the limits."""
    table = as_frame(X)
    if table is None:
        array = as_array(X, "X")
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
        return NarwhalsTable(nw.from_native(numbered, eager_only=True), data.column_names)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return as_frame(frame.collect())
    if isinstance(frame, nw.DataFrame):
        return NarwhalsTable(frame, list(map(str, frame.columns)))
    return None


def as_array(data: Any, title: str) -> np.ndarray:
    """An array-like as an array. A list keeps its cells' types, where NumPy would make them all text."""
    if type(data) is np.ndarray:
        return data
    if issparse(data):
        raise TypeError(f"{title} is sparse, and sparse input is not supported. Pass {title}.toarray().")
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
