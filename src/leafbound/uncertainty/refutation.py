"""Tests the statements against the data, which can refute them but never confirm them.

One row of each unit is lined up as the leaves of a median tree, which ignores y. Two adjacent runs of k rows
are then neighbours, row for row. Their mean responses can differ by no more than the mean ρ of those pairs,
plus noise of size σ√(2/k). Long runs show a slope that is too steep, and single rows noise that is too large.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from leafbound.display import Sentence
from leafbound.docstrings import documented
from leafbound.runtime.arrays import Floats
from leafbound.spelling import figure
from leafbound.theory.critical import half_width
from leafbound.theory.statements import Holder, Noise
from leafbound.trees.grower import Plan, median_cells
from leafbound.trees.sample import Sample
from leafbound.weights.certificate import Certificate

# True statements are refuted with at most this probability, half of it for each limit.
_ALPHA = 0.01
_MOST_CELLS = 1 << 18
_ROUNDING = 1e-9


@documented
@dataclass(frozen=True)
class StatementCheck(Sentence):
    """Lower 99% confidence limits on L and σ. Each takes the other statement to be true.

    Attributes
    ----------
    smoothness, noise
        The statements that were tested.
    least_multiple
        The data need L to be at least this many times the stated one. Infinite if no multiple would do.
    least_sd
        The data need `max_sd` to be at least this.

    Examples
    --------
    >>> certified.statement_check_.refuted
    False
    """

    smoothness: Holder
    noise: Noise
    least_multiple: float
    least_sd: float

    @property
    def refuted(self) -> bool:
        """Whether either limit is past what was stated."""
        return self.least_multiple > 1 or self.least_sd > self.noise.max_sd

    @property
    def least_L(self) -> object:
        """`least_multiple` times L, in the form in which L was stated."""
        return self.smoothness.scaled(self.least_multiple).L if self.least_multiple < np.inf else np.inf

    def __str__(self) -> str:
        if self.least_multiple == np.inf:
            slope = "no multiple of L is enough, since y differs between rows that L treats as alike"
        elif self.least_multiple == 0:
            slope = "the data set no lower limit on L"
        else:
            value = f", or {figure(self.least_L)}" if isinstance(self.least_L, float) else ""
            slope = f"L must be at least {figure(self.least_multiple)} times that stated{value}"
        verdict = (
            "The data refute the statements, so the certified figures cannot be trusted."
            if self.refuted
            else "The data do not refute the statements, which does not prove them."
        )
        return (
            f"{verdict} With {1 - _ALPHA:.0%} confidence: if the noise is as stated, {slope}; if the smoothness is "
            f"as stated, the noise's size must be at least {figure(self.least_sd)} "
            f"(stated: {figure(self.noise.max_sd)})."
        )


def check_statements(certificate: Certificate, plan: Plan, smoothness: Holder, noise: Noise) -> StatementCheck:
    X, y = _line_up(certificate.sample, plan)
    lengths = 2 ** np.arange(len(X).bit_length() - 1)
    alpha, slack = _ALPHA / 2 / y.shape[1], _ROUNDING * np.ptp(y) + 4 * np.spacing(np.abs(y).max())
    multiple = sd = 0.0
    for k in lengths:
        first, second = np.arange(len(X)).reshape(-1, 2, k).transpose(1, 0, 2)
        rho = certificate.change(X[first.ravel()], X[second.ravel()]).reshape(-1, k).mean(axis=1, keepdims=True)
        difference = np.abs((y[first] - y[second]).mean(axis=1)) - slack
        by_noise = half_width(0, noise.max_sd * np.sqrt(2 / k), alpha / len(lengths) / len(rho), noise.tails)
        excess = difference - by_noise
        with np.errstate(divide="ignore"):
            multiple = max(multiple, np.divide(excess, rho, out=np.zeros_like(excess), where=excess > 0).max())
        if k == 1:
            squares = (np.maximum(difference - rho, 0) ** 2).sum(axis=0).max() / 2
            sd = np.sqrt(squares / _most_squares(len(rho), alpha, noise.tails))
    return StatementCheck(smoothness, noise, float(multiple), float(sd))


def _line_up(sample: Sample, plan: Plan) -> tuple[Floats, Floats]:
    """The features and responses of a power of two of independent rows, with neighbours next to each other."""
    most = min(sample.unit_count, max(_MOST_CELLS // sample.X.shape[1], 1024))
    rows = sample.unit_bounds[: 1 << most.bit_length() - 1]
    order = rows[median_cells(sample.X[rows], sample, plan, 1).members]
    return sample.X[order], sample.y[order]


def _most_squares(count: int, alpha: float, tails: str) -> float:
    """What the sum of squares of `count` independent noises of size 1 passes with probability at most alpha."""
    if tails == "gaussian":
        return float(chdtri(count, alpha))
    if tails == "subgaussian":  # Its moment generating function is at most χ²'s, so χ²'s Chernoff bound holds.
        t = -np.log(alpha)
        return float(count + 2 * np.sqrt(count * t) + 2 * t)
    return count / alpha  # Markov's inequality
