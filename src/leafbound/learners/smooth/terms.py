"""Piecewise linear functions of single features, from which every column of the smooth part is made.

A function is its values at a feature's knots, and one more value for a missing cell. It is constant past
the outer knots. A category is a number too: its knots are at codes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Ints, read_only
from leafbound.runtime.kernels import kernel, step


class Curve(NamedTuple):
    """Several functions of one feature."""

    feature: int
    knots: Floats  # increasing
    values: Floats  # (knots + 1, functions); the last row is for a missing cell

    def mean(self, X: Floats) -> Floats:
        return Expansion([self])(X).mean(axis=0)


class Knots(NamedTuple):
    """The knots of several terms. Curve t owns slots `bounds[t]` to `bounds[t + 1]`, the last for a missing cell."""

    features: Ints  # (terms,)
    bounds: Ints  # (terms + 1,)
    knots: Floats  # (slots,)


def grid_of(terms: Sequence[Curve]) -> Knots:
    return Knots(
        np.array([term.feature for term in terms], np.int64),
        np.cumsum([0, *(len(term.values) for term in terms)]),
        np.concatenate([np.empty(0), *(np.append(term.knots, 0.0) for term in terms)]),
    )


class Expansion:
    """Turns rows of features into the terms' columns, side by side."""

    def __init__(self, terms: Sequence[Curve]) -> None:
        self.terms = terms
        self.column_bounds = np.cumsum([0, *(term.values.shape[1] for term in terms)])
        self.width = int(self.column_bounds[-1])
        self._grid = grid_of(terms)
        self._values = np.concatenate([np.empty(0), *(term.values.ravel() for term in terms)])

    def __call__(self, X: Floats) -> Floats:
        columns = np.empty((len(X), self.width))
        _expand(read_only(X), self._grid, self.column_bounds, self._values, columns)
        return columns

    def times(self, matrix: Floats) -> list[Curve]:
        """Terms whose sum is `self(X) @ matrix`."""
        pieces = np.split(matrix, self.column_bounds[1:])[:-1]
        return [term._replace(values=term.values @ piece) for term, piece in zip(self.terms, pieces, strict=True)]


def sum_by_feature(terms: Sequence[Curve]) -> list[Curve]:
    """One term for each feature. The terms of a feature have the same knots and width."""
    sums: dict[int, Curve] = {}
    for term in terms:
        earlier = sums.get(term.feature)
        sums[term.feature] = term._replace(values=term.values + earlier.values) if earlier else term
    return [sums[feature] for feature in sorted(sums)]


@step
def between_knots(grid: Knots, term: int, x: float) -> tuple[int, int, float]:
    """The slots on either side of x, and how far it is from the first to the second."""
    knots, low, missing = grid.knots, grid.bounds[term], grid.bounds[term + 1] - 1
    if np.isnan(x):
        return missing, missing, 0.0
    span = missing - low - 1
    while span > 1:
        half = span >> 1
        low += half * (knots[np.uint64(low + half)] <= x)
        span -= half
    return low, low + 1, min(max((x - knots[low]) / (knots[low + 1] - knots[low]), 0.0), 1.0)


@kernel
def _expand(X: Floats, grid: Knots, column_bounds: Ints, values: Floats, columns: Floats) -> None:
    for row in range(len(X)):
        start = 0
        for term in range(len(grid.features)):
            low, high, fraction = between_knots(grid, term, X[row, grid.features[term]])
            first, width = np.uint64(column_bounds[term]), column_bounds[term + 1] - column_bounds[term]
            below = np.uint64(start + (low - grid.bounds[term]) * width)
            above = np.uint64(start + (high - grid.bounds[term]) * width)
            for k in range(np.uint64(width)):
                columns[row, first + k] = values[below + k] + fraction * (values[above + k] - values[below + k])
            start += (grid.bounds[term + 1] - grid.bounds[term]) * width
