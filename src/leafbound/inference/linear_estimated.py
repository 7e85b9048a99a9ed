"""The estimated error of an answer to a linear question.

A forest shrinks effects towards zero, and one that never splits on a feature would report a
contrast of exactly 0 ± 0. So the signed weights c are first changed as little as possible to make the
answer exact for any f that is linear in a basis Z:

    c' = h + (c − Pc)

Here h are the least-squares weights for the same question, and P projects on Z. The interval is centred on
the estimate plus c'ᵀr, for out-of-bag residuals r. The variance of the second part is scaled up by the ratio
of total to sampling error at the single queries, which is the allowance for bias.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from leafbound.inference.estimated import EstimatedFit, Influence
from leafbound.inference.fit import Errors
from leafbound.inference.linear import Questions, by_unit, signed_weights
from leafbound.inference.squares import unit_squares
from leafbound.inference.weights import Piece
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.sample import Queries, Sample

_QUESTIONS_INSPECTED = 1024
_MOST_TERMS, _UNITS_PER_TERM, _MOST_LEVELS = 48, 8, 24
_FEWEST_UNITS_KEPT = 512
# A variance from few residuals is itself uncertain, and curvature leaks into slopes. Set by simulation.
_LINEAR_INFLATION, _CURVED_INFLATION = 1.4, 2.0


class _Regression(NamedTuple):
    """Weighted least squares of the residuals on Z, over the sample's leading rows."""

    Z: Floats  # (rows, terms)
    inverse: Floats  # (ZᵀVZ)⁻¹
    scores: Floats  # (units, terms): Σ vᵢrᵢZᵢ over each unit
    slopes: Floats
    covariance: Floats  # of the slopes, robust to groups


class Calibrated:
    """Answers any part of the questions that it was made for."""

    def __init__(self, fit: EstimatedFit, questions: Questions) -> None:
        self.fit, self.sample = fit, fit.sample
        self.basis = _Basis(fit.sample, fit.gains, questions)
        self.Z = self.basis(fit.sample.X)
        whole = self._regress(fit.sample.unit_count)
        self.slopes, self.covariance = whole.slopes, whole.covariance
        self.influences = [
            part._replace(weights=part.weights.thinned_alike(fit.budget, _FEWEST_UNITS_KEPT)) for part in fit.influences
        ]
        self.regressions = [self._regress(part.weights.leading_units or 0) for part in self.influences]
        self.residuals_by_unit = by_unit(fit.sample, fit.residuals)

    def __call__(self, questions: Questions) -> tuple[Errors, sparse.csr_array]:
        fit, a = self.fit, questions.coefficients
        queries = Queries(questions.X)
        single = Errors(*fit.weights.collect(queries, lambda p: np.column_stack(fit.errors_within(p)), fit.budget).T)
        asked = a @ self.basis(questions.X)
        parts = [self._part(*pair, questions) for pair in zip(self.influences, self.regressions, strict=True)]
        reached, curved_sd, single_sd = (sum(part[i] for part in parts) for i in range(3))

        total, sampling = abs(a) @ single.margin**2, abs(a) @ single_sd**2
        allowance = np.divide(total, sampling, out=np.ones_like(total), where=sampling > 0)
        curved = _CURVED_INFLATION * np.maximum(allowance, 1) * curved_sd**2
        variance = _LINEAR_INFLATION * _quadratic(asked, self.covariance) + curved
        shift = a @ single.shift + (asked - reached) @ self.slopes
        # The shift removes all of a linear bias, but only about half of a curved one.
        remaining = shift**2 * np.divide(curved, variance, out=np.zeros_like(curved), where=variance > 0)
        bias = remaining + (abs(a) @ np.sqrt(fit.extrapolation(questions.X))) ** 2
        errors = Errors(a @ single.prediction, bias, variance, np.zeros(len(shift)), shift, np.sqrt(variance + bias))
        return errors, sparse.hstack([part[3] for part in parts], format="csr")

    def _part(self, influence: Influence, regression: _Regression, questions: Questions) -> tuple[Floats, ...]:
        """One influence's share of: cᵀZ, the sd of (c − Pc)ᵀy, the sd at each query, and cᵢrᵢ by unit."""

        def visit(piece: Piece) -> tuple[Piece, Floats]:
            piece = influence.tilt(piece)
            return piece, unit_squares(piece, self.sample, self.fit.residuals)

        signed, single_variance = signed_weights(influence.weights, questions, visit)
        scores, reached = signed @ self.residuals_by_unit, signed @ self.Z
        cross = scores[:, : len(regression.scores)] @ regression.scores @ regression.inverse
        variance = (
            (scores**2).sum(axis=1) - 2 * (cross * reached).sum(axis=1) + _quadratic(reached, regression.covariance)
        )
        kept = len(regression.Z) / self.sample.size
        figures = (reached, np.sqrt(kept * np.maximum(variance, 0)), np.sqrt(single_variance), np.sqrt(kept) * scores)
        return tuple(influence.share * figure for figure in figures)

    def _regress(self, units: int) -> _Regression:
        rows = self.sample.unit_bounds[units]
        Z = self.Z[:rows]
        weighted = Z if self.sample.weight is None else Z * self.sample.weight[:rows, None]
        scores = np.add.reduceat(weighted * self.fit.residuals[:rows, None], self.sample.unit_bounds[:units])
        inverse = np.linalg.pinv(weighted.T @ Z, 1e-10, hermitian=True).astype(float)
        return _Regression(Z, inverse, scores, inverse @ scores.sum(axis=0), inverse @ (scores.T @ scores) @ inverse)


class _Basis:
    """A constant, numbers as they are, and indicators of common levels and of missing values.

    Where not all fit, the features that the questions move come first, then the most important.
    """

    def __init__(self, sample: Sample, gains: Floats, questions: Questions) -> None:
        self.columns = columns = sample.columns
        centred = np.nan_to_num((questions.X - columns.box[0]) / columns.deviation, nan=-1.0)
        some = questions.coefficients[:: max(questions.count // _QUESTIONS_INSPECTED, 1)]
        moved = np.ptp(np.vstack([some @ centred, np.outer(some.sum(axis=1), centred[0])]), axis=0) > 1e-9
        room = min(_MOST_TERMS, max(sample.unit_count // _UNITS_PER_TERM, sample.size // _UNITS_PER_TERM**2, 2))
        self.terms: list[tuple[int, float | None]] = []
        for j in np.lexsort((-gains, ~moved))[:room]:
            if sample.level_counts[j]:
                self.terms += [(j, float(level)) for level in _common_levels(sample.X[:, j], questions.X[:, j])]
            else:
                self.terms += [(j, None), (j, np.nan)] if j in columns.twinned else [(j, None)]
        del self.terms[room:]

    def __call__(self, X: Floats) -> Floats:
        Z = np.ones((len(X), len(self.terms) + 1))
        lower, upper = self.columns.box
        for k, (j, level) in enumerate(self.terms):
            if level is None:
                Z[:, k] = np.nan_to_num((X[:, j].clip(lower[j], upper[j]) - lower[j]) / self.columns.deviation[j])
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
