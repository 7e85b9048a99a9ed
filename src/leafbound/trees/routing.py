"""Sends queries down the trees.

A block of queries descends a tree together, one level at a time. Their steps do not depend on one another,
so the CPU overlaps them, and none needs a branch.
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Bits, Floats, Int32s, Ints, Rows, read_only
from leafbound.runtime.kernels import kernel, step
from leafbound.runtime.prefetch import warm
from leafbound.trees.columns import Columns
from leafbound.trees.forest import Forest, Splits
from leafbound.trees.sample import Queries

NO_LEAF = -1
# Queries in one kernel call: enough to repay loading each tree, few enough to stay in cache.
BLOCK = 4096


class Descent(NamedTuple):
    """A block of queries on its way through a forest."""

    X: Floats  # (queries, columns)
    slot_bounds: Ints
    rows: Ints  # the training row of each query, or -1: trees that drew it are skipped; empty if all are new
    active: Rows  # the queries still descending
    node: Int32s  # where each stands: a split, or the complement of a leaf


def begin_descent(columns: Columns, queries: Queries) -> Descent:
    rows = np.empty(0, np.int64) if queries.rows is None else queries.rows
    active, node = np.empty(queries.size, np.uint32), np.empty(queries.size, np.int32)
    return Descent(columns.spread(queries.X), columns.slot_bounds, read_only(rows), active, node)


def find_leaves(forest: Forest, columns: Columns, queries: Queries) -> Ints:
    """Each query's leaf in each tree, numbered through the whole forest: (queries, trees).

    For a training row, the trees that drew it give `NO_LEAF`.
    """
    leaves = np.empty((forest.tree_count, queries.size), np.int64)
    _find_leaves(forest, begin_descent(columns, queries), leaves)
    return np.ascontiguousarray(leaves.T)


def sum_leaves(forest: Forest, columns: Columns, queries: Queries, table: Floats) -> Floats:
    """For each query, the sum of `table[leaf]` over the leaves that `find_leaves` gives, then their count."""
    sums = np.zeros((queries.size, table.shape[1] + 1))
    if len(sums) == 1 and queries.rows is None:
        row, work = columns.spread(queries.X), np.empty((2, len(forest.positions)), np.int32)
        _sum_one(forest.splits, forest.split_bounds, forest.positions, columns.slot_bounds, row, table, work, sums)
    else:
        _sum_leaves(forest, begin_descent(columns, queries), table, sums)
    return sums


@kernel
def _find_leaves(forest: Forest, descent: Descent, leaves: Ints) -> None:
    for tree in range(len(leaves)):
        first = _descend(forest, tree, descent)
        for query in range(len(descent.X)):
            node = descent.node[query]
            leaves[tree, query] = first + ~node if node < 0 else NO_LEAF


@kernel
def _sum_leaves(forest: Forest, descent: Descent, table: Floats, sums: Floats) -> None:
    width = table.shape[1]
    for tree in range(len(forest.structure_half)):
        leaves = table[_descend(forest, tree, descent) : forest.split_bounds[tree + 1] + tree + 1]
        warm(leaves, len(descent.X) // 4)
        for i in range(_select(forest.drawn[tree], descent)):
            query = descent.active[i]
            leaf = np.uint32(~descent.node[query])
            sums[query, 0] += leaves[leaf, 0]
            for k in range(1, width):
                sums[query, k] += leaves[leaf, k]
            sums[query, width] += 1


@kernel
def _sum_one(
    splits: Splits, bounds: Ints, positions: Int32s, slots: Ints, X: Floats, table: Floats, work: Int32s, sums: Floats
) -> None:
    """`_sum_leaves` for a lone query, whose trees descend together instead. Bare arrays are quicker to pass."""
    active, node, count = work[0], work[1], 0
    for tree in range(len(positions)):
        active[count], node[tree] = tree, 0 if bounds[tree + 1] > bounds[tree] else ~0
        count += node[tree] == 0
    while count:
        kept = 0
        for tree in active[:count]:
            node[tree] = _child_of(splits[bounds[tree] + node[tree]], X[0], slots, positions[tree], positions.size > 0)
            active[kept] = tree
            kept += node[tree] >= 0
        count = kept
    for tree in range(len(positions)):
        for k in range(table.shape[1]):
            sums[0, k] += table[bounds[tree] + tree + ~node[tree], k]
    sums[0, -1] = len(positions)


@step
def _select(drawn: Bits, descent: Descent) -> int:
    """List in `descent.active` the queries that a tree answers. Returns how many."""
    if len(descent.rows) == 0:
        for query in range(len(descent.X)):
            descent.active[query] = query
        return len(descent.X)
    count = 0
    for query in range(len(descent.X)):
        row = descent.rows[query]
        descent.active[np.uint64(count)] = query
        count += row < 0 or not is_drawn(drawn, row)
    return count


@step
def is_drawn(drawn: Bits, row: int) -> bool:
    return (drawn[np.uint64(row >> 3)] >> (row & 7)) & 1 == 1


@step
def _descend(forest: Forest, tree: int, descent: Descent) -> int:
    """Leave in `descent.node` the complement of each query's leaf, or 0 if the tree skips the query.

    Returns the number of the tree's first leaf.
    """
    splits = forest.splits[forest.split_bounds[tree] : forest.split_bounds[tree + 1]]
    for query in range(len(descent.X)):
        descent.node[query] = 0
    count = _select(forest.drawn[tree], descent)
    warm(splits, count)
    if len(splits) == 0:
        for i in range(count):
            descent.node[descent.active[i]] = ~0
    elif forest.positions.shape[1]:
        while count:
            count = _step_down(splits, forest.positions[tree], True, descent, count)
    else:
        while count:
            count = _step_down(splits, forest.positions[tree], False, descent, count)
    return int(forest.split_bounds[tree] + tree)


@step
def _step_down(splits: Splits, positions: Int32s, categories: bool, descent: Descent, count: int) -> int:
    """Move the active queries down one level. Returns how many have yet to reach a leaf."""
    kept = np.uint64(0)
    for i in range(count):
        query = descent.active[i]
        split = splits[np.uint32(descent.node[query])]
        child = descent.node[query] = _child_of(split, descent.X[query], descent.slot_bounds, positions, categories)
        descent.active[kept] = query
        kept += np.uint64(child >= 0)
    return int(np.int64(kept))


@step
def _child_of(split: np.void, row: Floats, slot_bounds: Ints, positions: Int32s, categories: bool) -> np.int32:
    value = row[split["column"]]
    if categories:
        value = cut_value(value, split["column"], slot_bounds, positions)
    return split["child"][np.uint8(value > split["threshold"])]


@step
def cut_value(value: float, column: int, slot_bounds: Ints, positions: Int32s) -> float:
    """What a tree compares with its thresholds: a number itself, or a level's position.

    `positions` must not be empty. Multiplying by 0 or 1 stands in for a branch that cannot be predicted.
    """
    first = slot_bounds[column]
    slots = slot_bounds[np.uint64(column) + np.uint64(1)] - first
    # Whatever the value, even NaN, the code is one of the column's slots, or 0 for a number.
    last = float(slots - 1)
    code = value if value < last else last
    code = code if code > 0 else 0.0
    return value - code + positions[np.uint64(first * (slots > 0) + int(code))] * (slots > 0)
