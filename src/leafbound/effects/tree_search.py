"""The small tree whose leaves' best actions earn the most.

Depth two is searched exhaustively, from a histogram for each pair of features. A third level keeps that root, and
searches each side in the same way. So the work is bounded: rows × features², and no more for finer values.
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Ints


class Split(NamedTuple):
    """Rows whose bin in `column` is above `cut` go to the second side. A leaf is its action."""

    column: int
    cut: int
    sides: "tuple[Tree, Tree]"


Tree = Split | int


class Search(NamedTuple):
    bins: Ints  # (columns, rows)
    rewards: Floats  # (rows, actions)
    price: float  # of each split
    fewest_rows: int

    def best(self, depth: int) -> Tree:
        totals = self.rewards.sum(axis=0)
        value, column, cut = -np.inf, 0, 0
        for first in range(len(self.bins) if depth else 0):
            values = self._after_each_cut(first, look_ahead=depth > 1)
            if values.max() > value:
                value, column, cut = values.max(), first, int(values.argmax())
        if value <= totals.max():
            return int(totals.argmax())
        is_above = self.bins[column] > cut
        low, high = (
            self._replace(bins=self.bins[:, side], rewards=self.rewards[side]) for side in (~is_above, is_above)
        )
        sides = low.best(depth - 1), high.best(depth - 1)
        return sides[0] if isinstance(sides[0], int) and sides[0] == sides[1] else Split(column, cut, sides)

    def _after_each_cut(self, first: int, look_ahead: bool) -> Floats:
        """The net value of each cut of one column, where each side takes its best action, or its best further cut."""
        below = self._running(first, first)[:, -1]
        sides = [self._value(below), self._value(below[-1] - below)]
        for second in range(len(self.bins) if look_ahead else 0):
            both = self._running(first, second)
            for k, side in enumerate((both, both[-1] - both)):
                cut = self._value(side) + self._value(side[:, -1:] - side) - self.price
                sides[k] = np.maximum(sides[k], cut.max(axis=1))
        return sides[0] + sides[1] - self.price

    def _running(self, first: int, second: int) -> Floats:
        """The count, and then each action's reward, of the rows up to each pair of bins."""
        size = int(self.bins.max()) + 1
        cells = self.bins[first] * size + self.bins[second]
        sums = [np.bincount(cells, each, size * size) for each in (None, *self.rewards.T)]
        return np.stack(sums, axis=-1).reshape(size, size, -1).cumsum(axis=0).cumsum(axis=1)

    def _value(self, sums: Floats) -> Floats:
        return np.where(sums[..., 0] >= self.fewest_rows, sums[..., 1:].max(axis=-1), -np.inf)


def leaf_of(tree: Tree, bins: Ints) -> Ints:
    """Each row's leaf, numbered from 0 in the order in which the tree is read."""
    if isinstance(tree, int):
        return np.zeros(bins.shape[1], np.int64)
    low, high = (leaf_of(side, bins) for side in tree.sides)
    return np.where(bins[tree.column] > tree.cut, len(paths(tree.sides[0])) + high, low)


def paths(tree: Tree) -> list[tuple[list[tuple[int, int, bool]], int]]:
    """For each leaf: the column, cut and side of each step to it, and its action."""
    if isinstance(tree, int):
        return [([], tree)]
    return [
        ([(tree.column, tree.cut, bool(is_above)), *steps], action)
        for is_above, side in enumerate(tree.sides)
        for steps, action in paths(side)
    ]
