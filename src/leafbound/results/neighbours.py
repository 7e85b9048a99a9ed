"""The training rows that weigh most in a prediction."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leafbound.results.tabular import Tabular, by_output
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.limits import check_memory
from leafbound.trees.sample import Queries
from leafbound.weights.weights import WeightBlock, Weights

NO_ROW = -1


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
    check_memory((32 + 16 * np.size(responses[0])) * queries.size * k, job, "Lower k, or ask for fewer queries.")
    rows, heaviest = np.full((queries.size, k), NO_ROW), np.zeros((queries.size, k))

    def choose(block: WeightBlock) -> None:
        for query, (start, stop) in zip(block.where, pairwise(block.bounds.tolist()), strict=True):
            row, weight = block.rows[start:stop], block.weights[start:stop]
            heavy = np.flatnonzero(weight >= np.partition(weight, -min(k, len(row)))[-min(k, len(row))])
            best = heavy[np.lexsort((origin[row[heavy]], -weight[heavy]))[:k]]
            rows[query, : len(best)], heaviest[query, : len(best)] = row[best], weight[best]

    weights.reduce(queries, choose)
    absent, found = rows == NO_ROW, responses[rows]
    found[absent] = None
    return Neighbours(np.where(absent, NO_ROW, origin[rows]), heaviest, found)
