"""The grower's kernel. For each tree: draw its rows, copy them, cut until occupancy refuses, fill the leaves."""

import numpy as np

from leafbound.runtime.arrays import Floats, Int32s, Seeds
from leafbound.runtime.kernels import kernel, step
from leafbound.trees.cart import NO_CUT, begin_cart, cart_cut
from leafbound.trees.categories import order_levels
from leafbound.trees.columns import Ranks
from leafbound.trees.forest import Forest, Splits
from leafbound.trees.geometry import CART, ROOT, Geometry, begin_tree, enter
from leafbound.trees.honesty import NO_HALF, draw_rows
from leafbound.trees.lanes import store_eight, tile
from leafbound.trees.randomness import random_below
from leafbound.trees.rules import GUARD, Cut, blind_cut, narrows, too_wide
from leafbound.trees.workspace import Node, TreeInputs, Workspace, cell_at, lane_of, partition_rows, threshold_after

_CART_ATTEMPTS = 2


@kernel
def grow_trees(inputs: TreeInputs, seeds: Seeds, work: Workspace, geometry: Geometry | None, forest: Forest) -> None:
    """Grow one tree for each seed into `forest`, whose arrays have room to spare.

    Plain CART has no `geometry`, so Numba compiles it without the other rules.
    """
    forest.split_bounds[0] = forest.member_bounds[0] = 0
    for tree in range(len(seeds)):
        work.random[0] = seeds[tree]
        root = _draw(inputs, work, forest, tree)
        _copy_cells(inputs.ranks, work, root, forest.positions[tree])
        if geometry is not None:
            begin_tree(geometry, work.random)
        _grow(inputs, work, geometry, root, forest, tree)


@step
def _draw(inputs: TreeInputs, work: Workspace, forest: Forest, tree: int) -> Node:
    """Draw the tree's rows, and copy the responses of its structure rows."""
    half, drawn = forest.structure_half[tree], forest.drawn[tree]
    structure, first, stride = 0, 0, 1
    if half != NO_HALF:
        first, stride = 1 - half, 2
        structure = draw_rows(inputs, half, stride, work.random, work.source, drawn)
    copied = structure + draw_rows(inputs, first, stride, work.random, work.source[structure:], drawn)

    outputs, places = inputs.y.shape[1], len(work.response)
    for place in range(places):
        for i in range(structure):
            work.response[place, i] = 0.0
    for output in range(outputs):
        # Outputs that share a place get random factors, so that their gains add up on average.
        factor = 1.0 if outputs == places else random_below(work.random, 1 << 20) / (1 << 19) - 1.0
        place = output if outputs == places else random_below(work.random, places)
        _add_response(inputs, work, output, factor, work.response[place][:structure])
    for i in range(structure if len(inputs.weight) else 0):
        work.weight[i] = inputs.weight[work.source[i]]
    return Node(0, structure, structure, copied)


@step
def _add_response(inputs: TreeInputs, work: Workspace, output: int, factor: float, response: Floats) -> None:
    if inputs.standardise:
        spread = 0.0
        for i in range(1, len(response)):
            change = inputs.y[work.source[i], output] - inputs.y[work.source[i - 1], output]
            spread += change * change
        factor = factor / np.sqrt(spread) if spread > 0 else 0.0
    for i in range(len(response)):
        response[i] += factor * inputs.y[work.source[i], output]


@step
def _copy_cells(ranks: Ranks, work: Workspace, root: Node, positions: Int32s) -> None:
    """Copy the drawn rows side by side, so that they stay in cache, and put each category in order."""
    copied = root.estimation_stop
    for block in range(len(work.cells)):
        source, copy = ranks.cells[block], work.cells[block]
        for i in range(copied):
            store_eight(copy, cell_at(work, i), tile(source, cell_at(work, work.source[i])))
    for i in range(copied):
        work.rows[i] = i
    for column in range(len(work.columns)):
        work.columns[column] = lane_of(work, column)
        first, stop = ranks.slot_bounds[column], ranks.slot_bounds[column + 1]
        if stop > first:
            order_levels(work, column, root.structure_stop, copied, positions[first:stop])
    begin_cart(work)


