"""Average effects, over a population and in its subgroups."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from leafbound.effects.assumptions import SIGNIFICANCE, assumptions, overlap_faults, small_arms, wald_p_value
from leafbound.effects.model import CausalModel
from leafbound.effects.scores import Estimate, Scores
from leafbound.effects.study import FEWEST_IN_ARM
from leafbound.plots.canvas import Axes
from leafbound.plots.effects import draw_estimates
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.profile import Answer
from leafbound.results.segments import By
from leafbound.results.tabular import Columns
from leafbound.runtime.arrays import Floats, Ints

# Standard errors by which a subgroup's treatment may stray from what its features predict.
_TELLING = 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Answer):
    """Estimated effects, in units of the outcome. One alone has numbers, and several have an entry each.

    Attributes
    ----------
    estimate, std_error, lower, upper
        The effect, its standard error and its interval.
    p_value
        Of the two-sided test that it is zero.
    arm
        The arm that is compared with the control. Empty unless there are several.
    term
        The subgroup, the difference of two, or the term of a projection.
    differences
        With `by`, the same for each pair of subgroups.
    equality_p_value
        With `by`, that of the test that all subgroups have one effect. With several arms, an array.
    findings
        What the estimate rests on, and where it is thin. Each has a `kind` and its `figures`.
    """

    _rows_shown = 60

    p_value: Any
    arm: Any
    term: Any
    findings: tuple[Finding, ...] = ()
    differences: "Effects | None" = None
    equality_p_value: Any = None

    def columns(self) -> Columns:
        labels = {name: np.atleast_1d(getattr(self, name)) for name in ("arm", "term") if np.any(getattr(self, name))}
        figures = ("estimate", "std_error", "lower", "upper", "p_value")
        return labels | {name: np.atleast_1d(getattr(self, name)) for name in figures}

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each estimate with its interval."""
        pairs = zip(np.atleast_1d(self.arm), np.atleast_1d(self.term), strict=True)
        labels = [": ".join(filter(None, pair)) or "average" for pair in pairs]
        figures = np.reshape([self.estimate, self.lower, self.upper], (3, -1))
        return draw_estimates(labels, figures, "effect (estimated)", ax)

    def _figures(self, level: float, at: Any = ()) -> dict[str, float]:
        """One entry, as a finding takes it."""
        return {"level": level} | {name: np.asarray(getattr(self, name))[at] for name in ("estimate", "lower", "upper")}

    def _note(self) -> str:
        return " ".join([super()._note(), *sentences(self.findings)])


class Entry(NamedTuple):
    arm: str
    term: str
    found: Estimate
    reach: float = np.inf  # no such effect can be larger


def arm_label(model: CausalModel, k: int) -> str:
    return model.study.compared[k] if len(model.comparisons) > 1 else ""


def reach_of(model: CausalModel) -> float:
    return 1.0 if model.study.is_yes_or_no else np.inf


def effects(entries: Sequence[Entry], level: float, scalar: bool = False, **others: Any) -> Effects:
    def figures(entry: Entry) -> tuple[float, ...]:
        estimate, lower, upper = np.clip([entry.found.estimate, *entry.found.limits(level)], -entry.reach, entry.reach)
        return estimate, entry.found.std_error, lower, upper, entry.found.p_value

    table = np.array(list(map(figures, entries))).reshape(-1, 5)
    estimate, std_error, lower, upper, p_value = table[0].tolist() if scalar else table.T
    arm, term = entries[0][:2] if scalar else np.array([entry[:2] for entry in entries], object).reshape(-1, 2).T
    return Effects(estimate, std_error, lower, upper, "estimated", p_value, arm, term, **others)


def average_effect(model: CausalModel, over: str, by: By | None, level: float) -> Effects:
    arms, reach = range(len(model.comparisons)), reach_of(model)
    findings = [*(fault for k in arms for fault in overlap_faults(model, k, over)), *small_arms(model)]
    findings += assumptions(model)
    if by is None:
        entries = [Entry(arm_label(model, k), "", model.scores(k, over).mean(), reach) for k in arms]
        return effects(entries, level, len(arms) == 1, findings=tuple(findings))
    parts = [_Subgroups(model, k, over, by) for k in arms]
    p_values = [part.equality_p_value() for part in parts]
    least = min(len(arms) * min(p_values), 1)
    test = found("groups_differ" if least < SIGNIFICANCE else "groups_agree", by=by.name, p_value=least)
    lacking = list(dict.fromkeys(label for part in parts for label in part.lacking))
    lack = [found("no_comparison", groups=lacking, units=model.study.sample.unit_name)] if lacking else []
    return effects(
        [entry._replace(reach=reach) for part in parts for entry in part.entries],
        level,
        findings=(test, *lack, *findings),
        differences=effects([entry for part in parts for entry in part.differences()], level),
        equality_p_value=p_values[0] if len(arms) == 1 else np.array(p_values),
    )


