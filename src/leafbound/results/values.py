"""Features' values as a reader would write them, and the cutting of a column into a few named segments.

A name never gives away one row. Ranges end at round numbers, and a level can be made to need several rows.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leafbound.features.encoding import Feature
from leafbound.runtime.arrays import Floats, Ints
from leafbound.spelling import figure

# A value that this many rows share is no one row's.
MANY_ROWS = 10
MISSING, RARER = "(missing)", "(a rarer level)"
# The digits with which a round number is written in full.
EXACT = 15
_FEW_VALUES = 12


class Cut(NamedTuple):
    part: Ints  # each row's segment, numbered from 0
    labels: list[str]


def cut(feature: Feature, x: Floats, ranges: int, levels: int, fewest_rows: int = 1, like: Floats | None = None) -> Cut:
    """Into about equal `ranges` or, if the values are labels or few, into the commonest `levels` and the rest.

    With `like`, those are the ranges or levels of these other values.
    """
    like = x if like is None else like
    known = np.sort(like[~np.isnan(like)])
    values, sizes = np.unique(known, return_counts=True)
    if feature.levels or (len(values) <= min(_FEW_VALUES, levels) and (sizes >= fewest_rows).all()):
        named = values[np.sort(commonest(sizes, levels, fewest_rows))]
        key = np.where(np.isin(x, named), np.searchsorted(named, x), len(named))
        labels = [*spelled(feature, named), RARER]
    else:
        edges = round_quantiles(known, np.arange(1, ranges) / ranges, 0.15 / ranges)
        key, ends = np.searchsorted(edges, x), spelled(feature, edges, EXACT)
        inner = [f"{low} to {high}" for low, high in pairwise(ends)]
        labels = [f"up to {ends[0]}", *inner, f"{over(feature)} {ends[-1]}"] if ends else ["(any value)"]
    used, part = np.unique(np.where(np.isnan(x), len(labels), key), return_inverse=True)
    return Cut(part, [[*labels, MISSING][k] for k in used])


def commonest(counts: Ints, most: int, fewest_rows: int) -> Ints:
    """The places of the largest counts, the largest first."""
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts >= fewest_rows))]


def over(feature: Feature) -> str:
    return "after" if feature.kind == "date" and not feature.duration else "over"


def round_quantiles(ordered: Floats, levels: Floats, slack: float) -> Floats:
    """The roundest number within `slack` of each level, and within a row at least. Repeats are dropped."""
    if len(ordered) < 3:
        return np.empty(0)
    reach = max(round(slack * len(ordered)), 1)
    places = np.round(levels * (len(ordered) - 1)).astype(np.int64)
    lows, highs = (ordered.take(places + step, mode="clip").tolist() for step in (-reach, reach))
    return np.unique([_roundest(low, high) for low, high in zip(lows, highs, strict=True)])


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    return next((near for digits in range(17) if low <= (near := float(f"{middle:.{digits}e}")) <= high), low)


def spelled(feature: Feature, codes: Floats, digits: int = 4) -> list[str]:
    """Entries of the matrix in the user's terms. Numbers have these digits, or more if they lie close together."""
    values = feature.decode(codes)
    if values.dtype.kind == "f" and len(known := np.unique(values[~np.isnan(codes)])) > 1:
        digits = max(digits, 3 + int(np.log10(np.abs(known).max() / 2 / (np.ptp(known / 2) or 1))))
    pairs = zip(values, np.isnan(codes), strict=True)
    return [MISSING if missing or value is None else _spell(value, digits) for value, missing in pairs]


def _spell(value: object, digits: int) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value.astype("M8[s]"), "auto")).replace("T", " ")
    if isinstance(value, np.timedelta64):
        return str(value.astype("m8[ms]").item()).removesuffix(", 0:00:00")
    if isinstance(value, float):
        return figure(value) if digits == 4 else f"{value:,.{digits}g}"
    return str(value)
