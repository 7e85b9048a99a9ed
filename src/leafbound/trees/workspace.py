"""What the grower reads, and the memory in which one thread grows its trees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafbound.runtime.arrays import Floats, Int32s, Ints, Rows, Seeds
from leafbound.runtime.kernels import step, view
from leafbound.trees.columns import Ranks
from leafbound.trees.lanes import WIDTH

# A tree with more outputs than this splits on this many random combinations of them.
MOST_OUTPUTS = 8


class TreeInputs(NamedTuple):
    """The data and settings that all trees share."""

    ranks: Ranks
    y: Floats  # (rows, outputs)
    weight: Floats  # (rows,), or empty
    unit_bounds: Ints
    held_out: tuple[int, int]  # a range of units that no tree draws
    occupancy: int  # m
    share: float  # of the units in each role
    tried_columns: int  # at each node
    standardise: bool  # whether outputs have different units


class Node(NamedTuple):
    """A node's structure rows and estimation rows, as ranges of `Workspace.rows`."""

    structure_start: int
    structure_stop: int
    estimation_start: int
    estimation_stop: int


class Workspace(NamedTuple):
    """One tree's copy of its rows: the structure rows first, then the estimation rows.

    No estimation response is ever copied here, so no rule can see one.
    """

    random: Seeds  # (1,)
    source: Rows  # each copied row's number in the sample
    cells: Int32s  # laid out as Ranks.cells, with categories as positions in this tree's order
    width: int
    response: Floats  # (outputs, structure rows)
    weight: Floats  # (structure rows,), or empty
    rows: Rows  # the copied rows, arranged node by node
    left: Rows  # the two sides of the last trial partition
    right: Rows
    payload: Int32s  # (outputs + 1, rows): the node's responses and weights as integers
    totals: NDArray[np.float32]  # (outputs + 1,): their sums
    gathered: Floats  # (rows,)
    columns: Ints  # a permutation of the columns, from which a node draws those it tries
    tried: Int32s  # (blocks × 8,): -1 in the lanes that this node tries
    doubt: Int32s  # likewise: what a small node takes off the bits of a gain
    level_sums: Floats  # (3, slots)
    level_keys: Ints  # (slots,)
    pending: Ints  # the stack of nodes: a Node, then the link from its parent


def allocate_workspace(inputs: TreeInputs, most_leaves: int) -> Workspace:
    rows, outputs = len(inputs.y), min(inputs.y.shape[1], MOST_OUTPUTS)
    ranks = inputs.ranks
    slots = int(ranks.slot_bounds[-1])
    return Workspace(
        random=np.empty(1, np.uint64),
        source=np.empty(rows + 1, np.uint32),
        cells=np.empty_like(ranks.cells),
        width=ranks.width,
        response=np.empty((outputs, rows)),
        weight=np.empty(len(inputs.weight)),
        rows=np.empty(rows, np.uint32),
        left=np.empty(rows, np.uint32),
        right=np.empty(rows, np.uint32),
        payload=np.empty((outputs + 1, rows), np.int32),
        totals=np.empty(outputs + 1, np.float32),
        gathered=np.empty(rows),
        columns=np.empty(len(ranks.distinct), np.int64),
        tried=np.zeros(len(ranks.cells) * WIDTH, np.int32),
        doubt=np.empty(len(ranks.cells) * WIDTH, np.int32),
        level_sums=np.empty((3, slots)),
        level_keys=np.empty(slots, np.int64),
        pending=np.empty((most_leaves + 1, 5), np.int64),
    )


@view
def column_cells(work: Workspace, column: int) -> Int32s:
    """One column of the copied rows. Row i is at `i * work.width`."""
    block = np.uint32(column) // np.uint32(work.width)
    return work.cells[block][column - block * work.width :]


@step
def lane_of(work: Workspace, column: int) -> int:
    """A column's place in `tried` and `doubt`."""
    return column // work.width * WIDTH + column % work.width


@step
def cell_at(work: Workspace, row: int) -> np.uint64:
    """Where a row begins in a block of cells."""
    return np.uint64(row) * np.uint64(work.width)


@step
def partition_rows(work: Workspace, start: int, stop: int, column: int, cut: int) -> int:
    """Sort a range of rows into `work.left` and `work.right`, keeping their order. Returns the left count."""
    cells, rows, left, right = column_cells(work, column), work.rows[start:stop], work.left, work.right
    count = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        left[count] = right[np.uint64(i) - count] = row  # Both, to spare a branch that cannot be predicted.
        count += np.uint64(cells[cell_at(work, row)] <= cut)
    return int(np.int64(count))


@step
def value_at(ranks: Ranks, column: int, rank: int) -> float:
    """The number that has this rank or, in a category, the position itself."""
    is_category = ranks.slot_bounds[column + 1] > ranks.slot_bounds[column]
    return float(rank) if is_category else ranks.distinct[column, rank]


@step
def threshold_after(ranks: Ranks, column: int, rank: int) -> float:
    """Midway between the value at this rank and the next."""
    low, high = value_at(ranks, column, rank), value_at(ranks, column, rank + 1)
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low
