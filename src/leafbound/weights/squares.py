"""The sums that are not linear in the weights, and so need the rows themselves."""

import numpy as np

from leafbound.runtime.arrays import Floats, Ints, Rows, read_only
from leafbound.runtime.kernels import kernel
from leafbound.trees.sample import Sample
from leafbound.weights.weights import WeightBlock


def unit_squares(block: WeightBlock, sample: Sample, values: Floats | None = None) -> Floats:
    """Σ_units (Σ_{i in unit} wᵢzᵢ)² for each query, with z = 1 by default. Estimated if the block is thinned."""
    squares = np.empty(block.queries.size)
    unit = sample.unit if sample.grouped else sample.unit[:0]
    z = read_only(np.empty(0) if values is None else values)
    _unit_squares(block.bounds, block.rows, block.weights, z, unit, block.spare, squares)
    return squares * block.kept


def noise_variance(block: WeightBlock, sample: Sample, residuals: Floats) -> Floats:
    """s² = Σ_units (Σ wᵢrᵢ)², for `residuals` of shape (outputs, rows): (queries, outputs)."""
    return np.column_stack([unit_squares(block, sample, output) for output in residuals])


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
