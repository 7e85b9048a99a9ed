"""The training rows that weigh most in a prediction."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leafbound.docstrings import documented
from leafbound.results.tabular import Tabular, by_output
from leafbound.runtime.arrays import Floats, Ints, read_only
from leafbound.runtime.limits import check_memory
from leafbound.trees.sample import Queries
from leafbound.weights.weights import WeightBlock, Weights

NO_ROW = -1


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Neighbours(Tabular):
    """Arrays of shape (queries, k), heaviest first. As a table it has one line for each query and neighbour.

    Attributes
    ----------
    rows
        Positions in the training table, from 0. Where fewer than k rows have any weight, the rest are -1.
    weights
        As in `weights`. They are 0 where the row is -1.
    responses
        Each row's y, or its class. Several outputs add a last axis. NaN, or None for a class, where the row is -1.

    Examples
    --------
    >>> forest.neighbours(X_new[:2], k=3).to_frame().shape[0]
    6
    """

    rows: Ints
    weights: Floats
    responses: np.ndarray

    def columns(self) -> dict[str, np.ndarray]:
        found = self.rows != NO_ROW
        columns = {"query": np.nonzero(found)[0], "row": self.rows[found], "weight": self.weights[found]}
        return columns | by_output("response", self.responses[found])


def find_neighbours(weights: Weights, queries: Queries, k: int, responses: np.ndarray) -> Neighbours:
    """`responses` are in the sample's order. The weights are never thinned, which would lose the heaviest rows."""
    origin = weights.sample.origin
    job = f"A table of {queries.size:,} queries by {k:,} neighbours"
    check_memory((48 + 16 * np.size(responses[0])) * queries.size * k, job, "Lower k, or ask for fewer queries.")
    distinct, kind = _distinct(queries)
    rows, heaviest = np.full((len(distinct), k), NO_ROW), np.zeros((len(distinct), k))

    def choose(block: WeightBlock) -> None:
        for query, (start, stop) in zip(block.where, pairwise(block.bounds.tolist()), strict=True):
            row, weight = block.rows[start:stop], block.weights[start:stop]
            heavy = np.flatnonzero(weight >= np.partition(weight, -min(k, len(row)))[-min(k, len(row))])
            best = heavy[np.lexsort((origin[row[heavy]], -weight[heavy]))[:k]]
            rows[query, : len(best)], heaviest[query, : len(best)] = row[best], weight[best]

    weights.reduce(queries.take(distinct), choose)
    rows, heaviest = rows[kind], heaviest[kind]
    absent, found = rows == NO_ROW, responses[rows]
    found[absent] = None
    return Neighbours(np.where(absent, NO_ROW, origin[rows]), heaviest, found)


def _distinct(queries: Queries) -> tuple[Ints, Ints]:
    """One query of each kind, and each query's kind. Out of bag each has its own trees, and so is its own kind.

    Where features are discrete, leaves grow with the table but few queries differ.
    """
    if queries.rows is not None:
        return np.arange(queries.size), np.arange(queries.size)
    points = read_only(queries.X).view((np.void, queries.X[0].nbytes))[:, 0]
    _, first, kind = np.unique(points, return_index=True, return_inverse=True)
    return first, kind
