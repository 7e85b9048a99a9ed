"""The way up a tree, for answers that need a leaf's ancestors."""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Int32s
from leafbound.runtime.kernels import kernel
from leafbound.trees.forest import Forest

NO_PARENT = -1


class Ancestry(NamedTuple):
    """Splits and leaves are numbered through the whole forest."""

    leaf_parent: Int32s  # (leaves,)
    split_parent: Int32s  # (splits,)
    leaf_range: Int32s  # (splits, 3): a split's first leaf, its right side's first leaf, and one past its last


def find_ancestry(forest: Forest) -> Ancestry:
    splits = len(forest.splits)
    ancestry = Ancestry(
        np.full(splits + forest.tree_count, NO_PARENT, np.int32),
        np.full(splits, NO_PARENT, np.int32),
        np.empty((splits, 3), np.int32),
    )
    _link(forest, ancestry)
    return ancestry


@kernel
def _link(forest: Forest, ancestry: Ancestry) -> None:
    for tree in range(len(forest.structure_half)):
        base = forest.split_bounds[tree]
        for split in range(forest.split_bounds[tree + 1] - 1, base - 1, -1):  # Children come after their parent.
            for side in range(2):
                child = forest.splits[split]["child"][side]
                if child < 0:
                    first = base + tree + ~child
                    stop = first + 1
                    ancestry.leaf_parent[first] = split
                else:
                    first, stop = ancestry.leaf_range[base + child, 0], ancestry.leaf_range[base + child, 2]
                    ancestry.split_parent[base + child] = split
                ancestry.leaf_range[split, side], ancestry.leaf_range[split, side + 1] = first, stop
