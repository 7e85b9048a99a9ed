"""From features to the columns that trees cut.

Every cut asks whether a column is above a threshold. A numeric feature with missing values therefore has
two columns: in its own, missing is below every number, and in its twin, above. Choosing the column
chooses the side for the missing rows. A category's column holds slots in each tree's own order of levels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Bools, Floats, Int32s, Ints, read_only
from leafbound.runtime.caching import cached_property
from leafbound.runtime.kernels import kernel
from leafbound.runtime.threads import run_all
from leafbound.trees.lanes import WIDTH

MISSING_HIGH = float(np.finfo(np.float64).max)
MISSING_LOW = -MISSING_HIGH
_CELLS_FOR_MOMENTS = 1 << 20


@dataclass(frozen=True, eq=False)
class Columns:
    """The layout of the columns: first one for each feature, then the twins."""

    X: Floats  # (rows, features), the training rows
    level_counts: Ints  # (features,), 0 unless a category

    @cached_property
    def twinned(self) -> Ints:
        """The features that have missing values."""
        return np.flatnonzero(np.isnan(self.X.max(axis=0))) if np.isnan(self.X.max()) else np.empty(0, np.int64)

    @cached_property
    def feature(self) -> Ints:
        """The feature behind each column."""
        return np.concatenate([np.arange(self.X.shape[1]), self.twinned])

    @cached_property
    def slot_bounds(self) -> Ints:
        """Column c owns slots `[c]` to `[c + 1]`: one for each level, then one for unseen levels."""
        counts = self.level_counts[self.feature]
        return np.concatenate([[0], np.cumsum(counts + (counts > 0))])

    @cached_property
    def stand_in(self) -> Floats:
        """What a missing number is routed as: the training median, where training had none missing."""
        stand_in = 2 * np.median(self.X / 2, axis=0, overwrite_input=True)  # The sum of two halves cannot overflow.
        stand_in[self.twinned] = MISSING_LOW
        return stand_in

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """Each feature's smallest and largest observed value; zeros if it has none."""
        return np.nan_to_num(np.fmin.reduce(self.X)), np.nan_to_num(np.fmax.reduce(self.X))

    def limits(self, timed: list[int]) -> tuple[Floats, Floats]:
        """The box, open above along the `timed` columns."""
        lower, upper = self.box
        return lower, np.where(np.isin(np.arange(len(upper)), timed), np.inf, upper)

    @cached_property
    def deviation(self) -> Floats:
        """Each feature's standard deviation over a random part of the rows, or else its range, or else 1."""
        lower, upper = self.box
        width = np.where(upper > lower, finite_width(lower, upper), 1.0)
        scaled = np.ma.masked_invalid(in_units(self.X[: _CELLS_FOR_MOMENTS // len(width) + 2], lower, width))
        deviation = np.minimum(scaled.std(axis=0).filled(0), 1)
        return np.where(width * deviation > 0, width * deviation, width)

    @cached_property
    def mean(self) -> Floats:
        """Each feature's, over the rows that have it."""
        lower = self.box[0]
        unit = np.ldexp(0.5, np.frexp(self.deviation)[1])  # A power of two keeps sums finite, exactly.
        return unit * (lower / unit + np.ma.masked_invalid(in_units(self.X, lower, unit)).mean(axis=0).filled(0))

    def is_unseen(self, X: Floats) -> Bools:
        """Which cells hold a level, or a missing number, that training did not have."""
        unseen = np.isnan(X)
        unseen[:, self.twinned] = False
        return unseen | ((self.level_counts == X) & (self.level_counts > 0))

    def spread(self, X: Floats) -> Floats:
        """Rows of features as rows of columns. A category keeps its code."""
        X = read_only(X)
        if not (len(self.twinned) or _any_missing(X)):
            return X
        missing = np.isnan(X)
        twins = np.where(missing[:, self.twinned], MISSING_HIGH, X[:, self.twinned])
        return read_only(np.hstack([np.where(missing, self.stand_in, X), twins]))


def finite_width(lower: Floats, upper: Floats) -> Floats:
    """`upper − lower`, or the largest float where that overflows. An infinite unit would turn lengths into NaN."""
    with np.errstate(over="ignore"):
        return np.minimum(upper - lower, np.finfo(np.float64).max)


def in_units(x: Floats, origin: Floats, unit: Floats) -> Floats:
    """(x − origin) / unit, even where the difference itself would overflow."""
    return (x / 2 - origin / 2) / unit * 2


class Ranks(NamedTuple):
    """The training rows with each number replaced by its rank among its column's distinct values.

    Ranks fit 32-bit lanes and lose nothing, whatever a feature's offset or spacing. Columns come in blocks
    of `width`, and the rank of row i in column c is `cells[c // width, i * width + c % width]`.
    """

    cells: Int32s  # (blocks, rows × width + padding)
    width: int
    distinct: Floats  # (columns, rows): each column's distinct values in order, then unused space
    slot_bounds: Ints


def rank_columns(columns: Columns) -> Ranks:
    rows, count = len(columns.X), len(columns.feature)
    block_count = -(-count // WIDTH)
    width = -(-count // block_count)
    cells = np.zeros((block_count, rows * width + WIDTH), np.int32)
    distinct = np.empty((count, rows))
    X = read_only(columns.X)

    def rank_block(block: int) -> None:
        first = block * width
        features = columns.feature[first : first + width]
        _gather(X, features, X.shape[1] - first, distinct[first : first + width])
        for lane, feature in enumerate(features):
            values = distinct[first + lane]
            if columns.level_counts[feature]:
                cells[block, lane : rows * width : width] = values
            else:
                order = np.argsort(values)
                _rank(values[order], order, cells[block], lane, width, values)

    run_all(rank_block, range(block_count))
    return Ranks(cells, width, distinct, columns.slot_bounds)


@kernel
def _any_missing(X: Floats) -> bool:
    missing = False
    for value in X.flat:
        missing |= np.isnan(value)
    return missing


@kernel
def _gather(X: Floats, features: Ints, first_twin: int, columns: Floats) -> None:
    for row in range(len(X)):
        for column in range(len(features)):
            value = X[row, features[column]]
            missing = MISSING_LOW if column < first_twin else MISSING_HIGH
            columns[column, row] = missing if np.isnan(value) else value


@kernel
def _rank(ordered: Floats, order: Ints, cells: Int32s, lane: int, width: int, distinct: Floats) -> None:
    rank = 0
    for i in range(len(ordered)):
        rank += i > 0 and ordered[i] > ordered[i - 1]
        distinct[rank] = ordered[i]
        cells[order[i] * width + lane] = rank
