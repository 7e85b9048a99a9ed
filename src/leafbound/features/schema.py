"""The schema: a table's features, learned at fit, which turn any later table into the same matrix."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from leafbound.features.calendar import Cycle, calendar_of
from leafbound.features.columns import Column
from leafbound.features.encoding import Feature, learn_feature
from leafbound.features.tables import AnyTable, ArrayTable, as_table
from leafbound.features.vectors import read_columns
from leafbound.runtime.caching import cached_property
from leafbound.spelling import listing

_MOST_CALENDARS = 4


@dataclass(frozen=True)
class Schema:
    """The features, in the matrix's order. `named` is False for an array, whose names are x0, x1, ...

    `response` is the name that y came with, if any. `calendar` lists the matrix's further columns.
    """

    features: tuple[Feature, ...]
    named: bool
    response: str | None = field(default=None, compare=False)
    calendar: tuple[Cycle, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self._names)

    @property
    def level_counts(self) -> np.ndarray:
        """Each column's number of levels; 0 unless it is a category without an order."""
        counts = [0 if feature.ordered else len(feature.levels) for feature in self.features]
        return np.array(counts + [0] * len(self.calendar), np.int64)

    @property
    def column_names(self) -> list[str]:
        return [*self._names, *(f"the {cycle.name} of {self._names[cycle.date]}" for cycle in self.calendar)]

    @property
    def dates(self) -> list[int]:
        return [j for j, feature in enumerate(self.features) if feature.kind == "date" and not feature.duration]

    def with_calendar(self, matrix: np.ndarray, y: np.ndarray | None) -> "Schema":
        """With a column for each cycle that the training dates show."""
        dates = self.dates[:_MOST_CALENDARS]
        return replace(self, calendar=tuple(cycle for j in dates for cycle in calendar_of(j, matrix[:, j], y)))

    def with_cycles(self, features: Sequence[int], values: np.ndarray) -> tuple[list[int], np.ndarray]:
        """Some features and their values, followed by the columns that those decide."""
        cycles = {
            column: cycle(values[:, features.index(cycle.date)])
            for column, cycle in enumerate(self.calendar, len(self.features))
            if cycle.date in features
        }
        return [*features, *cycles], np.column_stack([values, *cycles.values()]) if cycles else values

    def by_feature(self, figures: np.ndarray) -> np.ndarray:
        """Figures for each column, on the last axis, with each cycle's added to its date's."""
        summed = figures[..., : len(self.features)].copy() if self.calendar else figures
        for column, cycle in enumerate(self.calendar, len(self.features)):
            summed[..., cycle.date] += figures[..., column]
        return summed

    def index(self, feature: str | int | np.integer) -> int:
        """The position of a feature given by name or by position."""
        if isinstance(feature, str):
            if feature not in self._names:
                raise ValueError(f"There is no feature {feature!r}. The features are {listing(self._names)}.")
            return self._names.index(feature)
        if isinstance(feature, bool) or not isinstance(feature, int | np.integer):
            raise TypeError(f"Give a feature by its name or position, not as {feature!r}.")
        if not 0 <= feature < len(self.features):
            raise ValueError(f"There is no feature {feature}: positions run from 0 to {len(self.features) - 1}.")
        return int(feature)

    def encode(self, X: Any) -> np.ndarray:
        """X as a writable, C-contiguous float64 matrix. An X that is one already may be returned itself."""
        table = as_table(X)
        matrix = self._encode(table, self._locate(table))
        return self.with_cycles(range(len(self.features)), matrix)[1] if self.calendar else matrix

    def _encode(self, table: AnyTable, positions: list[int] | None) -> np.ndarray:
        matrix = self._encode_block(table, positions)
        if matrix is not None:
            return matrix
        if table.shape[0] == 1 and (cells := table.first_row()):
            return self._encode_row(table, positions or range(len(cells)), cells)
        places = zip(positions or range(len(self.features)), self._names, strict=True)
        return self._encode_columns([_column(table, position, name) for position, name in places])

    def column(self, X: Any, j: int) -> Column:
        """Feature j as X has it, which tells apart the unseen levels that `encode` does not."""
        table = as_table(X)
        return _column(table, (self._locate(table) or range(j + 1))[j], self._names[j])

    def encode_values(self, j: int, values: Any) -> np.ndarray:
        """Values of feature j, given in the user's terms, as they stand in the matrix."""
        feature = self.features[j]
        columns = read_columns(values, f"Column {feature.name!r}")
        if len(columns) != 1:
            raise ValueError(f"Give the values of {feature.name!r} as a flat list.")
        return feature.encode(replace(columns[0], unit=feature.unit))

    def decode_values(self, j: int, codes: Any) -> np.ndarray:
        """The inverse of `encode_values`: level names, datetime64, timedelta64, booleans or floats."""
        return self.features[j].decode(np.asarray(codes, np.float64))

    @cached_property
    def _names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def _all_plain_numbers(self) -> bool:
        return all(feature.is_plain for feature in self.features)

    def _locate(self, table: AnyTable) -> list[int] | None:
        """Where each feature stands in the table; None if its columns are the features, in order."""
        if self.named and table.names is not None:
            return None if table.names == self._names else self._match(table.names)
        width = len(self.features)
        if table.shape[1] != width:
            raise ValueError(f"X has {table.shape[1]} features, but leafbound is expecting {width} features as input.")
        names = self._names if self.named else table.names
        # pandas numbers the columns of an unnamed frame, and such names say no more than positions do.
        if names is not None and names != list(map(str, range(width))):
            mismatch = (
                "X does not have valid feature names, but the model was fitted with feature names"
                if self.named
                else "X has feature names, but the model was fitted without feature names"
            )
            warnings.warn(f"{mismatch}. Its columns are taken by position.", UserWarning, stacklevel=4)
        return None

    def _match(self, given: list[str]) -> list[int]:
        names = _number_repeats(given)
        positions = {name: position for position, name in enumerate(names)}
        if absent := [name for name in self._names if name not in positions]:
            raise ValueError(f"X lacks column(s) that the model was fitted with: {listing(absent)}.")
        wanted = set(self._names)
        for original, name in zip(given, names, strict=True):
            if original in wanted and name not in wanted:
                raise ValueError(f"X has more columns named {original!r} than at fit. Drop or rename the others.")
        return [positions[name] for name in self._names]

    def _encode_block(self, table: AnyTable, positions: list[int] | None) -> np.ndarray | None:
        """The whole matrix in one step, if all is plain numbers. Errors are left to the slower way."""
        block = table.numbers(positions) if self._all_plain_numbers else None
        if block is None:
            return None
        matrix = np.array(block, np.float64, order="C", copy=None if block.flags.writeable else True)
        return None if np.count_nonzero(np.isinf(matrix)) else matrix

    def _encode_row(self, table: AnyTable, positions: Sequence[int], cells: Sequence[Any]) -> np.ndarray:
        """For one row, reading a column costs far more than the cell in it."""
        row = [feature.encode_cell(cells[at]) for feature, at in zip(self.features, positions, strict=True)]
        for j in [j for j, value in enumerate(row) if math.isinf(value)]:
            (row[j],) = self.features[j].encode(_column(table, positions[j], self._names[j]))
        return np.array([row], np.float64)

    def _encode_columns(self, columns: list[Column]) -> np.ndarray:
        matrix = np.empty((len(columns[0].missing), len(columns)))
        for j, (feature, column) in enumerate(zip(self.features, columns, strict=True)):
            matrix[:, j] = feature.encode(column)
        return matrix


