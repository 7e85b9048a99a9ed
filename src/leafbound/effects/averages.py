"""Average effects, over a population and in its subgroups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from leafbound.docstrings import documented
from leafbound.effects.assumptions import SIGNIFICANCE, assumptions, leftover_faults, overlap_faults, small_arms
from leafbound.effects.model import CausalModel
from leafbound.effects.scores import Estimate
from leafbound.effects.study import FEWEST_IN_ARM
from leafbound.effects.subgroups import Subgroups, measure_subgroups
from leafbound.plots.canvas import Axes
from leafbound.plots.effects import draw_estimates
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.profile import Answer
from leafbound.results.segments import By
from leafbound.results.tabular import Columns


@documented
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

    Examples
    --------
    >>> causal.average_effect(by=0).estimate.shape
    (5,)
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

    def plot(self, ax: Axes | None = None) -> Axes:  # type: ignore[override]
        """Draw each estimate with its interval.

        Examples
        --------
        >>> ax = causal.average_effect(by=0).plot()
        """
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
    parts = [measure_subgroups(model, k, over, by) for k in range(len(model.comparisons))]
    return state_subgroups(model, parts, over, by and by.name, level)


def state_subgroups(model: CausalModel, parts: list[Subgroups], over: str, by: str | None, level: float) -> Effects:
    """`parts` has an entry for each arm. The model supplies what they rest on."""
    arms, reach, units = range(len(parts)), reach_of(model), model.study.sample.unit_name
    findings = [*(fault for k in arms for fault in overlap_faults(model, k, over)), *small_arms(model)]
    findings += [fault for k in arms for fault in leftover_faults(model, k, parts[k].found.values())]
    findings += assumptions(model)
    entries = [Entry(arm_label(model, k), *pair, reach) for k in arms for pair in parts[k].found.items()]
    if by is None:
        return effects(entries, level, len(arms) == 1, findings=tuple(findings))
    if any(len(part.lacking) == len(part.found) for part in parts):
        raise ValueError(
            f"No subgroup of {by!r} has {FEWEST_IN_ARM} {units} of each arm, so no error can be measured. Use wider "
            "subgroups or, for the effect within an arm, over='treated' or 'untreated'."
        )
    p_values = [part.equality_p_value() for part in parts]
    least = min(len(arms) * min(p_values), 1)
    test = found("groups_differ" if least < SIGNIFICANCE else "groups_agree", by=by, p_value=least)
    lacking = list(dict.fromkeys(label for part in parts for label in part.lacking))
    return effects(
        entries,
        level,
        findings=(test, *[found("no_comparison", groups=lacking, units=units)] * bool(lacking), *findings),
        differences=effects(
            [Entry(arm_label(model, k), *pair) for k in arms for pair in parts[k].differences()], level
        ),
        equality_p_value=p_values[0] if len(arms) == 1 else np.array(p_values),
    )
