"""A ridge regression under a forest's weights, evaluated at the query.

With m and C the weighted mean and covariance of the standardised features z, and c their covariance with y:

    f(x) = Σwᵢyᵢ + (z(x) − m)ᵀ (C + λI)⁻¹ c  =  Σ wᵢ (1 + (zᵢ − m)ᵀγ) yᵢ,   γ = (C + λI)⁻¹ (z(x) − m)

Every moment is linear in the weights, so it comes from leaf totals, however many rows a leaf holds.
"""

from typing import NamedTuple

import numpy as np

from leafbound.estimands.estimand import Estimand
from leafbound.runtime.arrays import Floats, Ints, Rows
from leafbound.runtime.kernels import kernel, step
from leafbound.trees.columns import in_units
from leafbound.trees.sample import Sample
from leafbound.weights.weights import WeightBlock

# A slope is followed this share of a feature's range past the data, and no further.
_REACH = 0.25


class Solution(NamedTuple):
    fits: Floats  # (queries, features + 1): on the first 0, 1, ... features, less the mean of y
    gamma: Floats  # (queries, features)
    slopes: Floats  # (queries, features): (C + λI)⁻¹ c


class LocalSlope(Estimand):
    """`features` are numeric, the most important first. `ridge` is λ."""

    def __init__(self, sample: Sample, features: Ints, ridge: float) -> None:
        super().__init__(sample)
        self.features, self.ridge = features, ridge
        lower, upper = (ends[features] for ends in sample.columns.box)
        with np.errstate(over="ignore"):  # An infinite limit clips nothing, and no float is past the true one.
            self._lower, self._upper = lower - _REACH * (upper - lower), upper + _REACH * (upper - lower)
        self._centre, self._deviation = sample.columns.mean[features], sample.columns.deviation[features]
        self._means = [_start(j) for j in range(len(features))]
        self.y_mean = float(sample.mean(sample.y[:, 0]))
        self._z, self._y = self.standardise(sample.X), sample.y[:, 0] - self.y_mean

    def standardise(self, X: Floats) -> Floats:
        """The features in standard deviations from their training mean, where a missing value also stands."""
        z = in_units(X[:, self.features].clip(self._lower, self._upper), self._centre, self._deviation)
        return np.ascontiguousarray(np.where(np.isnan(z), 0.0, z))

    def labels(self) -> Floats:
        """Slopes will follow any plane, so the trees should spend their cuts on what a plane leaves."""
        design = np.column_stack([np.ones(len(self._z)), self._z])
        return (self._y - design @ np.linalg.lstsq(design.T @ design, design.T @ self._y)[0])[:, None]

    def moments(self) -> Floats:
        """For each row: y, then for each feature j: zⱼ, zⱼy, and zⱼzₖ for k ≤ j."""
        z, y = self._z, self._y
        table = np.empty((len(z), _start(z.shape[1])))
        table[:, 0] = y
        for j in range(z.shape[1]):
            table[:, _start(j)] = z[:, j]
            np.multiply(z[:, [j]], np.column_stack([y, z[:, : j + 1]]), out=table[:, _start(j) + 1 : _start(j + 1)])
        return table

    def solve(self, means: Floats, X: Floats) -> Floats:
        return regress(means, self.standardise(X), self.ridge).fits[:, -1:] + self.y_mean

    def influence(self, block: WeightBlock, means: Floats) -> WeightBlock:
        gamma = regress(means, self.standardise(block.queries.X), self.ridge).gamma
        offset, tilted = 1 - (means[:, self._means] * gamma).sum(axis=1), np.empty_like(block.weights)
        _tilt(block.bounds, block.rows, block.weights, self._z, gamma, offset, tilted)
        return block._replace(weights=tilted)

    def corrections(self, means: Floats, X: Floats) -> Floats:
        """Each slope times the query's distance from its neighbours' mean: (queries, features)."""
        z = self.standardise(X)
        return regress(means, z, self.ridge).slopes * (z - means[:, self._means])


def regress(means: Floats, z: Floats, ridge: float) -> Solution:
    """`means` are those of `LocalSlope.moments` around the standardised queries z."""
    count = z.shape[1]
    solution = Solution(np.empty((len(z), count + 1)), np.empty_like(z), np.empty_like(z))
    _regress(np.ascontiguousarray(means), z, ridge, np.empty((count, count)), solution)
    return solution


def _start(j: int) -> int:
    """Where feature j's products begin."""
    return 1 + j * (j + 5) // 2


_first_product = step(_start)


@kernel
def _regress(moments: Floats, z: Floats, ridge: float, factor: Floats, solution: Solution) -> None:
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
