"""Certified effects, for a trial with known chances and a bounded outcome.

With c the middle of the outcome's bounds, ψ = (1{arm}/e − 1{control}/e₀)·(Y − c) has mean τ(x), whatever the baseline
is. So a forest that averages ψ needs a statement about τ alone, and the bounds give the size of its noise. A fitted
baseline in place of c would widen the range of ψ, and cost half the rows.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from leafbound.effects.comparison import EffectModel
from leafbound.effects.study import Study
from leafbound.estimands.effect import Effect
from leafbound.features.columns import RowError
from leafbound.learners.forest import PlainForest
from leafbound.learners.tuning.settings import Settings
from leafbound.model import fit_model
from leafbound.runtime.arrays import Floats
from leafbound.theory.arguments import finite
from leafbound.theory.critical import critical_value
from leafbound.theory.statements import Noise

# Of two true statements about the noise, the one that is narrower at this level is used.
_USUAL_ALPHA = 0.05


class Bounds(NamedTuple):
    lowest: float
    highest: float

    @property
    def width(self) -> float:
        return self.highest - self.lowest


def read_bounds(value: Any, smoothness: object) -> Bounds | None:
    if (value is None) != (smoothness is None):
        absent = (
            "outcome_bounds=(lowest, highest)" if value is None else "smoothness=Holder(L), the effect's steepest slope"
        )
        raise ValueError(f"A certified effect needs smoothness and outcome_bounds. Also state {absent}.")
    if value is None:
        return None
    if np.shape(value) != (2,):
        raise ValueError(f"outcome_bounds must be (lowest, highest), got {value!r}.")
    bounds = Bounds(*(finite("outcome_bounds", end) for end in value))
    if bounds.width <= 0:
        raise ValueError(f"outcome_bounds must be (lowest, highest), in rising order, got {value!r}.")
    return bounds


def check_trial(study: Study, bounds: Bounds) -> None:
    if study.treatment.is_dose or study.instrument or study.known is None:
        raise ValueError(
            "A certified effect is for arms that were assigned at random. Give their chances as propensity=, with "
            "no instrument and no dose; or leave out smoothness and outcome_bounds, for estimates."
        )
    if (outside := np.flatnonzero((study.outcome < bounds.lowest) | (study.outcome > bounds.highest))).size:
        row = outside[study.sample.origin[outside].argmin()]
        reason = f"that is outside the stated bounds, {bounds.lowest:g} to {bounds.highest:g}."
        raise RowError("y", f"{study.outcome[row]:g}", int(study.sample.origin[row]), reason)


def certified_model(study: Study, arm: int, settings: Settings, seed: int, bounds: Bounds) -> EffectModel:
    assert study.known is not None
    values, chances = study.treatment.values, study.known[:, [0, arm]]
    riesz = (values == arm) / chances[:, 1] - (values == 0) / chances[:, 0]
    response = riesz * (study.outcome - (bounds.lowest + bounds.width / 2))
    estimand = Effect(replace(study.sample, y=response[:, None]), bounds.width)
    settings = replace(settings, noise=_noise(chances, bounds.width / 2))
    return EffectModel(
        study.schema, settings, seed, fit_model(study.schema, estimand, settings, seed, [PlainForest]).blend
    )


def _noise(chances: Floats, reach: float) -> Noise:
    """|ψ| ≤ reach / the least chance, so Hoeffding's lemma applies; and E[ψ²] ≤ reach²·(1/e + 1/e₀)."""
    both = Noise(reach / chances.min(), "subgaussian"), Noise(reach * np.sqrt((1 / chances).sum(axis=1).max()), "any")
    return min(both, key=lambda noise: noise.max_sd * float(critical_value(_USUAL_ALPHA, 0, noise.tails)))