@step
def _grow(
    inputs: TreeInputs, work: Workspace, geometry: Geometry | None, root: Node, forest: Forest, tree: int
) -> None:
    """Depth first, left side first."""
    splits = forest.splits[forest.split_bounds[tree] :]
    member_bounds = forest.member_bounds[forest.split_bounds[tree] + tree :]
    node, link = root, ROOT
    split_count = leaf_count = depth = 0
    while True:
        if geometry is None:
            column, cut, left_estimation = _find_cart_cut(inputs, work, node)
            threshold = float(cut)  # Looking the values up afterwards, all at once, is faster.
        else:
            column, cut, threshold, left_estimation = _find_cut(inputs, work, geometry, node, splits, link, split_count)
        if link != ROOT:
            splits[link >> 1]["child"][link & 1] = ~leaf_count if column == NO_CUT else split_count
        if column != NO_CUT:
            splits[split_count]["column"], splits[split_count]["threshold"] = column, threshold
            node, right = _divide(work, node, column, cut, left_estimation)
            for field in range(4):
                work.pending[depth, field] = right[field]
            link = 2 * split_count
            work.pending[depth, 4] = link + 1
            split_count += 1
            depth += 1
            continue
        leaf_count += 1
        member_bounds[leaf_count] = member_bounds[0] + node.estimation_stop - root.estimation_start
        if depth == 0:
            break
        depth -= 1
        pending = work.pending[depth]
        node, link = Node(pending[0], pending[1], pending[2], pending[3]), pending[4]

    members, rows = (forest.members[member_bounds[0] :], work.rows[root.estimation_start : root.estimation_stop])
    for i in range(len(rows)):
        members[i] = work.source[rows[i]]
    if geometry is None:
        _ranks_to_thresholds(inputs.ranks, splits[:split_count])
    forest.split_bounds[tree + 1] = forest.split_bounds[tree] + split_count


@step
def _find_cut(
    inputs: TreeInputs, work: Workspace, geometry: Geometry, node: Node, splits: Splits, link: int, split: int
) -> Cut:
    """The partition's own cut or, where it has none for a cell that is too wide, the guard's."""
    cut = Cut(NO_CUT, NO_CUT, 0.0, 0)
    if node.estimation_stop - node.estimation_start < 2 * inputs.occupancy:
        return cut
    geometry.links[split], geometry.times[split] = link, 0.0
    if link != ROOT:
        enter(geometry, splits, link)
        geometry.times[split] = geometry.times[link >> 1]
    wide = too_wide(geometry)
    for rule in (geometry.rule, GUARD):
        if rule == CART:
            column, rank, left = _find_cart_cut(inputs, work, node)
            if column != NO_CUT:
                threshold = threshold_after(inputs.ranks, column, rank)
                if not wide or narrows(geometry, column, threshold):
                    cut = Cut(column, rank, threshold, left)
        else:
            cut = blind_cut(inputs, work, geometry, node, rule, split)
        if cut.column != NO_CUT or not wide:
            break
    return cut


@step
def _find_cart_cut(inputs: TreeInputs, work: Workspace, node: Node) -> tuple[int, int, int]:
    """A column and cut that leave m estimation rows on each side, and how many go left."""
    count = node.estimation_stop - node.estimation_start
    for attempt in range(_CART_ATTEMPTS if count >= 2 * inputs.occupancy else 0):
        column, cut = cart_cut(inputs, work, node, attempt)
        if column != NO_CUT:
            left = partition_rows(work, node.estimation_start, node.estimation_stop, column, cut)
            if min(left, count - left) >= inputs.occupancy:
                return column, cut, left
    return NO_CUT, NO_CUT, 0


@step
def _divide(work: Workspace, node: Node, column: int, cut: int, left_estimation: int) -> tuple[Node, Node]:
    """Accept the estimation rows' trial partition, and part the structure rows likewise."""
    estimation = _accept(work, node.estimation_start, node.estimation_stop, left_estimation)
    left_structure = partition_rows(work, node.structure_start, node.structure_stop, column, cut)
    structure = _accept(work, node.structure_start, node.structure_stop, left_structure)
    return (
        Node(node.structure_start, structure, node.estimation_start, estimation),
        Node(structure, node.structure_stop, estimation, node.estimation_stop),
    )


@step
def _accept(work: Workspace, start: int, stop: int, left: int) -> int:
    """Write the last partition back over its range. Returns where the right side begins."""
    rows = work.rows[start:stop]
    for i in range(left):
        rows[i] = work.left[i]
    rows = rows[left:]
    for i in range(len(rows)):
        rows[i] = work.right[i]
    return start + left


@step
def _ranks_to_thresholds(ranks: Ranks, splits: Splits) -> None:
    for i in range(len(splits)):
        splits[i]["threshold"] = threshold_after(ranks, splits[i]["column"], int(splits[i]["threshold"]))
