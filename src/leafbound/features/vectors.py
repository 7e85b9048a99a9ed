"""What comes with a table, one entry per row: responses, class labels, weights and groups."""

import warnings
from itertools import combinations
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.exceptions import DataConversionWarning

from leafbound.features.columns import Column, read_column
from leafbound.features.encoding import as_numbers
from leafbound.features.tables import ArrayTable, as_array, as_frame
from leafbound.runtime.limits import check_limit


def check_aligned(X: Any, **others: Any) -> None:
    """Refuse pandas objects that have the same row labels in different orders.

    Rows are paired by position, and pandas would pair them by label. Labels that differ as sets, as after
    `reset_index` or a lag, allow only the first reading.
    """
    is_pandas = nw.dependencies.is_pandas_dataframe, nw.dependencies.is_pandas_series
    indexes = [(title, data.index) for title, data in ({"X": X} | others).items() if any(f(data) for f in is_pandas)]
    for (first, index), (title, other) in combinations(indexes, 2):
        if len(index) != len(other) or index.equals(other) or index.nlevels != other.nlevels:
            continue
        codes = index.append(other).factorize(use_na_sentinel=False)[0].reshape(2, -1)
        if (differs := codes[0] != codes[1]).any() and np.array_equal(*np.sort(codes)):
            row = int(differs.argmax())
            raise ValueError(
                f"{first} and {title} have the same index labels in another order: row {row} (counting from 0) is "
                f"labelled {index[row]} in {first} and {other[row]} in {title}. To pair rows by label, pass "
                f"{title}.loc[{first}.index]. If they already agree by position, pass {title}.to_numpy()."
            )


def response_name(y: Any) -> str | None:
    """The name of a Series, or of a frame's only column, if that is text."""
    names = [getattr(y, "name", None)] if _is_series(y) else getattr(y, "column_names", getattr(y, "columns", []))
    return str(names[0]) if len(names) == 1 and isinstance(names[0], str) and names[0] else None


def read_response(y: Any, rows: int) -> np.ndarray:
    """The responses as a new float64 matrix, one column per output."""
    columns = read_complete(y, "y", rows)
    check_limit("outputs", len(columns))
    return np.column_stack([as_numbers(column) for column in columns])


def read_labels(y: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    column, *others = read_complete(y, "y", rows)
    if others:
        raise ValueError(f"y should be a 1d array of class labels, but it has {len(others) + 1} columns.")
    if as_frame(y) is not None or (not _is_series(y) and as_array(y, "y").ndim == 2):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel(), or a Series."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    if column.kind == "other":
        types = np.array([type(label).__name__ for label in column.labels])[column.values]
        column.refuse(types != types[0], "Unknown label type. Give labels that are all text or all integers.")
    if column.values.dtype.kind == "f" and (fractional := as_numbers(column) % 1 != 0).any():
        column.refuse(fractional, "Unknown label type: continuous. Use a regressor for a continuous y.")
    labels, codes = column.distinct()
    check_limit("classes", len(labels), " in y")
    classes, ranks = np.unique(np.array(labels), return_inverse=True)
    return classes, ranks.astype(np.int64)[codes]


def read_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    """The weights as a new float64 array, or None if there are none."""
    if sample_weight is None:
        return None
    if not (weights := as_weights(read_single(sample_weight, "sample_weight", rows))).any():
        raise ValueError("Every sample_weight is zero. Give at least one row a positive weight.")
    return weights


def per_exposure(y: np.ndarray, weight: np.ndarray | None, exposure: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """y / exposure, and the weights times the exposure. Without an exposure, both as they are."""
    if exposure is None:
        return y, weight
    column = read_single(exposure, "exposure", len(y))
    amount, counts = as_numbers(column), np.ones(len(y)) if weight is None else weight / weight.max()
    if (amount < 0).any():
        column.refuse(amount < 0, "an exposure cannot be negative.")
    if (impossible := (amount == 0) & y.any(axis=1) & (counts > 0)).any():
        column.refuse(impossible, "y is not 0 there, so it has no rate. Correct the exposure, or drop the row.")
    if not (counts * amount).any():
        raise ValueError("Every exposure is zero. Give at least one row a positive exposure.")
    with np.errstate(over="ignore"):  # The limit on the size of y refuses that.
        return np.divide(y, amount[:, None], out=np.zeros_like(y), where=amount[:, None] > 0), counts * amount


def as_weights(column: Column) -> np.ndarray:
    if ((weights := as_numbers(column)) < 0).any():
        column.refuse(weights < 0, "a weight cannot be negative.")
    return weights


def complete(column: Column) -> Column:
    if column.missing.any():
        column.refuse(column.missing, "drop that row, or fill it in.")
    return column


def read_groups(groups: Any, rows: int) -> np.ndarray | None:
    """Each row's group, numbered in order of first appearance. Several columns mean their combination."""
    if groups is None:
        return None
    codes = np.zeros(rows, np.int64)
    for column in read_complete(groups, "groups", rows):
        labels, positions = column.distinct()
        _, first, codes = np.unique(codes * len(labels) + positions, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first)).astype(np.int64)[codes]


def read_columns(data: Any, title: str) -> list[Column]:
    """The columns of a Series, a frame, or an array-like of one or two dimensions."""
    if _is_series(data):
        return [read_column(data, title)]
    table = as_frame(data)
    if table is None:
        array = as_array(data, title)
        if array.ndim not in (1, 2):
            raise ValueError(f"{title} must be a list, array or Series of values, but has shape {array.shape}.")
        table = ArrayTable(array[:, None] if array.ndim == 1 else array)
    width = table.shape[1]
    check_limit("columns", width, f" in {title}")
    titles = [title] if width == 1 else [f"Column {name!r} of {title}" for name in table.names or range(width)]
    return [table.column(position, each) for position, each in enumerate(titles)]


def read_single(data: Any, title: str, rows: int, entry: str = "number") -> Column:
    """Exactly one column, with a value for every row."""
    column, *others = read_complete(data, title, rows)
    if others:
        raise ValueError(f"{title} must hold one {entry} per row, but it has {len(others) + 1} columns.")
    return column


def _is_series(data: Any) -> bool:
    return isinstance(nw.from_native(data, series_only=True, pass_through=True), nw.Series)


def read_complete(data: Any, title: str, rows: int) -> list[Column]:
    """At least one column, with a value for every row."""
    if data is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    columns = read_columns(data, title)
    length = len(columns[0].missing) if columns else 0
    if length != rows:
        raise ValueError(f"X has {rows:,} rows and {title} has {length:,}: inconsistent numbers of samples.")
    return list(map(complete, columns))
