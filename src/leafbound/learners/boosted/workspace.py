"""The arrays that one chain's kernels read and write."""

from typing import NamedTuple

import numpy as np

from leafbound.constants import boosted as constants
from leafbound.learners.boosted.coding import NO_CUT, Codes, Singles
from leafbound.runtime.arrays import Floats, Int32s, Ints, Rows, Seeds
from leafbound.trees.lanes import CANDIDATES, LANES, WIDTH

# A column's pool of cuts has a stratum of this size for each candidate.
STRATUM = 64
_POOL = STRATUM * CANDIDATES
_CACHE_LINE = 64
# Only a row of next to no weight can lie this many deviations out.
_LARGEST = 1e18


class CodedRows(NamedTuple):
    """One chain's view of the sample. Its training rows come first, and its held-out rows last."""

    codes: Codes  # (columns, rows)
    top: Ints  # (columns,): the highest code
    pool: Codes  # (columns, pool): the cuts from which each tree draws its candidates
    seated: Ints  # (blocks × 8,): the column in each seat of the tallies, or -1
    cells: Codes  # (blocks, training rows × 8): the codes again, with a row's eight seats side by side
    y: Singles  # (outputs, training rows)
    weight: Singles  # (training rows,)
    offset: Singles  # (outputs,): the margin before any tree


class ChainSpace(NamedTuple):
    random: Seeds
    residual: Singles  # (outputs, training rows): w (y − μ)
    curvature: Singles  # (outputs, training rows): w V(μ)
    sketch: Singles  # (2, training rows): the residual and curvature along one direction, if there are several outputs
    rows: Rows  # the structure rows, sorted by node
    spare: Rows
    spans: Ints  # (nodes, 2): where a node's rows start and stop
    totals: Singles  # (nodes, 2): a node's residual and curvature
    tallies: Singles  # (nodes, blocks, 2, 64), flat: the same for its rows at or below each candidate
    candidates: Int32s  # (blocks, 8 candidates, 8 seats), flat
    favour: Int32s  # (blocks × 8,): a factor on each seat's gain
    trust: Floats  # (columns,): the part of that factor that is not random
    explained: Floats  # (columns,): the deviance that a column's splits have removed, in noise variances
    running: Floats  # (codes + 1, 2): running totals along one column
    leaf: Codes  # (rows,): each row's leaf in the latest tree
    sums: Floats  # (2 × leaves, 2): like `totals`, but over all training rows and for all levels
    steps: Floats  # (leaves,): the full Newton steps


def lay_out(codes: Codes, y: Floats, weight: Floats, offset: Floats) -> CodedRows:
    training = codes[:, : len(weight)]
    top = training.max(axis=1).astype(np.int64)
    seated = _seat_columns(top, len(weight))
    cells = np.empty((len(seated) // WIDTH, len(weight), WIDTH), np.uint16)
    for seat in range(WIDTH):
        cells[:, :, seat] = training[seated[seat::WIDTH]]
    return CodedRows(
        codes=codes,
        top=top,
        pool=_pool(training, top),
        seated=seated,
        cells=cells.reshape(len(cells), -1),
        y=np.ascontiguousarray(y.T.clip(-_LARGEST, _LARGEST), np.float32),
        weight=weight.astype(np.float32),
        offset=offset.astype(np.float32),
    )


def _seat_columns(top: Ints, rows: int) -> Ints:
    """The column in each seat. Each has one, and spare seats go to columns whose values have many rows each.

    Such a value may have an effect of its own, as a day or a subject does, which takes a cut on either side of it.
    """
    wanted = np.where(top * constants.ROWS_PER_VALUE <= rows, (top - 1) // CANDIDATES, 0).clip(0, WIDTH)
    queue = np.concatenate([np.flatnonzero(wanted > turn) for turn in range(WIDTH)])
    spare = -len(top) % WIDTH
    if len(queue) > spare:
        spare += WIDTH
    extra = np.resize(queue, spare) if len(queue) else np.full(spare, -1)
    return np.concatenate([np.arange(len(top)), extra])


def _pool(codes: Codes, top: Ints) -> Codes:
    """Half the cuts lie beside random rows, and so find common values. Half are evenly spread, and reach rare ones."""
    half = np.arange(_POOL // 2)
    beside_rows = codes[:, half * codes.shape[1] // len(half)] - half % 2
    spread = top[:, None] * (2 * half + 1) // _POOL
    cuts = np.hstack([beside_rows, spread]).clip(0, top[:, None] - 1)
    cuts[top == 0] = NO_CUT
    return np.sort(np.ascontiguousarray(cuts, np.uint16))


def allocate(table: CodedRows, depth: int, random: Seeds, explained: Floats) -> ChainSpace:
    (outputs, trained), blocks, leaves = table.y.shape, len(table.cells), 1 << depth
    return ChainSpace(
        random=random,
        residual=np.empty((outputs, trained), np.float32),
        curvature=np.empty((outputs, trained), np.float32),
        sketch=np.empty((2, trained), np.float32),
        rows=np.empty(trained, np.uint32),
        spare=np.empty(trained, np.uint32),
        spans=np.empty((leaves, 2), np.int64),
        totals=np.empty((leaves, 2), np.float32),
        tallies=_aligned(leaves * blocks * LANES),
        candidates=np.zeros(blocks * LANES, np.int32),
        favour=np.zeros(blocks * WIDTH, np.int32),
        trust=np.ones(len(table.codes)),
        explained=explained,
        running=np.empty((table.top.max() + 2, 2)),
        leaf=np.empty(table.codes.shape[1], np.uint16),
        sums=np.empty((2 * leaves, 2)),
        steps=np.empty(leaves),
    )


def _aligned(size: int) -> Singles:
    """A vector that straddles two cache lines takes twice as long to load or store."""
    padded = np.empty(size + _CACHE_LINE, np.float32)
    return padded[-padded.ctypes.data % _CACHE_LINE // padded.itemsize :][:size]
