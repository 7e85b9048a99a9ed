"""A forest in a model file. What follows from the rest is not stored, and so cannot be wrong.

Children follow from two bits a split, most thresholds from the training values, and each leaf's members
from sending the tree's estimation rows down it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy import sparse

from leafbound.archive.container import Reader, Writer, check_room, require, sorted_distinct
from leafbound.runtime.arrays import Bits, Floats, Int32s, Ints, bounds_of
from leafbound.runtime.caching import cached_property
from leafbound.runtime.kernels import kernel
from leafbound.runtime.limits import check_limit
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.forest import SPLIT, Forest, Splits
from leafbound.trees.honesty import Honesty
from leafbound.trees.routing import BLOCK, NO_LEAF, find_leaves
from leafbound.trees.sample import Sample

# The bits of a split's shape.
_LEFT_SPLITS, _RIGHT_SPLITS = 1, 2
_LEAVES_PER_BLOCK = 1 << 20


@dataclass(frozen=True, eq=False)
class ForestFormat:
    """Writes and reads the forests that were grown on one sample."""

    sample: Sample
    has_rows: ClassVar[bool] = True

    def write(self, file: Writer, name: str, forest: Forest) -> None:
        self.write_splits(file, name, forest)
        drawn = forest.drawn
        if self.sample.grouped:
            drawn = np.array([_pack(_unpack(tree)[self.sample.unit_bounds[:-1]]) for tree in drawn])
        file.integers(f"{name}/drawn", drawn)

    def read(self, file: Reader, name: str, honesty: Honesty) -> Forest:
        forest, sample = self.read_splits(file, name, honesty), self.sample
        trees, width = forest.tree_count, -(-sample.unit_count // 8)
        drawn = file.integers(f"{name}/drawn", trees * width, below=256).astype(np.uint8).reshape(trees, width)
        require(not (drawn & ~_pack(np.ones(sample.unit_count, bool))).any(), "a tree drew a row that does not exist")
        if sample.grouped:
            check_room(trees * sample.size / 2)
            drawn = np.array([_pack(_unpack(tree)[sample.unit]) for tree in drawn])
        return _fill_leaves(forest._replace(drawn=drawn), sample)

    def write_splits(self, file: Writer, name: str, forest: Forest) -> None:
        splits = forest.splits
        file.integers(f"{name}/split_counts", np.diff(forest.split_bounds))
        left, right = (splits["child"] >= 0).T
        shapes = left * np.uint8(_LEFT_SPLITS) + right * np.uint8(_RIGHT_SPLITS)
        file.integers(f"{name}/shapes", shapes)
        file.integers(f"{name}/columns", splits["column"])
        file.integers(f"{name}/positions", forest.positions)

        cuts, others = [np.empty(0, np.int64)], [np.empty(0)]
        for midpoints, which in self._by_column(splits):
            thresholds = splits["threshold"][which]
            cut = np.searchsorted(midpoints[1:-1], thresholds) + (len(midpoints) > 1)
            cuts.append(np.where(midpoints[cut] == thresholds, cut, 0))
            others.append(thresholds[cuts[-1] == 0])
        file.integers(f"{name}/cuts", np.concatenate(cuts))
        file.floats(f"{name}/thresholds", np.concatenate(others))

    def read_splits(self, file: Reader, name: str, honesty: Honesty) -> Forest:
        """The trees without their rows."""
        counts = file.integers(f"{name}/split_counts", below=self.sample.size)
        require(len(counts), "a forest has no trees")
        check_limit("trees", len(counts))
        bounds = bounds_of(counts)
        shapes = file.integers(f"{name}/shapes", bounds[-1], below=4)
        splits = np.zeros(len(shapes), SPLIT)
        require(_link_children(shapes, bounds, np.empty(counts.max(), np.int64), splits), "a tree has a wrong shape")
        splits["column"] = file.integers(f"{name}/columns", len(splits), below=len(self.sample.columns.feature))
        self._read_thresholds(file, name, splits)
        positions, halves = self._read_positions(file, name, len(counts)), honesty.structure_halves(range(len(counts)))
        no_rows = np.empty(0, np.uint32), np.zeros(1, np.int64)
        return Forest(splits, bounds, *no_rows, positions, np.empty((len(counts), 0), np.uint8), halves)

    def _read_thresholds(self, file: Reader, name: str, splits: Splits) -> None:
        cuts = file.integers(f"{name}/cuts", len(splits), below=self.sample.size)
        others = file.vector(f"{name}/thresholds", int((cuts == 0).sum()))
        require(np.isfinite(others).all(), "a threshold is not a number")
        for midpoints, which in self._by_column(splits):
            cut, cuts = cuts[: len(which)], cuts[len(which) :]
            require(cut.max() < len(midpoints), "a cut lies past its column's values")
            thresholds, count = midpoints[cut], (cut == 0).sum()
            thresholds[cut == 0], others = others[:count], others[count:]
            splits["threshold"][which] = thresholds

    def _read_positions(self, file: Reader, name: str, trees: int) -> Int32s:
        slot_bounds = self.sample.columns.slot_bounds
        positions = file.integers(f"{name}/positions", trees * slot_bounds[-1], slot_bounds[-1]).reshape(trees, -1)
        for first, stop in pairwise(np.unique(slot_bounds)):
            order, unseen, levels = positions[:, first : stop - 1], positions[:, stop - 1], stop - 1 - first
            is_order = (np.sort(order) == np.arange(levels)).all() and unseen.max() < levels
            require(is_order, "a tree's positions are not an order of the levels")
        return positions.astype(np.int32)

    def _by_column(self, splits: Splits) -> Iterator[tuple[Floats, Ints]]:
        """For each column that is cut: its midpoints, and the splits that cut it."""
        columns = splits["column"].astype(np.min_scalar_type(len(self._midpoints)))  # Narrow integers sort fastest.
        groups = np.split(np.argsort(columns, kind="stable"), np.cumsum(np.bincount(columns))[:-1])
        return ((self._midpoints[column], which) for column, which in enumerate(groups) if len(which))

    @cached_property
    def _midpoints(self) -> list[Floats]:
        """For each column, entry k lies between its k-th distinct value and the next, counting from 1."""

        def midpoints(column: Floats) -> Floats:
            halves = sorted_distinct(column) / 2
            return np.concatenate([[np.nan], halves[:-1] + halves[1:]])

        return [midpoints(column) for column in self.sample.columns.spread(self.sample.X).T]


class BareFormat(ForestFormat):
    """For a file without the training rows: a forest is its splits, and every threshold is written out."""

    has_rows = False

    def write(self, file: Writer, name: str, forest: Forest) -> None:
        self.write_splits(file, name, forest)

    def read(self, file: Reader, name: str, honesty: Honesty) -> Forest:
        return self.read_splits(file, name, honesty)

    @cached_property
    def _midpoints(self) -> list[Floats]:
        return [np.array([np.nan])] * len(self.sample.columns.feature)


def _fill_leaves(forest: Forest, sample: Sample) -> Forest:
    # Indexed by the half that grew the tree. `NO_HALF` picks the last.
    may_estimate = _pack(np.array([sample.unit % 2 == 1, sample.unit % 2 == 0, np.ones(sample.size, bool)]))
    estimation = forest.drawn & may_estimate[forest.structure_half]
    count, leaf_count = int(np.bitwise_count(estimation).sum()), int(forest.leaf_bounds[-1])
    check_room(16 * count + 16 * leaf_count)
    index = np.int32 if max(count, leaf_count) < 2**31 else np.int64
    # A tree skips the rows that it is said to have drawn.
    skipping_others, queries = forest._replace(drawn=~estimation), sample.leading()

    def route(block: slice) -> tuple[np.ndarray, Ints]:
        leaves = find_leaves(skipping_others, sample.columns, queries.take(block))
        reached = leaves != NO_LEAF
        return np.compress(reached.ravel(), leaves).astype(index), np.count_nonzero(reached, axis=1)

    size = min(BLOCK, _LEAVES_PER_BLOCK // forest.tree_count)
    leaves, counts = map(np.concatenate, zip(*run_all(route, blocks(sample.size, size, smallest=256)), strict=True))
    row_bounds = bounds_of(counts).astype(index)
    by_leaf = sparse.csr_array((np.ones(count, bool), leaves, row_bounds), (sample.size, leaf_count)).tocsc()
    forest = forest._replace(members=by_leaf.indices.astype(np.uint32), member_bounds=by_leaf.indptr.astype(np.int64))
    require(forest.occupancy.all(), "a leaf is empty")
    return forest


@kernel
def _link_children(shapes: Ints, split_bounds: Ints, pending: Ints, splits: Splits) -> bool:
    """Number the children in preorder. Returns whether each tree closes at its last split, and no sooner."""
    for tree in range(len(split_bounds) - 1):
        first, count = split_bounds[tree], split_bounds[tree + 1] - split_bounds[tree]
        leaves = depth = 0
        for split in range(count):
            pending[depth] = first + split  # Its right child is yet to come.
            depth += 1
            parent, side = first + split, 0
            while not shapes[parent] & (_RIGHT_SPLITS if side else _LEFT_SPLITS):
                splits[parent]["child"][side] = ~leaves
                leaves += 1
                if depth == 0:
                    break
                depth -= 1
                parent, side = pending[depth], 1
            closed = leaves == split + 2
            if closed != (split == count - 1):
                return False
            if not closed:
                splits[parent]["child"][side] = split + 1
    return True


def _pack(flags: np.ndarray) -> Bits:
    return np.packbits(flags, axis=-1, bitorder="little")


def _unpack(bits: Bits) -> Bits:
    return np.unpackbits(bits, bitorder="little")
