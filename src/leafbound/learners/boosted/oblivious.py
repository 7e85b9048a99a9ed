"""Oblivious trees, as flat arrays.

A tree of depth d has d splits and 2ᵈ leaves. Bit l of a row's leaf number says whether its code is above the cut of
level l, so a tree is answered by d comparisons and one look-up, with no branch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafbound.learners.boosted.coding import Codes, Singles
from leafbound.runtime.arrays import Floats, Int32s
from leafbound.runtime.kernels import step
from leafbound.trees.lanes import LANES, PAGE, load, look_up, look_up_is_fast, store, where

# Beyond this many pages of steps, it is faster to fetch each row's own.
_MOST_PAGES = 8


class Trees(NamedTuple):
    """Every chain has the same depths. Within a chain, one tree's splits or leaves follow those of the last."""

    depths: NDArray[np.uint8]  # (trees,)
    columns: Int32s  # (chains, splits)
    cuts: Codes  # (chains, splits)
    steps: Singles  # (chains, outputs, leaves): what a leaf adds to the margin
    masses: Singles  # (chains, leaves): the curvature of a leaf's training rows


def empty_trees(count: int, depth: int, outputs: int) -> Trees:
    """Room for this many trees of one chain."""
    return Trees(
        depths=np.full(count, depth, np.uint8),
        columns=np.empty((1, count * depth), np.int32),
        cuts=np.empty((1, count * depth), np.uint16),
        steps=np.empty((1, outputs, count << depth), np.float32),
        masses=np.zeros((1, count << depth), np.float32),
    )


def join_trees(chains: Sequence[Sequence[Trees]]) -> Trees:
    """The trees of all chains, from the rounds of each."""
    joined = [Trees(*(np.concatenate(part, axis=-1) for part in zip(*rounds, strict=True))) for rounds in chains]
    return Trees(*map(np.concatenate, zip(*joined, strict=True)))._replace(depths=joined[0].depths)


@step
def number_leaves(codes: Codes, columns: Int32s, cuts: Codes, leaf: Codes) -> None:
    """The leaf of each of the first `len(leaf)` rows in one tree."""
    for row in range(len(leaf)):
        leaf[row] = 0
    for level in range(len(columns)):
        values, cut, bit = codes[columns[level]], cuts[level], np.uint16(1 << level)
        for row in range(len(leaf)):
            leaf[row] |= bit if values[row] > cut else np.uint16(0)


@step
def add_steps(leaf: Codes, steps: Singles, margin: Singles) -> None:
    """Add to each row's margin the step of its leaf. `steps` is one tree's."""
    in_registers = look_up_is_fast() and PAGE <= len(steps) <= _MOST_PAGES * PAGE
    whole = len(leaf) // LANES * LANES if in_registers else 0
    for row in range(0, whole, LANES):
        leaves = load(leaf, row)
        found = look_up(steps, 0, leaves)
        for page in range(PAGE, len(steps), PAGE):
            # With the same index for every page, the compiler would take it apart once, and look up lane by lane.
            beyond = leaves >= page
            found = where(beyond, look_up(steps, page, leaves & beyond), found)
        store(margin, row, load(margin, row) + found)
    for row in range(np.uint64(whole), np.uint64(len(leaf))):
        margin[row] += steps[leaf[row]]


@step
def sum_steps(trees: Trees, chain: int, codes: Codes, leaf: Codes, margin: Singles) -> None:
    """Set `margin`, which is (outputs, rows or more), to the sum of a chain's steps for `len(leaf)` rows."""
    for k in range(len(margin)):
        for row in range(len(leaf)):
            margin[k, row] = 0
    split = first = 0
    for depth in trees.depths:
        number_leaves(codes, trees.columns[chain, split : split + depth], trees.cuts[chain, split:], leaf)
        for k in range(len(margin)):
            add_steps(leaf, trees.steps[chain, k, first : first + (1 << depth)], margin[k])
        split, first = split + depth, first + (1 << depth)


@step
def sum_row_steps(trees: Trees, chain: int, codes: Codes, reached: NDArray[np.uint64], margin: Singles) -> None:
    """The same sum in the same order for one row, whose `codes` and `margin` these are. `reached` is scratch space.

    All the leaves are found first, so that their steps can be fetched from memory together.
    """
    columns, cuts, one = trees.columns[chain], trees.cuts[chain], np.uint64(1)
    split = first = np.uint64(0)
    for tree in range(len(trees.depths)):
        depth, leaf = np.uint64(trees.depths[tree]), np.uint64(0)
        at = split + depth
        while at > split:
            at -= one
            leaf += leaf + np.uint64(codes[np.uint32(columns[at])] > cuts[at])
        reached[tree] = first + leaf
        split, first = split + depth, first + (one << depth)
    for k in range(len(margin)):
        steps, total = trees.steps[chain, k], np.float32(0)
        for tree in range(len(reached)):
            total += steps[reached[tree]]
        margin[k] = total


@step
def add_path_moves(trees: Trees, chain: int, codes: Codes, leaf: Codes, means: Floats, moves: Floats) -> None:
    """Credit each split's column with the change in the mean step from a row's node to its child.

    `moves` is (outputs, columns + 1, rows), and its last column gets the roots' means. `means` is scratch space.
    """
    split = first = 0
    for depth in trees.depths:
        columns, stop = trees.columns[chain, split : split + depth], first + (1 << depth)
        number_leaves(codes, columns, trees.cuts[chain, split:], leaf)
        for k in range(len(moves)):
            _average_nodes(trees.steps[chain, k, first:stop], trees.masses[chain, first:stop], means)
            for row in range(len(leaf)):
                moves[k, -1, row] += means[0, 1]
            for level in range(depth):
                nodes, moved = 1 << level, moves[k, columns[level]]
                for row in range(len(leaf)):
                    parent, child = leaf[row] & (nodes - 1), leaf[row] & (2 * nodes - 1)
                    moved[row] += means[0, 2 * nodes + child] - means[0, nodes + parent]
        split, first = split + depth, stop


@step
def _average_nodes(steps: Singles, masses: Singles, means: Floats) -> None:
    """Put each node's mean step in `means[0]`, and its mass in `means[1]`. Node i of level l is entry 2ˡ + i."""
    mean, mass, nodes = means[0], means[1], len(steps)
    for leaf in range(nodes):
        mean[nodes + leaf], mass[nodes + leaf] = steps[leaf], masses[leaf]
    while nodes > 1:
        nodes >>= 1
        for node in range(nodes, 2 * nodes):
            low, high = node + nodes, node + 2 * nodes
            mass[node] = mass[low] + mass[high]
            share = mass[high] / mass[node] if mass[node] > 0 else 0.5
            mean[node] = mean[low] + share * (mean[high] - mean[low])
