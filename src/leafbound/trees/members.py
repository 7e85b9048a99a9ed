"""Each leaf's members, to and from the leaf of each estimation row.

Such `leaves` run tree after tree, each over its estimation rows in order, and are numbered within their tree.
"""

from collections.abc import Callable

import numpy as np

from leafbound.runtime.arrays import Bits, Ints, Rows, bounds_of
from leafbound.runtime.kernels import kernel
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.forest import Forest
from leafbound.trees.routing import BLOCK, begin_descent, by_first_tree, descend, is_drawn
from leafbound.trees.sample import Queries, Sample

TREES_AT_A_TIME = 8  # The model file relies on this number.


def tree_groups(forest: Forest) -> list[slice]:
    count = forest.tree_count
    return [slice(first, min(first + TREES_AT_A_TIME, count)) for first in range(0, count, TREES_AT_A_TIME)]


def estimation_marks(forest: Forest, sample: Sample) -> Bits:
    # Indexed by the half that grew the tree. `NO_HALF` picks the last.
    halves = np.array([sample.unit % 2 == 1, sample.unit % 2 == 0, np.ones(sample.size, bool)])
    return forest.drawn & np.packbits(halves, axis=-1, bitorder="little")[forest.structure_half]


def listed_leaves(forest: Forest, rows: int, trees: slice) -> Rows:
    """Those of a forest that has its members."""
    first, found = forest.leaf_bounds, []
    for tree in range(trees.start, trees.stop):
        bounds, leaf = forest.member_bounds[first[tree] : first[tree + 1] + 1], np.zeros(rows, np.uint32)
        leaf[forest.members[bounds[0] : bounds[-1]]] = np.arange(1, len(bounds), dtype=np.uint32).repeat(
            np.diff(bounds)
        )
        found.append(np.compress(leaf > 0, leaf) - 1)
    return np.concatenate(found)


def router(forest: Forest, sample: Sample, marks: Bits) -> Callable[[slice], Ints]:
    """A function that finds some trees' leaves by sending their estimation rows down them."""
    order = by_first_tree(forest, sample.columns, sample.X)
    parts = (order[part] for part in blocks(sample.size, BLOCK, BLOCK))
    descents = [begin_descent(sample.columns, Queries(sample.X[rows], rows)) for rows in parts]
    place, skipping_others = np.argsort(order), forest._replace(drawn=~marks)  # A tree skips the rows that it "drew".

    def route(trees: slice) -> Ints:
        some = skipping_others.bare(trees)
        own_scratch = (each._replace(active=each.active.copy()) for each in descents)
        leaves = np.hstack([descend(some, each) for each in own_scratch])
        is_marked = np.unpackbits(marks[trees], axis=1, count=sample.size, bitorder="little").view(bool)
        found = zip(leaves, is_marked, strict=True)
        return np.concatenate([~each[np.compress(own, place)] for each, own in found], dtype=np.int64)

    return route


def with_members(forest: Forest, marks: Bits, leaves_of: Callable[[slice], Ints]) -> Forest:
    """A leaf that no row reaches stays empty. So do all of a tree that is given a leaf which it lacks."""
    first_leaf, first_member = forest.leaf_bounds, bounds_of(np.bitwise_count(marks).sum(axis=1, dtype=int))
    members, bounds = np.empty(first_member[-1], np.uint32), np.zeros(first_leaf[-1] + 1, np.int64)

    def fill(trees: slice) -> None:
        leaves, rows = leaves_of(trees), np.empty(8 * marks.shape[1] + 1, np.uint32)
        for tree in range(trees.start, trees.stop):
            own, leaves = np.split(leaves, [first_member[tree + 1] - first_member[tree]])
            ends = bounds[first_leaf[tree] + 1 : first_leaf[tree + 1] + 1]
            _sort_by_leaf(own, marks[tree], rows, first_member[tree], ends, members)

    run_all(fill, tree_groups(forest))
    return forest._replace(members=members, member_bounds=bounds)


@kernel
def _sort_by_leaf(leaves: Ints, marks: Bits, rows: Rows, start: int, ends: Ints, members: Rows) -> None:
    """A counting sort of the marked rows. `ends` counts each leaf, before it holds its end."""
    for leaf in leaves:
        if not 0 <= leaf < len(ends):
            ends[:] = start
            return
        ends[np.uint64(leaf)] += 1
    for leaf in range(len(ends)):
        ends[leaf], start = start, start + ends[leaf]
    count = np.uint64(0)
    for row in range(8 * len(marks)):
        rows[count] = row
        count += np.uint64(is_drawn(marks, row))
    for k in range(len(leaves)):
        leaf = np.uint64(leaves[k])
        members[np.uint64(ends[leaf])] = rows[k]
        ends[leaf] += 1
