"""A ridge regression under a forest's weights, evaluated at the query.

With m and C the weighted mean and covariance of the standardised features z, and c their covariance with y:

    f(x) = Σwᵢyᵢ + (z(x) − m)ᵀ (C + λI)⁻¹ c  =  Σ wᵢ (1 + (zᵢ − m)ᵀγ) yᵢ,   γ = (C + λI)⁻¹ (z(x) − m)

Every moment is linear in the weights, so it comes from leaf totals, however many rows a leaf holds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leafbound.inference.averages import Average
from leafbound.inference.contributions import Paths, mean_paths
from leafbound.inference.weights import Piece, Weights
from leafbound.runtime.arrays import Floats, Ints, Rows
from leafbound.runtime.caching import cached_property
from leafbound.runtime.kernels import kernel, step
from leafbound.trees.forest import Forest
from leafbound.trees.sample import Queries, Sample

# A slope is followed this share of a feature's range past the data, and no further.
_REACH = 0.25


@dataclass(frozen=True, eq=False)
class LocalSlopes:
    """The settings of a local linear fit, and the forest that gives it weights."""

    forest: Forest
    features: Ints  # numeric, the most important first
    ridge: float


class Standardise:
    """Puts some features in standard deviations from their training mean, where a missing value also stands."""

    def __init__(self, sample: Sample, features: Ints) -> None:
        lower, upper = (ends[features] for ends in sample.columns.box)
        self._features, self._deviation = features, sample.columns.deviation[features]
        self._lower, self._upper = lower - _REACH * (upper - lower), upper + _REACH * (upper - lower)
        self._centre = lower + np.nanmean(sample.X[:, features] - lower, axis=0)

    def __call__(self, X: Floats) -> Floats:
        z = (X[:, self._features].clip(self._lower, self._upper) - self._centre) / self._deviation
        return np.ascontiguousarray(np.where(np.isnan(z), 0.0, z))


def products(z: Floats, y: Floats) -> Floats:
    """For each row: y, then for each feature j: zⱼ, zⱼy, and zⱼzₖ for k ≤ j."""
    table = np.empty((len(z), _start(z.shape[1])))
    table[:, 0] = y
    for j in range(z.shape[1]):
        table[:, _start(j)] = z[:, j]
        np.multiply(z[:, [j]], np.column_stack([y, z[:, : j + 1]]), out=table[:, _start(j) + 1 : _start(j + 1)])
    return table


class Solution(NamedTuple):
    fits: Floats  # (queries, features + 1): on the first 0, 1, ... features
    gamma: Floats  # (queries, features)
    slopes: Floats  # (queries, features): (C + λI)⁻¹ c


def solve(moments: Floats, z: Floats, ridge: float) -> Solution:
    """`moments` are the weighted means of `products`, and `z` the queries."""
    count = z.shape[1]
    solution = Solution(np.empty((len(z), count + 1)), np.empty_like(z), np.empty_like(z))
    _solve(np.ascontiguousarray(moments), z, ridge, np.empty((count, count)), solution)
    return solution


class LocalLinear:
    def __init__(self, slopes: LocalSlopes, sample: Sample, y: Floats) -> None:
        self.weights = Weights(slopes.forest, sample)
        self._features, self._ridge, self._y = slopes.features, slopes.ridge, y
        self._centre = float(sample.mean(y))
        self._standardise = Standardise(sample, slopes.features)
        self._z = self._standardise(sample.X)
        self._moments = Average(self.weights, products(self._z, y - self._centre))
        self._means = [_start(j) for j in range(len(slopes.features))]

    def predict(self, queries: Queries) -> Floats:
        def predict_block(block: Queries, _: Ints) -> Floats:
            return solve(self._moments(block), self._standardise(block.X), self._ridge).fits[:, -1] + self._centre

        return self.weights.by_block(queries, predict_block)

    def fit_at(self, piece: Piece) -> tuple[Floats, Piece]:
        """For a piece of this forest's weights: the predictions, and the piece with wᵢ(1 + (zᵢ − m)ᵀγ) for wᵢ."""
        moments = self._moments.at_leaves(piece.queries, piece.leaves)
        fits, gamma, _ = solve(moments, self._standardise(piece.queries.X), self._ridge)
        offset = 1 - (moments[:, self._means] * gamma).sum(axis=1)
        tilted = np.empty_like(piece.weights)
        _tilt(piece.bounds, piece.rows, piece.weights, self._z, gamma, offset, tilted)
        return fits[:, -1] + self._centre, piece._replace(weights=tilted)

    def contributions(self, queries: Queries) -> Floats:
        """The paths to the weighted mean, plus each slope times the query's distance from its neighbours' mean."""

        def by_slopes(block: Queries, _: Ints) -> Floats:
            moments, z = self._moments(block), self._standardise(block.X)
            return solve(moments, z, self._ridge).slopes * (z - moments[:, self._means])

        moves = self._paths(queries)
        moves[:, self._features] += self.weights.by_block(queries, by_slopes)
        return moves

    @cached_property
    def _paths(self) -> Paths:
        return mean_paths(self.weights, self._y)


def _start(j: int) -> int:
    """Where feature j's products begin."""
    return 1 + j * (j + 5) // 2


_first_product = step(_start)


@kernel
def _solve(moments: Floats, z: Floats, ridge: float, factor: Floats, solution: Solution) -> None:
    """With LLᵀ = C + λI, u = L⁻¹(z − m) and v = L⁻¹c, the fit on the first p features adds Σ_{j<p} uⱼvⱼ."""
    count, fits = z.shape[1], solution.fits
    for query in range(len(z)):
        sums, u, v = moments[query], solution.gamma[query], solution.slopes[query]
        fits[query, 0] = sums[0]
        for j in range(count):
            first = _first_product(j)
            mean = sums[first]
            u[j], v[j] = z[query, j] - mean, sums[first + 1] - mean * sums[0]
            for k in range(j + 1):
                entry = sums[first + 2 + k] - mean * sums[_first_product(k)]
                for i in range(k):
                    entry -= factor[j, i] * factor[k, i]
                if k < j:
                    factor[j, k] = entry / factor[k, k]
                    u[j] -= factor[j, k] * u[k]
                    v[j] -= factor[j, k] * v[k]
                else:
                    factor[j, j] = np.sqrt(max(entry, 0.0) + ridge)
            u[j] /= factor[j, j]
            v[j] /= factor[j, j]
            fits[query, j + 1] = fits[query, j] + u[j] * v[j]
        for j in range(count - 1, -1, -1):  # γ = L⁻ᵀu and the slopes are L⁻ᵀv, in place.
            for k in range(j + 1, count):
                u[j] -= factor[k, j] * u[k]
                v[j] -= factor[k, j] * v[k]
            u[j] /= factor[j, j]
            v[j] /= factor[j, j]


@kernel
def _tilt(bounds: Ints, rows: Rows, weights: Floats, z: Floats, gamma: Floats, offset: Floats, out: Floats) -> None:
    for query in range(len(gamma)):
        for i in range(np.uint64(bounds[query]), np.uint64(bounds[query + 1])):
            tilt = offset[query]
            for j in range(z.shape[1]):
                tilt += z[rows[i], j] * gamma[query, j]
            out[i] = weights[i] * tilt
