"""The gain of 64 candidate cuts from one pass over a node's rows.

Each response is rescaled to the node's own range, rounded, and packed with a count of one:

    payload = response × 256 + 1

so that a single integer addition tallies both. Sums of integers are exact: cuts that part the rows
alike tie exactly, whatever the units of y.
"""

import numpy as np

from leafbound.runtime.arrays import Int32s, Rows
from leafbound.runtime.kernels import step
from leafbound.trees.lanes import Lanes, as_bits, as_floats, splat, tile
from leafbound.trees.workspace import Workspace, cell_at

_COUNT_BITS = 8
_CHUNK = (1 << _COUNT_BITS) - 1  # rows that can be added before the count overflows
_FULL = float(1 << 14)  # the largest rounded response or weight
_SMALLEST_REACH = float(np.finfo(np.float64).tiny)  # below this, 1 / reach may overflow


@step
def pack_responses(work: Workspace, rows: Rows) -> bool:
    """Fill `work.payload` and `work.totals` for these structure rows. False if their responses are equal."""
    outputs, gathered = len(work.response), work.gathered
    weights = work.payload[outputs]
    weighted = len(work.weight) > 0
    work.totals[outputs] = _pack_weights(work, rows) if weighted else len(rows)

    reach = 0.0  # Outputs share one scale, so that their gains add up.
    for k in range(outputs if outputs > 1 else 0):
        low, high = _gather(work, k, rows)
        reach = max(reach, (high - low) / 2)
    for k in range(outputs):
        low, high = _gather(work, k, rows)
        reach = max(reach, (high - low) / 2)
        if reach < _SMALLEST_REACH:
            return False
        centre, scale, payload, total = low + (high - low) / 2, 1 / reach, work.payload[k], 0
        for i in range(len(rows)):
            size = float(weights[i] >> _COUNT_BITS) if weighted else _FULL
            rounded = np.int32(np.rint((gathered[i] - centre) * scale * size))
            payload[i] = (rounded << _COUNT_BITS) + 1
            total += int(rounded)
        work.totals[k] = total
    return True


@step
def _gather(work: Workspace, output: int, rows: Rows) -> tuple[float, float]:
    """Copy one output of these rows to `work.gathered`, and return its range."""
    response, gathered = work.response[output], work.gathered
    low, high = np.inf, -np.inf
    for i in range(len(rows)):
        value = gathered[i] = response[rows[i]]
        low = value if value < low else low
        high = value if value > high else high
    return low, high


@step
def _pack_weights(work: Workspace, rows: Rows) -> float:
    """Pack the weights as the last payload. Returns their sum, with the heaviest counting one."""
    heaviest = total = 0.0
    for i in range(len(rows)):
        heaviest = max(heaviest, work.weight[rows[i]])
    for i in range(len(rows)):
        rounded = np.ceil(work.weight[rows[i]] / heaviest * _FULL)
        work.payload[len(work.response), i] = (np.int32(rounded) << _COUNT_BITS) + 1
        total += rounded
    return total / _FULL


@step
def gains(work: Workspace, cells: Int32s, single: bool, rows: Rows, cuts: Lanes, least: int) -> Lanes:
    """The bits of each cut's gain, or 0 where it leaves fewer than `least` of the rows on a side.

    With W the weight and S the response sum, W × gain = Σ_outputs (S_left W − S W_left)² / (W_left W_right).
    `cells` is a block of eight columns or, if `single`, one column that all 64 cuts apply to.
    """
    outputs, weighted = len(work.response), len(work.weight) > 0
    weight = work.totals[outputs]
    count = weight_left = squares = splat(0.0)
    for k in range(outputs - 1 + weighted, -1, -1):  # The weights come first, if there are any.
        count, total = _sum_left(work, cells, single, rows, work.payload[k], cuts)
        if k == outputs:
            weight_left = total * (1 / _FULL)
            continue
        if not weighted:
            weight_left = count
        excess = total * weight - weight_left * work.totals[k]
        squares = squares + excess * excess
    balance = weight_left * (splat(weight) - weight_left)
    return as_bits(squares / balance) & (count >= least) & (count <= len(rows) - least) & (balance > 0)


@step
def occupied(work: Workspace, cells: Int32s, single: bool, rows: Rows, cuts: Lanes, least: int) -> Lanes:
    """Which cuts leave at least `least` of the rows on each side."""
    count = splat(0)
    for i in range(len(rows)):
        count = count - (_values(work, cells, single, rows[i]) <= cuts)
    return (count >= least) & (count <= len(rows) - least)


@step
def packed_variance(work: Workspace, count: int) -> float:
    """The variance of the packed responses, summed over outputs, on the scale of `gains`."""
    outputs = len(work.response)
    squares = 0.0
    for k in range(outputs):
        mean = work.totals[k] / work.totals[outputs]
        for i in range(count):
            weight = (work.payload[outputs, i] >> _COUNT_BITS) / _FULL if len(work.weight) else 1.0
            deviation = (work.payload[k, i] >> _COUNT_BITS) - weight * mean
            squares += deviation * deviation
    return squares


@step
def _sum_left(
    work: Workspace, cells: Int32s, single: bool, rows: Rows, payload: Int32s, cuts: Lanes
) -> tuple[Lanes, Lanes]:
    """The number of rows at or below each cut, and the sum of their rounded values."""
    count = total = splat(0.0)
    for start in range(0, len(rows), _CHUNK):
        packed = splat(0)
        for i in range(np.uint64(start), np.uint64(min(start + _CHUNK, len(rows)))):
            packed = packed + ((_values(work, cells, single, rows[i]) <= cuts) & payload[i])
        count = count + as_floats(packed & _CHUNK)
        total = total + as_floats(packed >> _COUNT_BITS)
    return count, total


@step
def _values(work: Workspace, cells: Int32s, single: bool, row: int) -> Lanes:
    return splat(cells[cell_at(work, row)]) if single else tile(cells, cell_at(work, row))
