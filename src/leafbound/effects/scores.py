"""Doubly robust scores, and the errors of their means.

A target population gives each row a share s, and its Riesz weight ρ. With τ the out-of-bag effect and r what it leaves
of the outcome, the population's mean effect is Σ(sτ + ρr) / Σs. τ is first moved by the one constant that makes Σρr
zero, which normalises the weights. The estimate is right if either the propensity or the outcome's model is.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from leafbound.constants import effects as C
from leafbound.effects.comparison import Comparison
from leafbound.effects.nuisances import Propensity
from leafbound.effects.study import Study
from leafbound.runtime.arrays import Bools, Floats, Ints

_LEAST_FREEDOM = 1.0


class Estimate(NamedTuple):
    """The error of `estimate` is about the sum of the units' `influence`."""

    estimate: float
    std_error: float
    freedom: float  # the degrees of freedom of that error
    influence: Floats
    bias: float = 0.0  # the part of `std_error` that is an allowance for bias
    first_stage: Floats | None = None  # with an instrument: each unit's part in the relative error of its strength

    @property
    def p_value(self) -> float:
        """Of the two-sided test that it is zero."""
        error = self._error_at(0.0)
        return float(2 * stdtr(self.freedom, -abs(self.estimate) / error)) if error else float(self.estimate == 0)

    @property
    def strength(self) -> float:
        """The first stage's F statistic."""
        variance = 0.0 if self.first_stage is None else float(self.first_stage @ self.first_stage)
        return 1 / variance if variance else np.inf

    def limits(self, level: float) -> tuple[float, float]:
        """With an instrument they are Anderson and Rubin's: the values that a test does not reject, however weak."""
        critical = float(stdtrit(self.freedom, (1 + level) / 2))
        room = 1 - critical**2 / self.strength
        if room <= 0 or np.isinf(self.std_error):
            return -np.inf, np.inf
        lean = 0.0 if self.first_stage is None else -(critical**2) * float(self.influence @ self.first_stage)
        reach = np.hypot(lean, np.sqrt(room) * critical * self.std_error)
        return float(self.estimate + (lean - reach) / room), float(self.estimate + (lean + reach) / room)

    def beside(self, average: "Estimate") -> "Estimate":
        """This figure, of the study's last units, made to heed the weakness of the instrument in its `average`."""
        if average.first_stage is None:
            return self
        influence = np.pad(self.influence, (len(average.first_stage) - len(self.influence), 0))
        return self._replace(influence=influence, first_stage=average.first_stage)

    def _error_at(self, value: float) -> float:
        if self.first_stage is None or np.isinf(self.std_error):
            return self.std_error
        moved = self.influence + (self.estimate - value) * self.first_stage
        return float(np.sqrt(np.maximum(moved @ moved + self.std_error**2 - self.influence @ self.influence, 0)))


@dataclass(frozen=True, eq=False)
class Scores:
    """One entry for each of the study's rows, or for some of them."""

    unit: Ints
    weight: Floats  # the sample's
    effect: Floats  # τ
    left: Floats  # r
    share: Floats  # s
    riesz: Floats  # ρ
    treatment: Floats  # W̃
    is_thin: Bools
    unsure_by: float  # the error of an effect where there is no overlap
    leftover: float  # the likely bias of any average
    is_instrumented: bool
    is_yes_or_no: bool

    @property
    def values(self) -> Floats:
        """Each row's score, where the target is all rows."""
        return self.effect + self.riesz * self.left

    @property
    def unsupported(self) -> float:
        """The share of the target that lies where overlap is thin, and that no comparable row stands for."""
        gap = self.weight @ ((self.share - self.riesz * self.treatment) * self.is_thin)
        return float(np.clip(gap / (self.weight @ self.share), 0, 1))

    def take(self, rows: Ints | slice) -> "Scores":
        arrays: dict[str, Any] = {name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **arrays)

    def centred(self) -> "Scores":
        slope = self.weight @ (self.riesz * self.treatment)
        step = self.weight @ (self.riesz * self.left) / slope if slope else 0.0
        return replace(self, effect=self.effect + step, left=self.left - step * self.treatment)

    def mean(self) -> Estimate:
        """The target's mean effect."""
        own = self.centred() if self.is_instrumented else self
        part, terms = own.weight / (own.weight @ own.share), own.share * own.effect + own.riesz * own.left
        estimate, slopes = float(part @ terms), part * own.riesz * own.treatment
        # Weights that fall short of their target leave the step to fewer rows.
        normal = 1 / (slopes.sum() or 1) if own.is_instrumented else 1 / np.clip(slopes.sum(), 0.25, 1)
        influence = part * (own.share * (own.effect - estimate) + normal * own.riesz * own.left)
        first_stage = own._by_unit(normal * slopes - part * own.share) if own.is_instrumented else None
        found = own.with_error(
            estimate, influence, normal * part, np.hypot(own.unsupported * own.unsure_by, own.leftover)
        )
        return found._replace(first_stage=first_stage)

    def with_error(self, estimate: float, influence: Floats, factors: Floats, bias: float = 0.0) -> Estimate:
        """For Σ factors × scores. Its degrees of freedom are Satterthwaite's: about the units of the rarer arm."""
        leverage = self._by_unit((factors * self.riesz) ** 2)
        if not (total := leverage.sum()) > 0:
            return Estimate(estimate, np.inf if factors.any() else 0.0, _LEAST_FREEDOM, np.zeros(len(leverage)))
        typical = float((leverage / total) @ (leverage / total))
        freedom = max(1 / typical - 1, _LEAST_FREEDOM)
        by_unit = self._by_unit(influence) * np.sqrt(1 + 1 / freedom)
        # An arm in which the event never happened shows no variance, and yet one more row might have had it.
        unseen = typical * total if self.is_yes_or_no else 0.0
        return Estimate(estimate, float(np.sqrt(by_unit @ by_unit + unseen + bias**2)), freedom, by_unit, bias)

    def _by_unit(self, values: Floats) -> Floats:
        """For the units that these rows reach, in rising order."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.unit, prepend=-1)))


def targets_of(study: Study) -> tuple[str, ...]:
    """The populations over which this kind of study can average."""
    if study.instrument:
        return "all", "compliers", "overlap"
    return ("all", "overlap") if study.treatment.is_dose else ("all", "treated", "untreated", "overlap")


def scores_of(study: Study, propensity: Propensity, comparison: Comparison, arm: int, over: str) -> Scores:
    residuals, sample = comparison.residuals, study.sample
    share, riesz = np.ones(sample.size), residuals.riesz
    if over == "overlap":
        share, riesz = residuals.lever**2, residuals.lever
    elif over == "compliers":
        share, riesz = np.abs(residuals.compliance), riesz * np.abs(residuals.compliance)
    elif over != "all":
        own = arm if over == "treated" else 0
        share, riesz = 1.0 * (study.treatment.values == own), riesz * propensity.mean[:, own]
    return Scores(
        unit=sample.unit,
        weight=sample.row_weights,
        effect=comparison.out_of_bag,
        left=residuals.left_by(comparison.out_of_bag),
        share=share,
        riesz=riesz,
        treatment=residuals.treatment,
        is_thin=residuals.overlap < C.THIN,
        unsure_by=comparison.unsure_by,
        leftover=comparison.leftover,
        is_instrumented=study.instrument is not None,
        is_yes_or_no=study.is_yes_or_no,
    ).centred()
