"""The CART rule: the cut that most reduces the squared error of the structure rows.

Nothing is sorted or binned. Eight of the node's own rows supply the candidate cuts of every column.
Their randomness smooths the forest, but could miss a sharp step, so a clear winner is then refined.
"""

from typing import NamedTuple

import numpy as np

from leafbound.constants import models as constants
from leafbound.runtime.arrays import Int32s, Rows
from leafbound.runtime.kernels import step
from leafbound.trees.lanes import CANDIDATES, LANES, WIDTH, Lanes, from_bits, lane_numbers, largest, splat, tile
from leafbound.trees.randomness import random_below
from leafbound.trees.tally import gains, occupied, pack_responses, packed_variance
from leafbound.trees.workspace import Node, TreeInputs, Workspace, cell_at, column_cells, lane_of

NO_CUT = -1

# Leading rows are a random sample, and more than this many no longer change the choice.
_MOST_ROWS = 1 << 18
# A node with this many times m estimation rows seldom breaks the occupancy rule, so it checks only afterwards.
_ROOMY = 16
_FEWEST_TO_REFINE = 64


class _Search(NamedTuple):
    """One node's search. A cut is ranked by its key: its gain's bits, with the lowest replaced by its lane."""

    structure: Rows
    checked: Rows  # the estimation rows, or none if the occupancy rule is checked afterwards
    sampled: Rows  # the rows that supply the candidates
    occupancy: int
    offset: int  # which of those rows
    salt: int  # scrambles the lane in a key, so that ties fall at random


@step
def begin_cart(work: Workspace) -> None:
    """A new tree tries every column, and doubts them all."""
    _choose_columns(work, len(work.columns))
    for lane in range(len(work.doubt)):
        work.doubt[lane] = constants.DOUBT


