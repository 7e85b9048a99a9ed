"""From features to the 16-bit codes that trees cut.

A number's code counts the edges below it. Edges lie between neighbouring training values, so a feature's offset and
spacing do not matter. As in `trees.columns`, a feature with missing values has two columns, with missing lowest in one
and highest in the other. A category has a column for each order of its levels, and each chain has its own orders.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leafbound.runtime.arrays import Floats, Ints, read_only
from leafbound.runtime.kernels import kernel
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.columns import MISSING_HIGH, MISSING_LOW
from leafbound.trees.sample import Sample

Codes: TypeAlias = NDArray[np.uint16]
Singles: TypeAlias = NDArray[np.float32]

MOST_EDGES = (1 << 15) - 1
# No code is above this cut.
NO_CUT = (1 << 16) - 1
_CELLS_PER_TASK = 1 << 20
_ROWS_PER_SEARCH = 256


class Bins(NamedTuple):
    """The numeric columns."""

    feature: Ints  # (columns,)
    stand_in: Floats  # (columns,): what a missing value counts as
    edges: Floats  # in increasing order within a column
    edge_bounds: Ints  # column c owns edges [c] to [c + 1]


def choose_bins(sample: Sample) -> Bins:
    numeric = np.flatnonzero(sample.level_counts == 0)

    def describe(block: slice) -> list[tuple[int, float, Floats]]:
        return [(feature, *column) for feature in numeric[block] for column in _columns_of(sample.X[:, feature])]

    tasks = blocks(len(numeric), _CELLS_PER_TASK // sample.size, _CELLS_PER_TASK // sample.size + 1)
    columns = [column for described in run_all(describe, tasks) for column in described]
    return Bins(
        feature=np.array([feature for feature, _, _ in columns], np.int64),
        stand_in=np.array([stand_in for _, stand_in, _ in columns], np.float64),
        edges=np.concatenate([np.empty(0), *(edges for _, _, edges in columns)]),
        edge_bounds=np.cumsum([0, *(len(edges) for _, _, edges in columns)]),
    )


def _columns_of(values: Floats) -> list[tuple[float, Floats]]:
    """The stand-in and edges of each column of a feature."""
    ordered = np.sort(values[~np.isnan(values)])
    rises = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(rises) >= MOST_EDGES:
        rises = rises[np.linspace(0, len(rises) - 1, MOST_EDGES - 1).astype(np.int64)]
    below, above = ordered[rises], ordered[rises + 1]
    middle = below / 2 + above / 2
    edges = np.where((below <= middle) & (middle < above), middle, below)
    if len(ordered) == len(values):
        return [(ordered[len(ordered) // 2], edges)]
    return [(MISSING_LOW, np.append(MISSING_LOW, edges)), (np.inf, np.append(edges, MISSING_HIGH))]


def code_sample(bins: Bins, X: Floats) -> Codes:
    """(columns, rows)."""

    def code(block: slice) -> Codes:
        codes = np.empty((len(bins.feature), block.stop - block.start), np.uint16)
        code_numbers(bins, read_only(X[block]), np.empty(_ROWS_PER_SEARCH), codes)
        return codes

    return np.hstack(run_all(code, blocks(len(X), _CELLS_PER_TASK // X.shape[1], _ROWS_PER_SEARCH)))


@kernel
def code_numbers(bins: Bins, X: Floats, values: Floats, codes: Codes) -> None:
    """Fill the first columns of `codes`, which is (columns, rows or more). `values` is scratch space.

    Many rows take each step of a binary search together, so that none waits for memory or mispredicts a branch.
    """
    for first in range(0, len(X), len(values)):
        count = np.uint64(min(len(values), len(X) - first))
        for column in range(len(bins.feature)):
            edges = bins.edges[bins.edge_bounds[column] : bins.edge_bounds[column + 1]]
            below = codes[column, first:]
            for i in range(count):
                value = X[np.uint64(first) + i, bins.feature[column]]
                values[i] = bins.stand_in[column] if np.isnan(value) else value
                below[i] = 0
            span = len(edges)
            while span > 0:
                half = (span + 1) >> 1
                probes = edges[half - 1 :]
                for i in range(count):
                    below[i] += half * (probes[below[i]] < values[i])
                span -= half


def keep_used_edges(bins: Bins, columns: NDArray[np.int32], cuts: Codes) -> tuple[Bins, Codes]:
    """Bins without the edges that no split uses, which makes searches shorter, and the same cuts in their codes."""
    numeric = (columns < len(bins.feature)) & (cuts != NO_CUT)
    used, place = np.unique(bins.edge_bounds[columns[numeric]] + cuts[numeric], return_inverse=True)
    bounds = np.searchsorted(used, bins.edge_bounds)
    recoded = cuts.copy()
    recoded[numeric] = place - bounds[columns[numeric]]
    return bins._replace(edges=bins.edges[used], edge_bounds=bounds), recoded
