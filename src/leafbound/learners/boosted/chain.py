"""One chain while it grows. It learns from the units outside its fold, and is judged on those inside."""

import threading
from typing import NamedTuple

import numpy as np

from leafbound.constants import boosted as constants
from leafbound.constants.boosted import RoundPlan
from leafbound.learners.boosted.coding import Codes
from leafbound.learners.boosted.descent import descend
from leafbound.learners.boosted.levels import Ordering, rank_levels
from leafbound.learners.boosted.oblivious import empty_trees
from leafbound.learners.boosted.workspace import allocate, lay_out
from leafbound.learners.links import Link
from leafbound.runtime.arrays import Floats, Ints, Seeds
from leafbound.trees.sample import Sample

# A class that a chain never sees counts as this many rows.
_ABSENT_CLASS = 0.1
_ROWS_FOR_COMPONENTS = 5_000


class Response(NamedTuple):
    """A chain's training responses, near 1 in size, as 32 bits need. The margin is `start + scale ×` the steps."""

    y: Floats  # (training rows, outputs)
    offset: Floats  # the margin of `y` before any tree
    start: Floats
    scale: Floats


class Chain:
    def __init__(self, sample: Sample, y: Floats, link: Link, numbers: Codes, fold: slice, random: Seeds) -> None:
        """`numbers` holds the codes of the sample's numeric columns, and `fold` is the rows to hold out."""
        order = np.roll(np.arange(sample.size), -fold.stop)
        training = order[: sample.size - (fold.stop - fold.start)]
        weight = _effective_weights(sample.row_weights[training])
        response = _standardise(y[training], weight, link)
        self.fold, self._turn = fold, threading.Lock()
        self.start, self.scale = response.start, response.scale
        self.orderings = _order_categories(sample, order, weight, response.y, link)
        codes = np.vstack([np.roll(numbers, -fold.stop, axis=1), *(column.codes for column in self.orderings)])
        self._table = lay_out(codes, response.y, weight, response.offset)
        self._work = allocate(self._table, 1, random, np.zeros(len(codes)))
        self._sums = np.zeros((y.shape[1], sample.size), np.float32)
        self.rounds = [empty_trees(0, 1, y.shape[1])]
        self.keep()

    @property
    def cell_count(self) -> int:
        return self._table.codes.size + self._sums.size

    def extend(self, plan: RoundPlan, trees: int) -> None:
        """Add trees. Equal calls from several threads take turns, so their order does not matter."""
        with self._turn:
            if len(self._work.steps) < 1 << plan.depth:
                self._work = allocate(self._table, plan.depth, self._work.random, self._work.explained)
            self._work.trust[:] = 1 - constants.DOUBT / (1 + self._work.explained / constants.PROOF)
            self.rounds.append(empty_trees(trees, plan.depth, len(self._sums)))
            descend(self._table, self._work, plan, self._sums, self.rounds[-1])

    def keep(self) -> None:
        """Mark the state to which `undo` returns."""
        self._kept_rounds, self._kept_sums = len(self.rounds), self._sums.copy()

    def undo(self) -> None:
        del self.rounds[self._kept_rounds :]
        self._sums[:] = self._kept_sums

    def held_out_margin(self) -> Floats:
        """(held-out rows, outputs)."""
        return self.start + self.scale * np.ascontiguousarray(self._sums[:, len(self._table.weight) :].T)


def _effective_weights(weight: Floats) -> Floats:
    """Weights that add up to the effective number of rows, (Σw)² / Σw², so that a ridge counts in rows."""
    weight = weight / weight.max()
    return weight * (weight.sum() / (weight**2).sum())


def _standardise(y: Floats, weight: Floats, link: Link) -> Response:
    # Rounding must not move the mean of a constant.
    mean = np.average(y, axis=0, weights=weight).clip(y.min(axis=0), y.max(axis=0))
    if link is Link.SOFTMAX:  # A class may have all its rows in the fold.
        mean = np.maximum(mean, _ABSENT_CLASS / weight.sum())
    start, zeros, ones = link.margin(mean), np.zeros_like(mean), np.ones_like(mean)
    if link is Link.IDENTITY:
        deviation = np.sqrt(np.average((y - mean) ** 2, axis=0, weights=weight))
        scale = np.where(deviation > 0, deviation, 1.0)
        return Response((y - mean) / scale, zeros, start, scale)
    if link is Link.LOG:
        return Response(np.divide(y, mean, out=np.ones_like(y), where=mean > 0), zeros, start, ones)
    return Response(y, start, start, ones)


def _order_categories(sample: Sample, order: Ints, weight: Floats, y: Floats, link: Link) -> list[Ordering]:
    """Levels are ordered along the leading principal components of y."""
    if not sample.level_counts.any():
        return []
    scores = y - np.average(y, axis=0, weights=weight)
    if y.shape[1] > 1:
        some = (scores * np.sqrt(weight)[:, None])[:_ROWS_FOR_COMPONENTS]
        axes = np.linalg.eigh(np.einsum("ij,ik->jk", some, some))[1]
        rank = y.shape[1] - (link is Link.SOFTMAX)
        scores = np.einsum("ij,jk->ik", scores, axes[:, -min(rank, constants.LEVEL_COMPONENTS) :])
    unit = sample.unit[order[: len(y)]]
    return [
        column
        for feature, count in enumerate(sample.level_counts)
        if count
        for column in rank_levels(feature, sample.X[order, feature].astype(np.int64), count, unit, weight, scores.T)
    ]
