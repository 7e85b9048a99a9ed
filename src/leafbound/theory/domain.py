"""The box in which the user states that the features lie."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafbound.theory.per_feature import by_column, plain


def resolve_domain(
    domain: Any, names: Sequence[str], to_number: Callable[[int, Any], float] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The lower and upper limit of each feature, as (d,) arrays with NaN where none is stated.

    `domain` is None, `{column: (lower, upper)}`, or `(lower, upper)` where each side is one value, a
    sequence with an entry per feature, or a dict by column. Dicts may be partial. None, NaN and an
    infinity on its own side state no limit. `to_number(j, value)` converts a limit of feature j, such as
    a date; without it limits must be numbers.
    """
    stated_lower, stated_upper = domain_sides(domain)
    lower = _limits("lower", stated_lower, names, to_number)
    upper = _limits("upper", stated_upper, names, to_number)
    empty = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
    if empty.any():
        j = int(empty.argmax())
        raise ValueError(
            f"The domain of column {names[j]!r} is empty: it runs from {lower[j]} to {upper[j]}. "
            "State the lower limit first, or None for no limit."
        )
    return np.where(np.isinf(lower), np.nan, lower), np.where(np.isinf(upper), np.nan, upper)


def domain_sides(domain: Any) -> tuple[Any, Any]:
    """A copy of the domain as (lower, upper), in plain values that can be compared."""
    domain = plain(domain)
    if isinstance(domain, dict):
        pairs = {name: _pair(f"domain[{name!r}]", plain(pair)) for name, pair in domain.items()}
        domain = tuple({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    lower, upper = (None, None) if domain is None else _pair("domain", domain)
    return _without_nan(plain(lower)), _without_nan(plain(upper))


def _without_nan(side: Any) -> Any:
    if isinstance(side, dict):
        return {name: _without_nan(value) for name, value in side.items()}
    if isinstance(side, tuple):
        return tuple(map(_without_nan, side))
    return None if isinstance(side, float | np.floating) and math.isnan(side) else side


def _pair(what: str, stated: Any) -> tuple[Any, Any]:
    if not isinstance(stated, tuple) or len(stated) != 2:
        raise ValueError(f"{what} must be a pair (lower, upper), got {stated!r}.")
    return stated


def _limits(
    side: str, stated: Any, names: Sequence[str], to_number: Callable[[int, Any], float] | None
) -> NDArray[np.float64]:
    limits = np.full(len(names), math.nan)
    for j, value in enumerate(by_column(f"The domain's {side} limit", stated, names)):
        if value is None:
            continue
        try:
            limits[j] = float(value) if to_number is None else to_number(j, value)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The domain's {side} limit for column {names[j]!r} cannot be {value!r} ({error}). "
                "State one value in the column's own units, or None for no limit."
            ) from error
    return limits
