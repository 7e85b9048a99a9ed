"""Says when a query is unlike the training data, and why."""

import numpy as np
from numpy.typing import NDArray

from leafbound.inference.estimated import TYPICAL_ROWS
from leafbound.inference.importance import shares
from leafbound.inference.weights import Piece, Weights
from leafbound.runtime.arrays import Floats, Ints, Rows
from leafbound.runtime.kernels import kernel

_MOST_FEATURES = 16
_MOST_NEIGHBOURS = 512
# Far is half as far again as all but one training row in 200, and at least 0.3 standard deviations.
_FAR_QUANTILE, _FAR_FACTOR, _NEVER_FAR = 0.995, 1.5, 0.3
_REASONS = (
    "",
    "is below its training range",
    "is above its training range",
    "is a level not seen in training",
)
_FIRST_MISSING = "is missing, which it never was in training"
_FAR = "far from its neighbours"


class Novelty:
    """Distance is in standard deviations of the features that matter most, weighted by their importance."""

    def __init__(self, weights: Weights, gains: Floats, names: list[str], budget: int) -> None:
        sample, self.names = weights.sample, names
        self.columns = sample.columns
        importance = shares(gains) + 0.5 / len(gains)
        self.features = np.sort(np.argsort(-importance, kind="stable")[:_MOST_FEATURES])
        self.emphasis = importance[self.features] / importance[self.features].sum()
        self.is_category = sample.level_counts[self.features] > 0
        self.points = self._place(sample.X)
        self.reach = 0.0
        typical = weights.collect(sample.leading(TYPICAL_ROWS), self._nearest, budget)
        self.reach = max(_FAR_FACTOR * float(np.quantile(typical, _FAR_QUANTILE)), _NEVER_FAR)

    def codes(self, piece: Piece) -> Ints:
        """0 for an ordinary query, -1 for one far from its neighbours, else 5 × feature + what is wrong."""
        X, (lower, upper) = piece.queries.X, self.columns.box
        faults = np.where(self.columns.is_unseen(X), 3 + np.isnan(X), (lower > X) + 2 * (upper < X))
        feature = (faults > 0).argmax(axis=1)
        fault = faults[np.arange(len(X)), feature]
        return np.where(fault > 0, 5 * feature + fault, -(self._nearest(piece) > self.reach).astype(np.int64))

    def reasons(self, codes: Ints) -> NDArray[np.object_]:
        """Each code as a phrase; empty for an ordinary query."""
        distinct, which = np.unique(codes, return_inverse=True)
        endings = (*_REASONS, _FIRST_MISSING)
        phrases = [f"{self.names[c // 5]} {endings[c % 5]}" if c > 0 else _FAR if c else "" for c in distinct]
        return np.array(phrases, object)[which]

    def _place(self, X: Floats) -> Floats:
        scale = np.where(self.is_category, 1.0, self.columns.deviation[self.features])
        origin = self.columns.box[0][self.features]
        with np.errstate(over="ignore"):  # Infinitely far is still far.
            return np.ascontiguousarray((X[:, self.features] - origin) / scale)

    def _nearest(self, piece: Piece) -> Floats:
        nearest = np.empty(piece.queries.size)
        cap = np.where(self.is_category, 1.0, np.inf)
        queries = self._place(piece.queries.X)
        _nearest(piece.bounds, piece.rows, self.points, queries, self.emphasis, cap, self.reach**2, nearest)
        return np.sqrt(nearest)


@kernel
def _nearest(
    bounds: Ints,
    rows: Rows,
    points: Floats,
    queries: Floats,
    emphasis: Floats,
    cap: Floats,
    near: float,
    out: Floats,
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
