"""Results that hold an answer for each query, or for each arm."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafbound.docstrings import documented
from leafbound.effects.diagnosis import localize_effects
from leafbound.effects.model import CausalModel
from leafbound.features.encoding import level_name
from leafbound.plots.canvas import Axes
from leafbound.plots.diagnostics import draw_intervals
from leafbound.results.tabular import Columns, Prose, Tabular, one_output
from leafbound.runtime.arrays import Bools, Floats
from leafbound.trees.sample import Queries


class ByArm(Prose, dict[Any, Any]):
    """A result for each arm that is compared with the control, under the arm's label."""

    def _blocks(self) -> Iterable[str | Columns]:
        for arm, result in self.items():
            yield f"The arm {level_name(arm)!r}:"
            yield from result._blocks()


def by_arm(arms: np.ndarray, results: list[Any]) -> Any:
    """The one result, or each under its arm."""
    return results[0] if len(results) == 1 else ByArm(zip(arms[1:].tolist(), results, strict=True))


@documented
@dataclass(frozen=True, eq=False, repr=False)
class EffectPredictions(Tabular):
    """One entry for each query. With several arms, every array but `outside` has a second axis.

    Attributes
    ----------
    effect, effect_lower, effect_upper
        As `predict` and `predict_interval`. As columns, each arm's are named like `effect_drug`.
    limited_by, outside
        As in `localize`.
    basis
        "certified" or "estimated".

    Examples
    --------
    >>> causal.predict_table(X_new).effect.shape
    (200,)
    """

    effect: Floats
    effect_lower: Floats
    effect_upper: Floats
    limited_by: NDArray[np.str_]
    outside: Bools
    basis: str
    _arms: tuple[str, ...]

    def columns(self) -> Columns:
        if self.effect.ndim == 1:
            return super().columns()
        names = ("effect", "effect_lower", "effect_upper", "limited_by")
        each_arm = {f"{name}_{arm}": getattr(self, name)[:, k] for k, arm in enumerate(self._arms) for name in names}
        return each_arm | {"outside": self.outside}

    def plot(self, ax: Axes | None = None, output: int = -1) -> Axes:
        """Draw up to 300 rows' effects, with their intervals.

        Examples
        --------
        >>> ax = causal.predict_table(X_new).plot()
        """
        effect, lower, upper = (
            one_output(each, output) for each in (self.effect, self.effect_lower, self.effect_upper)
        )
        return draw_intervals(effect, {f"interval ({self.basis})": (lower, upper)}, "effect", ax)

    def _note(self) -> str:
        return f"The limits are {self.basis}."


def tabulate_effects(model: CausalModel, queries: Queries, level: float, side: str) -> EffectPredictions:
    answers = []
    for k in range(len(model.comparisons)):
        own, errors = localize_effects(model, k, queries)
        answers.append((own.prediction, *model.limits(k, errors, level, side).T, own.limited_by, own.outside))
    return effect_table(answers, model.basis, model.study.compared)


def effect_table(answers: list[tuple[np.ndarray, ...]], basis: str, arms: list[str]) -> EffectPredictions:
    """From each arm's effects, lower limits, upper limits, `limited_by` and `outside`."""
    *columns, outside = (np.column_stack(each) for each in zip(*answers, strict=True))
    effect, lower, upper, limits = (each[:, 0] if len(answers) == 1 else each for each in columns)
    return EffectPredictions(effect, lower, upper, limits, outside.max(axis=1), basis, tuple(arms))
