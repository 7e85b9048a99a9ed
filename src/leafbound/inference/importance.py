"""How much of the response each feature accounts for.

A split's gain is measured on the estimation rows, which had no say in choosing it, and less the gain that
noise alone would give. A feature without an effect therefore averages zero, however many values it has.
"""

import numpy as np

from leafbound.inference.averages import leaf_means
from leafbound.inference.weights import Weights
from leafbound.runtime.arrays import Floats
from leafbound.trees.ancestry import find_ancestry

_MOST_MEMBERS = 4_000_000


def honest_gains(weights: Weights, y: Floats) -> Floats:
    """For each feature, the variance of y that its splits explain in the average tree. May be negative."""
    sample = weights.sample
    forest = weights.forest.first_trees(max(_MOST_MEMBERS // sample.size, 16))
    v = np.ones(sample.size) if sample.weight is None else sample.weight
    y = y - sample.mean(y)
    totals = leaf_means(forest, np.column_stack([v, v * y, v * y * y, v * v])) * forest.occupancy[:, None]
    running = np.zeros((4, len(totals) + 1))
    np.cumsum(totals.T, axis=1, out=running[:, 1:])
    first, middle, stop = find_ancestry(forest).leaf_range.T
    left, right = running[:, middle] - running[:, first], running[:, stop] - running[:, middle]

    with np.errstate(divide="ignore", invalid="ignore"):
        mass, total, squares, mass_squares = left + right
        balance = left[0] * right[0] / mass
        gain = balance * (left[1] / left[0] - right[1] / right[0]) ** 2
        variance = (squares - total**2 / mass) / (mass - mass_squares / mass)
        by_chance = balance * variance * (left[3] / left[0] ** 2 + right[3] / right[0] ** 2)
    excess = np.nan_to_num(gain - by_chance, posinf=0, neginf=0)
    features = sample.columns.feature[forest.splits["column"]]
    return np.bincount(features, excess, minlength=sample.X.shape[1]) / running[0, -1]


def shares(gains: Floats) -> Floats:
    """The positive gains, scaled to sum to one; all zero if there are none."""
    positive = np.maximum(gains, 0)
    return positive / positive.sum() if positive.any() else positive
