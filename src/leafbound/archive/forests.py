"""A forest in a model file. What follows from the rest is not stored, and so cannot be wrong.

Children follow from two bits a split, most thresholds from the training values, and each leaf's members
from sending the tree's estimation rows down it. A large forest alone lists those rows' leaves, since finding them
would take most of the time to load.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np

from leafbound.archive.container import Reader, Writer, check_room, require, sorted_distinct
from leafbound.runtime.arrays import Bits, Floats, Int32s, Ints, Rows, bounds_of
from leafbound.runtime.caching import cached_property
from leafbound.runtime.kernels import kernel
from leafbound.runtime.limits import check_limit
from leafbound.runtime.threads import run_all
from leafbound.trees.forest import SPLIT, Forest, Splits
from leafbound.trees.honesty import Honesty
from leafbound.trees.members import estimation_marks, listed_leaves, router, tree_groups, with_members
from leafbound.trees.sample import Sample

# The bits of a split's shape.
_LEFT_SPLITS, _RIGHT_SPLITS = 1, 2
_MOST_MEMBERS_TO_FIND = 1 << 24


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
        if len(forest.members) > _MOST_MEMBERS_TO_FIND:
            groups = tree_groups(forest)
            for trees, leaves in zip(
                groups, run_all(partial(listed_leaves, forest, self.sample.size), groups), strict=True
            ):
                file.integers(f"{name}/leaves{trees.start}", leaves)

    def read(self, file: Reader, name: str, honesty: Honesty) -> Forest:
        forest, sample = self.read_splits(file, name, honesty), self.sample
        trees, width = forest.tree_count, -(-sample.unit_count // 8)
        drawn = file.integers(f"{name}/drawn", trees * width, below=256, kind=np.uint8).reshape(trees, width)
        require(not (drawn & ~_pack(np.ones(sample.unit_count, bool))).any(), "a tree drew a row that does not exist")
        if sample.grouped:
            check_room(trees * sample.size / 2)
            drawn = np.array([_pack(_unpack(tree)[sample.unit]) for tree in drawn])
        return self._fill_leaves(file, name, forest._replace(drawn=drawn))

    def write_splits(self, file: Writer, name: str, forest: Forest) -> None:
        splits = forest.splits
        file.integers(f"{name}/split_counts", np.diff(forest.split_bounds))
        left, right = (splits["child"] >= 0).T
        shapes = left * np.uint8(_LEFT_SPLITS) + right * np.uint8(_RIGHT_SPLITS)
        file.integers(f"{name}/shapes", shapes)
        file.integers(f"{name}/columns", splits["column"])
        file.integers(f"{name}/positions", forest.positions)

        def locate(column: int) -> tuple[Ints, Floats]:
            midpoints, thresholds = self._midpoints[column], splits["threshold"][by_column[column]]
            cut = np.searchsorted(midpoints[1:-1], thresholds) + (len(midpoints) > 1)
            cut[midpoints[cut] != thresholds] = 0
            return cut, thresholds[cut == 0]

        by_column = self._by_column(splits["column"])
        cuts, others = map(np.concatenate, zip(*run_all(locate, range(len(by_column))), strict=True))
        file.integers(f"{name}/cuts", cuts)
        file.floats(f"{name}/thresholds", others)

    def read_splits(self, file: Reader, name: str, honesty: Honesty) -> Forest:
        """The trees without their rows."""
        counts = file.integers(f"{name}/split_counts", below=self.sample.size)
        require(len(counts), "a forest has no trees")
        check_limit("trees", len(counts))
        bounds = bounds_of(counts)
        shapes = file.integers(f"{name}/shapes", bounds[-1], below=4, kind=np.uint8)
        splits = np.zeros(len(shapes), SPLIT)
        require(_link_children(shapes, bounds, np.empty(counts.max(), np.int64), splits), "a tree has a wrong shape")
        self._read_cuts(file, name, splits)
        positions, halves = self._read_positions(file, name, len(counts)), honesty.structure_halves(range(len(counts)))
        no_rows = np.empty(0, np.uint32), np.zeros(1, np.int64)
        return Forest(splits, bounds, *no_rows, positions, np.empty((len(counts), 0), np.uint8), halves)

    def _fill_leaves(self, file: Reader, name: str, forest: Forest) -> Forest:
        marks = estimation_marks(forest, self.sample)
        counts = np.bitwise_count(marks).sum(axis=1, dtype=int)
        check_room(4 * counts.sum() + 16 * forest.leaf_bounds[-1] + 256 * self.sample.size + self.sample.X.nbytes)

        def listed(trees: slice) -> Ints:
            return file.integers(f"{name}/leaves{trees.start}", counts[trees].sum())

        is_listed = file.has(f"{name}/leaves0")
        forest = with_members(forest, marks, listed if is_listed else router(forest, self.sample, marks))
        require((forest.member_bounds[:-1] < forest.member_bounds[1:]).all(), "a leaf is empty")
        return forest

    def _read_cuts(self, file: Reader, name: str, splits: Splits) -> None:
        columns = file.integers(f"{name}/columns", len(splits), below=len(self._midpoints), kind=np.uint32)
        cuts = file.integers(f"{name}/cuts", len(splits), below=self.sample.size, kind=np.uint32)
        others = file.vector(f"{name}/thresholds", int((cuts == 0).sum()))
        require(np.isfinite(others).all(), "a threshold is not a number")
        bounds = bounds_of(np.bincount(columns, minlength=len(self._midpoints)))
        ordered = np.empty(len(cuts))
        for midpoints, (first, stop) in zip(self._midpoints, pairwise(bounds), strict=True):
            require(cuts[first:stop].max(initial=0) < len(midpoints), "a cut lies past its column's values")
            ordered[first:stop] = midpoints[cuts[first:stop]]
        ordered[cuts == 0] = others
        _deal_cuts(columns, ordered, bounds, splits)

    def _read_positions(self, file: Reader, name: str, trees: int) -> Int32s:
        slot_bounds = self.sample.columns.slot_bounds
        positions = file.integers(f"{name}/positions", trees * slot_bounds[-1], slot_bounds[-1]).reshape(trees, -1)
        for first, stop in pairwise(np.unique(slot_bounds)):
            order, unseen, levels = positions[:, first : stop - 1], positions[:, stop - 1], stop - 1 - first
            is_order = (np.sort(order) == np.arange(levels)).all() and unseen.max() < levels
            require(is_order, "a tree's positions are not an order of the levels")
        return positions.astype(np.int32)

    def _by_column(self, columns: Rows) -> list[Ints]:
        """For each column, the splits that cut it."""
        columns = columns.astype(np.min_scalar_type(len(self._midpoints)))  # Narrow integers sort fastest.
        return np.split(np.argsort(columns, kind="stable"), np.cumsum(np.bincount(columns))[:-1])

    @cached_property
    def _midpoints(self) -> list[Floats]:
        """For each column, entry k lies between its k-th distinct value and the next, counting from 1."""

        def midpoints(column: Floats) -> Floats:
            halves = sorted_distinct(column) / 2
            return np.concatenate([[np.nan], halves[:-1] + halves[1:]])

        return run_all(midpoints, list(self.sample.columns.spread(self.sample.X).T))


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


@kernel
def _link_children(shapes: Bits, split_bounds: Ints, pending: Ints, splits: Splits) -> bool:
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


@kernel
def _deal_cuts(columns: Rows, thresholds: Floats, upcoming: Ints, splits: Splits) -> None:
    """The thresholds are in order of column, and `upcoming` says where each column's next one is."""
    for k, column in enumerate(columns):
        splits[k]["column"], splits[k]["threshold"] = column, thresholds[upcoming[column]]
        upcoming[column] += 1


def _pack(flags: np.ndarray) -> Bits:
    return np.packbits(flags, axis=-1, bitorder="little")


def _unpack(bits: Bits) -> Bits:
    return np.unpackbits(bits, bitorder="little")
