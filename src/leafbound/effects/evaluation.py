"""A fitted model's effects, judged on a new study."""

from collections.abc import Iterable
from dataclasses import dataclass

from leafbound.docstrings import documented
from leafbound.effects.averages import Effects, Entry, effects
from leafbound.effects.diagnosis import state_average
from leafbound.effects.model import CausalModel
from leafbound.effects.targeting import Heterogeneity, Ranked, judge_ranking, slope_on
from leafbound.plots.canvas import Axes
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.tabular import Columns, Prose
from leafbound.runtime.arrays import Floats


@documented
@dataclass(frozen=True, eq=False, repr=False)
class EffectEvaluation(Prose):
    """No row shows its own effect, so the model is compared with the new rows' doubly robust scores.

    Attributes
    ----------
    average
        The average effect that the new rows show.
    predicted
        The mean of the model's effects for them.
    slope
        How much the effect rises when the model's rises by 1. At 1, its differences are of the right size.
    heterogeneity
        The gain from the model's ranking of the new rows.
    findings, verdict
        What was found, as data and as sentences.

    Examples
    --------
    >>> causal.evaluate(X_new, y_new, rng.integers(2, size=200)).average.basis
    'estimated'
    """

    average: Effects
    predicted: float
    slope: Effects
    heterogeneity: Heterogeneity
    findings: tuple[Finding, ...]
    verdict: tuple[str, ...]
    basis: str = "estimated"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the gain from treating first those whom the model ranks highest.

        Examples
        --------
        >>> ax = causal.evaluate(X_new, y_new, rng.integers(2, size=200)).plot()
        """
        return self.heterogeneity.plot(ax)

    def _blocks(self) -> Iterable[str | Columns]:
        yield " ".join(self.verdict)


def evaluate_effects(new: CausalModel, k: int, predicted: Floats, sign: int, level: float) -> EffectEvaluation:
    """`new` was fitted to the new rows alone, and `predicted` is in the order of its sample."""
    sample, average = new.study.sample, state_average(new, k, new.average(k), level)
    slope = effects([Entry("", "", slope_on(new, k, predicted).beside(new.average(k)))], level, scalar=True)
    ranking = judge_ranking(new, k, [Ranked(slice(0, sample.size), predicted)], sign, level)
    mean = sample.mean(predicted)
    findings = [*average.findings, found("effect_predicted", predicted=mean)]
    findings += [found("effect_slope", **slope._figures(level))] * bool(slope.std_error) + [*ranking.findings]
    return EffectEvaluation(average, float(mean), slope, ranking, tuple(findings), sentences(findings))
