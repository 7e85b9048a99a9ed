"""A fitted smooth function, η(x) = intercept + Σ_j a_j(x_j) + Σ_l α_l k(z, c_l), where z = Σ_j t_j(x_j)."""

from dataclasses import dataclass

import numpy as np

from leafbound.learners.smooth.similarity import fill_row, gradients
from leafbound.learners.smooth.terms import Curve, Expansion, Knots, between_knots
from leafbound.runtime.arrays import Floats, Ints, read_only
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.runtime.kernels import kernel, step

_PATH_NODES = 16


@dataclass(frozen=True, eq=False)
class Surface(Recomputes):
    """Fit 0 is on all the rows. Fit k, from 1, left out fold k - 1, and shares the metric and the landmarks."""

    features: Ints  # (terms,)
    bounds: Ints  # (terms + 1,): term t owns slots [t] to [t + 1], the last for a missing cell
    knots: Floats  # (slots,)
    intercept: Floats  # (fits,)
    additive: Floats  # a: (fits, slots), centred on the training rows
    coordinates: Floats  # t: (slots, rank), centred likewise
    landmarks: Floats  # c: (rank, landmarks)
    alpha: Floats  # (fits, landmarks)

    @cached_property
    def _arguments(self) -> tuple[Knots, Floats, Floats, Floats, Floats, Floats]:
        grid = Knots(self.features.copy(), self.bounds.copy(), self.knots.copy())
        arrays = self.intercept, self.additive.T, self.coordinates, self.landmarks, self.alpha
        intercept, additive, coordinates, landmarks, alpha = map(read_only, arrays)
        return grid, intercept, additive, coordinates, landmarks, alpha

    def __call__(self, X: Floats, fits: int = 1) -> Floats:
        """η by each of the first fits: (queries, fits)."""
        eta, (rank, count) = np.empty((len(X), fits)), self.landmarks.shape
        _evaluate(read_only(X), *self._arguments, np.empty((1, rank)), np.empty((2, count)), eta)
        return eta

    @property
    def baseline(self) -> float:
        """η where every term is at its mean."""
        return float(self.intercept[0] + self.alpha[0] @ (1 / (1 + (self.landmarks**2).sum(axis=0))))

    def contributions(self, X: Floats) -> Floats:
        """Integrated gradients along the line from z = 0, which sum to η less the baseline: (queries, features)."""
        values = np.column_stack([self.additive[0], self.coordinates])
        spans = zip(self.features, self.bounds[:-1], self.bounds[1:], strict=True)
        terms = [Curve(feature, self.knots[start : stop - 1], values[start:stop]) for feature, start, stop in spans]
        parts = Expansion(terms)(X).reshape(len(X), len(terms), values.shape[1])
        points, landmarks = parts[:, :, 1:].sum(axis=1), self.landmarks.T
        slope = np.zeros(points.shape)
        for node, weight in zip(*np.polynomial.legendre.leggauss(_PATH_NODES), strict=True):
            on_path = points * (node + 1) / 2
            slope += weight / 2 * gradients(on_path, landmarks, self.alpha[0])
        moves = parts[:, :, 0] + np.einsum("qta,qa->qt", parts[:, :, 1:], slope)
        # What the quadrature misses is shared out in proportion.
        missed, sizes = self(X) - self.baseline - moves.sum(axis=1, keepdims=True), np.abs(moves)
        contributions = np.zeros(X.shape)
        contributions[:, self.features] = moves + missed * (
            sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)
        )
        return contributions


@step
def _sum_products(alpha: Floats, fit: int, scratch: Floats) -> float:
    """alpha[fit] · scratch[0], folded twice by eight: the order is fixed, and yet the loops become vector code."""
    count = np.uint64(scratch.shape[1])
    eighth, total = count >> np.uint64(3), 0.0
    for k in range(eighth):
        part = 0.0
        for j in range(np.uint64(8)):
            part += alpha[fit, k + j * eighth] * scratch[0, k + j * eighth]
        scratch[1, k] = part
    for k in range(np.uint64(8) * eighth, count):
        total += alpha[fit, k] * scratch[0, k]
    few = eighth >> np.uint64(3)
    for k in range(few):
        part = 0.0
        for j in range(np.uint64(8)):
            part += scratch[1, k + j * few]
        total += part
    for k in range(np.uint64(8) * few, eighth):
        total += scratch[1, k]
    return total


@kernel
def _evaluate(
    X: Floats,
    grid: Knots,
    intercept: Floats,
    additive: Floats,
    coordinates: Floats,
    landmarks: Floats,
    alpha: Floats,
    point: Floats,
    scratch: Floats,
    eta: Floats,
) -> None:
    rank, fits = len(landmarks), eta.shape[1]
    for row in range(len(X)):
        for fit in range(fits):
            eta[row, fit] = intercept[fit]
        for axis in range(rank):
            point[0, axis] = 0.0
        for term in range(len(grid.features)):
            low, high, fraction = between_knots(grid, term, X[row, grid.features[term]])
            for fit in range(fits):
                eta[row, fit] += additive[low, fit] + fraction * (additive[high, fit] - additive[low, fit])
            for axis in range(rank):
                point[0, axis] += coordinates[low, axis] + fraction * (coordinates[high, axis] - coordinates[low, axis])
        fill_row(point, 0, landmarks, scratch, 0)
        for fit in range(fits):
            eta[row, fit] += _sum_products(alpha, fit, scratch)
