"""The size of a cell, accumulated along the path that leads to it.

A cell's side along a number is the length of its interval. Two levels of a category are 1 apart. Missing is
a level of its own, as far from any number as the feature's domain is wide.
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Int32s, Ints, read_only
from leafbound.runtime.kernels import kernel, step
from leafbound.runtime.prefetch import warm
from leafbound.theory.statements import Modulus
from leafbound.trees.columns import Columns, finite_width
from leafbound.trees.forest import Forest, Splits
from leafbound.trees.routing import cut_value

NO_TWIN = -1
# A positive square is rounded up to this, so that underflow never makes a gap count as none.
LEAST_SQUARE = 1e-300


class Metric(NamedTuple):
    """A cell's extent is Σⱼ constantⱼ · (sideⱼ / unitⱼ)^exponentⱼ, and its diameter `scale` × extent^root."""

    lower: Floats  # the domain, (features,)
    upper: Floats
    unit: Floats
    constant: Floats
    exponent: Floats
    root: float
    scale: float
    level_counts: Ints
    twin: Ints  # each feature's second column, or NO_TWIN
    feature: Ints  # the feature behind each column


class Cell(NamedTuple):
    """The rows with low < value <= high in every column, and the features cut so far."""

    low: Floats
    high: Floats
    cut_features: Ints
    is_cut: Ints


def range_metric(columns: Columns, lower: Floats, upper: Floats) -> Metric:
    """Euclidean distance, with each number scaled by the width of its domain."""
    features = len(lower)
    twin = np.full(features, NO_TWIN)
    twin[columns.twinned] = features + np.arange(len(columns.twinned))
    unit = np.where((upper > lower) & (columns.level_counts == 0), finite_width(lower, upper), 1.0)
    constant, exponent = np.ones(features), np.full(features, 2.0)
    return Metric(lower, upper, unit, constant, exponent, 0.5, 1.0, columns.level_counts, twin, columns.feature)


def stated_metric(columns: Columns, lower: Floats, upper: Floats, modulus: Modulus) -> Metric:
    """Euclidean distance in the features' own units or, with a constant for each feature, Σⱼ Lⱼ·sideⱼ^βⱼ."""
    metric, ones = range_metric(columns, lower, upper), np.ones(len(lower))
    if not modulus.euclidean:
        constant, exponent = np.array(modulus.constants), np.array(modulus.exponents)
        return metric._replace(unit=ones, constant=constant, exponent=exponent, root=1.0)
    # Squares are taken in units of about the widest side, where they neither underflow nor overflow.
    widest = np.where(columns.level_counts > 0, 1.0, upper / 2 - lower / 2).max()
    scale = float(np.ldexp(0.5, np.frexp(widest)[1]))
    return metric._replace(unit=scale * ones, scale=scale)


def whole_space(metric: Metric) -> Cell:
    columns, features = len(metric.feature), len(metric.lower)
    return Cell(np.full(columns, -np.inf), np.full(columns, np.inf), *np.zeros((2, features), np.int64))


def diameters(forest: Forest, columns: Columns, metric: Metric, X: Floats) -> Floats:
    """The diameter of each query's cell in each tree, in a domain widened to hold the query."""
    extents, whole, cell = np.empty((forest.tree_count, len(X))), np.empty(len(X)), whole_space(metric)
    _extents(forest, columns.slot_bounds, metric, read_only(X), columns.spread(X), cell, whole, extents)
    return metric.scale * np.ascontiguousarray(extents.T) ** metric.root


def leaf_diameters(forest: Forest, columns: Columns, metric: Metric) -> Floats:
    """The diameter of every leaf's cell."""
    extents, X = np.empty(len(forest.member_bounds) - 1), read_only(columns.X)
    _leaf_extents(forest, columns.slot_bounds, metric, X, columns.spread(X), whole_space(metric), extents)
    return metric.scale * extents**metric.root


@kernel
def _leaf_extents(
    forest: Forest, slots: Ints, metric: Metric, X: Floats, spread: Floats, cell: Cell, out: Floats
) -> None:
    for tree in range(len(forest.structure_half)):
        first, stop = forest.split_bounds[tree], forest.split_bounds[tree + 1]
        for leaf in range(first + tree, stop + tree + 1):
            row = forest.members[forest.member_bounds[leaf]]
            count = _follow(forest.splits[first:stop], forest.positions[tree], slots, metric, spread[row], cell)
            out[leaf] = extent(metric, cell, X[row])
            reopen(metric, cell, count)


