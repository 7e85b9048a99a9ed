"""A boosted fit: several chains of honest trees, each of which never saw one fold of the units.

A row's own chain predicts it out of bag, exactly. The chains' mean is the prediction, and their
disagreement measures its error, that of the trees' structure included.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leafbound.inference.contributions import Paths
from leafbound.inference.weights import Weights
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.forest import Forest
from leafbound.trees.routing import BLOCK, sum_leaves
from leafbound.trees.sample import Queries, Sample


@dataclass(frozen=True, eq=False)
class Chain:
    """Predicts `base` plus the `steps` of a query's leaves. The forest keeps its splits only."""

    base: float
    forest: Forest
    steps: Floats  # (leaves,)
    mass: Floats  # (leaves,): the weight of the estimation rows

    def predict(self, sample: Sample, X: Floats) -> Floats:
        return self.base + sum_steps(self.forest, self.steps, sample, X)


def splits_only(forest: Forest) -> Forest:
    """The forest without its record of rows, which a chain no longer needs once its steps are known."""
    return forest._replace(
        members=np.empty(0, np.uint32),
        member_bounds=np.zeros(1, np.int64),
        drawn=np.empty((forest.tree_count, 0), np.uint8),
    )


def sum_steps(forest: Forest, steps: Floats, sample: Sample, X: Floats) -> Floats:
    def block_sums(block: slice) -> Floats:
        return sum_leaves(forest, sample.columns, Queries(X[block]), steps[:, None])[:, 0]

    return np.concatenate(run_all(block_sums, blocks(len(X), BLOCK, smallest=64)))


def fold_bounds(sample: Sample, folds: int) -> list[int]:
    """Chain c never draws the units from [c] to [c + 1]."""
    return [sample.unit_count * fold // folds for fold in range(folds + 1)]


def chain_shares(count: int, sample: Sample, queries: Queries) -> Floats:
    """Each chain's share in each answer: (queries, chains). A training row is answered by its own chain alone."""
    shares = np.full((queries.size, count), 1 / count)
    if queries.rows is not None:
        known, first_rows = queries.rows >= 0, sample.unit_bounds[fold_bounds(sample, count)]
        shares[known] = np.eye(count)[np.searchsorted(first_rows, queries.rows[known], "right") - 1]
    return shares


def chain_mean(chains: tuple[Chain, ...], sample: Sample, queries: Queries) -> Floats:
    """The prediction alone, for which a training row visits only its own chain."""
    prediction = np.zeros(queries.size)
    for chain, share in zip(chains, chain_shares(len(chains), sample, queries).T, strict=True):
        if (asked := share > 0).any():
            prediction[asked] += share[asked] * chain.predict(sample, queries.X[asked])
    return prediction


class Disagreement(NamedTuple):
    prediction: Floats
    variance: Floats  # between the chains; for a training row, between those that saw it
    apart: Floats  # the squared distance of a training row's own chain from the mean of all; 0 for a new query


def compare_chains(chains: tuple[Chain, ...], sample: Sample, queries: Queries) -> Disagreement:
    return disagreement(np.column_stack([chain.predict(sample, queries.X) for chain in chains]), sample, queries)


def disagreement(each: Floats, sample: Sample, queries: Queries) -> Disagreement:
    """`each` is every chain's prediction: (queries, chains)."""
    shares = chain_shares(each.shape[1], sample, queries)
    prediction = (shares * each).sum(axis=1)
    return Disagreement(prediction, each.var(axis=1, ddof=1, where=shares < 1), (prediction - each.mean(axis=1)) ** 2)


def chain_contributions(chains: tuple[Chain, ...], sample: Sample, queries: Queries) -> Floats:
    moves = np.zeros(queries.X.shape)
    for chain, share in zip(chains, chain_shares(len(chains), sample, queries).T, strict=True):
        paths = Paths(Weights(chain.forest, sample), chain.steps * chain.forest.tree_count, chain.mass)
        moves += share[:, None] * paths(Queries(queries.X))
    return moves
