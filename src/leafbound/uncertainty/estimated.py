"""A model's error, estimated from its out-of-bag fits and residuals. docs/intervals.md has the formula's origin."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from leafbound.constants.models import CUT_VARIANCE, DISAGREEMENT, PART_CORRELATION, UNDETECTED, Coefficients
from leafbound.estimands.ranges import Range
from leafbound.learners.blend import Blend
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Queries
from leafbound.uncertainty.calibrated import Calibrated, pointwise_alpha
from leafbound.uncertainty.errors import ErrorModel, Errors, Formula
from leafbound.uncertainty.extrapolation import Extrapolation
from leafbound.uncertainty.functionals import BACKGROUND_ROWS, Functionals, partial_means
from leafbound.weights.squares import unit_squares
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import ROW_BUDGET, WeightBlock

_CANDIDATE_ROWS = 4096


class Term(NamedTuple):
    """What the formula knows of one part."""

    share: float
    coefficients: Coefficients
    typical_residual: Floats  # the mean over the training rows of its squared local residual

    def squares(self, sums: LocalSums) -> Floats:
        """The approximation, the sampling error and the variance of the interval's centre, stacked."""
        c, variance, residual = self.coefficients, sums.variance, sums.residual**2
        sampling = c.sampling * variance + CUT_VARIANCE * sums.cut_spread + sums.apart
        # Shards cut independently, so only part of the term in spread² is then variance. The rest is kept, as bias.
        rest = CUT_VARIANCE * np.maximum(sums.spread - sums.cut_spread, 0)
        approximation = c.bias * np.maximum(residual - c.noise * sampling, 0) + c.bias_from_variance * variance
        centre = c.centre_variance * variance + c.centre_residual * residual + c.hidden_bias * self.typical_residual
        return np.stack([approximation + rest, sampling, sampling + centre + sums.apart + rest])


@dataclass(frozen=True, eq=False)
class EstimatedFormula(Formula):
    terms: list[Term]
    units: int
    misfit: Floats  # the squared error of tuning, which may miss a small effect or keep a chance one
    range: Range

    def errors(self, parts: list[LocalSums]) -> Errors:
        pairs, beyond = list(zip(self.terms, parts, strict=True)), parts[0].bias ** 2
        approximation, sampling, centre = _joined([term.share**2 * term.squares(sums) for term, sums in pairs])
        mean = reduce(np.add, (term.share * sums.prediction for term, sums in pairs))
        if len(pairs) > 1:
            centre = centre + DISAGREEMENT * sum(term.share * (sums.prediction - mean) ** 2 for term, sums in pairs)
        return Errors(
            prediction=self.range.clip(mean),
            approximation=approximation + self.misfit / 2 + beyond,
            sampling=sampling + self.misfit / 2,
            effective_size=np.broadcast_to(1 / parts[0].squares, sampling.shape),
            shift=reduce(np.add, (term.share * sums.residual for term, sums in pairs)),
            margin=np.sqrt(centre + 2 * self.misfit + beyond),
        )

    def half_width(self, errors: Errors, alpha: float, sides: int) -> Floats:
        return stdtrit(self.units - 1, 1 - alpha / sides) * errors.margin


def _joined(squares: list[Floats]) -> Floats:
    """The square of a sum of errors that are partly correlated, from the square of each."""
    if len(squares) == 1:
        return squares[0]
    return PART_CORRELATION * np.sqrt(squares).sum(axis=0) ** 2 + (1 - PART_CORRELATION) * np.sum(squares, axis=0)


class EstimatedErrors(ErrorModel):
    budget = ROW_BUDGET

    def __init__(self, blend: Blend, extrapolation: Extrapolation) -> None:
        self.blend, self.extrapolation, self.weights, self.sample = (
            blend,
            extrapolation,
            blend.plain.weights,
            blend.plain.sample,
        )
        self._measures, typical = zip(
            *(part.local_sums(blend.plain, blend.residuals) for part in blend.shares), strict=True
        )
        terms = [
            Term(share, part.coefficients, each)
            for (part, share), each in zip(blend.shares.items(), typical, strict=True)
        ]
        undetected = UNDETECTED * np.sqrt(self.sample.X.shape[1]) if blend.had_rivals else 0
        misfit = undetected * self.sample.standard_error(blend.residuals) ** 2
        self.formula = EstimatedFormula(terms, self.sample.unit_count, misfit, blend.range)

    def sums(self, block: WeightBlock, within: bool = False) -> list[LocalSums]:
        """`within` takes the queries to lie within the data."""
        first, *others = (measure(block) for measure in self._measures)
        first = first._replace(squares=unit_squares(block, self.sample)[:, None])
        return [first if within else first._replace(bias=self.extrapolation(block.queries.X)), *others]

    def _answer(self, functionals: Functionals, level: float) -> Floats:
        return np.stack([self.formula.answer(each.errors(), level) for each in self._calibrated(functionals)], axis=-1)

    def _band(self, features: list[int], points: Floats, at: Floats | None, level: float) -> Floats:
        rows, weight = (at, None) if at is not None else self._background(features, points[len(points) // 2])
        functionals = partial_means(rows, weight, features, points)
        unbalanced = np.zeros((len(points), self.sample.y.shape[1]))
        if at is None and len(rows) < self.sample.size:
            # The background stands for all rows. Neighbours in its order differ only by what it fails to balance.
            steps = np.diff(self.blend.predict(Queries(functionals.X)).reshape(len(points), len(rows), -1), axis=1)
            unbalanced = ((steps - steps[len(points) // 2]) ** 2).mean(axis=1) / (2 * len(rows))
        answers = []
        for calibrated, variance in zip(self._calibrated(functionals), unbalanced.T, strict=True):
            errors, scores = calibrated.errors_and_scores(slice(None))
            errors = errors._replace(margin=np.sqrt(errors.margin**2 + variance))
            answers.append(self.formula.answer(errors, 1 - pointwise_alpha(scores, 1 - level)))
        return np.stack(answers, axis=-1)

    def _calibrated(self, functionals: Functionals) -> Iterator[Calibrated]:
        """One output at a time."""

        def single(block: WeightBlock) -> Floats:
            errors = self.formula.errors(self.sums(block, within=True))
            return np.stack([errors.prediction, errors.shift, errors.margin, self.extrapolation(block.queries.X)], -1)

        figures = self.weights.collect(Queries(functionals.X), single, self.budget)
        return (Calibrated(self.blend, k, functionals, figures[:, k]) for k in range(figures.shape[1]))

    def _background(self, features: list[int], middle: Floats) -> tuple[Floats, Floats | None]:
        """Training rows and their weights: evenly spaced in the order of their predictions, so that few will do."""
        spaced = self.sample.spaced_rows(_CANDIDATE_ROWS)
        X, weight = self.sample.X[spaced], self.sample.row_weights[spaced]
        if len(X) <= BACKGROUND_ROWS:
            return X, weight
        X[:, features] = middle
        order = np.argsort(self.blend.predict(Queries(X))[:, -1])
        targets = (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS * weight.sum()
        return X[order[np.searchsorted(np.cumsum(weight[order]), targets)]], None
