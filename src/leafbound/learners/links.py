"""Links: how a margin η, which a learner may move freely, gives the mean μ of the response.

Each link is canonical for its deviance, so the deviance falls fastest along y − μ and curves as the variance does.
In every array the outputs are the last axis.
"""

from enum import IntEnum

import numpy as np
from scipy.special import expit, exprel, log_softmax, logit, softmax, xlogy

from leafbound.runtime.arrays import Floats

# A mean of exactly 0 or 1 has no finite margin.
_NEAREST = 1e-12
_TINY = float(np.finfo(np.float64).tiny)


class Link(IntEnum):
    """Kernels take a link as its number."""

    IDENTITY = 0  # squared error
    LOG = 1  # Poisson deviance, for y ≥ 0
    LOGIT = 2  # binomial deviance, for y in [0, 1]
    SOFTMAX = 3  # multinomial deviance, for class indicators

    def mean(self, margin: Floats) -> Floats:
        """μ(η)."""
        if self is Link.IDENTITY:
            return margin
        if self is Link.LOG:
            return np.exp(margin)
        return expit(margin) if self is Link.LOGIT else softmax(margin, axis=-1)

    def margin(self, mean: Floats) -> Floats:
        """η(μ), which is finite even at the edge of the range of μ."""
        if self is Link.IDENTITY:
            return mean
        if self is Link.LOGIT:
            return logit(np.clip(mean, _NEAREST, 1 - _NEAREST))
        return np.log(np.maximum(mean, _TINY if self is Link.LOG else _NEAREST))

    def deviance(self, y: Floats, margin: Floats) -> Floats:
        """Each row's deviance, summed over the outputs."""
        if self is Link.IDENTITY:
            return ((y - margin) ** 2).sum(axis=-1)
        if self is Link.LOG:
            half = xlogy(y, y) - y * margin + np.exp(margin) - y
        elif self is Link.LOGIT:
            half = xlogy(y, y) + xlogy(1 - y, 1 - y) - y * margin + np.logaddexp(0, margin)
        else:
            half = xlogy(y, y) - y * log_softmax(margin, axis=-1)
        return 2 * half.sum(axis=-1)

    def moves_of_mean(self, start: Floats, moves: Floats) -> Floats:
        """Moves of the margin, (queries, terms, outputs), as moves that add up to μ(start + Σ moves) − μ(start).

        The logarithmic mean L(a, b) = (b − a) / (log b − log a) turns a change of log μ into one of μ exactly. Under
        softmax, Δlog μₖ = Δηₖ − c, and the means' fixed sum gives c = Σ Lₖ Δηₖ / Σ Lₖ. Logit is softmax of (η, 0).
        """
        if self is Link.IDENTITY:
            return moves
        end = start + moves.sum(axis=1, keepdims=True)
        if self is Link.LOG:
            return _logarithmic_mean(start, end) * moves
        if self is Link.LOGIT:
            yes = _logarithmic_mean(-np.logaddexp(0, -start), -np.logaddexp(0, -end))
            no = _logarithmic_mean(-np.logaddexp(0, start), -np.logaddexp(0, end))
            return yes * no / (yes + no) * moves
        slope = _logarithmic_mean(log_softmax(start, axis=-1), log_softmax(end, axis=-1))
        return slope * (moves - (slope * moves).sum(axis=-1, keepdims=True) / slope.sum(axis=-1, keepdims=True))


def _logarithmic_mean(log_a: Floats, log_b: Floats) -> Floats:
    return np.exp(np.maximum(log_a, log_b)) * exprel(-np.abs(log_a - log_b))
