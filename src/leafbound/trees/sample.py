"""The training rows, shuffled once by unit.

A unit is a group, or a row where there are no groups. After the shuffle a unit's rows are adjacent, the
even and odd units are the two honest halves, and any leading rows are a random sample.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Ints, bounds_of
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.runtime.limits import check_memory
from leafbound.trees.columns import Columns

# Variances are in squared units of y, and sums of squared weights are divided by. Both must fit in a float.
_LARGEST, _SMALLEST = 1e100, 1e-100
# Rows of the sample that stand for all, in averages over queries.
TYPICAL_ROWS = 2048
# Arrays the size of y that a fit adds at its peak, rounded up: the sample's own, and those of tuning and checking.
COPIES_OF_Y = 4


class Queries(NamedTuple):
    """Points to answer. A point that is a training row is answered out of bag."""

    X: Floats  # (queries, features)
    rows: Ints | None = None  # each point's row in the sample, or -1; None if all are new
    # Given to a block that several answers will share: by a forest's identity, it and the leaves found in it.
    routes: dict[int, tuple[object, np.ndarray]] | None = None

    def take(self, which: slice | Ints) -> "Queries":
        X = self.X[which] if isinstance(which, slice) else self.X.take(which, axis=0)
        return Queries(X, None if self.rows is None else self.rows[which])

    @property
    def size(self) -> int:
        return len(self.X)


@dataclass(frozen=True, eq=False)
class Sample(Recomputes):
    X: Floats  # (rows, features)
    y: Floats  # (rows, outputs)
    weight: Floats | None  # (rows,), positive, with a largest of 1
    unit_bounds: Ints  # unit u is rows [u] to [u + 1]
    origin: Ints  # each row's position in the user's table
    weightless: Floats  # the features of the rows that had weight zero, in the user's order
    level_counts: Ints  # (features,), 0 unless a category
    has_repeats: bool = False  # whether the units are copies of a row, which were found and not declared

    @property
    def size(self) -> int:
        return len(self.X)

    @property
    def table_size(self) -> int:
        """The number of rows in the user's table."""
        return len(self.X) + len(self.weightless)

    @property
    def unit_count(self) -> int:
        return len(self.unit_bounds) - 1

    @property
    def grouped(self) -> bool:
        return self.unit_count < self.size

    @property
    def unit_name(self) -> str:
        return "groups" if self.grouped and not self.has_repeats else "rows"

    @cached_property
    def unit(self) -> Ints:
        """Each row's unit."""
        return np.repeat(np.arange(self.unit_count), np.diff(self.unit_bounds))

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.X, self.level_counts)

    @cached_property
    def y_range(self) -> tuple[Floats, Floats]:
        return self.y.min(axis=0), self.y.max(axis=0)

    @cached_property
    def y_variance(self) -> Floats:
        return self.variance(self.y)

    @property
    def row_weights(self) -> Floats:
        """`weight`, or ones where there is none."""
        return np.ones(self.size) if self.weight is None else self.weight

    def mean(self, values: Floats) -> Floats:
        """The weighted mean of values that belong to the leading rows."""
        weights = None if self.weight is None else self.weight[: len(values)]
        # Rounding must not move the mean of a constant.
        return np.clip(np.average(values, axis=0, weights=weights), values.min(axis=0), values.max(axis=0))

    def variance(self, values: Floats) -> Floats:
        """Their weighted variance about `mean(values)`."""
        return self.mean((values - self.mean(values)) ** 2)

    def standard_error(self, values: Floats) -> Floats:
        """The standard error of `mean(values)`, with the units independent. `values` is (rows, k)."""
        weight = self.row_weights[: len(values)]
        starts = self.unit_bounds[self.unit_bounds < len(values)]
        terms = (values - self.mean(values)) * (weight / weight.sum())[:, None]
        scale = np.abs(terms).max() or 1.0  # The values may be squares already.
        return scale * np.sqrt((np.add.reduceat(terms / scale, starts) ** 2).sum(axis=0))

    def leading(self, most: int | None = None) -> Queries:
        """The rows, or a random `most` of them, as out-of-bag queries in the sample's order."""
        X = self.X[:most]
        return Queries(X, np.arange(len(X)))

    def spaced_rows(self, most: int) -> Ints:
        """Random rows which, unlike the leading ones, reach into as many groups as they can."""
        return np.arange(0, self.size, -(-self.size // most))

    def fold_bounds(self, count: int, units: int | None = None) -> Ints:
        """Where each fold's rows start, when the units, or the leading `units`, are parted into equal folds."""
        units = units or self.unit_count
        count = min(count, units)
        return self.unit_bounds[np.arange(count + 1) * units // count]

    def take(self, rows: Ints) -> "Sample":
        """A smaller sample, of these rows in rising order."""
        sizes = np.diff(np.flatnonzero(np.diff(self.unit[rows], prepend=-1, append=-1)))
        weight = None if self.weight is None else self.weight[rows] / self.weight[rows].max()
        arrays = self.X[rows], self.y[rows], weight, bounds_of(sizes), np.arange(len(rows))
        return Sample(*arrays, self.weightless[:0], self.level_counts)

    def head(self, rows: int, fewest_units: int) -> "Sample":
        """A random part of the sample: whole units, with about this many rows."""
        units = max(int(np.searchsorted(self.unit_bounds, rows)), fewest_units)
        return self if units >= self.unit_count else self.take(np.arange(self.unit_bounds[units]))

    def places(self) -> Ints:
        """Where each row of the user's table stands in the sample, or -1."""
        rows = np.full(self.table_size, -1)
        rows[self.origin] = np.arange(self.size)
        return rows

    def in_table(self, values: Floats) -> Floats:
        """Values of the sample's rows in the user's order, with NaN for a row of weight zero."""
        table = np.full((self.table_size, *values.shape[1:]), np.nan)
        table[self.origin] = values
        return table

    def as_given(self) -> Queries:
        """The user's whole table as out-of-bag queries, in the user's order."""
        rows = self.places()
        X = self.X.take(rows, axis=0)
        X[rows < 0] = self.weightless
        return Queries(X, rows)

    def equals(self, other: "Sample") -> bool:
        names = ("X", "y", "row_weights", "unit_bounds", "origin")
        return all(np.array_equal(getattr(self, name), getattr(other, name), equal_nan=True) for name in names)


def shuffle_sample(
    X: Floats, y: Floats, weight: Floats | None, groups: Ints | None, level_counts: Ints, seed: int
) -> Sample:
    """Drop the rows of weight zero and shuffle the rest. The order depends on `seed` and `groups` alone."""
    job = f"Fitting {len(X):,} rows of {X.shape[1]:,} features and {y.shape[1]:,} outputs"
    check_memory(X.nbytes + COPIES_OF_Y * y.nbytes, job, "Use fewer rows, features or outputs.")
    generator = np.random.default_rng(seed)
    kept = np.arange(len(X)) if weight is None else np.flatnonzero(weight)
    if groups is None:
        origin, sizes = generator.permutation(kept), np.ones(len(kept), np.int64)
    else:
        _, first, group = np.unique(groups[kept], return_index=True, return_inverse=True)
        by_appearance = np.argsort(np.argsort(first))
        unit = np.argsort(generator.permutation(len(first)))[by_appearance][group]
        origin, sizes = kept[np.argsort(unit, kind="stable")], np.bincount(unit)
    uneven = weight is not None and np.ptp(weight[kept]) > 0
    sample = Sample(
        X=X.take(origin, axis=0),
        y=y.take(origin, axis=0),
        weight=np.maximum(weight[origin] / weight.max(), _SMALLEST) if weight is not None and uneven else None,
        unit_bounds=bounds_of(sizes),
        origin=origin,
        weightless=X[:0].copy() if weight is None else X[weight == 0],
        level_counts=level_counts,
    )
    _check_scale(*sample.y_range)
    return sample


def _check_scale(lowest: Floats, highest: Floats) -> None:
    if (size := max(-lowest.min(), highest.max())) > _LARGEST:
        raise ValueError(f"y reaches {size:.3g} in size, and the limit is {_LARGEST:g}. Rescale it, or take logs.")
    if (span := np.min(highest - lowest, where=highest > lowest, initial=np.inf)) < _SMALLEST:
        raise ValueError(f"y varies by only {span:.3g}, and the limit is {_SMALLEST:g}. Rescale it, or take logs.")