@kernel
def _extents(
    forest: Forest, slots: Ints, metric: Metric, X: Floats, spread: Floats, cell: Cell, whole: Floats, out: Floats
) -> None:
    for query in range(len(X)):
        whole[query] = extent(metric, cell, X[query])
    for tree in range(len(out)):
        splits = forest.splits[forest.split_bounds[tree] : forest.split_bounds[tree + 1]]
        warm(splits, len(X))
        for query in range(len(X)):
            x = X[query]
            count = _follow(splits, forest.positions[tree], slots, metric, spread[query], cell)
            total = 0.0
            for j in cell.cut_features[:count]:
                total += term(metric, j, side(metric, cell, j, x[j]))
            # The uncut features are the whole space less the cut ones, unless that subtraction cancels.
            uncut = whole[query]
            for j in cell.cut_features[:count]:
                uncut -= term(metric, j, _uncut_side(metric, j, x[j]))
            if count < len(x):
                total = total + uncut if uncut > 1e-4 * whole[query] else extent(metric, cell, x)
            out[tree, query] = total
            reopen(metric, cell, count)


@step
def _follow(splits: Splits, positions: Int32s, slots: Ints, metric: Metric, row: Floats, cell: Cell) -> int:
    """Narrow the cell along a query's path. Returns the number of features cut."""
    node = count = 0
    while node >= 0 and len(splits):
        column, threshold = splits[node]["column"], splits[node]["threshold"]
        value = cut_value(row[column], column, slots, positions) if len(positions) else row[column]
        count = narrow(metric, cell, count, column, threshold, value > threshold)
        node = splits[node]["child"][np.uint8(value > threshold)]
    return count


@step
def narrow(metric: Metric, cell: Cell, count: int, column: int, threshold: float, right: bool) -> int:
    """Keep one side of a cut. Takes and returns the number of features cut."""
    cell.low[column] = max(cell.low[column], threshold if right else -np.inf)
    cell.high[column] = min(cell.high[column], np.inf if right else threshold)
    feature = metric.feature[column]
    if not cell.is_cut[feature]:
        cell.is_cut[feature], cell.cut_features[count] = 1, feature
        count += 1
    return count


@step
def reopen(metric: Metric, cell: Cell, count: int) -> None:
    """Undo every cut."""
    for j in cell.cut_features[:count]:
        twin = j if metric.twin[j] == NO_TWIN else metric.twin[j]
        cell.low[j] = cell.low[twin] = -np.inf
        cell.high[j] = cell.high[twin] = np.inf
        cell.is_cut[j] = 0


@step
def extent(metric: Metric, cell: Cell, x: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total += term(metric, j, side(metric, cell, j, x[j]))
    return total


@step
def term(metric: Metric, j: int, length: float) -> float:
    """Feature j's part of an extent, or of a distance."""
    scaled, exponent = length / metric.unit[j], metric.exponent[j]
    if exponent == 2:
        return metric.constant[j] * max(scaled * scaled, LEAST_SQUARE * (length > 0))
    return metric.constant[j] * (scaled if exponent == 1 else scaled**exponent)


@step
def gap(metric: Metric, j: int, x: float, z: float) -> float:
    """How far apart a query's value x and a training value z of feature j are."""
    if metric.level_counts[j]:
        return 0.0 if x == z else 1.0
    if np.isnan(x - z):
        return 0.0 if np.isnan(x) and np.isnan(z) else _uncut_side(metric, j, x)
    return abs(x - z)


@step
def side(metric: Metric, cell: Cell, j: int, x: float) -> float:
    """The cell's side along feature j, once it is stretched to hold the value x."""
    low, high, levels, twin = cell.low[j], cell.high[j], metric.level_counts[j], metric.twin[j]
    if levels:  # Thresholds lie halfway between positions. An unseen level is one more.
        return 1.0 if min(high, levels - 0.5) - max(low, -0.5) > 1.5 or x == levels else 0.0
    lower, upper = np.fmin(metric.lower[j], x), np.fmax(metric.upper[j], x)
    holds_missing = np.isnan(x)
    if twin != NO_TWIN:
        holds_missing = low == -np.inf and cell.high[twin] == np.inf
        low, high = max(low, cell.low[twin]), min(high, cell.high[twin])
    length = min(high, upper) - max(low, lower)
    return upper - lower if holds_missing and length >= 0 else max(length, 0.0)


@step
def _uncut_side(metric: Metric, j: int, x: float) -> float:
    levels = metric.level_counts[j]
    if levels:
        return 1.0 if levels > 1 or x == levels else 0.0
    return np.fmax(metric.upper[j], x) - np.fmin(metric.lower[j], x)
