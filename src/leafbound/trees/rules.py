"""The rules that never see a response: median, Mondrian, grid, and the guard that enforces `max_diameter`.

Each proposes a feature and a threshold within the spans that are still open. When occupancy refuses, that
feature's span shrinks to the thresholds that leave m rows on each side, and the rule proposes again.
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Seeds
from leafbound.runtime.kernels import step, view
from leafbound.trees.cart import NO_CUT
from leafbound.trees.cells import side, term
from leafbound.trees.columns import MISSING_LOW, Ranks
from leafbound.trees.geometry import GRID, MEDIAN, MONDRIAN, Geometry, span, uniform
from leafbound.trees.workspace import (
    Node,
    TreeInputs,
    Workspace,
    cell_at,
    column_cells,
    partition_rows,
    threshold_after,
    value_at,
)

GUARD = -1

# A grid line this close to a cell's end, as a part of the spacing, is that end.
_ROUNDING = 1e-9
# Most lines across a cell with so few rows miss them all, so the grid looks at the rows first.
_FEW_ROWS = 16
# In a cell that is too wide, CART must leave this much of a side on each hand ...
_MARGIN = 0.25
# ... and cut a side that adds at least this much of what the longest adds to the extent.
_LONG_ENOUGH = 0.25


class Cut(NamedTuple):
    column: int  # or NO_CUT
    rank: int  # at or below which rows go left
    threshold: float
    left: int  # the estimation rows that do


@step
def blind_cut(inputs: TreeInputs, work: Workspace, geometry: Geometry, node: Node, rule: int, split: int) -> Cut:
    """The rule's first cut that leaves m estimation rows on each side. `split` is the number it would get."""
    metric, m = geometry.metric, inputs.occupancy
    count = node.estimation_stop - node.estimation_start
    for j in range(len(geometry.low)):
        geometry.low[j], geometry.high[j] = span(geometry, j)
        geometry.refusals[j] = 0
        if metric.constant[j] == 0 or (rule in (GRID, MONDRIAN) and geometry.spacing[j] == np.inf):
            geometry.high[j] = -np.inf
        elif rule == GRID and count <= _FEW_ROWS:
            _fit_span_to_rows(inputs.ranks, work, geometry, node, j)
    while True:
        if rule == GRID:
            j, threshold = _grid_line(geometry)
        elif rule == MONDRIAN:
            j, threshold = _mondrian_cut(geometry, work.random, split)
        elif rule == MEDIAN:
            j, threshold = _median(inputs.ranks, work, geometry, node)
        else:
            j, threshold = _across_longest_side(geometry, work.random)
        if j == NO_CUT:
            return Cut(NO_CUT, NO_CUT, 0.0, 0)
        if metric.level_counts[j]:
            threshold = np.floor(threshold) + 0.5
        elif threshold < metric.lower[j]:  # Only missing values go left, however low a query's number is.
            threshold = MISSING_LOW / 2
        rank = _rank_at(inputs.ranks, work, node, j, threshold)
        left = partition_rows(work, node.estimation_start, node.estimation_stop, j, rank)
        if min(left, count - left) >= m:
            return Cut(j, rank, threshold, left)
        ranks = _gather_ranks(work, node, j)
        geometry.low[j] = max(geometry.low[j], value_at(inputs.ranks, j, _select(ranks, m - 1)))
        geometry.high[j] = min(geometry.high[j], value_at(inputs.ranks, j, _select(ranks, count - m)))
        geometry.refusals[j] += 1
        if geometry.refusals[j] > 1:  # Only rounding can bring a second refusal.
            geometry.high[j] = -np.inf


@step
def _grid_line(geometry: Geometry) -> tuple[int, float]:
    """The middle line of the side that spans the most cells."""
    best, longest, threshold = NO_CUT, 0.0, 0.0
    for j in range(len(geometry.low)):
        spacing, low, high = geometry.spacing[j], geometry.low[j], geometry.high[j]
        length = (min(high - low, 1.0) if geometry.metric.level_counts[j] else high - low) / spacing
        if length > longest:
            lower = geometry.metric.lower[j]
            origin = lower + geometry.phase[j] * spacing
            first = np.ceil((low - origin) / spacing + (_ROUNDING if low in (lower, geometry.cell.low[j]) else 0.0))
            last = np.floor((high - origin) / spacing - _ROUNDING)
            if first <= last:
                best, longest, threshold = j, length, origin + np.rint((first + last) / 2) * spacing
    return best, threshold


@step
def _mondrian_cut(geometry: Geometry, random: Seeds, split: int) -> tuple[int, float]:
    """The process's next cut, if it comes before time 1. Cuts fall at rate 1 / spacing on each unit of length."""
    rate = 0.0
    for j in range(len(geometry.low)):
        rate += max(geometry.high[j] - geometry.low[j], 0.0) / geometry.spacing[j]
    geometry.times[split] -= np.log1p(-uniform(random)) / rate
    place = uniform(random) * rate
    for j in range(len(geometry.low) if geometry.times[split] < 1 else 0):
        length = max(geometry.high[j] - geometry.low[j], 0.0) / geometry.spacing[j]
        if place < length:
            return j, geometry.low[j] + place * geometry.spacing[j]
        place -= length
    return NO_CUT, 0.0


