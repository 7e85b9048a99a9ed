"""The sums that are not linear in the weights, and so need the rows themselves."""

import numpy as np

from leafbound.inference.weights import Piece
from leafbound.runtime.arrays import Floats, Ints, Rows, read_only
from leafbound.runtime.kernels import kernel
from leafbound.trees.sample import Sample


def unit_squares(piece: Piece, sample: Sample, values: Floats | None = None) -> Floats:
    """Σ_units (Σ_{i in unit} wᵢzᵢ)² for each query, with z = 1 by default. Estimated if the piece is thinned."""
    squares = np.empty(piece.queries.size)
    unit = sample.unit if sample.grouped else sample.unit[:0]
    z = read_only(np.empty(0) if values is None else values)
    _unit_squares(piece.bounds, piece.rows, piece.weights, z, unit, piece.spare, squares)
    return squares * piece.kept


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
