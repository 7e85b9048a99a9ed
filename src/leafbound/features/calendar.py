"""The cycles in a date, which no cut of the date itself can carry forward."""

from collections.abc import Callable

import numpy as np

from leafbound.runtime.arrays import Floats

_FIRST_THURSDAY, _LARGEST_DAY = 3, 1e15


def _day_of_year(days: Floats) -> Floats:
    whole = np.floor(np.nan_to_num(days).clip(-_LARGEST_DAY, _LARGEST_DAY)).astype(np.int64).view("datetime64[D]")
    return np.floor(days) - whole.astype("datetime64[Y]").astype("datetime64[D]").view(np.int64)


# From days since 1970. The hour is rounded, or the last digits of a day's fraction would tell equal times apart.
CYCLES: dict[str, Callable[[Floats], Floats]] = {
    "hour": lambda days: np.round(days % 1 * 24, 4),
    "weekday": lambda days: (np.floor(days) + _FIRST_THURSDAY) % 7,
    "day of the year": _day_of_year,
}
# In days: the span that shows a cycle more than once, and the longest step between dates that still resolves it.
_NEEDS = {"hour": (2, np.inf), "weekday": (14, 6), "day of the year": (370, 200)}


def cycles_in(days: Floats) -> list[str]:
    """Those that these dates can teach. The learners then use the ones that help."""
    distinct = np.unique(days[~np.isnan(days)])
    if len(distinct) < 2:
        return []
    span, step = np.ptp(distinct), np.median(np.diff(distinct))
    shown = (name for name, (least, longest) in _NEEDS.items() if span > least and step < longest)
    return [name for name in shown if np.ptp(CYCLES[name](distinct)) > 0]
