"""Sends queries down the trees.

A block of queries descends a tree together, one level at a time. Their steps do not depend on one another,
so the CPU overlaps them, and none needs a branch.
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Bits, Floats, Int32s, Ints, Rows, read_only
from leafbound.runtime.kernels import kernel, step
from leafbound.runtime.prefetch import prefetch, warm
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.columns import Columns
from leafbound.trees.forest import Forest, Splits
from leafbound.trees.sample import Queries

NO_LEAF = -1
# Queries in one kernel call: enough to repay loading each tree, few enough to stay in cache.
BLOCK = 4096
# Of those, so many step down together that their rows and nodes stay in the nearest cache.
_ABREAST = 128
_AHEAD = 32
_FEWEST_TO_ORDER = 1024


class Descent(NamedTuple):
    """A block of queries on its way through a forest."""

    X: Floats  # (queries, columns)
    slot_bounds: Ints
    rows: Ints  # the training row of each query, or -1: trees that drew it are skipped; empty if all are new
    active: Rows  # the queries still descending


def begin_descent(columns: Columns, queries: Queries) -> Descent:
    rows = np.empty(0, np.int64) if queries.rows is None else queries.rows
    return Descent(columns.spread(queries.X), columns.slot_bounds, read_only(rows), np.empty(queries.size, np.uint32))


def find_leaves(forest: Forest, columns: Columns, queries: Queries) -> Ints:
    """Each query's leaf in each tree, numbered through the whole forest: (queries, trees).

    For a training row, the trees that drew it give `NO_LEAF`.
    """
    leaves = np.empty((queries.size, forest.tree_count), np.int64)
    _number_leaves(routes_of(forest, columns, queries), forest.split_bounds, leaves)
    return leaves


def routes_of(forest: Forest, columns: Columns, queries: Queries) -> Int32s:
    """As `descend`. A block that keeps its routes descends each forest once."""
    routes = {} if queries.routes is None else queries.routes
    if id(forest) not in routes:
        routes[id(forest)] = forest, descend(forest, begin_descent(columns, queries))
    return routes[id(forest)][1]


def descend(forest: Forest, descent: Descent) -> Int32s:
    """(trees, queries): the complement of each leaf's number within its tree, or 0 where a tree skips the query."""
    nodes = np.empty((forest.tree_count, len(descent.X)), np.int32)
    _descend_all(forest, descent, nodes)
    return nodes


def by_first_tree(forest: Forest, columns: Columns, X: Floats) -> Ints:
    """An order in which neighbouring queries visit the same few nodes of every tree."""
    if len(X) < _FEWEST_TO_ORDER:
        return np.arange(len(X))
    tree = forest.first_trees(1)

    def keys(block: slice) -> np.ndarray:
        leaves = find_leaves(tree, columns, Queries(X[block]))[:, 0]
        return (leaves * (1 << 16) // (len(tree.splits) + 1)).astype(np.uint16)  # NumPy sorts these in linear time.

    return np.argsort(np.concatenate(run_all(keys, blocks(len(X), BLOCK, BLOCK))), kind="stable")


def sum_leaves(forest: Forest, columns: Columns, queries: Queries, table: Floats) -> Floats:
    """For each query, the sum of `table[leaf]` over the leaves that `find_leaves` gives, then their count."""
    sums = np.zeros((queries.size, table.shape[1] + 1))
    if len(sums) == 1 and queries.rows is None:
        row, work = columns.spread(queries.X), np.empty((2, len(forest.positions)), np.int32)
        _sum_one(forest.splits, forest.split_bounds, forest.positions, columns.slot_bounds, row, table, work, sums)
    else:
        _sum_leaves(
            routes_of(forest, columns, queries), forest.split_bounds, table, np.empty(len(sums), np.uint32), sums
        )
    return sums


@kernel
def _descend_all(forest: Forest, descent: Descent, nodes: Int32s) -> None:
    for tree in range(len(nodes)):
        splits, node = forest.splits[forest.split_bounds[tree] : forest.split_bounds[tree + 1]], nodes[tree]
        for query in range(len(node)):
            node[query] = 0
        count = _select(forest.drawn[tree], descent)
        warm(splits, count)
        for i in range(0 if len(splits) else count):
            node[descent.active[i]] = ~0
        for start in range(0, count if len(splits) else 0, _ABREAST):
            active, left = descent.active[start:], min(count - start, _ABREAST)
            while left and forest.positions.shape[1]:
                left = _step_down(splits, forest.positions[tree], True, descent, active[:left], node)
            while left:
                left = _step_down(splits, forest.positions[tree], False, descent, active[:left], node)


@kernel
def _number_leaves(nodes: Int32s, split_bounds: Ints, leaves: Ints) -> None:
    for query in range(len(leaves)):
        for tree in range(len(nodes)):
            node = nodes[tree, query]
            leaves[query, tree] = split_bounds[tree] + tree + ~node if node < 0 else NO_LEAF


@kernel
def _sum_leaves(nodes: Int32s, split_bounds: Ints, table: Floats, answered: Rows, sums: Floats) -> None:
    width = table.shape[1]
    for tree in range(len(nodes)):
        leaves, node, count = table[split_bounds[tree] + tree : split_bounds[tree + 1] + tree + 1], nodes[tree], 0
        for query in range(len(node)):
            answered[np.uint64(count)] = query
            count += node[query] < 0
        for i in range(count):
            query, later = answered[i], answered[np.uint64(min(i + _AHEAD, count - 1))]
            prefetch(leaves, 8 * width * ~node[later])
            leaf = np.uint32(~node[query])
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
def _step_down(
    splits: Splits, positions: Int32s, categories: bool, descent: Descent, active: Rows, node: Int32s
) -> int:
    """Move the active queries down one level. Returns how many have yet to reach a leaf."""
    kept = np.uint64(0)
    for i in range(len(active)):
        query = active[i]
        split = splits[np.uint32(node[query])]
        child = node[query] = _child_of(split, descent.X[query], descent.slot_bounds, positions, categories)
        active[kept] = query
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
