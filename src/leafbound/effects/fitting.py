"""From a study to its comparisons: take out the means, then regress what is left of the outcome on the treatment."""

from collections.abc import Callable
from dataclasses import replace
from operator import call
from typing import Any

import numpy as np

from leafbound.constants import effects as C
from leafbound.effects.certified import Bounds, certified_model
from leafbound.effects.comparison import EFFECT_PARTS, Comparison, EffectModel, Residuals, rows_of
from leafbound.effects.model import CausalModel
from leafbound.effects.nuisances import Propensity, fit_propensity, learn_mean, missed_by
from leafbound.effects.study import Study
from leafbound.estimands.effect import Effect
from leafbound.features.treatments import Treatment
from leafbound.learners.links import Link
from leafbound.learners.tuning.settings import Settings
from leafbound.model import fit_model
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.blas import one_blas_thread
from leafbound.runtime.threads import side_by_side
from leafbound.trees.columns import in_units
from leafbound.trees.sample import Sample

_ROWS_FOR_START, _FEATURES_FOR_START = 5_000, 50


def fit_effects(study: Study, settings: Settings, seed: int, bounds: Bounds | None = None) -> CausalModel:
    """With `bounds`, the settings hold a statement of smoothness, and the effect's model is certified."""
    fitter = _Fitter(study, settings, seed, bounds)
    return fitter.instrumented(study.instrument) if study.instrument else fitter.direct()[0]


class _Fitter:
    def __init__(self, study: Study, settings: Settings, seed: int, bounds: Bounds | None) -> None:
        self.study, self.sample, self.settings, self.seed, self.bounds = study, study.sample, settings, seed, bounds

    def direct(self) -> tuple[CausalModel, Floats]:
        """With what the propensity has missed in each comparison."""
        study, treatment = self.study, self.study.treatment
        outcomes = [_Outcome(study, arm, self.seed) for arm in range(1, len(study.compared) + 1)]
        (propensity, missed), *_ = self._together(
            lambda: fit_propensity(self.sample, treatment, study.known, self.seed), *(each.begin for each in outcomes)
        )
        comparisons = [
            self._compare(each, _residuals(study, propensity, each.arm), missed[each.arm - 1]) for each in outcomes
        ]
        return CausalModel(study, propensity, comparisons, self.bounds), missed

    def instrumented(self, instrument: Treatment) -> CausalModel:
        """The first stage is a study too, of the instrument's effect on the treatment."""
        study, outcome, mean = self.study, _Outcome(self.study, 1, self.seed), self.sample.mean
        first_stage = Study(study.schema, replace(self.sample, y=study.treatment.values[:, None]), instrument)
        first_fit = _Fitter(replace(first_stage, known=study.known), self.settings, self.seed, None)
        (first, (missed,)), _ = self._together(first_fit.direct, outcome.begin)
        (comparison,), own = first.comparisons, first.comparisons[0].residuals
        moved, average = comparison.out_of_bag, first.average(0)
        if average.std_error**2 * C.WEAK >= average.estimate**2:  # Then its variation is mostly noise.
            moved = np.full(len(moved), average.estimate or 1.0)
        usual = np.sqrt(mean(moved**2))
        compliance = np.where(moved < 0, -1, 1) * np.maximum(np.abs(moved), C.LEAST_COMPLIANCE * usual)
        overlap = np.minimum(own.overlap, np.abs(moved) / usual * C.THIN / C.LEAST_COMPLIANCE)
        lever, riesz = own.lever * compliance, own.riesz / compliance
        residuals = Residuals(np.zeros(len(moved)), own.outcome, lever, riesz, overlap, compliance)
        return CausalModel(study, first.propensity, [self._compare(outcome, residuals, missed * usual)])

    def _compare(self, outcome: "_Outcome", residuals: Residuals, missed: float) -> Comparison:
        """`missed` is the size of the pattern that is left in the lever.

        Where the effect explains much of the outcome, the baseline shows more clearly once it is taken out.
        """
        sample, rows = self.sample, outcome.rows
        residuals = outcome.fill(residuals)
        if self.bounds:
            model = certified_model(self.study, outcome.arm, self.settings, self.seed, self.bounds)
            return Comparison(sample, np.arange(sample.size), residuals, model)
        pilot = np.full(sample.size, residuals.constant_effect(sample.row_weights))
        for remaining in reversed(range(C.ROUNDS)):
            model = self._fit_effect(residuals.working_sample(sample, rows, pilot))
            found = Comparison(sample, rows, residuals, model, outcome.leftover(residuals, missed))
            pilot = found.out_of_bag
            before, after = (sample.mean(residuals.left_by(effect) ** 2) for effect in (outcome.effect, pilot))
            if not remaining or after >= (1 - C.WORTH_A_ROUND) * before:
                break
            outcome.refit(pilot)
            residuals = outcome.fill(residuals)
        return found

    def _fit_effect(self, sample: Sample) -> EffectModel:
        estimand = Effect(sample, 1.0 if self.study.is_yes_or_no else np.inf)
        model = fit_model(self.study.schema, estimand, self.settings, self.seed, EFFECT_PARTS)
        return EffectModel(model.schema, model.settings, model.seed, model.blend)

    def _together(self, *fits: Callable[[], Any]) -> list[Any]:
        return side_by_side(call, fits, self.sample.X.size)


