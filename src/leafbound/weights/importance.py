"""How much of the response each feature accounts for.

A split's gain is measured on the estimation rows, which had no say in choosing it, as the product of the
differences that two folds of units show across it. The folds' noise is independent, so a feature without an
effect averages zero, however many values it has and however alike the rows of a group are.
"""

import numpy as np

from leafbound.runtime.arrays import Floats
from leafbound.trees.ancestry import find_ancestry
from leafbound.weights.averages import leaf_means
from leafbound.weights.weights import Weights

_MOST_MEMBERS, _MOST_TREES = 600_000, 200


def honest_gains(weights: Weights, y: Floats) -> Floats:
    """For each feature, the variance of y that its splits explain in the average tree. May be negative."""
    sample = weights.sample
    forest = weights.forest.first_trees(int(np.clip(_MOST_MEMBERS // sample.size, 16, _MOST_TREES)))
    v = sample.row_weights
    y = y - sample.mean(y)
    # Units alternate between the honest halves, so pairs of units alternate between the folds.
    folds = [v * (sample.unit // 2 % 2 == fold) for fold in (0, 1)]
    totals = leaf_means(forest, np.column_stack([*folds, *(fold * y for fold in folds)])) * forest.occupancy[:, None]
    running = np.zeros((4, len(totals) + 1))
    np.cumsum(totals.T, axis=1, out=running[:, 1:])
    first, middle, stop = find_ancestry(forest).leaf_range.T
    left, right = running[:, middle] - running[:, first], running[:, stop] - running[:, middle]

    with np.errstate(divide="ignore", invalid="ignore"):
        differences = left[2:] / left[:2] - right[2:] / right[:2]
        balance = 1 / (1 / left[:2].sum(axis=0) + 1 / right[:2].sum(axis=0))
    # A side that lacks one of the folds has no difference, and gains nothing.
    smallest = 1e-12 * running[:2, -1].sum()
    excess = np.where(np.minimum(left[:2], right[:2]).min(axis=0) > smallest, balance * differences.prod(axis=0), 0)
    features = sample.columns.feature[forest.splits["column"]]
    return np.bincount(features, excess, minlength=sample.X.shape[1]) / running[:2, -1].sum()


def shares(gains: Floats) -> Floats:
    """The positive gains, scaled to sum to one; all zero if there are none."""
    positive = np.maximum(gains, 0)
    return positive / positive.sum() if positive.any() else positive
