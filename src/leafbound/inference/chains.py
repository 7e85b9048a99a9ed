"""A boosted fit: several chains of honest trees, each of which never saw one fold of the units.

A row's own chain predicts it out of bag, exactly. The chains' mean is the prediction, and their
disagreement measures its error, that of the trees' structure included.
"""

from dataclasses import dataclass

import numpy as np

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


def chain_predictions(chains: tuple[Chain, ...], sample: Sample, queries: Queries) -> tuple[Floats, Floats]:
    """The prediction, and the variance between chains. A training row is predicted by its own chain alone."""
    each = np.column_stack([chain.predict(sample, queries.X) for chain in chains])
    mean, variance = each.mean(axis=1), each.var(axis=1, ddof=1)
    if queries.rows is not None and (known := np.flatnonzero(queries.rows >= 0)).size:
        first_rows = sample.unit_bounds[fold_bounds(sample, len(chains))]
        own = np.arange(len(chains)) == np.searchsorted(first_rows, queries.rows[known], "right")[:, None] - 1
        mean[known] = each[known][own]
        variance[known] = each[known][~own].reshape(len(known), -1).var(axis=1, ddof=1)
    return mean, variance
