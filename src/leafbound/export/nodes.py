"""A tree as other libraries hold one: a list of nodes that test the user's own features."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leafbound.model import Model
from leafbound.runtime.arrays import Bools, Floats, Ints, Rows
from leafbound.weights.averages import leaf_means

LEAF = -1


class Nodes(NamedTuple):
    """The root is node 0. A row goes left if its feature is at most the threshold."""

    left: Ints  # LEAF at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools
    value: Floats  # (nodes, outputs): a leaf's mean over the number of trees, so that trees add up
    levels_left: dict[int, Bools]  # for each node that cuts a category: which codes go left, the unseen one last
    members: Rows  # the tree's estimation rows


def each_tree(model: Model) -> Iterator[Nodes]:
    forest, columns, level_counts = model.forest, model.sample.columns, model.sample.level_counts
    values = leaf_means(forest, model.sample.y) / forest.tree_count
    missing = columns.spread(np.full((1, len(level_counts)), np.nan))[0]
    for tree, positions in enumerate(forest.positions):
        splits = forest.splits[forest.split_bounds[tree] : forest.split_bounds[tree + 1]]
        first, stop = forest.leaf_bounds[tree : tree + 2]
        column, threshold, child = splits["column"], splits["threshold"], splits["child"].astype(np.int64)
        left, right = np.where(child < 0, len(splits) + ~child, child).T
        missing_left, levels_left = missing[column] <= threshold, {}
        for node in np.flatnonzero(level_counts[columns.feature[column]]).tolist():
            slots = slice(*columns.slot_bounds[column[node] : column[node] + 2])
            levels_left[node] = positions[slots] <= threshold[node]
            missing_left[node] = levels_left[node][-1]
        leaves = (0, stop - first)
        yield Nodes(
            left=np.pad(left, leaves, constant_values=LEAF),
            right=np.pad(right, leaves, constant_values=LEAF),
            feature=np.pad(columns.feature[column], leaves),
            threshold=np.pad(threshold, leaves),
            missing_left=np.pad(missing_left, leaves),
            value=np.pad(values[first:stop], [(len(splits), 0), (0, 0)]),
            levels_left=levels_left,
            members=forest.members[forest.member_bounds[first] : forest.member_bounds[stop]],
        )


def with_thresholds_only(tree: Nodes, most_nodes: int) -> Nodes | None:
    """The same function of the features, with a cut of a category made of thresholds on its codes.

    The range of codes is halved between runs that go the same way until one run is left, and each run gets a
    copy of its subtree. None if that takes more than `most_nodes`.
    """
    if not tree.levels_left:
        return tree
    changes = {node: np.flatnonzero(np.diff(goes)) + 0.5 for node, goes in tree.levels_left.items()}
    left, right, feature, threshold = (part.tolist() for part in tree[:4])
    # Each new node's original, and the open range of codes that can reach it in each category cut so far.
    copies: list[tuple[int, dict[int, tuple[float, float]]]] = [(0, {})]
    made: list[tuple[int, int, float]] = []
    for node, ranges in copies:
        while node in changes:
            low, high = ranges.get(feature[node], (-0.5, np.inf))
            between = changes[node][changes[node].searchsorted(low, "right") : changes[node].searchsorted(high)]
            if len(between):
                cut = float(between[len(between) // 2])
                sides = [(node, ranges | {feature[node]: side}) for side in ((low, cut), (cut, high))]
                break
            node = left[node] if tree.levels_left[node][int(low + 0.5)] else right[node]
        else:
            cut, sides = threshold[node], [] if left[node] == LEAF else [(left[node], ranges), (right[node], ranges)]
        made.append((node, len(copies) if sides else LEAF, cut))
        copies.extend(sides)
        if len(copies) > most_nodes:
            return None
    source, first_child, cuts = map(np.array, zip(*made, strict=True))
    return Nodes(
        left=first_child,
        right=np.where(first_child == LEAF, LEAF, first_child + 1),
        feature=tree.feature[source],
        threshold=cuts,
        missing_left=tree.missing_left[source] & ~np.isin(source, list(changes)),  # The unseen code is the highest.
        value=tree.value[source],
        levels_left={},
        members=tree.members,
    )


def occupancy(tree: Nodes, X: Floats) -> Floats:
    """The number of estimation rows in each node of a tree that has only thresholds."""
    counts, rows, node = np.zeros(len(tree.left)), tree.members, np.zeros(len(tree.members), np.int64)
    while len(rows):
        np.add.at(counts, node, 1.0)
        descending = tree.left[node] != LEAF
        rows, node = rows[descending], node[descending]
        x = X[rows, tree.feature[node]]
        goes_left = np.where(np.isnan(x), tree.missing_left[node], x <= tree.threshold[node])
        node = np.where(goes_left, tree.left[node], tree.right[node])
    return counts