@step
def cart_cut(inputs: TreeInputs, work: Workspace, node: Node, attempt: int) -> tuple[int, int]:
    """A column and the rank at or below which rows go left, or `NO_CUT` twice.

    A later attempt, made when the first found nothing or broke the occupancy rule, tries every column
    and takes its candidates from the estimation rows.
    """
    structure = work.rows[node.structure_start : min(node.structure_stop, node.structure_start + _MOST_ROWS)]
    estimation = work.rows[node.estimation_start : node.estimation_stop]
    if len(structure) < 2 or not pack_responses(work, structure):
        return NO_CUT, NO_CUT
    if inputs.tried_columns < len(work.columns):
        _choose_columns(work, len(work.columns) if attempt else inputs.tried_columns)
    checked = estimation if attempt or len(estimation) < _ROOMY * inputs.occupancy else estimation[:0]
    sampled = estimation if attempt else structure
    offset, salt = random_below(work.random, len(sampled)), random_below(work.random, LANES)
    search = _Search(structure, checked, sampled, inputs.occupancy, offset, salt)

    best, column, top, top_column = _search_columns(work, search)
    cut = NO_CUT
    if best:
        cut = _sampled_cut(work, column_cells(work, column), search, _lane(search, best) // WIDTH)
    if top and len(structure) >= _FEWEST_TO_REFINE:
        return _refine(work, search, best, column, cut, top, top_column)
    return column, cut


@step
def _search_columns(work: Workspace, search: _Search) -> tuple[int, int, int, int]:
    """The key and column of the best sampled cut that the occupancy rule allows, then of the top one of all."""
    best = top = 0
    column = top_column = NO_CUT
    block = random_below(work.random, len(work.cells))
    for _ in range(len(work.cells)):
        block = block + 1 if block + 1 < len(work.cells) else 0
        tried = tile(work.tried, block * WIDTH)
        if largest(tried & 1):
            cuts = _sampled_cuts(work, work.cells[block], search)
            doubt = tile(work.doubt, block * WIDTH) * np.int32(len(search.structure) < _FEWEST_TO_REFINE)
            allowed, unchecked = _best_keys(work, search, work.cells[block], False, cuts, tried, doubt, best)
            if allowed:
                best, column = allowed, block * work.width + _lane(search, allowed) % WIDTH
            if unchecked > top:
                top, top_column = unchecked, block * work.width + _lane(search, unchecked) % WIDTH
    return best, column, top, top_column


@step
def _refine(
    work: Workspace, search: _Search, best: int, column: int, cut: int, top: int, top_column: int
) -> tuple[int, int]:
    """Try 64 cuts of one column between the winner's neighbours, and zoom in for as long as that pays.

    Where the occupancy rule barred a far better cut, its column is searched instead: few of the sampled
    cuts are allowed in a node with little more than 2m rows.
    """
    weight = work.totals[-1]
    noise = (packed_variance(work, len(search.structure)) - from_bits(top) / weight) / len(search.structure)
    margin = constants.CLEARLY_BETTER * max(noise, 0.0) * weight
    if from_bits(top) <= 2 * margin:
        return column, cut
    if from_bits(top) > constants.PROVEN * margin:
        work.doubt[lane_of(work, top_column)] = 0
    barred = best == 0 or from_bits(top) > from_bits(best) + 2 * margin
    searched = top_column if barred else column
    cells = column_cells(work, searched)
    low, high = _span(work, cells, search.sampled)
    if not barred:
        low, high = _neighbours(work, cells, search, cut, min(low, cut), max(high, cut))
    while high - low > 2:
        stride = (high - low + LANES - 1) // LANES
        key, _ = _best_keys(work, search, cells, True, lane_numbers() * stride + low, splat(-1), splat(0), best)
        if from_bits(key) <= from_bits(best) + margin:
            break
        best, column, cut = key, searched, low + _lane(search, key) * stride
        low, high = cut - stride, cut + stride
    return column, cut


@step
def _choose_columns(work: Workspace, count: int) -> None:
    """Mark `count` random columns as tried."""
    for lane in range(len(work.tried)):
        work.tried[lane] = 0
    for i in range(count):
        j = i + random_below(work.random, len(work.columns) - i)
        work.columns[i], work.columns[j] = work.columns[j], work.columns[i]
        work.tried[work.columns[i]] = -1


@step
def _best_keys(
    work: Workspace, search: _Search, cells: Int32s, single: bool, cuts: Lanes, tried: Lanes, doubt: Lanes, to_beat: int
) -> tuple[int, int]:
    """The best key among the cuts that the occupancy rule allows, and among all; 0 unless it passes `to_beat`."""
    least = 1 if len(search.checked) else (search.occupancy + 1) // 2
    keys = (gains(work, cells, single, search.structure, cuts, least) - doubt) & tried
    keys = (keys & -LANES) | (lane_numbers() ^ search.salt)
    floor = to_beat | (LANES - 1)
    allowed = unchecked = largest(keys)
    if unchecked <= floor:
        return 0, 0
    if len(search.checked):
        allowed = largest(keys & occupied(work, cells, single, search.checked, cuts, search.occupancy))
    return allowed if allowed > floor else 0, unchecked


@step
def _lane(search: _Search, key: int) -> int:
    return (key ^ search.salt) & (LANES - 1)


@step
def _candidate_row(search: _Search, candidate: int) -> int:
    return search.sampled[np.uint64(candidate * len(search.sampled) + search.offset) // np.uint64(CANDIDATES)]


@step
def _sampled_cuts(work: Workspace, cells: Int32s, search: _Search) -> Lanes:
    """Even candidates cut just above their row and odd ones just below, so that neither side is favoured."""
    candidates = lane_numbers() >> 3
    cuts = splat(0)
    for candidate in range(CANDIDATES):
        values = tile(cells, cell_at(work, _candidate_row(search, candidate)))
        cuts = cuts | (values & (candidates == candidate))
    return cuts - (candidates & 1)


@step
def _sampled_cut(work: Workspace, cells: Int32s, search: _Search, candidate: int) -> int:
    """One lane of `_sampled_cuts`."""
    return cells[cell_at(work, _candidate_row(search, candidate))] - (candidate & 1)


@step
def _span(work: Workspace, cells: Int32s, rows: Rows) -> tuple[int, int]:
    """About the lowest and highest rank in the node, from its first rows."""
    low = high = cells[cell_at(work, rows[0])]
    for i in range(min(len(rows), LANES)):
        low, high = min(low, cells[cell_at(work, rows[i])]), max(high, cells[cell_at(work, rows[i])])
    return low, high


@step
def _neighbours(work: Workspace, cells: Int32s, search: _Search, cut: int, low: int, high: int) -> tuple[int, int]:
    """Narrow a range to the nearest sampled cuts on either side of this one."""
    for candidate in range(CANDIDATES):
        other = _sampled_cut(work, cells, search, candidate)
        low = other if low < other < cut - 1 else low
        high = other if cut + 1 < other < high else high
    return low, high
