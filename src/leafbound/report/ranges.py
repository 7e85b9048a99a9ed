"""Finds the feature along which a figure of each row varies most.

Features are compared by the Kruskal–Wallis statistic H of their ranges, which one wild row cannot sway. Among many
features some H is large by chance, so it has to pass Bonferroni's test.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri
from scipy.stats import rankdata

from leafbound.features.schema import Schema
from leafbound.results.values import MANY_ROWS, cut
from leafbound.runtime.arrays import Floats, between_parts

_MOST_RANGES = 7
_SIGNIFICANCE = 0.01


class Ranges(NamedTuple):
    feature: int
    labels: list[str]
    means: Floats
    telling: bool  # whether the means differ by more than chance


def most_telling_ranges(schema: Schema, X: Floats, values: Floats, weight: Floats, default: int) -> Ranges:
    """The mean of `values` in ranges of the feature that tells most about them, or of `default` if none does."""
    count = int(np.clip(len(X) // MANY_ROWS, 1, _MOST_RANGES))
    cuts = [cut(feature, x, count, _MOST_RANGES, MANY_ROWS) for feature, x in zip(schema.features, X.T, strict=False)]
    parts = [each.part for each in cuts]
    ranks = rankdata(values)
    H = np.array([between_parts(part, ranks) for part in parts])
    excess = H - chdtri([max(part.max(), 1) for part in parts], _SIGNIFICANCE / len(parts))
    telling = bool(excess.max() > 0)
    j = int(excess.argmax()) if telling else default
    # A certificate can be infinite at a row, which then counts as the worst of the others.
    values = np.minimum(values, np.max(values, where=np.isfinite(values), initial=0))
    means = np.bincount(parts[j], weight * values) / np.bincount(parts[j], weight)
    return Ranges(j, cuts[j].labels, means, telling)
