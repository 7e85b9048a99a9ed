"""The estimated error of a linear functional.

A learner shrinks effects towards zero, and one that never uses a feature would report a contrast of exactly 0 ± 0. So
the best blend's out-of-bag residuals r are regressed on a basis Z, and the functional of that fit is added to its
estimate. The answer is then exact for any f that is linear in Z. It depends on the responses about as these weights do:

    h + (c − Pc)

Here h are the least-squares weights for the functional, c are a forest's, and P projects on Z. The variance of the
second part is scaled up by the ratio of total to sampling error at the single queries, which is the allowance for bias.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from leafbound.constants.models import CURVED_INFLATION, LINEAR_INFLATION, WIDENING
from leafbound.learners.blend import Blend
from leafbound.learners.forest import ForestPart
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.columns import in_units
from leafbound.trees.randomness import FIXED_SEED
from leafbound.trees.sample import Sample
from leafbound.uncertainty.errors import Errors
from leafbound.uncertainty.functionals import Functionals, by_unit, signed_weights
from leafbound.weights.squares import unit_squares
from leafbound.weights.weights import ROW_BUDGET, WeightBlock, Weights

_FUNCTIONALS_INSPECTED = 1024
_MOST_TERMS, _UNITS_PER_TERM, _MOST_LEVELS = 48, 8, 24
_FEWEST_UNITS_KEPT = 512
_BAND_DRAWS = 20_000


class _Regression(NamedTuple):
    """Weighted least squares of the residuals on Z, over the sample's leading rows."""

    Z: Floats  # (rows, terms)
    inverse: Floats  # (ZᵀVZ)⁻¹
    scores: Floats  # (units, terms): Σ vᵢrᵢZᵢ over each unit
    slopes: Floats
    covariance: Floats  # of the slopes, robust to groups


class _Smoother(NamedTuple):
    share: float
    part: ForestPart
    weights: Weights  # the part's, thinned alike
    regression: _Regression  # on the units that they keep


class Calibrated:
    """One output. `single` has each query's prediction, its risk within the data, and its bias past them."""

    def __init__(self, blend: Blend, output: int, functionals: Functionals, single: Floats) -> None:
        self.sample, self.functionals, self.single = blend.plain.sample, functionals, single
        self.residuals = blend.residuals[:, output].copy()
        self.residuals_by_unit = by_unit(self.sample, self.residuals)
        self.basis = _Basis(self.sample, blend.gains[output], functionals)
        self.Z = self.basis(self.sample.X)
        self.whole, self.smoothers = self._regress(self.sample.unit_count), list[_Smoother]()
        for part, share in blend.smoothers().items():
            weights = part.weights.thinned_alike(ROW_BUDGET, _FEWEST_UNITS_KEPT)
            self.smoothers.append(_Smoother(share, part, weights, self._regress(weights.leading_units or 0)))

    def errors(self) -> Errors:
        return Errors(*self.functionals.by_block(lambda which: self.errors_and_scores(which)[0]))

    def errors_and_scores(self, which: slice) -> tuple[Errors, sparse.csr_array]:
        """Of some of the functionals. The scores, cᵢrᵢ by unit, give their correlation."""
        functionals, used = self.functionals.take(which)
        a, (prediction, risk, beyond) = functionals.coefficients, self.single[used].T
        asked = a @ self.basis(functionals.X)
        parts = [self._share_of(smoother, functionals) for smoother in self.smoothers]
        curved_sd, single_sd = (sum(part[i] for part in parts) for i in range(2))

        total, sampling = WIDENING * abs(a) @ risk, abs(a) @ single_sd**2
        allowance = np.divide(total, sampling, out=np.ones_like(total), where=sampling > 0)
        curved = CURVED_INFLATION * np.maximum(allowance, 1) * curved_sd**2
        variance = LINEAR_INFLATION * _quadratic(asked, self.whole.covariance) + curved
        shift = asked @ self.whole.slopes
        # The shift removes a linear bias. A curved one is taken to be as large.
        remaining = shift**2 * np.divide(curved, variance, out=np.zeros_like(curved), where=variance > 0)
        bias = remaining + (abs(a) @ beyond) ** 2
        errors = Errors(a @ prediction, bias, variance, shift, np.sqrt(variance + bias))
        return errors, sparse.hstack([part[2] for part in parts], format="csr")

    def _share_of(self, smoother: _Smoother, functionals: Functionals) -> tuple[Floats, ...]:
        """One smoother's share of: the sd of (c − Pc)ᵀy, the sd at each query, and cᵢrᵢ by unit."""
        share, part, weights, regression = smoother

        def visit(block: WeightBlock) -> tuple[WeightBlock, Floats]:
            block = part.influence(block)
            return block, unit_squares(block, self.sample, self.residuals)

        signed, single_variance = signed_weights(weights, functionals, visit)
        scores, reached = signed @ self.residuals_by_unit, signed @ self.Z
        cross = scores[:, : len(regression.scores)] @ regression.scores @ regression.inverse
        variance = (
            (scores**2).sum(axis=1) - 2 * (cross * reached).sum(axis=1) + _quadratic(reached, regression.covariance)
        )
        kept = len(regression.Z) / self.sample.size
        figures = (np.sqrt(kept * np.maximum(variance, 0)), np.sqrt(single_variance), np.sqrt(kept) * scores)
        return tuple(share * figure for figure in figures)

    def _regress(self, units: int) -> _Regression:
        rows = self.sample.unit_bounds[units]
        Z = self.Z[:rows]
        weighted = Z if self.sample.weight is None else Z * self.sample.weight[:rows, None]
        scores = np.add.reduceat(weighted * self.residuals[:rows, None], self.sample.unit_bounds[:units])
        inverse = np.linalg.pinv(weighted.T @ Z, 1e-10, hermitian=True).astype(float)
        return _Regression(Z, inverse, scores, inverse @ scores.sum(axis=0), inverse @ (scores.T @ scores) @ inverse)


