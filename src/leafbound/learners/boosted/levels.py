"""Orders of a category's levels: by their mean response, and by how common they are.

A rare level's mean would give a training row's own response away. So such a row is coded by the mean over earlier
units only, as in CatBoost's ordered target statistics. Held-out and new rows are coded by all the training rows.
"""

from typing import NamedTuple

import numpy as np

from leafbound.constants import boosted as constants
from leafbound.learners.boosted.coding import MOST_EDGES, Codes
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.runtime.kernels import step


class Levels(NamedTuple):
    """The categorical columns, which follow the numeric ones."""

    feature: Ints  # (columns,)
    slot_bounds: Ints  # column c owns slots [c] to [c + 1]: one for each level, then one for unseen levels
    tables: Codes  # (chains, slots)


class Ordering(NamedTuple):
    """One column of one chain."""

    feature: int
    table: Codes  # the code of each level, then that of an unseen one
    codes: Codes  # (rows,)


class _Runs(NamedTuple):
    """The training rows sorted by level, and within a level by unit."""

    order: Ints
    level: Ints
    level_start: Ints  # for each position, where its level starts
    unit_start: Ints  # and where its unit starts within that level

    def sums(self, values: Floats, count: int) -> tuple[Floats, Floats]:
        """The sum for each level, and for each position the sum over its level's earlier units."""
        running = np.append(0.0, np.cumsum(values[self.order]))
        earlier = running[self.unit_start] - running[self.level_start]
        return np.bincount(self.level, values[self.order], count + 1).astype(np.float64), earlier


def rank_levels(feature: int, level: Ints, count: int, unit: Ints, weight: Floats, scores: Floats) -> list[Ordering]:
    """The columns of a category. `level` covers all rows; the rest cover the training rows, which come first.

    `scores` is (directions, rows): the response along a few directions, each with mean zero.
    """
    if count <= 2:
        table = np.arange(count + 1, dtype=np.uint16)
        return [Ordering(feature, table, table[level])]
    runs = _sort_into_runs(level[: len(unit)], unit)
    units = np.bincount(runs.level[runs.unit_start == np.arange(len(unit))], minlength=count + 1)
    masses, earlier_masses = runs.sums(weight, count)
    orderings = []
    for score in scores:
        totals, earlier_totals = runs.sums(weight * score, count)
        ratio = _noise_to_signal(totals, masses, (weight * score**2).sum(), len(unit))
        rare = units[runs.level] < np.clip(constants.RELIABLE * ratio, *constants.RARE_LEVEL)
        prior = np.clip(ratio, *constants.LEVEL_PRIOR)
        ranks = _ranks(np.append(totals, earlier_totals[rare]) / (np.append(masses, earlier_masses[rare]) + prior))
        table, codes = ranks[: count + 1], ranks[level]
        codes[runs.order[rare]] = ranks[count + 1 :]
        orderings.append(Ordering(feature, table, codes))
    # Ties are broken, so that this order tells all levels apart without a look at y.
    table = _ranks(units + np.arange(count + 1) / (count + 1))
    orderings.append(Ordering(feature, table, table[level]))
    return orderings


def join_orderings(chains: list[list[Ordering]]) -> Levels:
    return Levels(
        feature=np.array([column.feature for column in chains[0]], np.int64),
        slot_bounds=np.cumsum([0, *(len(column.table) for column in chains[0])]),
        tables=np.array([np.concatenate([np.empty(0, np.uint16), *(c.table for c in chain)]) for chain in chains]),
    )


@step
def code_levels(levels: Levels, chain: int, X: Floats, codes: Codes) -> None:
    """Fill the last columns of `codes`, which is (columns, rows or more). Whatever is not a level is unseen."""
    for column in range(len(levels.feature)):
        table = levels.tables[chain, levels.slot_bounds[column] : levels.slot_bounds[column + 1]]
        unseen, out = len(table) - 1, codes[len(codes) - len(levels.feature) + column]
        for row in range(len(X)):
            level = X[row, levels.feature[column]]
            out[row] = table[int(level) if 0 <= level < unseen else unseen]


def _sort_into_runs(level: Ints, unit: Ints) -> _Runs:
    order = np.argsort(level, kind="stable")
    level_starts = np.diff(level[order], prepend=-1) != 0
    unit_starts = level_starts | (np.diff(unit[order], prepend=-1) != 0)
    return _Runs(order, level[order], _latest(level_starts), _latest(unit_starts))


def _noise_to_signal(totals: Floats, masses: Floats, squares: float, rows: int) -> float:
    """σ² / τ², the variance within levels over that between them, by a one-way analysis of variance."""
    seen = masses > 0
    levels, between = seen.sum(), (totals[seen] ** 2 / masses[seen]).sum()
    within = max(squares - between, 0.0) / max(rows - levels, 1)
    excess = between - (levels - 1) * within
    return within * (masses.sum() - (masses**2).sum() / masses.sum()) / excess if excess > 0 else np.inf


def _latest(starts: Bools) -> Ints:
    """For each position, the last one up to it at which a run starts."""
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def _ranks(values: Floats) -> Codes:
    distinct, rank = np.unique(values, return_inverse=True)
    return (rank * min(1.0, MOST_EDGES / len(distinct))).astype(np.uint16)
