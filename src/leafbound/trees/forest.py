"""A grown forest, as flat arrays.

Within a tree, splits are numbered in preorder and leaves from left to right. A child that is a leaf is
stored as the complement of its number:

        split 0            child = [1, ~2]
        /     \\
    split 1   leaf 2       child = [~0, ~1]
    /     \\
  leaf 0  leaf 1

A tree has one leaf more than it has splits, so tree t's first leaf, counted through the whole forest, is
`split_bounds[t] + t`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafbound.runtime.arrays import Bits, Floats, Int32s, Ints, Rows
from leafbound.runtime.kernels import step

# A row goes to child[1] if its value in `column` is above `threshold`.
SPLIT = np.dtype([("threshold", np.float64), ("column", np.uint32), ("child", np.int32, 2)], align=True)
Splits = NDArray[np.void]


class Forest(NamedTuple):
    splits: Splits
    split_bounds: Ints  # tree t owns splits [t] to [t + 1]
    members: Rows  # the estimation rows of each leaf, in increasing order
    member_bounds: Ints  # leaf l owns members [l] to [l + 1]
    positions: Int32s  # (trees, slots): where each category level stands in each tree's order
    drawn: Bits  # (trees, rows / 8): the rows that a tree used in either role, lowest bit first
    structure_half: Ints  # (trees,): see Honesty.structure_halves

    @property
    def tree_count(self) -> int:
        return len(self.structure_half)

    @property
    def leaf_bounds(self) -> Ints:
        """Tree t owns leaves [t] to [t + 1]."""
        return self.split_bounds + np.arange(self.tree_count + 1)

    @property
    def occupancy(self) -> Ints:
        """The number of estimation rows in each leaf."""
        return np.diff(self.member_bounds)

    def first_trees(self, count: int) -> "Forest":
        """A view of the first trees, or of all if there are no more than that."""
        count = min(count, self.tree_count)
        member_bounds = self.member_bounds[: self.leaf_bounds[count] + 1]
        return self.bare(slice(0, count))._replace(
            members=self.members[: member_bounds[-1]], member_bounds=member_bounds
        )

    def bare(self, trees: slice) -> "Forest":
        """A view of these trees, without their leaves' members."""
        bounds = self.split_bounds[trees.start : trees.stop + 1]
        return Forest(
            splits=self.splits[bounds[0] : bounds[-1]],
            split_bounds=bounds - bounds[0],
            members=self.members[:0],
            member_bounds=self.member_bounds[:1],
            positions=self.positions[trees],
            drawn=self.drawn[trees],
            structure_half=self.structure_half[trees],
        )


def join_forests(parts: Sequence[Forest]) -> Forest:
    """One forest with the trees of all the parts, which share a sample."""
    return Forest(
        splits=np.concatenate([part.splits.view(np.uint8) for part in parts]).view(SPLIT),
        split_bounds=_join_bounds([part.split_bounds for part in parts]),
        members=np.concatenate([part.members for part in parts]),
        member_bounds=_join_bounds([part.member_bounds for part in parts]),
        positions=np.concatenate([part.positions for part in parts]),
        drawn=np.concatenate([part.drawn for part in parts]),
        structure_half=np.concatenate([part.structure_half for part in parts]),
    )


def _join_bounds(parts: list[Ints]) -> Ints:
    joined = np.zeros(sum(len(part) - 1 for part in parts) + 1, np.int64)
    end = 0
    for part in parts:
        np.add(part, joined[end], out=joined[end : end + len(part)])
        end += len(part) - 1
    return joined


@step
def count_below(ordered: Rows | Ints | Floats, value: float) -> int:
    """How many of the increasing entries are below `value`."""
    low, high = 0, len(ordered) if len(ordered) and ordered[0] < value else 0
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low