def pointwise_alpha(scores: sparse.csr_array, alpha: float) -> float:
    """The α at each point at which a Gaussian curve with these scores' correlation escapes with probability α."""
    covariance = (scores @ scores.T).toarray()
    sd = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.where(np.outer(sd, sd) > 0, np.outer(sd, sd), 1))
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    largest = np.abs(np.random.default_rng(FIXED_SEED).standard_normal((_BAND_DRAWS, len(sd))) @ root).max(axis=1)
    return float(np.clip(2 * ndtr(-np.quantile(largest, 1 - alpha)), alpha / len(sd), alpha))


class _Basis:
    """A constant, numbers as they are, and indicators of common levels and of missing values.

    Where not all fit, the features that the functionals move come first, then the most important.
    """

    def __init__(self, sample: Sample, gains: Floats, functionals: Functionals) -> None:
        self.columns = columns = sample.columns
        centred = np.nan_to_num(in_units(functionals.X, columns.box[0], columns.deviation), nan=-1.0)
        some = functionals.coefficients[:: max(functionals.count // _FUNCTIONALS_INSPECTED, 1)]
        moved = np.ptp(np.vstack([some @ centred, np.outer(some.sum(axis=1), centred[0])]), axis=0) > 1e-9
        room = min(_MOST_TERMS, max(sample.unit_count // _UNITS_PER_TERM, sample.size // _UNITS_PER_TERM**2, 2))
        self.terms: list[tuple[int, float | None]] = []
        for j in np.lexsort((-gains, ~moved))[:room]:
            if sample.level_counts[j]:
                self.terms += [(j, float(level)) for level in _common_levels(sample.X[:, j], functionals.X[:, j])]
            else:
                self.terms += [(j, None), (j, np.nan)] if j in columns.twinned else [(j, None)]
        del self.terms[room:]

    def __call__(self, X: Floats) -> Floats:
        Z = np.ones((len(X), len(self.terms) + 1))
        lower, upper = self.columns.box
        for k, (j, level) in enumerate(self.terms):
            if level is None:
                Z[:, k] = np.nan_to_num(in_units(X[:, j].clip(lower[j], upper[j]), lower[j], self.columns.deviation[j]))
            else:
                Z[:, k] = np.isnan(X[:, j]) if np.isnan(level) else X[:, j] == level
        return Z


def _common_levels(codes: Floats, asked: Floats) -> Ints:
    """The levels most asked about, then the most frequent."""
    counts = np.bincount(codes.astype(np.int64))
    interest = np.bincount(asked.astype(np.int64), minlength=len(counts))[: len(counts)]
    return np.lexsort((-counts, -interest))[:_MOST_LEVELS]


def _quadratic(vectors: Floats, matrix: Floats) -> Floats:
    return np.maximum((vectors @ matrix * vectors).sum(axis=1), 0)
