"""Which rows grow a tree, and which fill its leaves."""

from enum import IntEnum

import numpy as np

from leafbound.runtime.arrays import Bits, Ints, Rows, Seeds
from leafbound.runtime.kernels import step
from leafbound.trees.randomness import random_below
from leafbound.trees.workspace import TreeInputs

NO_HALF = -1


class Honesty(IntEnum):
    SWAPPED = 0  # the two halves trade roles from one tree to the next
    SINGLE = 1  # the even units grow every tree, so no estimation response touches any weight
    UNSPLIT = 2  # the partition ignores y, so all rows estimate

    def structure_halves(self, trees: range) -> Ints:
        """For each tree, the half that grows it: 0 for the even units, 1 for the odd, or `NO_HALF`."""
        if self is Honesty.SWAPPED:
            return np.arange(trees.start, trees.stop) % 2
        return np.full(len(trees), 0 if self is Honesty.SINGLE else NO_HALF)


@step
def draw_rows(inputs: TreeInputs, first: int, stride: int, random: Seeds, rows: Rows, drawn: Bits) -> int:
    """Draw a share of the units `first`, `first + stride`, ... without replacement, sparing the held-out.

    Their rows are written to `rows` in order and marked in `drawn`. Returns how many rows there are.
    """
    unit_bounds, (gap_start, gap_stop) = inputs.unit_bounds, inputs.held_out
    units = len(unit_bounds) - 1
    open_units = units - (gap_stop - gap_start)
    remaining = (open_units - first + stride - 1) // stride
    wanted = min(max(int(inputs.share * remaining + 0.5), 1), remaining)
    single_rows = unit_bounds[units] == units
    count = 0
    for place in range(first, open_units, stride):
        unit = place if place < gap_start else place + gap_stop - gap_start
        take = random_below(random, remaining) < wanted
        wanted -= take
        remaining -= 1
        if single_rows:  # Written without a branch on `take`, which no CPU can predict.
            rows[count] = unit
            count += take
        elif take:
            for row in range(unit_bounds[unit], unit_bounds[unit + 1]):
                rows[count] = row
                count += 1
    for i in range(count):
        drawn[rows[i] >> 3] |= 1 << (rows[i] & 7)
    return count
