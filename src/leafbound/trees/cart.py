"""The CART rule: the cut that most reduces the squared error of the structure rows.

Nothing is sorted or binned. Eight of the node's own rows supply the candidate cuts of every column.
Their randomness smooths the forest, but could miss a sharp step, so a clear winner is then refined.
"""

import numpy as np

from leafbound.runtime.arrays import Int32s, Rows
from leafbound.runtime.kernels import step
from leafbound.trees.lanes import (
    CANDIDATES,
    LANES,
    WIDTH,
    Lanes,
    from_bits,
    lane_numbers,
    largest,
    splat,
    tile,
)
from leafbound.trees.randomness import random_below
from leafbound.trees.tally import gains, occupied, pack_responses, packed_variance
from leafbound.trees.workspace import Node, Recipe, Workspace, cell_at, column_cells

NO_CUT = -1

# Leading rows are a random sample, and more than this many no longer change the choice.
_MOST_ROWS = 1 << 18
# A node with this many times m estimation rows seldom breaks the occupancy rule, so it checks only afterwards.
_ROOMY = 16
_FEWEST_TO_REFINE = 64
# A refined cut must beat the sampled one by this many noise variances.
_CLEARLY_BETTER = 4.0


@step
def cart_cut(recipe: Recipe, work: Workspace, node: Node, attempt: int) -> tuple[int, int]:
    """A column and the rank at or below which rows go left, or `NO_CUT` twice.

    A later attempt, made when the first found nothing or broke the occupancy rule, tries every column
    and takes its candidates from the estimation rows.
    """
    structure = work.rows[node.structure_start : min(node.structure_stop, node.structure_start + _MOST_ROWS)]
    estimation = work.rows[node.estimation_start : node.estimation_stop]
    if len(structure) < 2 or not pack_responses(work, structure):
        return NO_CUT, NO_CUT
    if recipe.tried_columns < len(work.columns):
        choose_columns(work, len(work.columns) if attempt else recipe.tried_columns)
    careful = attempt > 0 or len(estimation) < _ROOMY * recipe.occupancy
    checked = estimation if careful else estimation[:0]
    sampled = estimation if attempt else structure
    offset, salt = random_below(work.random, len(sampled)), random_below(work.random, LANES)

    best, best_block = 0, 0
    block = random_below(work.random, len(work.cells))
    for _ in range(len(work.cells)):
        block = block + 1 if block + 1 < len(work.cells) else 0
        tried = tile(work.tried, block * WIDTH)
        if largest(tried & 1):
            cuts = _sampled_cuts(work, work.cells[block], sampled, offset)
            key = _best_key(recipe, work, work.cells[block], False, structure, checked, cuts, tried, salt, best)
            if key:
                best, best_block = key, block
    if best == 0:
        return NO_CUT, NO_CUT

    lane = (best ^ salt) & (LANES - 1)
    column = best_block * work.width + lane % WIDTH
    cells = column_cells(work, column)
    cut = _sampled_cut(work, cells, sampled, offset, lane // WIDTH)
    if len(structure) < _FEWEST_TO_REFINE:
        return column, cut

    # Zoom in between the winner's neighbours, and again for as long as that pays.
    low, high = _neighbours(work, cells, sampled, offset, cut)
    noise = (packed_variance(work, len(structure)) - from_bits(best) / work.totals[-1]) / len(structure)
    margin = _CLEARLY_BETTER * max(noise, 0.0) * work.totals[-1]
    while high - low > 2 and from_bits(best) > 2 * margin:
        stride = (high - low + LANES - 1) // LANES
        key = _best_key(
            recipe,
            work,
            cells,
            True,
            structure,
            checked,
            lane_numbers() * stride + low,
            splat(-1),
            salt,
            best,
        )
        if from_bits(key) <= from_bits(best) + margin:
            break
        best, cut = key, low + ((key ^ salt) & (LANES - 1)) * stride
        low, high = cut - stride, cut + stride
    return column, cut


@step
def choose_columns(work: Workspace, count: int) -> None:
    """Mark `count` random columns as tried."""
    for lane in range(len(work.tried)):
        work.tried[lane] = 0
    for i in range(count):
        j = i + random_below(work.random, len(work.columns) - i)
        work.columns[i], work.columns[j] = work.columns[j], work.columns[i]
        work.tried[work.columns[i]] = -1


@step
def _best_key(
    recipe: Recipe,
    work: Workspace,
    cells: Int32s,
    single: bool,
    structure: Rows,
    checked: Rows,
    cuts: Lanes,
    tried: Lanes,
    salt: int,
    to_beat: int,
) -> int:
    """The key of the best allowed cut, or 0 if its gain does not pass that of `to_beat`.

    A key is a gain's bits, with the lowest replaced by the salted lane number: ties fall at random.
    """
    least = 1 if len(checked) else (recipe.occupancy + 1) // 2
    keys = (gains(work, cells, single, structure, cuts, least) & tried & -LANES) | (lane_numbers() ^ salt)
    floor = to_beat | (LANES - 1)
    key = largest(keys)
    if len(checked) and key > floor:
        key = largest(keys & occupied(work, cells, single, checked, cuts, recipe.occupancy))
    return key if key > floor else 0


@step
def _candidate_row(rows: Rows, offset: int, candidate: int) -> int:
    return rows[np.uint64(candidate * len(rows) + offset) // np.uint64(CANDIDATES)]


@step
def _sampled_cuts(work: Workspace, cells: Int32s, rows: Rows, offset: int) -> Lanes:
    """Even candidates cut just above their row and odd ones just below, so that neither side is favoured."""
    candidates = lane_numbers() >> 3
    cuts = splat(0)
    for candidate in range(CANDIDATES):
        values = tile(cells, cell_at(work, _candidate_row(rows, offset, candidate)))
        cuts = cuts | (values & (candidates == candidate))
    return cuts - (candidates & 1)


@step
def _sampled_cut(work: Workspace, cells: Int32s, rows: Rows, offset: int, candidate: int) -> int:
    """One lane of `_sampled_cuts`."""
    return cells[cell_at(work, _candidate_row(rows, offset, candidate))] - (candidate & 1)


@step
def _neighbours(work: Workspace, cells: Int32s, rows: Rows, offset: int, cut: int) -> tuple[int, int]:
    """The nearest sampled cuts on either side of this one or, failing that, the end of the node."""
    low = high = cut
    for i in range(min(len(rows), LANES)):
        low, high = min(low, cells[cell_at(work, rows[i])]), max(high, cells[cell_at(work, rows[i])])
    for candidate in range(CANDIDATES):
        other = _sampled_cut(work, cells, rows, offset, candidate)
        low = other if low < other < cut - 1 else low
        high = other if cut + 1 < other < high else high
    return low, high
