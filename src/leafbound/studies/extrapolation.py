"""What more rows would gain, from the errors at sizes that double.

The model is error(n) = floor + c·n^−γ. Data show how far the error has just dropped, but say little about γ,
which decides how long it goes on dropping. So the range is taken over every γ, and only the estimate weighs them.
"""

import numpy as np

from leafbound.constants.models import CURVE_EXPONENTS, STEEPENING
from leafbound.runtime.arrays import Floats

_EXPONENTS = np.linspace(*CURVE_EXPONENTS, 40)[:, None]
_STANDARD_ERRORS = 2


def extrapolate(
    error: Floats, drop_std_error: Floats, recent_std_error: float, now: float, multiples: Floats
) -> tuple[Floats, Floats, Floats]:
    """The share of the error that each of the `multiples` of the rows removes: estimate, lower and upper.

    `error` is at sizes ..., ¼, ½, 1, and the table's own size is `now`. The standard errors are those of the
    drop at each doubling, and of the recent drop, from ¼ to 1. A rise is put down to noise.
    """
    if not error[-1]:
        return np.zeros(len(multiples)), np.zeros(len(multiples)), np.zeros(len(multiples))
    recent, margin = max(error[-3] / error[-1] - 1, 0), _STANDARD_ERRORS * recent_std_error / error[-1]
    central = _gains(recent, now, multiples)
    least = _gains(max(recent - margin, 0), now, multiples)
    most = _gains((1 + recent + margin) ** STEEPENING - 1, now, multiples)
    weights = _likelihood(-np.diff(error) / error[-1], drop_std_error / error[-1])
    return np.average(central, axis=0, weights=weights), least.min(axis=0), most.max(axis=0)


def _gains(drop: float, now: float, multiples: Floats) -> Floats:
    """(exponents, multiples), in units where error(1) = 1. There drop = c(4^γ − 1), and floor = 1 − c.

    An exponent so small that the drop would need a negative floor is raised until the floor is 0.
    """
    exponent = np.maximum(_EXPONENTS, np.emath.logn(4, 1 + drop))
    c = np.minimum(drop / (4**exponent - 1), 1)
    reducible = c * now**-exponent
    return reducible * (1 - multiples**-exponent) / (1 - c + reducible)


def _likelihood(drops: Floats, std_error: Floats) -> Floats:
    """Of each γ, under which each drop is 2^−γ times the one before. A poor fit widens the standard errors."""
    std_error = np.maximum(std_error, np.finfo(float).eps)
    shape, observed = 2 ** (-_EXPONENTS * np.arange(len(drops))) / std_error, drops / std_error
    size = np.maximum(shape @ observed, 0) / (shape**2).sum(axis=1)
    misfit = ((observed - size[:, None] * shape) ** 2).sum(axis=1)
    dispersion = max(misfit.min() / (len(drops) - 2), 1)
    return np.exp(-misfit / (2 * dispersion))
