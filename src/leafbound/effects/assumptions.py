"""What an estimate rests on, and what the data say of that."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import chdtrc

from leafbound.constants import effects as C
from leafbound.effects.model import CausalModel
from leafbound.effects.scores import Estimate, targets_of
from leafbound.effects.study import Study
from leafbound.results.findings import Finding, found
from leafbound.runtime.arrays import Floats

SIGNIFICANCE = 0.05
# A share of a target that is worth a word, and the units under which an arm is.
_UNSUPPORTED, _SMALL_ARM = 0.03, 30
# Standard errors by which an arm's share must miss its stated chance.
_CONTRADICTED = 5.0


def assigned_name(study: Study) -> str:
    return "instrument" if study.instrument else "dose" if study.treatment.is_dose else "treatment"


def change_name(study: Study, k: int) -> str:
    """What the effect is of."""
    name, arms = study.treatment.name, study.treatment.arm_names
    if not arms:
        return f"one more unit of {name!r}" if name else "one more unit of the dose"
    if arms in (["0", "1"], ["False", "True"]):
        return f"the treatment {name!r}" if name else "the treatment"
    return f"{arms[k + 1]!r} in place of {arms[0]!r}"


def assumptions(model: CausalModel) -> Iterator[Finding]:
    study = model.study
    yield found("assumes_measured" if study.known is None else "assumes_random", what=assigned_name(study))
    if study.instrument:
        yield found("assumes_instrument")
        strength = model.average(0).strength
        yield found("weak_instrument" if strength < C.WEAK else "strong_instrument", strength=strength)
    if study.treatment.is_dose:
        yield found("assumes_line")
        p_value = curvature_p_value(model)
        yield found("curved" if p_value < SIGNIFICANCE else "straight", p_value=p_value)


def curvature_p_value(model: CausalModel) -> float:
    """Of the test that what the line leaves is unrelated to the square and the cube of the dose's residual."""
    sample, residuals = model.study.sample, model.comparisons[0].residuals
    deviation = np.divide(residuals.lever, residuals.riesz, out=np.ones(sample.size), where=residuals.riesz != 0) ** 0.5
    powers = np.vander(np.clip(residuals.lever / deviation, -4, 4), 4, increasing=True)
    root = np.sqrt(sample.row_weights)[:, None]
    bends = powers[:, 2:] - powers[:, :2] @ np.linalg.lstsq(root * powers[:, :2], root * powers[:, 2:])[0]
    left = residuals.left_by(model.comparisons[0].out_of_bag)
    terms = np.add.reduceat(root**2 * bends * left[:, None] / (np.abs(left).max() or 1), sample.unit_bounds[:-1])
    return wald_p_value(terms.sum(axis=0), terms.T @ terms)


def wald_p_value(estimates: Floats, covariance: Floats) -> float:
    """Of the test that they are all zero."""
    if not (scale := np.abs(covariance).max(initial=0)):
        return float(not estimates.any())
    rank, inverse = np.linalg.matrix_rank(covariance / scale), np.linalg.pinv(covariance / scale, hermitian=True)
    return float(chdtrc(rank, estimates @ inverse @ estimates / scale))


def overlap_faults(model: CausalModel, k: int, over: str = "all") -> Iterator[Finding]:
    """Where the comparison is thin: the arm that lacks overlap, and the averages that can be had."""
    study, share = model.study, model.scores(k, over).unsupported
    if share <= _UNSUPPORTED:
        return
    if study.instrument or study.treatment.is_dose:
        cause = "instrument hardly moves the treatment" if study.instrument else "dose hardly varies"
        yield found("thin_dose", share=share, cause=cause)
    else:
        is_thin = model.propensity.overlap[:, [0, k + 1]] < C.THIN
        lacking = {"treated": 0, "untreated": 1}.get(over, int((study.sample.row_weights @ is_thin).argmax()))
        population = "rows" if over in ("all", "overlap") else f"{over} rows"
        yield found("thin_arm", arm=study.treatment.arm_names[lacking * (k + 1)], share=share, population=population)
    if safer := [other for other in targets_of(study) if model.scores(k, other).unsupported <= _UNSUPPORTED]:
        yield found("safer_averages", targets=safer)


def leftover_faults(model: CausalModel, k: int, averages: Iterable[Estimate]) -> Iterator[Finding]:
    """Where the allowance for confounding is most of the variance of one of these averages."""
    if 2 * (leftover := model.comparisons[k].leftover) ** 2 > min(each.std_error for each in averages) ** 2:
        yield found("leftover", what=assigned_name(model.study), size=leftover, units=model.study.sample.unit_name)


def arm_sizes(model: CausalModel) -> dict[str, float]:
    """How many independent rows each arm is worth, once it is weighted to stand for all."""
    study, sizes = model.study, {}
    for arm, name in enumerate(study.assigned.arm_names):
        weight = study.sample.row_weights * (study.assigned.values == arm) / model.propensity.mean[:, arm]
        by_unit = np.add.reduceat(weight / weight.sum(), study.sample.unit_bounds[:-1])
        sizes[name] = float(1 / (by_unit @ by_unit))
    return sizes


def small_arms(model: CausalModel) -> Iterator[Finding]:
    for arm, size in arm_sizes(model).items():
        if size < _SMALL_ARM:
            yield found("small_arm", arm=arm, size=size, units=model.study.sample.unit_name)


def contradictions(study: Study) -> Iterator[Finding]:
    """Of a stated propensity."""
    if study.known is None or study.assigned.is_dose:
        return
    sample, indicators = study.sample, study.assigned.columns
    gaps = np.abs(sample.mean(indicators - study.known)) - _CONTRADICTED * sample.standard_error(
        indicators - study.known
    )
    expected = sample.unit_count * sample.mean(study.known)
    if gaps[arm := len(gaps) - 1 - int(gaps[::-1].round(9).argmax())] > 0 and expected.min() > _SMALL_ARM:
        share, stated = sample.mean(indicators)[arm], sample.mean(study.known)[arm]
        yield found("unlike_propensity", arm=study.assigned.arm_names[arm], share=share, stated=stated)
