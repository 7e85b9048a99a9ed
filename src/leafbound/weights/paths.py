"""Splits a prediction among the features, by following its path down each tree.

A node's value is the mean of its leaves' values under their masses. Each split on a query's path moves that
value, and the move is credited to the split's feature. The moves add up to the leaf's value less the root's.
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Int32s, Ints, read_only
from leafbound.runtime.kernels import kernel
from leafbound.trees.ancestry import NO_PARENT, find_ancestry
from leafbound.trees.routing import NO_LEAF
from leafbound.trees.sample import Queries
from leafbound.weights.averages import leaf_means
from leafbound.weights.weights import Weights


class _Nodes(NamedTuple):
    leaf_parent: Int32s
    split_parent: Int32s
    leaf_value: Floats
    split_value: Floats
    split_feature: Ints
    vote: Floats


class Paths:
    """The contributions to Σ vote·value / Σ vote, a mean over a query's leaves in the forest of `weights`.

    `values`, `masses` and `votes` have one entry for each leaf. By default all leaves have the same vote.
    """

    def __init__(self, weights: Weights, values: Floats, masses: Floats | Ints, votes: Floats | None = None) -> None:
        forest, self.weights = weights.forest, weights
        ancestry = find_ancestry(forest)
        self.nodes = _Nodes(
            leaf_parent=ancestry.leaf_parent,
            split_parent=ancestry.split_parent,
            leaf_value=np.array(values, np.float64),
            split_value=np.zeros(len(forest.splits)),
            split_feature=weights.sample.columns.feature[forest.splits["column"]],
            vote=read_only(np.ones(len(values)) if votes is None else votes),
        )
        _average_upwards(self.nodes, np.array(masses, np.float64), np.zeros(len(forest.splits)))

    def __call__(self, queries: Queries) -> Floats:
        """(queries, features)."""

        def climb(block: Queries, _: Ints) -> Floats:
            moves = np.zeros(block.X.shape)
            _climb(self.nodes, self.weights.leaves(block), moves)
            return moves

        return self.weights.by_block(queries, climb)


def mean_paths(weights: Weights, y: Floats) -> Paths:
    """The paths to Σ wᵢyᵢ. Under sample weights, a leaf's vote is the mean weight of its rows."""
    forest, weight = weights.forest, weights.sample.weight
    if weight is None:
        return Paths(weights, leaf_means(forest, y[:, None])[:, 0], forest.occupancy)
    weighted, votes = leaf_means(forest, np.column_stack([weight * y, weight])).T
    return Paths(weights, weighted / votes, votes * forest.occupancy, votes)


@kernel
def _average_upwards(nodes: _Nodes, leaf_mass: Floats, split_mass: Floats) -> None:
    """Fold each node into its parent's running mean. Children are numbered after their parent."""
    for parents, values, masses in (
        (nodes.leaf_parent, nodes.leaf_value, leaf_mass),
        (nodes.split_parent, nodes.split_value, split_mass),
    ):
        for node in range(len(parents) - 1, -1, -1):
            parent = parents[node]
            if parent != NO_PARENT and masses[node] > 0:
                split_mass[parent] += masses[node]
                nodes.split_value[parent] += (
                    masses[node] / split_mass[parent] * (values[node] - nodes.split_value[parent])
                )


@kernel
def _climb(nodes: _Nodes, leaves: Ints, moves: Floats) -> None:
    """Tree by tree, so that the upper nodes stay in cache."""
    for tree in range(leaves.shape[1]):
        for query in range(len(leaves)):
            leaf = leaves[query, tree]
            if leaf == NO_LEAF:
                continue
            vote, below, split = nodes.vote[leaf], nodes.leaf_value[leaf], nodes.leaf_parent[leaf]
            while split != NO_PARENT:
                moves[query, nodes.split_feature[split]] += vote * (below - nodes.split_value[split])
                below, split = nodes.split_value[split], nodes.split_parent[split]
    for query in range(len(leaves)):
        votes = 0.0
        for leaf in leaves[query]:
            votes += 0.0 if leaf == NO_LEAF else nodes.vote[leaf]
        for feature in range(moves.shape[1]):
            moves[query, feature] /= votes
