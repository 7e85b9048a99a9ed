"""Says when a query is unlike the training data, and why."""

import numpy as np

from leafbound.constants.models import FAR_FACTOR, FAR_QUANTILE, NEVER_FAR
from leafbound.runtime.arrays import Floats, Ints, Rows
from leafbound.runtime.kernels import kernel
from leafbound.trees.columns import Columns
from leafbound.trees.sample import TYPICAL_ROWS
from leafbound.weights.importance import shares
from leafbound.weights.weights import ROW_BUDGET, WeightBlock, Weights

_MOST_FEATURES = 16
_MOST_NEIGHBOURS = 512
# A query's code is 0, FAR, or FAULTS × feature + one of the faults.
FAR, FAULTS = -1, 5
BELOW, ABOVE, UNSEEN, FIRST_MISSING = range(1, FAULTS)


def range_faults(columns: Columns, timed: list[int], X: Floats) -> Ints:
    """Each query's code as far as single columns decide it: that of its first fault, or 0."""
    lower, upper = columns.limits(timed)
    unknown = np.where(np.isnan(X), FIRST_MISSING, UNSEEN)
    faults = np.where(columns.is_unseen(X), unknown, BELOW * (lower > X) + ABOVE * (upper < X))
    feature = (faults > 0).argmax(axis=1)
    fault = faults[np.arange(len(X)), feature]
    return np.where(fault > 0, FAULTS * feature + fault, 0)


class Novelty:
    """Distance is in standard deviations of the features that matter most, weighted by their importance.

    Being later is not being unlike. So the `timed` columns have no upper limit, and no part in the distance.
    """

    def __init__(self, weights: Weights, gains: Floats, timed: list[int]) -> None:
        sample = weights.sample
        self.columns, self.timed = sample.columns, timed
        is_timed = np.isin(np.arange(len(gains)), timed)
        importance = (shares(gains) + 0.5 / len(gains)) * ~is_timed
        self.features = np.sort(np.argsort(-importance, kind="stable")[:_MOST_FEATURES])
        self.emphasis = importance[self.features] / (importance[self.features].sum() or 1)
        self.is_category = sample.level_counts[self.features] > 0
        self.points = self._place(sample.X)
        self.reach = 0.0
        typical = weights.collect(sample.leading(TYPICAL_ROWS), self._nearest, ROW_BUDGET)
        self.reach = max(FAR_FACTOR * float(np.quantile(typical, FAR_QUANTILE)), NEVER_FAR)

    def codes(self, block: WeightBlock) -> Ints:
        faults = range_faults(self.columns, self.timed, block.queries.X)
        return np.where(faults, faults, FAR * (self._nearest(block) > self.reach))

    def _place(self, X: Floats) -> Floats:
        scale = np.where(self.is_category, 1.0, self.columns.deviation[self.features])
        origin = self.columns.box[0][self.features]
        with np.errstate(over="ignore"):  # Infinitely far is still far.
            return np.ascontiguousarray((X[:, self.features] - origin) / scale)

    def _nearest(self, block: WeightBlock) -> Floats:
        nearest = np.empty(block.queries.size)
        cap = np.where(self.is_category, 1.0, np.inf)
        queries = self._place(block.queries.X)
        _nearest(block.bounds, block.rows, self.points, queries, self.emphasis, cap, self.reach**2, nearest)
        return np.sqrt(nearest)


@kernel
def _nearest(
    bounds: Ints, rows: Rows, points: Floats, queries: Floats, emphasis: Floats, cap: Floats, near: float, out: Floats
) -> None:
    """The squared distance to each query's nearest neighbour, or to the first found within `near`."""
    for query in range(len(out)):
        best = np.inf
        for row in rows[bounds[query] : min(bounds[query + 1], bounds[query] + _MOST_NEIGHBOURS)]:
            total = 0.0
            for j in range(len(emphasis)):
                a, b = points[row, j], queries[query, j]
                gap = 1.0 * (np.isnan(a) != np.isnan(b)) if np.isnan(a - b) else min(abs(a - b), cap[j])
                total += emphasis[j] * gap * gap
            best = min(best, total)
            if best <= near:
                break
        out[query] = best
