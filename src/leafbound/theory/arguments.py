"""Checks on arguments. Each returns a plain Python value, or raises an error naming the argument."""

import math
from numbers import Real

import numpy as np


def finite(name: str, value: object) -> float:
    """A real number that is neither NaN nor infinite."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, got {value}.")
    return float(value)


def at_least(name: str, value: object, smallest: float) -> float:
    """A finite number no less than `smallest`."""
    number = finite(name, value)
    if number < smallest:
        raise ValueError(f"{name} must be at least {smallest}, got {value}.")
    return number


def positive(name: str, value: object) -> float:
    """A finite number above zero."""
    number = finite(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be above 0, got {value}.")
    return number


def whole(name: str, value: object, smallest: int = 1) -> int:
    """A count. 1e6 is as good as 1_000_000."""
    number = at_least(name, value, smallest)
    if not number.is_integer():
        raise ValueError(f"{name} must be a whole number, got {value}.")
    return int(number)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def holder_order(name: str, value: object) -> float:
    """A Hölder order in (0, 1]."""
    number = positive(name, value)
    if number > 1:
        raise ValueError(
            f"{name} must be at most 1, got {value}: a leaf's mean gains nothing from more smoothness. "
            "For a smoother function state beta=1, with its steepest slope as L."
        )
    return number
