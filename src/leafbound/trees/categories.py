"""Each tree's order of a category's levels, which lets it cut the category like a number."""

import numpy as np

from leafbound.constants import models as constants
from leafbound.runtime.arrays import Floats, Int32s, Ints
from leafbound.runtime.kernels import step
from leafbound.trees.randomness import random_below
from leafbound.trees.workspace import Workspace, cell_at, column_cells

# A sort key is a score, then a random tie-break, then the level, in fields of this many bits.
_FIELD = 20


@step
def order_levels(work: Workspace, column: int, structure: int, copied: int, positions: Int32s) -> None:
    """Order the levels by their shrunken mean over the structure rows, and recode the column in place.

    Without structure rows the order is random. An unseen level stands with the most ordinary one.
    """
    cells = column_cells(work, column)
    levels = len(positions) - 1
    y = work.response[random_below(work.random, len(work.response))][:structure]
    sums, counts, keys = work.level_sums[0][:levels], work.level_sums[1][:levels], work.level_keys[:levels]
    mean, effect = _tally_levels(work, cells, y, sums, counts)
    prior = max(structure / levels, 1.0) / max(effect - 1.0, 0.1)

    top, ordinary, nearest = 0.0, 0, np.inf
    for level in range(levels):
        size = abs(sums[level]) / (counts[level] + prior)
        top = max(top, size)
        if size < nearest:
            ordinary, nearest = level, size
    for level in range(levels):
        keys[level] = _sort_key(work, sums[level] / (counts[level] + prior), top) + level
    _shell_sort(keys)
    for position in range(levels):
        positions[keys[position] & ((1 << _FIELD) - 1)] = position
    positions[levels] = positions[ordinary]

    recoded = 0
    if levels > constants.FEW_LEVELS and effect < constants.CLEAR_EFFECT:
        # Place each structure row by the rows before it, so that its own response cannot flatter a cut.
        _clear(sums, counts)
        for i in range(structure):
            level = cells[cell_at(work, i)]
            key = _sort_key(work, sums[level] / (counts[level] + prior), top)
            cells[cell_at(work, i)] = _position_of(keys, key)
            sums[level] += y[i] - mean
            counts[level] += 1
        recoded = structure
    for i in range(recoded, copied):
        cells[cell_at(work, i)] = positions[cells[cell_at(work, i)]]


@step
def _tally_levels(work: Workspace, cells: Int32s, y: Floats, sums: Floats, counts: Floats) -> tuple[float, float]:
    """Fill each level's count and centred sum. Returns the overall mean and the one-way F statistic."""
    _clear(sums, counts)
    mean = 0.0
    for i in range(len(y)):
        mean += y[i]
    mean /= max(len(y), 1)
    total = 0.0
    for i in range(len(y)):
        level = cells[cell_at(work, i)]
        sums[level] += y[i] - mean
        counts[level] += 1
        total += (y[i] - mean) * (y[i] - mean)
    between, seen = 0.0, 0
    for level in range(len(sums)):
        between += sums[level] * sums[level] / max(counts[level], 1.0)
        seen += counts[level] > 0
    if total == 0 or seen < 2 or seen == len(y):
        return mean, 1.0
    return mean, between / (seen - 1) / (max(total - between, 1e-9 * total) / (len(y) - seen))


@step
def _clear(sums: Floats, counts: Floats) -> None:
    for level in range(len(sums)):
        sums[level] = counts[level] = 0.0


@step
def _sort_key(work: Workspace, score: float, top: float) -> int:
    """Scores are rounded, so that the units of y cannot decide a tie."""
    rounded = int(np.rint(min(max(score / top, -1.0), 1.0) * (1 << _FIELD))) if top > 0 else 0
    return ((rounded << _FIELD) + random_below(work.random, 1 << _FIELD)) << _FIELD


@step
def _position_of(keys: Ints, key: int) -> int:
    position, span = 0, len(keys)
    while span > 1:
        half = span >> 1
        position += half * (keys[position + half] <= key)
        span -= half
    return position


@step
def _shell_sort(keys: Ints) -> None:
    """In place, since kernels do not allocate."""
    gap = len(keys)
    while gap > 1:
        gap = gap * 5 // 11 if gap > 4 else 1
        for i in range(gap, len(keys)):
            key, j = keys[i], i
            while j >= gap and keys[j - gap] > key:
                keys[j] = keys[j - gap]
                j -= gap
            keys[j] = key
