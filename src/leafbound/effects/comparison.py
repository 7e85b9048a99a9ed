"""One arm against the control, or one dose: the residuals from which its effect is learned, and the effect's model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leafbound.constants import effects as C
from leafbound.learners.boosted.part import BoostedChains
from leafbound.learners.forest import PlainForest
from leafbound.learners.smooth.part import FewShapes, SmoothPart
from leafbound.model import Model
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.trees.sample import Queries, Sample
from leafbound.uncertainty.estimated import EstimatedErrors

EFFECT_PARTS = (BoostedChains, SmoothPart, FewShapes, PlainForest)
_SMALLEST_WEIGHT = 1e-100


class Residuals(NamedTuple):
    """One entry for each row of the study. Rows of other arms have zeros, but for their `overlap`.

    Under the study's assumptions E[lever × (outcome − τ × treatment) | x] = 0, and E[riesz × treatment | x] = 1.
    """

    outcome: Floats  # Ỹ: the outcome less its mean at x
    treatment: Floats  # W̃: the treatment less its mean at x
    lever: Floats  # W̃ again, or the part of it that the instrument moves
    riesz: Floats  # the lever over its variance at x: ± the inverse propensity
    overlap: Floats  # how much such a row can show, as a multiple of the usual
    compliance: Floats  # the instrument's effect on the treatment at x, or 1

    def left_by(self, effect: Floats | float) -> Floats:
        return self.outcome - effect * self.treatment

    def constant_effect(self, weight: Floats) -> float:
        slope = weight @ (self.lever * self.treatment)
        return float(weight @ (self.lever * self.outcome) / slope) if slope else 0.0

    def working_sample(self, sample: Sample, rows: Ints, pilot: Floats | float) -> Sample:
        """Of these rows. Its weighted mean near x is one Newton step from the `pilot` effect."""
        precision = self.lever[rows] ** 2
        precision = np.maximum(precision, C.LEAST_WEIGHT * precision.mean() or 1)
        step = (self.lever * self.left_by(pilot))[rows] / precision
        weight = precision * sample.row_weights[rows]
        response = np.broadcast_to(pilot, sample.size)[rows] + step
        return with_response(sample, rows, response, np.maximum(weight / weight.max(), _SMALLEST_WEIGHT))


def rows_of(sample: Sample, rows: Ints) -> Sample:
    """Where they are all its rows, the features are shared."""
    return sample if len(rows) == sample.size else sample.take(rows)


def with_response(sample: Sample, rows: Ints, response: Floats, weight: Floats | None) -> Sample:
    return replace(rows_of(sample, rows), y=response[:, None], weight=weight)


class EffectModel(Model):
    """Refits to fewer rows tell little at an effect's signal-to-noise ratio, so its error goes without them."""

    @cached_property
    def estimated(self) -> EstimatedErrors:
        return EstimatedErrors(self.blend, self.blend, None, self.extrapolation)


@dataclass(frozen=True, eq=False)
class Comparison(Recomputes):
    sample: Sample  # the study's
    rows: Ints  # those of it that the model learned from
    residuals: Residuals
    model: EffectModel
    leftover: float = 0.0  # the likely size of the confounding that the fits have failed to take out

    def own(self, queries: Queries) -> Queries:
        """Queries that name the study's rows, as queries that name the model's."""
        if queries.rows is None or len(self.rows) == self.sample.size:
            return queries
        places = np.full(self.sample.size + 1, -1)
        places[self.rows] = np.arange(len(self.rows))
        return Queries(queries.X, places[queries.rows])

    @cached_property
    def out_of_bag(self) -> Floats:
        """The effect at each of the study's rows."""
        if len(self.rows) == self.sample.size:
            return self.model.blend.out_of_bag[:, 0]
        return self.model.predict(self.own(self.sample.leading()))[:, 0]

    @cached_property
    def unsure_by(self) -> float:
        """How far off the effect may be where there is no overlap."""
        mean, (_, treatment, *_) = self.sample.mean, self.residuals
        spread = self.sample.variance(self.out_of_bag)
        # The noise, for a change of the treatment by two standard deviations: from one arm to the other, if even.
        noise = mean(self.residuals.left_by(self.out_of_bag) ** 2) / np.maximum(
            4 * mean(treatment**2), _SMALLEST_WEIGHT
        )
        return float(C.UNSUPPORTED * np.sqrt(spread + noise))
