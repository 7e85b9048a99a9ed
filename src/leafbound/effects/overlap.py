"""Whether like is compared with like: the propensities in use, and the balance of the features under them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from leafbound.docstrings import documented
from leafbound.effects.assumptions import arm_sizes, assigned_name, contradictions, overlap_faults, small_arms
from leafbound.effects.model import CausalModel
from leafbound.effects.terms import terms_of
from leafbound.plots.canvas import Axes
from leafbound.plots.effects import draw_balance, draw_histograms
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.tabular import Columns, Prose, Tabular
from leafbound.results.values import MANY_ROWS
from leafbound.runtime.arrays import Floats

_MOST_LEVELS, _SHOWN_TERMS = 12, 12


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Balance(Tabular):
    """One entry for each number, level and kind of gap, the least balanced first.

    Attributes
    ----------
    term
        Its name.
    before, after
        The arm's mean less the control's, in standard deviations, without and with the inverse propensity weights.
        With several arms, that of the one furthest off. For a dose, the correlation with it, and with its residual.

    Examples
    --------
    >>> causal.overlap().balance.after.shape
    (2,)
    """

    term: np.ndarray
    before: Floats
    after: Floats

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the twelve least balanced terms.

        Examples
        --------
        >>> ax = causal.overlap().balance.plot()
        """
        return draw_balance(list(self.term[:_SHOWN_TERMS]), self.before[:_SHOWN_TERMS], self.after[:_SHOWN_TERMS], ax)


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Overlap(Prose):
    """With an instrument, all is about the instrument.

    Attributes
    ----------
    propensity
        For each row of the table, the chance of treatment that is in use, or the expected dose. Several arms have a
        column each, in the order of `arms_`. It is NaN for a row of weight zero.
    trimmed
        The number of rows whose fitted propensity was moved away from 0 or 1. A known one never is.
    effective_sizes
        How many independent rows each arm is worth under the weights.
    balance
        Each feature's imbalance, `.before` and `.after` weighting.
    findings, verdict
        What was found, as data and as sentences.

    Examples
    --------
    >>> causal.overlap().propensity.shape
    (400,)
    """

    propensity: Floats
    trimmed: int
    effective_sizes: dict[str, float]
    balance: Balance
    findings: tuple[Finding, ...]
    verdict: tuple[str, ...]
    _histograms: dict[str, Floats]
    _quantity: str
    basis: str = "estimated"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the propensities within each arm. `balance.plot()` draws the balance.

        Examples
        --------
        >>> ax = causal.overlap().plot()
        """
        return draw_histograms(self._histograms, self._quantity, ax)

    def _blocks(self) -> Iterable[str | Columns]:
        yield " ".join(self.verdict)
        if len(self.balance.term):
            yield {name: column[:_SHOWN_TERMS] for name, column in self.balance.columns().items()}


def measure_overlap(model: CausalModel) -> Overlap:
    study, (mean, _, trimmed), balance = model.study, model.propensity, _balance(model)
    assigned, sample = study.assigned, study.sample
    faults = [fault for k in range(len(model.comparisons)) for fault in overlap_faults(model, k)]
    fitted = found("trimmed", rows=int(trimmed.sum()), total=sample.size)
    findings = [*(faults or [found("good_overlap", what=assigned_name(study))]), *small_arms(model)]
    findings += [fitted if study.known is None else found("known_propensity"), *contradictions(study)]
    if len(balance.term):
        before, after = np.abs(balance.before), np.abs(balance.after)
        first, second = balance.term[[before.argmax(), after.argmax()]]
        findings.append(found("balance", before=before.max(), after=after.max(), first=first, second=second))
    histograms, quantity = {"dose": assigned.values, "expected": mean[:, 0]}, assigned.name or assigned_name(study)
    if names := assigned.arm_names:
        histograms = {name: 1 - mean[assigned.values == arm, 0] for arm, name in enumerate(names)}
        quantity = f"chance of {names[1]!r}" if len(names) == 2 else f"chance of any arm but {names[0]!r}"
    propensity = sample.in_table(mean if len(names) > 2 else mean[:, -1])
    return Overlap(
        propensity,
        int(trimmed.sum()),
        arm_sizes(model),
        balance,
        tuple(findings),
        sentences(findings),
        histograms,
        quantity,
    )


def _balance(model: CausalModel) -> Balance:
    study, mean = model.study, model.propensity.mean
    sample, given, weight = study.sample, study.assigned.columns, study.sample.row_weights[:, None]
    if study.assigned.is_dose:
        centred = [each - sample.mean(each) for each in (given, given - mean)]
        factors = [weight / weight.sum() * each / (np.sqrt(sample.mean(each**2)[0]) or 1) for each in centred]
    else:
        shares = [each / each.sum(axis=0) for each in (weight * given, weight * given / mean)]
        factors = [each[:, 1:] - each[:, :1] for each in shares]
    rows, both = list[tuple[Any, ...]](), np.hstack(factors)
    for j in range(len(study.schema.features)):
        for name, values in terms_of(study, j, _MOST_LEVELS, MANY_ROWS, every_level=True):
            unit = values / 2 - sample.mean(values / 2)
            if reach := np.abs(unit).max():
                gaps = ((unit / reach) @ both / np.sqrt(sample.mean((unit / reach) ** 2))).reshape(2, -1)
                rows.append((name, *gaps[[0, 1], np.abs(gaps).argmax(axis=1)]))
    rows.sort(key=lambda row: -abs(row[1]))
    return Balance(np.array([row[0] for row in rows], object), *np.reshape([row[1:] for row in rows], (-1, 2)).T)
