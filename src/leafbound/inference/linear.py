"""Linear questions about f: Σ_q a_q f(x_q), whose signed weights are c = Σ_q a_q w(x_q)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from leafbound.inference.batches import Gathered
from leafbound.inference.tabular import Tabular, text_table
from leafbound.inference.weights import Piece, Weights
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Queries, Sample

_QUERIES_AT_A_TIME = 8192


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Tabular):
    """A number with its interval, or one for each row. With several outputs, the last axis is the output.

    Attributes
    ----------
    estimate
        The same sum of the model's predictions.
    std_error
        Estimated: the standard error, with an allowance for bias. Certified: a bound on the standard deviation.
    lower, upper
        The interval. It allows for bias, so it need not be centred on `estimate`.
    basis
        "certified" or "estimated".
    """

    estimate: Any
    std_error: Any
    lower: Any
    upper: Any
    basis: str

    def columns(self) -> dict[str, np.ndarray]:
        if np.ndim(self.estimate):
            return super().columns()
        return {name: np.array([getattr(self, name)]) for name in ("estimate", "std_error", "lower", "upper")}

    def __repr__(self) -> str:
        return f"{text_table(self.columns())}\nThe limits are {self.basis}."


@dataclass(frozen=True, eq=False)
class Questions:
    """Question k is the sum over queries q of `coefficients[k, q]` · f(X[q])."""

    X: Floats
    coefficients: sparse.csr_array

    @property
    def count(self) -> int:
        return int(self.coefficients.shape[0])

    def take(self, block: slice) -> "Questions":
        """Some of the questions, with only the queries that they use."""
        part = self.coefficients[block]
        used, columns = np.unique(part.indices, return_inverse=True)
        return Questions(self.X[used], sparse.csr_array((part.data, columns, part.indptr), (part.shape[0], len(used))))


def mean_of(X: Floats, weight: Floats | None = None) -> Questions:
    weight = np.ones(len(X)) if weight is None else weight
    return Questions(X, sparse.csr_array(weight[None] / weight.sum()))


def differences(X1: Floats, X0: Floats, average: bool) -> Questions:
    """f(X1) − f(X0), row by row or averaged. A single row on either side is repeated."""
    if len(X1) != len(X0) and 1 not in (len(X1), len(X0)):
        raise ValueError(f"A contrast pairs rows, but its two tables have {len(X1):,} and {len(X0):,}.")
    X1, X0 = np.broadcast_arrays(X1, X0)
    differ = ((X1 != X0) & ~(np.isnan(X1) & np.isnan(X0))).any(axis=1)  # Equal points differ by exactly zero.
    pairs = sparse.csr_array(differ[None] / len(X1)) if average else sparse.diags_array(differ.astype(float))
    return Questions(np.vstack([X1, X0]), sparse.csr_array(sparse.hstack([pairs, -pairs])))


def signed_weights(
    weights: Weights, questions: Questions, visit: Callable[[Piece], tuple[Piece, Floats]], budget: int | None = None
) -> tuple[sparse.csr_array, Floats]:
    """Each question's weights on the rows of the sample, and one row of figures for each query.

    `visit` is given the forest's weights piece by piece, and returns those to combine, with the figures.
    """
    by_query = sparse.csc_array(questions.coefficients)
    total, figures = sparse.csr_array((questions.count, weights.sample.size)), Gathered(len(questions.X))

    def combine(start: int, coefficients: sparse.csc_array, piece: Piece) -> sparse.csr_array:
        piece, own_figures = visit(piece)
        figures.store(start + piece.where, own_figures)
        return coefficients[:, piece.where].tocsr() @ piece.as_matrix()

    for start in range(0, len(questions.X), _QUERIES_AT_A_TIME):
        chunk = slice(start, start + _QUERIES_AT_A_TIME)
        parts = weights.reduce(Queries(questions.X[chunk]), partial(combine, start, by_query[:, chunk]), budget)
        total = reduce(add, parts, total)
    return total, figures.arrays[0]


def by_unit(sample: Sample, values: Floats) -> sparse.csr_array:
    """The (rows, units) matrix that multiplies each row by its value and sums by unit."""
    return sparse.csr_array((values, sample.unit, np.arange(sample.size + 1)), (sample.size, sample.unit_count))
