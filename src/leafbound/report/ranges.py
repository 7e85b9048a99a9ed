"""Finds the feature along which a figure of each row varies most.

Features are compared by the Kruskal–Wallis statistic H of their ranges, which one wild row cannot sway. Among many
features some H is large by chance, so it has to pass Bonferroni's test.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from leafbound.features.schema import Schema
from leafbound.report.spelling import feature_values
from leafbound.runtime.arrays import Floats, Ints

_MOST_RANGES, _ROWS_PER_RANGE = 7, 10
_SIGNIFICANCE = 0.01


class Ranges(NamedTuple):
    feature: int
    labels: list[str]
    means: Floats
    telling: bool  # whether the means differ by more than chance


def most_telling_ranges(schema: Schema, X: Floats, values: Floats, weight: Floats, default: int) -> Ranges:
    """The mean of `values` in ranges of the feature that tells most about them, or of `default` if none does."""
    from scipy.stats import rankdata

    count = int(np.clip(len(X) // _ROWS_PER_RANGE, 2, _MOST_RANGES))
    parts = [
        _cut(X[:, j], count, categorical=levels > 0)
        for j, levels in enumerate(schema.level_counts[: len(schema.features)])
    ]
    ranks = rankdata(values) - (len(X) + 1) / 2
    H = np.array([(np.bincount(part, ranks) ** 2 / np.bincount(part)).sum() for part in parts]) / (ranks.var() or 1)
    excess = H - chdtri([max(part.max(), 1) for part in parts], _SIGNIFICANCE / len(parts))
    telling = bool(excess.max() > 0)
    j = int(excess.argmax()) if telling else default
    # A certificate can be infinite at a row, which then counts as the worst of the others.
    values = np.minimum(values, np.max(values, where=np.isfinite(values), initial=0))
    means = np.bincount(parts[j], weight * values) / np.bincount(parts[j], weight)
    return Ranges(j, _labels(schema, j, X[:, j], parts[j]), means, telling)


def _cut(x: Floats, count: int, categorical: bool) -> Ints:
    """Each row's range, numbered from 0: about equal shares of the rows, or the common levels and the rest."""
    if categorical:
        _, level, sizes = np.unique(x, return_inverse=True, return_counts=True)
        place = np.argsort(np.argsort(-sizes, kind="stable"))
        key = np.where(sizes >= _ROWS_PER_RANGE, np.minimum(place, count), count)[level]
    else:
        key = np.where(np.isnan(x), count, np.searchsorted(np.sort(x), x) * count // len(x))
    return np.unique(key, return_inverse=True)[1]


def _labels(schema: Schema, j: int, x: Floats, part: Ints) -> list[str]:
    ranges = [x[part == k] for k in range(part.max() + 1)]
    ends = feature_values(schema, j, np.ravel([(own.min(), own.max()) for own in ranges]))
    return [
        lowest if lowest == highest else "(a rarer level)" if schema.level_counts[j] else f"{lowest} to {highest}"
        for lowest, highest in zip(ends[::2], ends[1::2], strict=True)
    ]
