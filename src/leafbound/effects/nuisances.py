"""The means that must be taken out before an effect can be read off. Each is fitted by a blend, out of bag."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leafbound.constants import effects as C
from leafbound.estimands.mean import Mean, Probabilities
from leafbound.features.treatments import Treatment
from leafbound.learners.blend import Blend, blend_without_forest
from leafbound.learners.boosted.part import BoostedChains
from leafbound.learners.links import Link
from leafbound.learners.smooth.part import FewShapes, SmoothPart
from leafbound.runtime.arrays import Bools, Floats
from leafbound.trees.sample import Sample
from leafbound.uncertainty.doubling import gauged_risk
from leafbound.uncertainty.risk import ratio

_PARTS = (BoostedChains, SmoothPart, FewShapes)
_TINY = float(np.finfo(np.float64).tiny)


class Propensity(NamedTuple):
    """How a treatment depends on the features. Arms have a column each, and a dose has one."""

    mean: Floats  # each arm's chance, or the expected dose
    overlap: Floats  # that chance, or the dose's variance, as a multiple of its mean over the rows
    trimmed: Bools  # (rows,): whether a fitted figure was raised to the least that is trusted


def learn_mean(sample: Sample, values: Floats, seed: int, link: Link) -> Blend:
    return blend_without_forest(Mean(replace(sample, y=values[:, None])), link, seed, _PARTS)


def missed_by(blend: Blend) -> Floats:
    """The root mean square of each output's pattern that a fit has missed. One that found none has missed none."""
    risk, found = gauged_risk(blend), blend.plain.sample.variance(blend.out_of_bag)
    return np.sqrt(risk * ratio(found, found + risk))


def fit_propensity(sample: Sample, treatment: Treatment, known: Floats | None, seed: int) -> tuple[Propensity, Floats]:
    """With what it has missed of the treatment's mean in each comparison. One that is `known` is used as it is."""
    if treatment.is_dose:
        return _of_dose(sample, treatment.values, known, seed)
    if known is not None:
        return Propensity(known, known / sample.mean(known), np.zeros(sample.size, bool)), np.zeros(known.shape[1] - 1)
    indicators, units = treatment.columns, sample.unit_count
    if len(treatment.arms) == 2:
        blend = learn_mean(sample, treatment.values, seed, Link.LOGIT)
        chances, missed = np.hstack([1 - blend.out_of_bag, blend.out_of_bag]), missed_by(blend).repeat(2)
    else:
        blend = blend_without_forest(Probabilities(replace(sample, y=indicators)), Link.SOFTMAX, seed, _PARTS)
        chances, missed = blend.out_of_bag, missed_by(blend)
    shares = sample.mean(indicators)
    least = shares * min(C.TRIM / (np.sqrt(units) * np.log(units)), C.MOST_TRIM)
    raised = np.maximum(chances, least)
    raised /= raised.sum(axis=1, keepdims=True)
    # Among the rows of an arm and the control, the arm's chance is eₖ / (eₖ + e₀). This is its error, to first order.
    in_pairs = (shares[0] * missed[1:] + shares[1:] * missed[0]) / (shares[0] + shares[1:]) ** 2
    return Propensity(raised, chances / shares, (chances < least).max(axis=1)), in_pairs


def _of_dose(sample: Sample, dose: Floats, known: Floats | None, seed: int) -> tuple[Propensity, Floats]:
    mean, missed = known, np.zeros(1)
    if mean is None:
        blend = learn_mean(sample, dose, seed, Link.IDENTITY)
        mean, missed = blend.out_of_bag, missed_by(blend)
    squares = (dose - mean[:, 0]) ** 2
    variance = learn_mean(sample, squares / np.maximum(sample.mean(squares), _TINY), seed, Link.LOG).out_of_bag
    return Propensity(mean, np.maximum(variance, C.THIN / 2), variance[:, 0] < C.THIN / 2), missed