@step
def _median(ranks: Ranks, work: Workspace, geometry: Geometry, node: Node) -> tuple[int, float]:
    """The median of the feature whose side would be longest had every cut halved it.

    Features that count alike therefore take turns, in an order that the tree's phases set.
    """
    metric, best, longest = geometry.metric, NO_CUT, -1.0
    for j in range(len(geometry.low)):
        if geometry.low[j] < geometry.high[j]:
            halvings = geometry.depth[j] + geometry.phase[j]
            width = metric.upper[j] - metric.lower[j]
            length = term(metric, j, 1.0 if metric.level_counts[j] else width * np.exp2(-halvings))
            if length > longest:
                best, longest = j, length
    if best == NO_CUT:
        return NO_CUT, 0.0
    rows = _gather_ranks(work, node, best)
    rank = _select(rows, (len(rows) - 1) // 2)
    if value_at(ranks, best, rank) >= geometry.high[best]:  # Ties reach the top of the span, so cut below them.
        rank -= 1
    return best, threshold_after(ranks, best, rank) if rank >= 0 else geometry.high[best]


@step
def _across_longest_side(geometry: Geometry, random: Seeds) -> tuple[int, float]:
    """A random place in the middle fifth of the side that adds most to the extent."""
    best, longest = NO_CUT, 0.0
    for j in range(len(geometry.low)):
        if geometry.low[j] < geometry.high[j] and _side_term(geometry, j) > longest:
            best, longest = j, _side_term(geometry, j)
    if best == NO_CUT:
        return NO_CUT, 0.0
    return best, geometry.low[best] + (0.4 + 0.2 * uniform(random)) * (geometry.high[best] - geometry.low[best])


@step
def too_wide(geometry: Geometry) -> bool:
    total = 0.0
    for j in range(len(geometry.low) if geometry.max_extent < np.inf else 0):
        total += _side_term(geometry, j)
    return total > geometry.max_extent * (1 + _ROUNDING)


@step
def narrows(geometry: Geometry, column: int, threshold: float) -> bool:
    """Whether a cut crosses one of the cell's long sides, away from its ends."""
    j, longest = geometry.metric.feature[column], 0.0
    for other in range(len(geometry.low)):
        longest = max(longest, _side_term(geometry, other))
    low, high = span(geometry, j)
    central = low + _MARGIN * (high - low) <= threshold <= high - _MARGIN * (high - low)
    return central and _side_term(geometry, j) >= _LONG_ENOUGH * longest


@step
def _side_term(geometry: Geometry, j: int) -> float:
    return term(geometry.metric, j, side(geometry.metric, geometry.cell, j, geometry.metric.lower[j]))


@step
def _fit_span_to_rows(ranks: Ranks, work: Workspace, geometry: Geometry, node: Node, j: int) -> None:
    cells, lowest, highest = column_cells(work, j), 1 << 31, 0
    for row in work.rows[node.estimation_start : node.estimation_stop]:
        lowest, highest = min(lowest, cells[cell_at(work, row)]), max(highest, cells[cell_at(work, row)])
    geometry.low[j] = max(geometry.low[j], value_at(ranks, j, lowest))
    geometry.high[j] = min(geometry.high[j], value_at(ranks, j, highest))


@step
def _rank_at(ranks: Ranks, work: Workspace, node: Node, column: int, threshold: float) -> int:
    """The highest rank among the node's estimation rows that are at or below the threshold."""
    if ranks.slot_bounds[column + 1] > ranks.slot_bounds[column]:
        return int(threshold)
    cells, values, highest = column_cells(work, column), ranks.distinct[column], 0
    for row in work.rows[node.estimation_start : node.estimation_stop]:
        rank = np.uint32(cells[cell_at(work, row)])
        highest = max(highest, (np.int64(rank) + 1) * (values[rank] <= threshold))
    return highest - 1


@view
def _gather_ranks(work: Workspace, node: Node, column: int) -> Floats:
    cells, rows = column_cells(work, column), work.rows[node.estimation_start : node.estimation_stop]
    for i in range(len(rows)):
        work.gathered[i] = cells[cell_at(work, rows[i])]
    return work.gathered[: len(rows)]


@step
def _select(ranks: Floats, k: int) -> int:
    """The k-th smallest, counted from 0, by Hoare's method. Reorders `ranks`."""
    first, last = 0, len(ranks) - 1
    while first < last:
        pivot, i, j = ranks[k], first, last
        while i <= j:
            while ranks[i] < pivot:
                i += 1
            while ranks[j] > pivot:
                j -= 1
            if i <= j:
                ranks[i], ranks[j] = ranks[j], ranks[i]
                i, j = i + 1, j - 1
        first, last = i if j < k else first, j if k < i else last
    return int(ranks[k])
