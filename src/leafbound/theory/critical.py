"""Half-widths of intervals for an estimate whose bias is at most b and whose noise has size at most s.

With t = b/s the half-width is s·cv(α, t) = b + s·u, where u = cv − t is the allowance for noise. Every
allowance here is at least 0 and falls with t no faster than t rises, so the width grows with both b and s.
That is why upper limits on b and s are enough.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from leafbound.docstrings import documented
from leafbound.runtime.arrays import Floats
from leafbound.theory.arguments import finite

TAILS = ("any", "subgaussian", "gaussian")

# Widths are stretched by this factor, so that rounding never leaves one short.
_OUTWARD = 1 + 1e-12
# Past this the far end of the interval plays no part, and t² is still finite.
_LARGEST_T = 1e100


class _Tail(NamedTuple):
    """The most that P(noise > u·s) can be, and its inverse."""

    probability: Callable[..., Floats]
    quantile: Callable[..., Floats]


_LIGHT_TAILS = {
    "gaussian": _Tail(lambda u: ndtr(-u), lambda p: -ndtri(p)),
    # Chernoff: exp(λ²/2 − λu) is least at λ = u.
    "subgaussian": _Tail(lambda u: np.exp(-u * u / 2), lambda p: np.sqrt(-2 * np.log(p))),
}


@documented
def half_width(bias: ArrayLike, sd: ArrayLike, alpha: float, tails: str, sides: int = 2) -> Floats:
    """The distance that an error passes with probability at most `alpha`, entry by entry.

    Parameters
    ----------
    bias, sd : float or array
        Upper limits, which broadcast together. NaN gives NaN.

    Returns
    -------
    ndarray
        Never below the exact width nor below `bias`, and above the larger of them by under one part in 10⁷.

    Examples
    --------
    >>> rates.half_width(bias=[0, 0.5], sd=0.5, alpha=0.05, tails="any").round(3)
    array([2.236, 2.679])
    """
    check_tails(tails)
    if not 0 < finite("alpha", alpha) < 1:
        raise ValueError(f"alpha must lie strictly between 0 and 1, got {alpha}.")
    if sides not in (1, 2):
        raise ValueError(f"sides must be 1 or 2, got {sides!r}.")
    bias, sd = _not_negative("bias", bias), _not_negative("sd", sd)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        t = np.fmin(np.abs(bias / sd), _LARGEST_T)  # fmin also absorbs 0/0
    allowance = _one_sided(float(alpha), tails) if sides == 1 else _two_sided(t, float(alpha), tails)
    return np.where(sd == 0, bias, (bias + sd * np.maximum(allowance, 0)) * _OUTWARD)[()]


@documented
def critical_value(alpha: float, t: ArrayLike, tails: str, sides: int = 2) -> Floats:
    """cv(α, t): the half-width in standard deviations, when the bias is at most t of them.

    Parameters
    ----------
    t : float or array
        The largest bias, in standard deviations.

    Returns
    -------
    ndarray
        Of the shape of `t`.

    Examples
    --------
    >>> print(rates.critical_value(0.05, t=1, tails="gaussian").round(3))
    2.646
    """
    return half_width(_not_negative("t", t), 1.0, alpha, tails, sides)


def check_tails(tails: object) -> str:
    """Refuse anything but one of `TAILS`."""
    if not isinstance(tails, str) or tails not in TAILS:
        raise ValueError(
            f"tails must be 'any', 'subgaussian' or 'gaussian', got {tails!r}. "
            "State 'any' if you know only the noise's standard deviation."
        )
    return str(tails)


def _one_sided(alpha: float, tails: str) -> Floats:
    if tails == "any":
        return np.sqrt(1 / alpha - 1)  # Cantelli: P(noise > u·s) ≤ 1/(1 + u²)
    return _LIGHT_TAILS[tails].quantile(alpha)


def _two_sided(t: Floats, alpha: float, tails: str) -> Floats:
    if tails == "any":
        # Markov's inequality on the squared error is sharp until the worst noise leaves by one end only.
        k = _one_sided(alpha, tails)
        return np.where(t * k >= 1, k, np.sqrt((1 + t * t) / alpha) - t)
    # The interval's ends lie u and u + 2t from the worst mean, so u solves P(u) + P(u + 2t) = α. It is the
    # fixed point of a decreasing map, so any guess and its image lie on opposite sides of it.
    tail = _LIGHT_TAILS[tails]
    guess = np.interp(t, *_allowance_curve(alpha, tails))
    return np.maximum(guess, tail.quantile(alpha - tail.probability(guess + 2 * t)))


@lru_cache(maxsize=32)
def _allowance_curve(alpha: float, tails: str) -> tuple[Floats, Floats]:
    """Exact points (t, u). No root is sought: choosing the far end fixes the near end, and so t."""
    tail = _LIGHT_TAILS[tails]
    # The curve bends most near t = 0. Nine units on, the far tail is below rounding error.
    far = tail.quantile(alpha / 2) + np.linspace(0, 3, 8192) ** 2
    near = tail.quantile(alpha - tail.probability(far))
    return (far - near) / 2, near


def _not_negative(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if (array < 0).any():
        raise ValueError(f"{name} must be at least 0, got {np.nanmin(array)}.")
    return array
