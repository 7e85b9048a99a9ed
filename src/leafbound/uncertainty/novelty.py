"""Says when a query is unlike the training data, and why."""

from typing import NamedTuple

import numpy as np

from leafbound.constants.models import FAR_FACTOR, FAR_QUANTILE, NEVER_FAR
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.kernels import kernel
from leafbound.trees.columns import Columns
from leafbound.trees.forest import Forest
from leafbound.trees.routing import NO_LEAF
from leafbound.trees.sample import TYPICAL_ROWS, Queries
from leafbound.weights.importance import shares
from leafbound.weights.weights import Weights

_MOST_FEATURES = 16
_MOST_NEIGHBOURS, _FEWEST_PER_LEAF, _FIRST_TREES = 1024, 16, 8
_FARTHEST = 1e300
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
        self.columns, self.timed, self.weights = sample.columns, timed, weights
        self.first = Weights(weights.forest.first_trees(_FIRST_TREES), sample)
        is_timed = np.isin(np.arange(len(gains)), timed)
        importance = (shares(gains) + 0.5 / len(gains)) * ~is_timed
        self.features = np.sort(np.argsort(-importance, kind="stable")[:_MOST_FEATURES])
        self.emphasis = importance[self.features] / (importance[self.features].sum() or 1)
        self.is_category = sample.level_counts[self.features] > 0
        self.points = self._place(sample.X)
        self.reach = 0.0
        typical = weights.by_block(sample.leading(TYPICAL_ROWS), lambda block, _: self._nearest(weights, block))
        known = typical[np.isfinite(typical)]
        self.reach = max(FAR_FACTOR * float(np.quantile(known, FAR_QUANTILE)), NEVER_FAR) if len(known) else np.inf

    def __call__(self, queries: Queries) -> Ints:
        """Each query's code."""
        return self.first.by_block(queries, lambda block, _: self._codes(block))

    def _codes(self, block: Queries) -> Ints:
        """The first few trees find most queries a neighbour."""
        codes = range_faults(self.columns, self.timed, block.X)
        unsettled = np.flatnonzero((codes == 0) & (self._nearest(self.first, block) > self.reach))
        if len(unsettled):
            nearest = self._nearest(self.weights, block.take(unsettled))
            codes[unsettled] = FAR * ((nearest > self.reach) & np.isfinite(nearest))
        return codes

    def _place(self, X: Floats) -> Floats:
        scale = np.where(self.is_category, 1.0, self.columns.deviation[self.features])
        origin = self.columns.box[0][self.features]
        with np.errstate(over="ignore"):  # Infinitely far is still far.
            return np.ascontiguousarray((X[:, self.features] - origin) / scale)

    def _nearest(self, weights: Weights, queries: Queries) -> Floats:
        """Infinite for a query with no neighbour but its own unit."""
        nearest, cap = np.empty(queries.size), np.where(self.is_category, 1.0, np.inf)
        each = max(_MOST_NEIGHBOURS // self.weights.forest.tree_count, _FEWEST_PER_LEAF)
        search = _Search(self.points, self.emphasis, cap, self.reach**2, each)
        _nearest(
            weights.forest, weights.leaves(queries), weights.own_rows(queries), self._place(queries.X), search, nearest
        )
        return np.sqrt(nearest)


class _Search(NamedTuple):
    points: Floats
    emphasis: Floats
    cap: Floats
    near: float
    per_leaf: int  # A leaf's first rows are a random choice of them.


@kernel
def _nearest(forest: Forest, leaves: Ints, own: Ints, queries: Floats, search: _Search, out: Floats) -> None:
    """The squared distance to each query's nearest neighbour, or to the first found that is `near`."""
    for query in range(len(out)):
        best, seen = np.inf, 0
        for leaf in leaves[query]:
            if leaf == NO_LEAF:
                continue
            start = forest.member_bounds[leaf]
            for row in forest.members[start : min(forest.member_bounds[leaf + 1], start + search.per_leaf)]:
                if own[query, 0] <= row < own[query, 1]:
                    continue
                total, seen = 0.0, seen + 1
                for j in range(len(search.emphasis)):
                    a, b = search.points[row, j], queries[query, j]
                    gap = 1.0 * (np.isnan(a) != np.isnan(b)) if np.isnan(a - b) else min(abs(a - b), search.cap[j])
                    total += search.emphasis[j] * gap * gap
                best = min(best, total, _FARTHEST)
                if best <= search.near:
                    break
            if best <= search.near or seen >= _MOST_NEIGHBOURS:
                break
        out[query] = best
