"""What limits the estimated effects, query by query and as a whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafbound.constants import effects as C
from leafbound.docstrings import documented
from leafbound.effects.assumptions import (
    arm_sizes,
    assumptions,
    change_name,
    contradictions,
    leftover_faults,
    overlap_faults,
    small_arms,
)
from leafbound.effects.averages import Effects, Entry, effects, reach_of
from leafbound.effects.model import CausalModel
from leafbound.effects.scores import Estimate
from leafbound.results.findings import Finding, found, next_steps, sentences
from leafbound.results.localization import Localization, limited_by, localization, survey
from leafbound.results.profile import Profile
from leafbound.results.tabular import Columns, Prose
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import TYPICAL_ROWS, Queries
from leafbound.uncertainty.errors import Errors

LEVEL = 0.95
# An arm limits the effect if it is worth less than this share of the other.
_RARE_ARM = 0.25


@documented
@dataclass(frozen=True, eq=False, repr=False)
class EffectDiagnosis(Prose):
    """Errors are in squared units of the outcome.

    Attributes
    ----------
    average
        The average effect over all rows, with its 95% interval.
    spread
        The standard deviation of the estimated effects over the rows.
    approximation, sampling
        The mean over the rows of an effect's squared bias, and of its variance.
    limited_by
        The larger of those two, or "overlap" if it is too few rows of one arm, or too little variation.
    instrument_strength
        The first stage's F statistic. None without an instrument.
    linearity_p_value
        Of the test that the outcome follows a line in the dose. None for arms.
    findings, assumptions, steps
        What was found, what it rests on, and what to do next. Each has a `kind` and its `figures`.
    verdict, advice
        The findings and the steps, as sentences.
    basis
        Whether `approximation` and `sampling` are "certified" or "estimated". The average is always estimated.

    Examples
    --------
    >>> causal.diagnose().instrument_strength is None
    True
    """

    average: Effects
    spread: float
    approximation: float
    sampling: float
    limited_by: str
    instrument_strength: float | None
    linearity_p_value: float | None
    findings: tuple[Finding, ...]
    assumptions: tuple[Finding, ...]
    steps: tuple[Finding, ...]
    verdict: tuple[str, ...]
    advice: tuple[str, ...]
    basis: str

    def _blocks(self) -> Iterable[str | Columns]:
        yield " ".join(self.verdict)
        yield " ".join(sentences(self.assumptions))
        yield next_steps(self.advice)


def diagnose_effects(model: CausalModel, k: int, pooled: tuple[Estimate, Errors] | None = None) -> EffectDiagnosis:
    """With the `pooled` average and errors of several shards, the model is the first of them."""
    study, sample, effect = model.study, model.study.sample, model.comparisons[k].out_of_bag
    mean, errors = pooled or (model.average(k), model.errors(k, sample.leading(TYPICAL_ROWS)))
    approximation, sampling = (float(sample.mean(term)[0]) for term in (errors.approximation, errors.sampling))
    spread, risk = float(np.sqrt(sample.variance(effect))), approximation + sampling
    average, faults, rare = state_average(model, k, mean), list(overlap_faults(model, k)), _rare_arm(model, k)
    findings = [*average.findings, found("effect_spread", spread=spread, risk=risk, basis=model.basis)]
    if 0 < risk < np.inf:
        findings.append(found("effect_shares", share=approximation / risk, units=sample.unit_name))
    findings += [*faults, *leftover_faults(model, k, [mean]), *small_arms(model), *contradictions(study)]
    assumed = [*assumptions(model), found("assumes_before")]
    if model.bounds:
        assumed += [found("assumes_statements", statements=model.statements)]
        assumed += [
            found("statement_check", check=check)
            for check in [model.comparisons[k].model.check]
            if check and check.refuted
        ]
    figures = {each.kind: each.figures for each in assumed}
    steps = tuple(_steps(model, rare, bool(faults), set(figures)))
    term = str(limited_by(approximation, sampling))
    return EffectDiagnosis(
        average=average,
        spread=spread,
        approximation=approximation,
        sampling=sampling,
        limited_by="overlap" if faults or (rare and term == "sampling") or "weak_instrument" in figures else term,
        instrument_strength=model.average(k).strength if study.instrument else None,
        linearity_p_value=figures.get("curved", figures.get("straight", {})).get("p_value"),
        findings=tuple(findings),
        assumptions=tuple(assumed),
        steps=steps,
        verdict=sentences(findings),
        advice=sentences(steps),
        basis=model.basis,
    )


def state_average(model: CausalModel, k: int, mean: Estimate, level: float = LEVEL) -> Effects:
    """Over all rows, with the sentences that say it."""
    average = effects([Entry("", "", mean, reach_of(model))], level, scalar=True)
    name = repr(response) if (response := model.schema.response) else "the outcome"
    outcome = f"the chance of {name}" if model.study.is_yes_or_no else name
    stated = found("average_effect", change=change_name(model.study, k), outcome=outcome, **average._figures(level))
    return replace(average, findings=(stated, *[found("effect_unclear")] * (average.lower <= 0 <= average.upper)))


def _steps(model: CausalModel, rare: str | None, is_thin: bool, kinds: set[str]) -> Iterator[Finding]:
    units = model.study.sample.unit_name
    for kind, step in {"weak_instrument": "stronger_instrument", "curved": "dose_as_arms"}.items():
        if kind in kinds:
            yield found(step)
    if is_thin:
        yield found("more_overlap")
    yield found("more_for_effects", units=units) if rare is None else found("more_of_arm", units=units, arm=rare)


def _rare_arm(model: CausalModel, k: int) -> str | None:
    """Of the two that are compared, if it is worth far fewer rows than the other."""
    if model.study.assigned.is_dose:
        return None
    sizes = list(arm_sizes(model).items())
    (name, fewer), (_, more) = sorted([sizes[0], sizes[k + 1]], key=lambda pair: pair[1])
    return name if fewer < _RARE_ARM * more else None


def limits_of(model: CausalModel, k: int, queries: Queries, errors: Errors) -> NDArray[np.str_]:
    """For each query: "approximation", "sampling" or "overlap"."""
    term = limited_by(errors.approximation, errors.sampling)[:, 0]
    is_thin = model.overlap(k, queries) < C.THIN
    return np.where(is_thin | ((term == "sampling") & (_rare_arm(model, k) is not None)), "overlap", term)


def localize_effects(model: CausalModel, k: int, queries: Queries) -> tuple[Localization, Errors]:
    comparison = model.comparisons[k]
    around, figures = survey(comparison.model, comparison.own(queries), comparison.model.error_model.errors_at)
    errors = model.with_allowances(k, queries, Errors(*figures))
    own = localization(around, errors.first_output(), model.schema, model.statements)
    is_unmatched = ~own.outside & (model.overlap(k, queries) < C.THIN / 2)
    reasons = np.where(is_unmatched, "almost no comparable rows with another treatment", own.outside_reason)
    flags: dict[str, Any] = {"outside": own.outside | is_unmatched, "outside_reason": reasons}
    return replace(own, limited_by=limits_of(model, k, queries, errors), **flags), errors


def widened(model: CausalModel, k: int, band: Profile, level: float) -> Profile:
    """A band of the effect, with the allowances that its average needs."""
    if model.bounds:
        return band
    average, estimate = model.average(k), band.estimate
    least = (average.limits(level)[1] - average.limits(level)[0]) / 2
    reach: Floats = np.maximum(
        model.stretched(k, np.maximum(band.upper - estimate, estimate - band.lower), level), least
    )
    lower, upper = np.clip([estimate - reach, estimate + reach], -reach_of(model), reach_of(model))
    return replace(band, std_error=np.maximum(band.std_error, average.std_error), lower=lower, upper=upper)
