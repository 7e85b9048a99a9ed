"""A model's estimated error: its parts' gauges, beside those of the best blend, under the formula of `risk.py`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from leafbound.learners.blend import Blend
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Queries, Sample
from leafbound.uncertainty.calibrated import Calibrated, pointwise_alpha
from leafbound.uncertainty.errors import ErrorModel
from leafbound.uncertainty.extrapolation import Extrapolation
from leafbound.uncertainty.functionals import BACKGROUND_ROWS, Functionals, partial_means
from leafbound.uncertainty.gauges import Gauges
from leafbound.uncertainty.risk import ROWS_FOR_LEVELS, EstimatedFormula, Fall, Term
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import ROW_BUDGET, WeightBlock

_CANDIDATE_ROWS = 4096


def gauged(
    blend: Blend, best: Blend, units: int, extrapolation: Extrapolation | None = None
) -> tuple[Gauges, EstimatedFormula]:
    """The gauges of both blends' parts, and the formula for their sums, with its levels yet to be set."""
    parts = blend.shares | best.shares
    terms = [Term(blend.shares.get(part, 0), best.shares.get(part, 0), part.coefficients) for part in parts]
    formula = EstimatedFormula(terms, units, blend.range, widening=blend.plain.estimand.widening)
    return Gauges(parts, extrapolation), formula


class EstimatedErrors(ErrorModel):
    """`typical` holds the risks at the sample's leading rows, out of bag."""

    budget = ROW_BUDGET
    formula: EstimatedFormula

    def __init__(self, blend: Blend, best: Blend, fall: Fall | None, extrapolation: Extrapolation) -> None:
        self.best, self.sample = best, blend.plain.sample
        self._gauges, formula = gauged(blend, best, self.sample.unit_count, extrapolation)
        sums = self._gauges(self.sample.leading(ROWS_FOR_LEVELS))
        self.formula = formula.levelled(blend.plain.estimand, sums, fall)
        self.typical = self.formula.risks(sums)

    def sums(self, block: WeightBlock) -> list[LocalSums]:
        return self._gauges(block.queries)

    def collect(self, queries: Queries, function: Callable[[list[LocalSums]], Any]) -> Any:
        return self._gauges.collect(queries, function)

    def _answer(self, functionals: Functionals, level: float) -> Floats:
        return np.stack([self.formula.answer(each.errors(), level) for each in self._calibrated(functionals)], axis=-1)

    def _band(self, features: list[int], points: Floats, at: Floats | Sample, level: float) -> Floats:
        middle = points[len(points) // 2]
        rows, weight = self._background(at, features, middle) if isinstance(at, Sample) else (at, None)
        functionals = partial_means(rows, weight, features, points)
        unbalanced = np.zeros((len(points), self.sample.y.shape[1]))
        if isinstance(at, Sample) and len(rows) < at.size:
            # The background stands for all rows. Neighbours in its order differ only by what it fails to balance.
            steps = np.diff(self.best.predict(Queries(functionals.X)).reshape(len(points), len(rows), -1), axis=1)
            unbalanced = ((steps - steps[len(points) // 2]) ** 2).mean(axis=1) / (2 * len(rows))
        answers = []
        for calibrated, variance in zip(self._calibrated(functionals), unbalanced.T, strict=True):
            errors, scores = calibrated.errors_and_scores(slice(None))
            errors = errors._replace(margin=np.sqrt(errors.margin**2 + variance))
            answers.append(self.formula.answer(errors, 1 - pointwise_alpha(scores, 1 - level)))
        return np.stack(answers, axis=-1)

    def _calibrated(self, functionals: Functionals) -> Iterator[Calibrated]:
        """One output at a time."""

        def single(sums: list[LocalSums]) -> Floats:
            risks = self.formula.risks(sums)
            return np.stack([risks.centre, risks.of_centre, sums[0].bias], axis=-1)

        figures = self.collect(Queries(functionals.X), single)
        return (Calibrated(self.best, k, functionals, figures[:, k]) for k in range(figures.shape[1]))

    def _background(self, sample: Sample, features: list[int], middle: Floats) -> tuple[Floats, Floats | None]:
        """Training rows and their weights: evenly spaced in the order of their predictions, so that few will do."""
        spaced = sample.spaced_rows(_CANDIDATE_ROWS)
        X, weight = sample.X[spaced], sample.row_weights[spaced]
        if len(X) <= BACKGROUND_ROWS:
            return X, weight
        X[:, features] = middle
        order = np.argsort(self.best.predict(Queries(X))[:, -1])
        targets = (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS * weight.sum()
        return X[order[np.searchsorted(np.cumsum(weight[order]), targets)]], None
