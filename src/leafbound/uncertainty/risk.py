"""The formula for an estimated error. docs/methods/intervals.md explains it, and the origin of its constants.

A model predicts p. The best blend that its sample allows predicts c, from parts g with shares a. The risk of c is

    scale × (Σ a^SHARE_POWER·(the part's own risk + DISAGREEMENT × (g − c)²) + undetected)

and that of p is (p − c)² more. Intervals are centred on c.
"""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from leafbound.constants import models as C
from leafbound.constants.models import Coefficients
from leafbound.estimands.estimand import Estimand
from leafbound.estimands.ranges import Range
from leafbound.runtime.arrays import Floats
from leafbound.uncertainty.errors import Errors, Formula
from leafbound.weights.sums import LocalSums

# For each output: the risk of effects too small to find, and the factors on the risk, variance and squared bias.
NEUTRAL_LEVELS = np.array([[0.0], [1.0], [1.0], [1.0]])
ROWS_FOR_LEVELS = 4096


class Term(NamedTuple):
    """What the formula knows of one part."""

    share: float  # of the model's prediction
    best_share: float  # of the best blend's
    coefficients: Coefficients

    def variance(self, sums: LocalSums, prediction: Floats) -> Floats:
        """What the part adds to that of the prediction."""
        own = self.coefficients.variance * sums.variance + C.CUT_VARIANCE * sums.cut_spread + sums.apart
        return self.share**C.SHARE_POWER * (own + (sums.prediction - prediction) ** 2)

    def risk(self, sums: LocalSums, centre: Floats) -> Floats:
        """What the part adds to that of the centre."""
        c = self.coefficients
        own = (c.variance + c.bias) * sums.variance + c.spread * sums.spread + c.residual * sums.residual**2
        return self.best_share**C.SHARE_POWER * (own + sums.apart + C.DISAGREEMENT * (sums.prediction - centre) ** 2)


class Fall(NamedTuple):
    """R(n/2) − R(n), what the last doubling of the rows removed from each output's squared error."""

    size: Floats
    std_error: Floats

    def corrected(self, risk: Floats) -> Floats:
        """A mean risk, moved part of the way to what the fall suggests."""
        moved = risk * (C.FALL_FLOOR + ratio(self.size, risk)) ** C.FALL_POWER
        return np.maximum(moved, C.LEAST_LEFT * (self.size - 2 * self.std_error))


class Risks(NamedTuple):
    prediction: Floats  # p
    centre: Floats  # c
    of_centre: Floats
    variance: Floats  # of p

    @property
    def of_prediction(self) -> Floats:
        return self.of_centre + (self.prediction - self.centre) ** 2


@dataclass(frozen=True, eq=False)
class EstimatedFormula(Formula):
    terms: list[Term]
    units: int
    range: Range
    levels: Floats = field(default_factory=NEUTRAL_LEVELS.copy)
    widening: float = C.WIDENING

    def risks(self, parts: list[LocalSums]) -> Risks:
        (undetected, scale, variance_scale, _), pairs = self.levels, list(zip(self.terms, parts, strict=True))
        own, best = [pair for pair in pairs if pair[0].share], [pair for pair in pairs if pair[0].best_share]
        prediction = reduce(np.add, (term.share * sums.prediction for term, sums in own))
        centre = reduce(np.add, (term.best_share * sums.prediction for term, sums in best))
        risk = sum(term.risk(sums, centre) for term, sums in best)
        variance = sum(term.variance(sums, prediction) for term, sums in own)
        risk, variance = np.broadcast_arrays(scale * (risk + undetected), variance_scale * (variance + undetected / 2))
        return Risks(self.range.clip(prediction), self.range.clip(centre), risk, variance)

    def errors(self, parts: list[LocalSums]) -> Errors:
        risks, beyond = self.risks(parts), parts[0].bias ** 2
        return Errors(
            prediction=risks.prediction,
            approximation=self.levels[3] * np.maximum(risks.of_prediction - risks.variance, 0) + beyond,
            sampling=risks.variance,
            shift=risks.centre - risks.prediction,
            margin=np.sqrt(self.widening * risks.of_centre + beyond),
        )

    def half_width(self, errors: Errors, alpha: float, sides: int) -> Floats:
        return stdtrit(self.units - 1, 1 - alpha / sides) * errors.margin

    def levelled(self, estimand: Estimand, parts: list[LocalSums], fall: Fall | None = None) -> Self:
        """With its levels set from the sums at the sample's leading rows, out of bag.

        The mean risk of the centre heeds the `fall`, and is at most its whole squared error. Row by row, a squared bias
        cannot be negative, and so runs high. Its factor makes the two terms add up to the mean risk.
        """
        sample, raw = estimand.sample, self.risks(parts)
        residuals = estimand.residuals(raw.centre)
        units_seen = sample.unit[len(residuals) - 1] + 1
        mean_variance = sample.standard_error(residuals) ** 2 * units_seen / self.units
        undetected = C.UNDETECTED * np.sqrt(sample.X.shape[1]) * mean_variance
        inside = sample.mean(raw.of_centre) + undetected
        scale = ratio(np.minimum(fall.corrected(inside) if fall else inside, sample.mean(residuals**2)), inside)
        risk = raw._replace(of_centre=scale * (raw.of_centre + undetected)).of_prediction
        variance = raw.variance + undetected / 2
        variance_scale = np.minimum(ratio(sample.mean(risk), sample.mean(variance)), np.minimum(scale, 1))
        bias = risk - variance_scale * variance
        bias_scale = np.maximum(ratio(sample.mean(bias), sample.mean(np.maximum(bias, 0))), 0)
        return replace(self, levels=np.array([undetected, scale, variance_scale, bias_scale]))


def ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.ones_like(top), where=bottom > 0)
