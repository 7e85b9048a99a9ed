"""The training rows, shuffled once by unit.

A unit is a group, or a row where there are no groups. After the shuffle a unit's rows are adjacent, the
even and odd units are the two honest halves, and any leading rows are a random sample.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.columns import Columns


class Queries(NamedTuple):
    """Points to answer. A point that is a training row is answered out of bag."""

    X: Floats  # (queries, features)
    rows: Ints | None = None  # each point's row in the sample, or -1; None if all are new

    def take(self, which: slice | Ints) -> "Queries":
        return Queries(self.X[which], None if self.rows is None else self.rows[which])

    @property
    def size(self) -> int:
        return len(self.X)


@dataclass(frozen=True, eq=False)
class Sample:
    X: Floats  # (rows, features)
    y: Floats  # (rows, outputs)
    weight: Floats | None  # (rows,), positive, with a largest of 1
    unit_bounds: Ints  # unit u is rows [u] to [u + 1]
    origin: Ints  # each row's position in the user's table
    weightless: Floats  # the features of the rows that had weight zero, in the user's order
    level_counts: Ints  # (features,), 0 unless a category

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

    def mean(self, values: Floats) -> Floats:
        """The weighted mean of values that belong to the leading rows."""
        return np.average(values, axis=0, weights=None if self.weight is None else self.weight[: len(values)])

    def standard_error(self, values: Floats) -> Floats:
        """The standard error of `mean(values)`, with the units independent. `values` is (rows, k)."""
        weight = np.ones(len(values)) if self.weight is None else self.weight[: len(values)]
        starts = self.unit_bounds[self.unit_bounds < len(values)]
        terms = (values - self.mean(values)) * (weight / weight.sum())[:, None]
        return np.sqrt((np.add.reduceat(terms, starts) ** 2).sum(axis=0))

    def leading(self, most: int | None = None) -> Queries:
        """The rows, or a random `most` of them, as out-of-bag queries in the sample's order."""
        X = self.X[:most]
        return Queries(X, np.arange(len(X)))

    def as_given(self) -> Queries:
        """The user's whole table as out-of-bag queries, in the user's order."""
        rows = np.full(self.table_size, -1)
        rows[self.origin] = np.arange(self.size)
        X = self.X.take(rows, axis=0)
        X[rows < 0] = self.weightless
        return Queries(X, rows)


def shuffle_sample(
    X: Floats, y: Floats, weight: Floats | None, groups: Ints | None, level_counts: Ints, seed: int
) -> Sample:
    """Drop the rows of weight zero and shuffle the rest. The order depends on `seed` and `groups` alone."""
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
    return Sample(
        X=X.take(origin, axis=0),
        y=y.take(origin, axis=0),
        weight=weight[origin] / weight.max() if weight is not None and uneven else None,
        unit_bounds=np.concatenate([[0], np.cumsum(sizes)]),
        origin=origin,
        weightless=X[:0].copy() if weight is None else X[weight == 0],
        level_counts=level_counts,
    )
