"""Chooses the splits of one oblivious tree: one cut for each level, shared by all of that level's nodes.

A tree draws eight candidate cuts for each column, and keeps them for all its levels. One pass over a node's rows
tallies 64 candidates. Only the smaller of two children is tallied, as the larger has the rest of their parent.
At level l, node i splits into i (at or below the cut) and i + 2ˡ (above it).
"""

import numpy as np

from leafbound.constants.boosted import RoundPlan
from leafbound.learners.boosted.coding import NO_CUT, Codes, Singles
from leafbound.learners.boosted.jumps import find_jump
from leafbound.learners.boosted.workspace import STRATUM, ChainSpace, CodedRows
from leafbound.runtime.arrays import Int32s
from leafbound.runtime.kernels import step
from leafbound.trees.lanes import (
    CANDIDATES,
    LANES,
    WIDTH,
    Lanes,
    as_bits,
    as_floats,
    from_bits,
    lane_numbers,
    largest,
    load,
    splat,
    store,
    tile,
    where,
)
from leafbound.trees.randomness import random_below, random_bits

_FULL = 1 << 16  # the favour that leaves a gain as it is


@step
def choose_splits(
    table: CodedRows,
    work: ChainSpace,
    plan: RoundPlan,
    residual: Singles,
    curvature: Singles,
    dispersion: float,
    columns: Int32s,
    cuts: Codes,
) -> None:
    """Fill one tree's `columns` and `cuts`."""
    ridge = plan.least_ridge + plan.ridge * dispersion
    _draw_rows(work, plan)
    _draw_candidates(table, work)
    _tally(table, work, residual, curvature, 0, 0)
    for k in range(2):
        work.totals[0, k] = work.tallies[_slot(table, 0, len(table.cells) - 1) + k * LANES + LANES - 1]
    for level in range(plan.depth):
        nodes = 1 << level
        _draw_favour(table, work, plan)
        best, gain = _best_candidate(table, work, nodes, ridge)
        if gain == 0:
            for rest in range(level, plan.depth):
                columns[rest], cuts[rest] = 0, NO_CUT
            return
        column = table.seated[best // LANES * WIDTH + best % WIDTH]
        # Noise alone gains about two variances in each node, and a short step realises 2 × its rate of the gain.
        work.explained[column] += 2 * plan.rate * max(gain / dispersion - 2 * nodes, 0)
        if level == 0 and gain > plan.clear * dispersion:
            jump = find_jump(table, work, plan, residual, curvature, column, dispersion)
            if jump != NO_CUT:
                work.candidates[best] = jump
                _add_to_pool(table, work, column, jump)
                _tally(table, work, residual, curvature, 0, 0)
        columns[level], cuts[level] = column, work.candidates[best]
        for node in range(nodes if level + 1 < plan.depth else 0):
            _split_node(table, work, residual, curvature, node, node + nodes, column, best)


@step
def _draw_rows(work: ChainSpace, plan: RoundPlan) -> None:
    """The root: a share of the rows in a random window. A random stride picks them, as the rows are shuffled."""
    trained, rows = len(work.rows), work.rows
    start = random_below(work.random, trained)
    stop = start + min(plan.window, trained)
    phase, stride = random_bits(work.random), random_bits(work.random)
    limit, count = np.uint64(plan.share * (1 << 32)), np.uint64(0)
    for first, last in ((0, max(stop - trained, 0)), (start, min(stop, trained))):
        for row in range(np.uint64(first), np.uint64(last)):
            rows[count] = row
            phase += stride
            count += np.uint64(phase >> np.uint64(32) < limit)
    work.spans[0, 0], work.spans[0, 1] = 0, count


@step
def _draw_candidates(table: CodedRows, work: ChainSpace) -> None:
    """For each seat, one cut from each stratum of its column's pool."""
    for seat, column in enumerate(table.seated):
        bits, first = random_bits(work.random), seat // WIDTH * LANES + seat % WIDTH
        for stratum in range(CANDIDATES):
            cut = table.pool[column, stratum * STRATUM + np.int64(bits % np.uint64(STRATUM))]
            work.candidates[first + stratum * WIDTH] = cut if column >= 0 else NO_CUT
            bits //= np.uint64(STRATUM)
    # The very last lane tallies a node's total, so the last seat does without a random one of its cuts.
    work.candidates[-1 - WIDTH * random_below(work.random, CANDIDATES)] = work.candidates[-1]
    work.candidates[-1] = NO_CUT


@step
def _add_to_pool(table: CodedRows, work: ChainSpace, column: int, cut: int) -> None:
    """Let later trees draw this cut often. It takes even places only, so its stratum keeps half its other cuts."""
    pool, stratum = table.pool[column], 0
    while stratum + 1 < CANDIDATES and pool[(stratum + 1) * STRATUM + 1] <= cut:
        stratum += 1
    for _ in range(STRATUM // 2):
        pool[stratum * STRATUM + 2 * random_below(work.random, STRATUM // 2)] = cut


@step
def _draw_favour(table: CodedRows, work: ChainSpace, plan: RoundPlan) -> None:
    """Random factors on the gains let close rivals take turns. A column's seats share one."""
    for seat, column in enumerate(table.seated):
        if seat == column:
            work.favour[seat] = work.trust[column] * (_FULL - plan.jitter * random_below(work.random, _FULL))
        else:
            work.favour[seat] = work.favour[column]


@step
def _slot(table: CodedRows, node: int, block: int) -> int:
    return (node * len(table.cells) + block) * 2 * LANES


@step
def _tally(table: CodedRows, work: ChainSpace, residual: Singles, curvature: Singles, node: int, sibling: int) -> None:
    """Tally the node's rows. If it has a sibling, the lower of their two slots holds their parent, to be shared."""
    rows = work.rows[work.spans[node, 0] : work.spans[node, 1]]
    for block in range(len(table.cells)):
        # A strict comparison lets the compiler fuse each choice with its addition.
        cells, limits = table.cells[block], load(work.candidates, block * LANES) + 1
        total = weight = splat(0.0)
        for i in range(np.uint64(len(rows))):
            row = rows[i]
            below = tile(cells, row * WIDTH) < limits
            total = where(below, total + residual[row], total)
            weight = where(below, weight + curvature[row], weight)
        if sibling != node:
            parent, other = _slot(table, min(node, sibling), block), _slot(table, sibling, block)
            store(work.tallies, other, load(work.tallies, parent) - total)
            store(work.tallies, other + LANES, load(work.tallies, parent + LANES) - weight)
        store(work.tallies, _slot(table, node, block), total)
        store(work.tallies, _slot(table, node, block) + LANES, weight)


@step
def _best_candidate(table: CodedRows, work: ChainSpace, nodes: int, ridge: float) -> tuple[int, float]:
    """The candidate with the largest favoured gain, summed over the nodes, and that gain."""
    best, highest = 0, 0
    for block in range(len(table.cells)):
        gain = splat(0.0)
        for node in range(nodes):
            gain = gain + _gains(work, _slot(table, node, block), node, ridge)
        gain = where(load(work.candidates, block * LANES) < NO_CUT, gain, splat(0.0))
        gain = gain * as_floats(tile(work.favour, block * WIDTH)) * (1 / _FULL)
        # The lane's number rides in the lowest bits. The comparison drops NaN.
        top = largest((as_bits(gain) & (gain > 0.0) & -LANES) | lane_numbers())
        if top > highest | (LANES - 1):
            best, highest = block * LANES + top % LANES, top & -LANES
    return best, from_bits(highest)


@step
def _gains(work: ChainSpace, slot: int, node: int, ridge: float) -> Lanes:
    """(G_left − G H_left / H)² × (1 / (H_left + λ) + 1 / (H_right + λ)), with G the residual and H the curvature."""
    total, weight = work.totals[node, 0], max(work.totals[node, 1], np.float32(1e-6))
    left = load(work.tallies, slot + LANES)
    excess = load(work.tallies, slot) - left * (total / weight)
    balance = left * (splat(weight) - left)
    balance = where(balance > 0.0, balance, splat(0.0))  # Rounding may leave an empty side a little below zero.
    return excess * excess * (weight + 2 * ridge) / (balance + ridge * (weight + ridge))


@step
def _split_node(
    table: CodedRows,
    work: ChainSpace,
    residual: Singles,
    curvature: Singles,
    low: int,
    high: int,
    column: int,
    best: int,
) -> None:
    start, stop = work.spans[low, 0], work.spans[low, 1]
    middle = start + _partition(work, table.codes[column], work.candidates[best], start, stop)
    work.spans[low, 1], work.spans[high, 0], work.spans[high, 1] = middle, middle, stop
    for k in range(2):
        below = work.tallies[_slot(table, low, best // LANES) + k * LANES + best % LANES]
        work.totals[low, k], work.totals[high, k] = below, work.totals[low, k] - below
    smaller = low if middle - start < stop - middle else high
    _tally(table, work, residual, curvature, smaller, low + high - smaller)


@step
def _partition(work: ChainSpace, codes: Codes, cut: int, start: int, stop: int) -> int:
    """Move the rows at or below the cut to the front, in order and with no branch. Returns their number."""
    rows, spare = work.rows[start:stop], work.spare
    below = np.uint64(0)
    for i in range(np.uint64(len(rows))):
        row = rows[i]
        rows[below] = spare[i - below] = row
        below += np.uint64(codes[row] <= cut)
    for i in range(np.uint64(len(rows)) - below):
        rows[below + i] = spare[i]
    return int(np.int64(below))
