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

_PARTS = (BoostedChains, SmoothPart, FewShapes)
_TINY = float(np.finfo(np.float64).tiny)


class Propensity(NamedTuple):
    """How a treatment depends on the features. Arms have a column each, and a dose has one."""

    mean: Floats  # each arm's chance, or the expected dose
    overlap: Floats  # that chance, or the dose's variance, as a multiple of its mean over the rows
    trimmed: Bools  # (rows,): whether a fitted figure was raised to the least that is trusted


def learn_mean(sample: Sample, values: Floats, seed: int, link: Link) -> Blend:
    return blend_without_forest(Mean(replace(sample, y=values[:, None])), link, seed, _PARTS)


def fit_mean(sample: Sample, values: Floats, seed: int, link: Link = Link.IDENTITY) -> Floats:
    """E[values | x] at each row."""
    return learn_mean(sample, values, seed, link).out_of_bag[:, 0]


def fit_propensity(sample: Sample, treatment: Treatment, known: Floats | None, seed: int) -> Propensity:
    """Chances that are `known` are used as they are."""
    if treatment.is_dose:
        mean = fit_mean(sample, treatment.values, seed) if known is None else known[:, 0]
        squares = (treatment.values - mean) ** 2
        variance = fit_mean(sample, squares / np.maximum(sample.mean(squares), _TINY), seed, Link.LOG)
        return Propensity(mean[:, None], np.maximum(variance, C.THIN / 2)[:, None], variance < C.THIN / 2)
    if known is not None:
        return Propensity(known, known / sample.mean(known), np.zeros(sample.size, bool))
    indicators, units = treatment.columns, sample.unit_count
    if len(treatment.arms) == 2:
        chances = np.column_stack([1 - (treated := fit_mean(sample, treatment.values, seed, Link.LOGIT)), treated])
    else:
        estimand = Probabilities(replace(sample, y=indicators))
        chances = blend_without_forest(estimand, Link.SOFTMAX, seed, _PARTS).out_of_bag
    shares = sample.mean(indicators)
    least = shares * min(C.TRIM / (np.sqrt(units) * np.log(units)), C.MOST_TRIM)
    raised = np.maximum(chances, least)
    raised /= raised.sum(axis=1, keepdims=True)
    return Propensity(raised, chances / shares, (chances < least).max(axis=1))
