"""The most that a forest's weights can be wrong by, under a stated smoothness. No response is read here.

With ρᵢ the most that |f(Xᵢ) − f(x)| can be, a query's bias is at most b = Σwᵢρᵢ, and its variance at most
σ² Σ_units (Σwᵢ)².
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Bools, Floats, Ints, Rows, read_only
from leafbound.runtime.caching import cached_property
from leafbound.runtime.kernels import kernel
from leafbound.theory.statements import Modulus
from leafbound.trees.cells import Metric, gap, term
from leafbound.weights.leaf_sums import LeafSums, MetricModulus, add_parts
from leafbound.weights.squares import unit_squares
from leafbound.weights.weights import WeightBlock, Weights

# The rows, summed over a query's leaves, up to which its weights are worked out one by one.
EXACT_BUDGET = 1 << 19


class WorstCase(NamedTuple):
    """One entry for each query."""

    bias_parts: Floats  # (queries, features), which add up to b
    squares: Floats  # Σ_units (Σwᵢ)²

    @property
    def bias(self) -> Floats:
        return self.bias_parts.sum(axis=1)


class Certificate:
    def __init__(self, weights: Weights, metric: Metric, modulus: Modulus, unbounded: Bools | bool = False) -> None:
        """Nothing limits the bias of a query that lacks one of the `unbounded` features, whose width is not stated."""
        self.weights, self.sample, self.unbounded = weights, weights.sample, unbounded
        if modulus.euclidean:
            L, beta = float(modulus.constants[0]), float(modulus.exponents[0])
            self.modulus = MetricModulus(metric, L * metric.scale**beta, beta / 2)
        else:
            self.modulus = MetricModulus(metric, 1.0, 1.0)

    def worst_case(self, block: WeightBlock) -> WorstCase:
        """Exact where the block holds all of a query's weights, and a looser bound from its leaves where not."""
        X, features = read_only(block.queries.X), self.sample.X.shape[1]
        parts, thinned = np.zeros((len(X), features)), block.kept < 1
        rows = read_only(self.sample.X)
        _weighted_parts(self.modulus, rows, X, block.bounds, block.rows, block.weights, np.empty(features), parts)
        squares = unit_squares(block, self.sample)
        if thinned.any():
            which = np.flatnonzero(thinned)
            parts[which], squares[which] = self.leaf_sums.bound(block.queries.take(which), block.leaves[which])
        # A distance that overflows is shared out as ∞/∞.
        parts[(np.isnan(X) & self.unbounded) | np.isnan(parts)] = np.inf
        return WorstCase(parts, squares)

    def tree_bounds(self, block: WeightBlock, diameter: Floats, variance: float) -> tuple[Floats, Floats]:
        """The largest L²D^(2β) plus the largest σ²/N among each query's leaves, and the mean of their sum.

        A tree counts by its share of the weights. Both are infinite if the bias is, or only the query is there.
        """
        share, inverse_size = self.leaf_sums.by_tree(block.queries, block.leaves)
        metric, factor, power = self.modulus
        approximation = np.where(share > 0, factor * (diameter / metric.scale) ** (power / metric.root), 0) ** 2
        sampling = variance * inverse_size
        bounds = approximation.max(axis=1) + sampling.max(axis=1), (share * (approximation + sampling)).sum(axis=1)
        answered = share.any(axis=1) & ~(np.isnan(block.queries.X) & self.unbounded).any(axis=1)
        return np.where(answered, bounds[0], np.inf), np.where(answered, bounds[1], np.inf)

    def change(self, X: Floats, Z: Floats) -> Floats:
        """The most that f can differ between each row of X and the same row of Z."""
        pairs, parts = np.arange(len(X) + 1), np.zeros(X.shape)
        rows, ones, terms = pairs.astype(np.uint32), np.ones(len(X)), np.empty(X.shape[1])
        _weighted_parts(self.modulus, read_only(Z), read_only(X), pairs, rows, ones, terms, parts)
        return parts.sum(axis=1)

    @cached_property
    def leaf_sums(self) -> LeafSums:
        return LeafSums(self.weights, self.modulus)


@kernel
def _weighted_parts(
    modulus: MetricModulus, X: Floats, Q: Floats, bounds: Ints, rows: Rows, weights: Floats, terms: Floats, out: Floats
) -> None:
    """Σwᵢρᵢ for each query, divided among the features."""
    metric = modulus.metric
    for query in range(len(Q)):
        for i in range(np.uint64(bounds[query]), np.uint64(bounds[query + 1])):
            for j in range(len(terms)):
                terms[j] = term(metric, j, gap(metric, j, Q[query, j], X[rows[i], j]))
            add_parts(modulus, terms, weights[i], out[query])
