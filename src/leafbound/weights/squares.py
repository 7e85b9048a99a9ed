"""The sums that are not linear in the weights, and so need the rows themselves."""

from collections.abc import Callable

import numpy as np

from leafbound.runtime.arrays import Floats, Ints, Rows, read_only
from leafbound.runtime.kernels import kernel
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.weights import ROW_BUDGET, WeightBlock, Weights

_TREES_SEEN, _ROWS_COMPARED = 16, 512


def unit_squares(block: WeightBlock, sample: Sample, values: Floats | None = None) -> Floats:
    """Σ_units (Σ_{i in unit} wᵢzᵢ)² for each query, with z = 1 by default. Estimated if the block is thinned."""
    squares = np.empty(block.queries.size)
    unit = sample.unit if sample.grouped else sample.unit[:0]
    z = read_only(np.empty(0) if values is None else values)
    _unit_squares(block.bounds, block.rows, block.weights, z, unit, block.spare, squares)
    return squares * block.kept


def variance_terms(weights: Weights, residuals: Floats, influence: Callable[[WeightBlock], WeightBlock]) -> Floats:
    """Values z for which Σ wᵢzᵢ, a sum of leaf totals, stands for s² = Σ_units (Σ wᵢrᵢ)². Both are (rows, outputs).

    A row's own weight is about its share of its leaves, times a factor that says how far the trees' leaves overlap.
    That factor is set so that the two sums agree on average, over some of the rows.
    """
    sample, forest = weights.sample, weights.forest
    bounds = forest.member_bounds[: forest.leaf_bounds[min(_TREES_SEEN, forest.tree_count)] + 1]
    weight = sample.row_weights
    members = forest.members[: bounds[-1]]
    inverse_mass = np.repeat(1 / np.add.reduceat(weight[members], bounds[:-1]), np.diff(bounds))
    # A row in none of these leaves gets the mean.
    total, count = (np.bincount(members, each, sample.size) for each in (inverse_mass, None))
    inverse_mass = np.divide(total, count, out=np.full(sample.size, inverse_mass.mean()), where=count > 0)
    own = weight[:, None] * residuals
    with_unit = np.add.reduceat(own, sample.unit_bounds[:-1])[sample.unit] if sample.grouped else own
    terms, by_output = np.maximum(residuals * with_unit, residuals * own) * inverse_mass[:, None], residuals.T.copy()

    def both(block: WeightBlock) -> tuple[Floats, Floats]:
        linear, block = block.as_matrix() @ terms, influence(block)
        return np.column_stack([unit_squares(block, sample, output) for output in by_output]), linear

    rows = sample.spaced_rows(_ROWS_COMPARED)
    exact, linear = (each.sum(axis=0) for each in weights.collect(Queries(sample.X[rows], rows), both, ROW_BUDGET))
    return terms * np.divide(exact, linear, out=np.ones_like(exact), where=linear > 0)


@kernel
def _unit_squares(
    bounds: Ints, rows: Rows, weights: Floats, values: Floats, unit: Ints, sums: Floats, squares: Floats
) -> None:
    for query in range(len(squares)):
        entries = range(np.uint64(bounds[query]), np.uint64(bounds[query + 1]))
        total = 0.0
        for i in entries:
            term = weights[i] * values[rows[i]] if len(values) else weights[i]
            if len(unit):
                sums[unit[rows[i]]] += term
            else:
                total += term * term
        if len(unit):
            for i in entries:
                total += sums[unit[rows[i]]] * sums[unit[rows[i]]]
                sums[unit[rows[i]]] = 0.0
        squares[query] = total