def learn_schema(X: Any, keep: np.ndarray | None = None) -> tuple[Schema, np.ndarray]:
    """The schema of a training table, and its matrix. Levels come from the rows that `keep` marks."""
    table = as_table(X)
    rows, width = table.shape
    keep = np.ones(rows, bool) if keep is None else np.asarray(keep, bool)
    if keep.shape != (rows,):
        raise ValueError(f"X has {rows:,} rows, but the weights have shape {keep.shape}.")
    names = [f"x{j}" for j in range(width)] if table.names is None else _number_repeats(table.names)
    if table.names is not None and names != table.names:
        repeated = listing([name for name, count in Counter(table.names).items() if count > 1])
        warnings.warn(f"X repeats the name(s) {repeated}: only their order tells those columns apart.", stacklevel=3)

    if isinstance(table, ArrayTable) and table.array.dtype.kind == "f":
        schema = Schema(tuple(Feature(name, "number") for name in names), named=False)
        return schema, schema.encode(table.array)
    columns = [_column(table, position, name) for position, name in enumerate(names)]
    if isinstance(table, ArrayTable) and table.array.dtype.kind in "US":
        _refuse_numbers_made_text(columns)
    features = (learn_feature(name, column, keep) for name, column in zip(names, columns, strict=True))
    schema = Schema(tuple(features), named=table.names is not None)
    matrix = schema._encode_block(table, None)
    return schema, schema._encode_columns(columns) if matrix is None else matrix


def _column(table: AnyTable, position: int, name: str) -> Column:
    return table.column(position, f"Column {name!r}")


def _refuse_numbers_made_text(columns: list[Column]) -> None:
    """NumPy turns numbers into text when they share an array with text. They would pass for categories."""
    for column in columns:
        try:
            np.array(column.labels).astype(np.float64)
        except ValueError:
            continue
        column.refuse(~column.missing, "these are numbers in an array of text. Use a dataframe or dtype=object.")


def _number_repeats(names: list[str]) -> list[str]:
    """Make names unique as pandas does when it reads a file: a, a.1, a.2."""
    taken = set(names)
    repeats: Counter[str] = Counter()
    unique = []
    for name in names:
        numbered = name
        while repeats[name] and numbered in taken:
            numbered = f"{name}.{repeats[name]}"
            repeats[name] += 1
        repeats[name] = max(repeats[name], 1)
        taken.add(numbered)
        unique.append(numbered)
    return unique
