"""How strong an unmeasured confounder would have to be (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, 2022).

If it explains a share y of what the features leave of the outcome, and a share d of the true Riesz weights' variance,
the average is off by at most S·√(y·d / (1 − d)), where S² is the mean squared residual times the mean squared weight.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from leafbound.docstrings import documented
from leafbound.effects.assumptions import assigned_name
from leafbound.effects.model import CausalModel
from leafbound.plots.canvas import Axes
from leafbound.plots.effects import draw_confounding
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.tabular import Columns, Prose
from leafbound.theory.arguments import at_least


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Confounding(Prose):
    """A confounder's strength is the share that it explains of what the features leave.

    Attributes
    ----------
    estimate
        The average effect over all rows.
    robustness_value
        The share, of both the treatment and the outcome, at which that could be zero.
    robustness_limit
        The share at which its interval could reach zero. It is 0 if the interval does so already.
    scale
        The most bias is this times √(outcome share × treatment share / (1 − treatment share)).
    findings, verdict
        What was found, as data and as sentences.

    Examples
    --------
    >>> causal.confounding().robustness_limit > 0
    True
    """

    estimate: float
    robustness_value: float
    robustness_limit: float
    scale: float
    findings: tuple[Finding, ...]
    verdict: tuple[str, ...]
    basis: str = "estimated"

    def bias(self, outcome_share: float, treatment_share: float) -> float:
        """The most by which a confounder of this strength could move the average.

        Parameters
        ----------
        outcome_share, treatment_share : float
            From 0 up to 1.

        Returns
        -------
        float
            In units of the outcome.

        Examples
        --------
        >>> causal.confounding().bias(0.1, 0.1) < 0.2
        True
        """
        y, d = at_least("outcome_share", outcome_share, 0), at_least("treatment_share", treatment_share, 0)
        if y > 1 or d >= 1:
            raise ValueError(f"The shares must be below 1, got {outcome_share} and {treatment_share}.")
        return float(self.scale * np.sqrt(y * d / (1 - d)))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the strengths at which the estimate, and its interval, could reach zero.

        Examples
        --------
        >>> ax = causal.confounding().plot()
        """
        d = np.linspace(0.005, 1, 200) * np.clip(4 * self.robustness_value, 0.01, 0.95)
        values = {"the estimate is zero": self.robustness_value, "the interval reaches zero": self.robustness_limit}
        return draw_confounding(d, {name: v**2 / max(1 - v, 1e-9) * (1 - d) / d for name, v in values.items()}, ax)

    def _blocks(self) -> Iterable[str | Columns]:
        yield " ".join(self.verdict)


def weigh_confounding(model: CausalModel, k: int, level: float) -> Confounding:
    study, comparison, scores, average = model.study, model.comparisons[k], model.scores(k), model.average(k)
    # Rows of other arms have no residual, and no part in the comparison.
    weight = scores.weight * (scores.riesz != 0)
    left, riesz = np.average(scores.left**2, weights=weight), study.sample.mean(scores.riesz**2)
    scale, (lower, upper) = float(np.sqrt(left) * np.sqrt(riesz)), average.limits(level)
    value, limit = (_share_for(gap, scale) for gap in (abs(average.estimate), max(lower, -upper, 0)))
    what = assigned_name(study)
    findings = [found("robustness", value=value, limit=limit, what=what)]
    if study.known is None and not study.instrument:
        given = study.treatment.columns[:, -len(model.comparisons) + k]
        shares = {
            name: max(1 - np.average(rest**2, weights=weight) / (np.cov(whole, aweights=weight, ddof=0) or np.inf), 0)
            for name, rest, whole in [
                ("treatment", comparison.residuals.treatment, given),
                ("outcome", comparison.residuals.outcome, study.outcome),
            ]
        }
        findings.append(found("measured_strength", what=what, **shares))
    return Confounding(average.estimate, value, limit, scale, tuple(findings), sentences(findings))


def _share_for(bias: float, scale: float) -> float:
    """The s that solves scale·s/√(1 − s) = bias."""
    return float(2 * bias / (bias + np.hypot(bias, 2 * scale))) if bias else 0.0
