"""The scores that suit classes and counts better than squared error does. Each is a weighted mean over the rows."""

import numpy as np
from scipy.special import xlogy
from sklearn.metrics import roc_auc_score

from leafbound.runtime.arrays import Floats

# A prediction of exactly zero counts as this, so that one miss does not make a score infinite.
_LEAST = float(np.finfo(np.float64).eps)
# The AUC sorts the rows for each class. Past this many cells, evenly spaced rows stand for all.
_CELLS_FOR_AUC = 4_000_000


def log_loss(y: Floats, probabilities: Floats, weight: Floats | None) -> float:
    """`y` holds class indicators."""
    return float(np.average(-np.log((y * probabilities).sum(axis=1).clip(_LEAST, 1)), weights=weight)) + 0.0


def auc(y: Floats, probabilities: Floats, weight: Floats | None) -> float | None:
    """Each class against the rest, averaged over the classes that occur. None if the rows are all of one class."""
    rows = np.arange(0, len(y), -(-y.size // _CELLS_FOR_AUC))
    rows = rows if weight is None else rows[weight[rows] > 0]
    areas = [
        roc_auc_score(is_class, score, sample_weight=None if weight is None else weight[rows])
        for is_class, score in zip(y[rows].T, probabilities[rows].T, strict=True)
        if is_class.any() and not is_class.all()
    ]
    return float(np.mean(areas)) if areas else None


def deviance(y: Floats, means: Floats, weight: Floats | None) -> float | None:
    """The Poisson deviance, averaged over the outputs. None if a y is negative."""
    if y.min() < 0:
        return None
    halves = xlogy(y, y) - xlogy(y, np.maximum(means, _LEAST)) - y + means
    return max(2 * float(np.average(halves.mean(axis=1), weights=weight)), 0.0)
