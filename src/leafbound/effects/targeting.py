"""Whether the effect varies, and what is gained by treating first those whom a model ranks highest.

With Γ the scores and u a row's place from the top, TOC(q) is the mean of Γ where u ≤ q, less that of all rows. The Qini
curve is q × TOC(q). Each figure is a mean of Γ under weights that sum to zero (Yadlowsky and others, 2025).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, xlogy

from leafbound.docstrings import documented
from leafbound.effects.assumptions import SIGNIFICANCE
from leafbound.effects.averages import Effects, Entry, effects
from leafbound.effects.model import CausalModel
from leafbound.effects.scores import Estimate
from leafbound.plots.canvas import Axes
from leafbound.plots.effects import draw_targeting
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.tabular import Columns, Prose
from leafbound.runtime.arrays import Floats

_SHARES = np.arange(1, 21) / 20
_QUOTED = 3  # the place of the share that the verdict names


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Heterogeneity(Prose):
    """All is measured on rows that the ranking had not seen, and is in units of the outcome.

    Attributes
    ----------
    p_value
        Of the one-sided test that the effect is the same for all features.
    share
        The shares that are treated along the curves, from 5% to 100%.
    toc
        At each share, how much better the effect is in those who rank first than in all: `.estimate`, `.lower`, ...
    qini
        At each share, the gain for each row of the whole table over treating as many at random.
    toc_area, qini_area
        The areas under those curves.
    findings, verdict
        What was found, as data and as sentences.

    Examples
    --------
    >>> causal.heterogeneity().toc.estimate.shape
    (20,)
    """

    p_value: float
    share: Floats
    toc: Effects
    qini: Effects
    toc_area: Effects
    qini_area: Effects
    findings: tuple[Finding, ...]
    verdict: tuple[str, ...]
    basis: str = "estimated"

    def plot(self, ax: Axes | None = None, curve: str = "toc") -> Axes:
        """Draw one curve, with its interval at each share.

        Parameters
        ----------
        curve : "toc" or "qini", default "toc"
            Which one.

        Examples
        --------
        >>> ax = causal.heterogeneity().plot()
        """
        if curve not in ("toc", "qini"):
            raise ValueError(f"curve must be 'toc' or 'qini', got {curve!r}.")
        own, gain = (self.toc, "over the average effect") if curve == "toc" else (self.qini, "over random choice")
        return draw_targeting(
            self.share, np.array([own.estimate, own.lower, own.upper]), f"gain {gain}\n(estimated)", ax
        )

    def _blocks(self) -> Iterable[str | Columns]:
        yield " ".join(self.verdict)
        areas = self.toc_area.columns(), self.qini_area.columns()
        yield {name: np.concatenate([area[name] for area in areas]) for name in areas[0]}


class Ranked(NamedTuple):
    """Some of the study's rows, with the effects that a model predicts for them."""

    rows: slice
    effect: Floats
    trust: float = 1.0  # how much they count in the test


def heterogeneity(model: CausalModel, k: int, sign: int, level: float) -> Heterogeneity:
    """A ranking's signal grows about as the root of the rows that it learned from."""
    ranked = [Ranked(stage.judged, stage.effect, np.sqrt(stage.judged.start)) for stage in model.stages(k)]
    return judge_ranking(model, k, ranked, sign, level)


def judge_ranking(model: CausalModel, k: int, ranked: Sequence[Ranked], sign: int, level: float) -> Heterogeneity:
    """The runs of rows are adjacent, and each is ranked within itself. `sign` is −1 where a lower outcome is better."""
    whole, average = model.scores(k), model.average(k)
    scores = whole.take(slice(ranked[0].rows.start, ranked[-1].rows.stop))
    low, high = np.hstack([_places(sign * each.effect, whole.weight[each.rows]) for each in ranked])
    part, values = scores.weight / scores.weight.sum(), sign * scores.values
    values -= part @ values

    def gain(term: str, integral: Callable[[Floats], Floats]) -> Entry:
        """Under the weights with this integral over the places. Rows that tie share theirs."""
        factors = part * np.round((integral(high) - integral(low)) / np.maximum(high - low, 1e-300), 9)
        estimate = float(factors @ values)
        return Entry("", term, scores.with_error(estimate, factors * values - part * estimate, factors).beside(average))

    def top(share: float) -> Entry:
        return gain(f"{share:.0%}", lambda u: np.minimum(u, share) / share - u)

    toc, p_value = effects([top(share) for share in _SHARES], level), _test(model, k, ranked)
    findings = (
        found(
            "varies" if p_value < SIGNIFICANCE else "may_not_vary", p_value=p_value, units=model.study.sample.unit_name
        ),
        found("targeting", share=_SHARES[_QUOTED], **toc._figures(level, _QUOTED)),
    )
    return Heterogeneity(
        p_value=p_value,
        share=_SHARES.copy(),
        toc=toc,
        qini=replace(
            toc, **{name: _SHARES * getattr(toc, name) for name in ("estimate", "std_error", "lower", "upper")}
        ),
        toc_area=effects([gain("area under TOC", lambda u: -xlogy(u, u))], level, scalar=True),
        qini_area=effects([gain("area under Qini", lambda u: u * (1 - u) / 2)], level, scalar=True),
        findings=findings,
        verdict=sentences(findings),
    )


def slope_on(model: CausalModel, k: int, predicted: Floats) -> Estimate:
    """Of the effect on the predicted one, by least squares under the overlap weights. It is 0 if that is flat."""
    scores = model.scores(k, "overlap")
    precision = scores.weight * scores.share
    centred = predicted - np.average(predicted, weights=precision)
    spread = precision @ centred**2 if np.ptp(predicted) else 0.0
    factors = scores.weight * centred / (spread or np.inf)
    moments = scores.riesz * model.comparisons[k].residuals.left_by(scores.mean().estimate)
    estimate = float(factors @ moments)
    return scores.with_error(estimate, factors * (moments - estimate * centred * scores.share), factors)


def _test(model: CausalModel, k: int, ranked: Sequence[Ranked]) -> float:
    """The overlap weights make the most of the rows, and no small propensity can sway them."""
    scores = model.scores(k, "overlap")
    precision, factors = scores.weight * scores.share, np.zeros(len(scores.weight))
    for rows, effect, trust in ranked:
        if np.ptp(effect) and precision[rows].any():
            centred = effect - np.average(effect, weights=precision[rows])
            factors[rows] = trust * centred / (np.sqrt(np.average(centred**2, weights=precision[rows])) or np.inf)
    factors *= scores.weight
    terms = factors * scores.riesz * model.comparisons[k].residuals.left_by(scores.mean().estimate)
    total = replace(scores, is_yes_or_no=False).with_error(terms.sum(), terms, factors)
    return float(stdtr(total.freedom, -total.estimate / total.std_error)) if total.std_error else 1.0


def _places(priority: Floats, weight: Floats) -> Floats:
    """The shares of the weight that rank above each row, and not below it: (2, rows)."""
    tie = np.unique(-priority, return_inverse=True)[1]
    ends = np.append(0, np.cumsum(np.bincount(tie, weight)))
    return np.array([ends[tie], ends[tie + 1]]) / ends[-1]
