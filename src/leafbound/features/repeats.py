"""Rows that are copies of others. One copy predicts another perfectly, so they must be drawn together.

Rows of few distinct values are also equal by chance, and new rows will be equal to them too. Those stay independent.
"""

import numpy as np
from numpy.typing import NDArray

from leafbound.runtime.arrays import Floats, Ints, read_only
from leafbound.runtime.kernels import kernel

Hashes = NDArray[np.uint64]

# Fewer repeats than this share of the rows cannot flatter a fit by much.
_NOTICEABLE = 0.02
_FEWEST_UNITS, _SMALL_CELL, _ROWS_FOR_CHANCE = 30, 20, 4096
# Chance counts as ruled out where it falls short by this factor.
_BEYOND_CHANCE = 10
_MOST_SEEN = 0.1


def row_hashes(X: Floats) -> Hashes:
    hashes = np.empty(len(X), np.uint64)
    _hash_rows(read_only(X).view(np.uint64), hashes)
    return hashes


def find_repeats(X: Floats, y: Floats) -> Ints | None:
    """A label for each row that its copies share. None if no more rows repeat than chance explains."""
    by_x, by_y = row_hashes(X), row_hashes(y)
    by_row = _joined(by_x, by_y)
    if len(counts := _counts(by_row)) > (1 - _NOTICEABLE) * len(X):
        return None
    copies = _usual_copies(counts)
    labels = _in_even_lots(by_row, copies) if copies else _uneven_copies(X, by_x, by_y, by_row)
    return labels if labels is not None and len(_counts(labels)) <= (1 - _NOTICEABLE) * len(X) else None


def are_seen(X: Floats, y: Floats, old_X: Floats, old_y: Floats) -> bool:
    """Whether many rows are among the old ones, beyond the share of those that repeat one another."""
    new, old = (_joined(row_hashes(a), row_hashes(b)) for a, b in ((X, y), (old_X, old_y)))
    return bool(np.isin(new, old).mean() - 1 + np.count_nonzero(_counts(old) == 1) / len(old) > _MOST_SEEN)


def _joined(by_x: Hashes, by_y: Hashes) -> Hashes:
    return by_x * np.uint64(3) + by_y


def _usual_copies(counts: Ints) -> int:
    """k if many rows occur exactly k times, or else 0. By chance, about as many would occur k ± 1 times."""
    frequency = np.bincount(counts, minlength=counts.max() + 2)
    spikes = frequency[2:-1] * (frequency[2:-1] >= _FEWEST_UNITS + _BEYOND_CHANCE * frequency[3:])
    spikes[1:] *= spikes[1:] > _BEYOND_CHANCE * frequency[2:-2]
    # Pairs are also the commonest ties by chance, but then single rows are commoner still.
    spikes[:1] *= spikes[:1] > frequency[1]
    return int(spikes.argmax()) + 2 if spikes.any() else 0


def _in_even_lots(by_row: Hashes, copies: int) -> Ints:
    """A row that occurs a multiple of so many times is that multiple of units."""
    _, row, counts = np.unique(by_row, return_inverse=True, return_counts=True)
    first, place = (np.cumsum(counts) - counts)[row], np.argsort(np.argsort(row, kind="stable"))
    return np.where(counts[row] % copies == 0, place - (place - first) % copies, place)


def _uneven_copies(X: Floats, by_x: Hashes, by_y: Hashes, by_row: Hashes) -> Ints | None:
    """The features repeat far more than their columns would apart, and where they do, so does the response.

    A unit is then all the rows with those features. Parting them by the response would teach the opposite of it.
    """
    some = X[:: len(X) // _ROWS_FOR_CHANCE + 1]
    distinct, cells = some[np.unique(row_hashes(some), return_index=True)[1]], _counts(by_x)
    by_chance = np.prod([_tie_chance(_counts(x.view(np.uint64))) for x in distinct.T])
    if len(cells) < _FEWEST_UNITS or _tie_chance(cells) <= _BEYOND_CHANCE * by_chance:
        return None
    _, first, cell, sizes = np.unique(by_x, return_index=True, return_inverse=True, return_counts=True)
    _, row, counts = np.unique(by_row, return_inverse=True, return_counts=True)
    # Each row that shares its features counts once, so that a few large cells do not decide.
    shared = sizes[cell] > 1
    if np.mean((counts[row][shared] - 1) / (sizes[cell][shared] - 1)) <= (1 + _tie_chance(_counts(by_y[first]))) / 2:
        return None
    most_copies = np.zeros(len(sizes), np.int64)
    np.maximum.at(most_copies, cell, counts[row])
    is_pure = (most_copies == sizes) & (sizes * _FEWEST_UNITS <= len(X))
    is_unit = (most_copies > 1) & ((sizes <= _SMALL_CELL) | is_pure)
    return np.where(is_unit[cell], first[cell], np.arange(len(X)))


def _counts(values: np.ndarray) -> Ints:
    """How often each distinct value occurs. A sort is several times as fast as `np.unique` is on integers."""
    ordered = np.sort(values)
    return np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])))


def _tie_chance(counts: Ints) -> float:
    """That two different rows have the same value, from how often each value occurs."""
    return float(counts @ (counts - 1) / (counts.sum() * (counts.sum() - 1) or 1))


@kernel
def _hash_rows(bits: Hashes, hashes: Hashes) -> None:
    for row in range(len(bits)):
        total = np.uint64(0)
        for j in range(bits.shape[1]):
            # The shift carries a float's high bits down, and the odd multiplier spreads them up again.
            total = (total ^ bits[row, j] ^ (bits[row, j] >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            total ^= total >> np.uint64(29)
        hashes[row] = total