def check_subgroups(model: CausalModel, by: By) -> None:
    """Scores are right only in subgroups that say nothing of the treatment beyond what the features do."""
    sample, (part, labels) = model.study.sample, by.cut
    for comparison in model.comparisons:
        terms = sparse.csr_array((sample.row_weights * comparison.residuals.lever, (part, sample.unit)))
        if (strays := np.abs(terms.sum(axis=1)) > _TELLING * np.sqrt((terms**2).sum(axis=1))).any():
            raise ValueError(
                f"by={by.name!r} tells who was treated, beyond what the features do (see {labels[strays.argmax()]!r}). "
                "For the effect within an arm, use over='treated' or 'untreated'. Otherwise, if it was fixed before "
                "the treatment, add it to the features."
            )


class _Subgroups:
    def __init__(self, model: CausalModel, k: int, over: str, by: By) -> None:
        study, scores, (part, labels) = model.study, model.scores(k, over), by.cut
        self.arm, self.entries, self.lacking = arm_label(model, k), list[Entry](), list[str]()
        units, assigned = list[Ints](), study.assigned
        for number, label in enumerate(labels):
            is_in = part == number
            own = scores.take(np.flatnonzero(is_in))
            sides = [is_in] if assigned.is_dose else [is_in & (assigned.values == arm) for arm in (0, k + 1)]
            if min(map(study.units_among, sides)) < FEWEST_IN_ARM:
                self.lacking.append(label)
            self.entries.append(Entry(self.arm, label, _unmeasured(own) if label in self.lacking else own.mean()))
            units.append(np.unique(own.unit))
        if len(self.lacking) == len(labels):
            raise ValueError(
                f"No subgroup of {by.name!r} has {FEWEST_IN_ARM} {study.sample.unit_name} of each arm, so no error can "
                "be measured. Use wider subgroups or, for the effect within an arm, over='treated' or 'untreated'."
            )
        influence = np.concatenate([entry.found.influence for entry in self.entries])
        shared = sparse.csr_array((influence, np.concatenate(units), np.cumsum([0, *map(len, units)])))
        self.covariance: Floats = (shared @ shared.T).toarray()
        np.fill_diagonal(self.covariance, [_variance(entry.found) for entry in self.entries])

    def differences(self) -> list[Entry]:
        """Each subgroup less each earlier one."""
        entries = []
        for a, b in combinations(range(len(self.entries)), 2):
            (_, first, one, _), (_, second, other, _) = self.entries[a], self.entries[b]
            error = np.sqrt(max(self.covariance[a, a] + self.covariance[b, b] - 2 * self.covariance[a, b], 0))
            gap = Estimate(other.estimate - one.estimate, error, min(one.freedom, other.freedom), np.empty(0))
            entries.append(Entry(self.arm, f"{second} less {first}", gap))
        return entries

    def equality_p_value(self) -> float:
        """Each variance is raised as Student's t would raise it, since small subgroups' own are unsure."""
        kept = np.flatnonzero(np.isfinite(self.covariance.diagonal()))
        estimates, freedom = np.reshape([self.entries[k].found[:3:2] for k in kept], (-1, 2)).T
        scale, steps = np.sqrt(1 + 3 / freedom), np.diff(np.eye(len(kept)), axis=0)
        covariance = self.covariance[np.ix_(kept, kept)] * np.outer(scale, scale)
        return wald_p_value(steps @ estimates, steps @ covariance @ steps.T)


def _variance(found: Estimate) -> float:
    """An instrument that is too weak in a subgroup leaves it out of every comparison."""
    return found.std_error**2 if np.isfinite(found.limits(1 - SIGNIFICANCE)).all() else np.inf


def _unmeasured(scores: Scores) -> Estimate:
    """The model's own mean, with no limits."""
    mean = float(np.average(scores.effect, weights=scores.weight))
    return Estimate(mean, np.inf, 1.0, np.zeros(len(np.unique(scores.unit))))
