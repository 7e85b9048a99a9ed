"""The cycles in a date, which no cut of the date itself can carry forward."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from leafbound.runtime.arrays import Floats, between_parts

_FIRST_THURSDAY, _LARGEST_DAY = 3, 1e15
_YEAR, _LONGEST_YEAR, _DAYS_BEFORE = "day of the year", 366, 120
_BINS, _BY_CHANCE = 24, 0.005


def _day_of_year(days: Floats) -> Floats:
    whole = np.floor(np.nan_to_num(days).clip(-_LARGEST_DAY, _LARGEST_DAY)).astype(np.int64).view("datetime64[D]")
    return np.floor(days) - whole.astype("datetime64[Y]").astype("datetime64[D]").view(np.int64)


# From days since 1970. The hour is rounded, or the last digits of a day's fraction would tell equal times apart.
CYCLES: dict[str, Callable[[Floats], Floats]] = {
    "hour": lambda days: np.round(days % 1 * 24, 4),
    "weekday": lambda days: (np.floor(days) + _FIRST_THURSDAY) % 7,
    _YEAR: _day_of_year,
}
# In days: the span that shows a cycle more than once, and the longest step between dates that still resolves it.
_NEEDS = {"hour": (2, np.inf), "weekday": (14, 6), _YEAR: (370, 200)}


class Cycle(NamedTuple):
    """A further column of the matrix."""

    date: int  # the feature
    name: str
    start: int = 0  # the day of the year that counts as 0

    def __call__(self, days: Floats) -> Floats:
        place = CYCLES[self.name](days)
        return (place - self.start) % _LONGEST_YEAR if self.start else place


def calendar_of(date: int, days: Floats, y: Floats | None) -> list[Cycle]:
    """The year starts shortly before the last date. Were it to start just after, as it does for a table that ends in
    December, trees would take the next rows to be far from the latest ones.
    """

    def start(name: str) -> int:
        return int(CYCLES[name](np.nanmax(days, keepdims=True))[0] - _DAYS_BEFORE) % _LONGEST_YEAR * (name == _YEAR)

    return [Cycle(date, name, start(name)) for name in cycles_in(days, y)]


def cycles_in(days: Floats, y: Floats | None = None) -> list[str]:
    """Those that these dates can teach and, if `y` is given, that it follows."""
    distinct = np.unique(days[~np.isnan(days)])
    if len(distinct) < 2:
        return []
    span, step = np.ptp(distinct), np.median(np.diff(distinct))
    shown = (name for name, (least, longest) in _NEEDS.items() if span > least and step < longest)
    varying = (name for name in shown if np.ptp(CYCLES[name](distinct)) > 0)
    return [name for name in varying if y is None or _follows(CYCLES[name], days, y)]


def _follows(cycle: Callable[[Floats], Floats], days: Floats, y: Floats) -> bool:
    """By an analysis of variance: of y, or of its steps through time, which a trend does not hide."""
    order = np.argsort(days)[: np.count_nonzero(~np.isnan(days))]
    place, values = cycle(days[order]), y[order] @ np.linspace(1, 2, y.shape[1])
    bins = np.unique(np.round((place - place.min()) / np.ptp(place) * (_BINS - 1)), return_inverse=True)[1]
    by_chance = chdtri(bins.max(), _BY_CHANCE)
    return any(between_parts(bins, figures) > by_chance for figures in (values, np.diff(values, prepend=values[0])))
