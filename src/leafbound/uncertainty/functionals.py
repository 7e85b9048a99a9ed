"""Linear functionals of f: Σ_q a_q f(x_q), whose signed weights are c = Σ_q a_q w(x_q)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from leafbound.features.pairs import pair_rows
from leafbound.features.schema import Schema
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.batches import NOMINAL_THREADS, Gathered
from leafbound.weights.weights import WeightBlock, Weights

# The rows that stand for the table in a partial mean.
BACKGROUND_ROWS = 128
_AT_A_TIME, _QUERIES_AT_A_TIME = 1024, 8192


@dataclass(frozen=True, eq=False)
class Functionals:
    """Functional k is the sum over queries q of `coefficients[k, q]` · f(X[q])."""

    X: Floats
    coefficients: sparse.csr_array

    @property
    def count(self) -> int:
        return int(self.coefficients.shape[0])

    def take(self, which: slice) -> tuple["Functionals", Ints]:
        """Some of the functionals, with only the queries that they use, or else one; and those queries' places."""
        part = self.coefficients[which]
        used = np.unique(part.indices) if part.nnz else np.zeros(1, np.int64)
        arrays = part.data, np.searchsorted(used, part.indices), part.indptr
        return Functionals(self.X[used], sparse.csr_array(arrays, (part.shape[0], len(used)))), used

    def by_block(self, function: Callable[[slice], Sequence[Floats]]) -> Floats:
        """The arrays that `function` gives for slices of the functionals, each joined."""
        return np.concatenate(run_all(function, blocks(self.count, _AT_A_TIME, 16, NOMINAL_THREADS)), axis=1)


def mean_of(X: Floats, weight: Floats | None = None) -> Functionals:
    weight = np.ones(len(X)) if weight is None else weight
    return Functionals(X, sparse.csr_array(weight[None] / weight.sum()))


def partial_means(rows: Floats, weight: Floats | None, features: list[int], points: Floats) -> Functionals:
    """For each of the points, the mean of f over the rows with `features` set to it."""
    X = np.tile(rows, (len(points), 1))
    X[:, features] = np.repeat(points, len(rows), axis=0)
    each = sparse.kron(sparse.eye_array(len(points)), mean_of(rows, weight).coefficients, format="csr")
    return Functionals(X, sparse.csr_array(each))


def differences(schema: Schema, first: Any, second: Any, average: bool) -> Functionals:
    """f(first) − f(second), row by row or averaged. A single row on either side is repeated."""
    X1, X0, differ = pair_rows(schema, first, second)  # Equal points differ by exactly zero.
    pairs = sparse.csr_array(differ[None] / len(X1)) if average else sparse.diags_array(differ.astype(float))
    return Functionals(np.vstack([X1, X0]), sparse.csr_array(sparse.hstack([pairs, -pairs])))


def signed_weights(
    weights: Weights,
    functionals: Functionals,
    visit: Callable[[WeightBlock], tuple[WeightBlock, Floats]],
    budget: int | None = None,
) -> tuple[sparse.csr_array, Floats]:
    """Each functional's weights on the rows of the sample, and one row of figures for each query.

    `visit` is given the forest's weights block by block, and returns those to combine, with the figures.
    """
    by_query = sparse.csc_array(functionals.coefficients)
    total, figures = sparse.csr_array((functionals.count, weights.sample.size)), Gathered(len(functionals.X))

    def combine(start: int, coefficients: sparse.csc_array, block: WeightBlock) -> sparse.csr_array:
        block, own_figures = visit(block)
        figures.store(start + block.where, own_figures)
        return coefficients[:, block.where].tocsr() @ block.as_matrix()

    for start in range(0, len(functionals.X), _QUERIES_AT_A_TIME):
        chunk = slice(start, start + _QUERIES_AT_A_TIME)
        parts = weights.reduce(Queries(functionals.X[chunk]), partial(combine, start, by_query[:, chunk]), budget)
        total = reduce(add, parts, total)
    return total, figures.whole


def by_unit(sample: Sample, values: Floats) -> sparse.csr_array:
    """The (rows, units) matrix that multiplies each row by its value and sums by unit."""
    return sparse.csr_array((values, sample.unit, np.arange(sample.size + 1)), (sample.size, sample.unit_count))
