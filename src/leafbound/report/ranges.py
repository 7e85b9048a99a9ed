"""Finds the feature along which a figure of each row varies most."""

from typing import NamedTuple

import numpy as np

from leafbound.features.schema import Schema
from leafbound.report.spelling import feature_value
from leafbound.runtime.arrays import Floats, Ints

_MOST_RANGES, _ROWS_PER_RANGE = 7, 10


class Ranges(NamedTuple):
    feature: int
    labels: list[str]
    means: Floats


def most_telling_ranges(schema: Schema, X: Floats, values: Floats, weight: Floats) -> Ranges:
    """The ranges of one feature that leave the least variance of `values` within them, and the mean in each."""
    # A certificate can be infinite at a row, which then counts as the worst of the others.
    values = np.minimum(values, np.max(values, where=np.isfinite(values), initial=0))
    count, level_counts = int(np.clip(len(X) // _ROWS_PER_RANGE, 2, _MOST_RANGES)), schema.level_counts
    parts = [_cut(x, count, categorical=levels > 0) for x, levels in zip(X.T, level_counts, strict=True)]

    def means(part: Ints) -> Floats:
        return np.bincount(part, weight * values) / np.bincount(part, weight)

    def variance_within(part: Ints) -> float:
        return weight @ (values - means(part)[part]) ** 2 / max(len(X) - part.max() - 1, 1)

    j = int(np.argmin([variance_within(part) for part in parts]))
    labels = [_label(schema, j, X[parts[j] == k, j]) for k in range(parts[j].max() + 1)]
    return Ranges(j, labels, means(parts[j]))


def _cut(x: Floats, count: int, categorical: bool) -> Ints:
    """Each row's range, numbered from 0: about equal shares of the rows, or the commonest levels and the rest."""
    if categorical:
        _, level, sizes = np.unique(x, return_inverse=True, return_counts=True)
        key = np.minimum(np.argsort(np.argsort(-sizes, kind="stable"))[level], count)
    else:
        key = np.where(np.isnan(x), count, np.searchsorted(np.sort(x), x) * count // len(x))
    return np.unique(key, return_inverse=True)[1]


def _label(schema: Schema, j: int, x: Floats) -> str:
    lowest, highest = feature_value(schema, j, x.min()), feature_value(schema, j, x.max())
    if lowest == highest:
        return lowest
    return "(all others)" if schema.features[j].levels else f"{lowest} to {highest}"