class _Outcome:
    """The outcome's mean in one comparison, as a baseline b(x) beside a provisional effect τ₀.

    b is fitted to Y − (W − W̄)τ₀. So, unlike E[Y | x], it need not follow the propensity, and an error in either of the
    two alone does no harm.
    """

    def __init__(self, study: Study, arm: int, seed: int) -> None:
        values, self._study, self.arm, self._seed = study.treatment.values, study, arm, seed
        is_dose = study.treatment.is_dose
        self.rows: Ints = np.flatnonzero((values == 0) | (values == arm) | is_dose)
        self._sample, self._size = rows_of(study.sample, self.rows), study.sample.size
        given = (values if is_dose else values / arm)[self.rows]
        self._given, self._is_yes_or_no = given - self._sample.mean(given), study.is_yes_or_no

    def begin(self) -> None:
        """A probability is better fitted as it is, on the scale of log odds."""
        self.refit(np.full(self._size, 0.0 if self._is_yes_or_no else _linear_effect(self._sample, self._given)))

    def refit(self, effect: Floats) -> None:
        link = Link.LOGIT if self._is_yes_or_no and not effect.any() else Link.IDENTITY
        baseline = self._sample.y[:, 0] - self._given * effect[self.rows]
        blend = learn_mean(self._sample, baseline, self._seed, link)
        self.effect, self._left = effect, blend.residuals[:, 0]
        self._missed = float(missed_by(blend)[0]) if self._study.known is None else 0.0

    def leftover(self, residuals: Residuals, missed: float) -> float:
        """The average's bias is the mean product of what both fits have missed, over the lever's variance."""
        variance = self._sample.mean(residuals.lever[self.rows] ** 2)
        return float(C.LEFTOVER * missed * self._missed / (variance or np.inf))

    def fill(self, residuals: Residuals) -> Residuals:
        outcome = self.effect * residuals.treatment
        outcome[self.rows] += self._left
        return residuals._replace(outcome=outcome)


def _linear_effect(sample: Sample, given: Floats) -> float:
    """A start, from least squares on the leading numbers."""
    columns, rows = sample.columns, slice(_ROWS_FOR_START)
    room = min(_FEATURES_FOR_START, sample.unit_count // 10)
    numbers = np.flatnonzero(sample.level_counts == 0)[:room]
    Z = np.nan_to_num(in_units(sample.X[rows][:, numbers], columns.mean[numbers], columns.deviation[numbers]))
    scale, y = np.abs(given).max(), sample.y[rows, 0]
    with one_blas_thread:
        design = np.column_stack([given[rows] / scale, np.ones(len(Z)), Z])
        return float(np.linalg.lstsq(design, y - y[0])[0][0] / scale)


def _residuals(study: Study, propensity: Propensity, arm: int) -> Residuals:
    """All but the outcome's."""
    values, (mean, overlap, _), ones = study.treatment.values, propensity, np.ones(study.sample.size)
    if study.treatment.is_dose:
        lever = values - mean[:, 0]
        variance = overlap[:, 0] * (study.sample.mean(lever**2) or 1)
        return Residuals(0 * ones, lever, lever, lever / variance, overlap[:, 0], ones)
    is_treated, is_control, treated, control = values == arm, values == 0, mean[:, arm], mean[:, 0]
    lever = (is_treated * control - is_control * treated) / (treated + control)
    riesz = is_treated / treated - is_control / control
    return Residuals(0 * ones, lever, lever, riesz, overlap[:, [0, arm]].min(axis=1), ones)
