"""Bounds that need only a few sums from each leaf, so that a query's cost does not grow with its leaves' size.

A forest's weights are a mixture of its leaves' own. So its bias is the same mixture of theirs, and by the
triangle inequality the root of its Σw² is at most the mixture of their roots. Within a leaf, ρ is a concave
function of the squared gaps, so by Jensen's inequality its mean is at most its value at their means.
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Ints, Rows, read_only
from leafbound.runtime.caching import cached_property
from leafbound.runtime.kernels import kernel, step, view
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.cells import LEAST_SQUARE, Metric, gap, term
from leafbound.trees.forest import Forest, count_below
from leafbound.trees.routing import NO_LEAF
from leafbound.trees.sample import Queries
from leafbound.weights.weights import Weights

# A smaller leaf is read row by row, which keeps the tables smaller than the forest.
_LARGE = 64
_LEAVES_PER_CALL = 256


class MetricModulus(NamedTuple):
    """ρ = factor · extent^power, with the extent that `metric` gives to the gaps between two points."""

    metric: Metric
    factor: float
    power: float


class _Rows(NamedTuple):
    X: Floats
    weight: Floats  # v
    unit: Ints
    width: Floats  # (features,): gaps are squared as parts of this, so that their size does not matter


class LeafSums:
    def __init__(self, weights: Weights, modulus: MetricModulus) -> None:
        self.weights, self.forest, self.modulus = weights, weights.forest, modulus
        sample, metric = weights.sample, modulus.metric
        width = np.where((metric.upper > metric.lower) & (metric.level_counts == 0), metric.upper - metric.lower, 1.0)
        self.rows = _Rows(read_only(sample.X), read_only(sample.row_weights), read_only(sample.unit), width)
        self.large = np.flatnonzero(self.forest.occupancy >= _LARGE)

    def by_tree(self, queries: Queries, leaves: Ints) -> tuple[Floats, Floats]:
        """Each leaf's share of its query's weights, and 1/N: the Σ_units (Σw)² of the leaf alone."""
        mass, inverse_size = np.zeros((2, *leaves.shape))
        own = self.weights.own_rows(queries)
        _by_tree(self.forest, self.rows, self.large, self._totals, leaves, own, mass, inverse_size)
        total = mass.sum(axis=1, keepdims=True)
        return mass / np.where(total > 0, total, 1), inverse_size

    def bound(self, queries: Queries, leaves: Ints) -> tuple[Floats, Floats]:
        """Upper limits on each feature's part of the bias, and on Σ_units (Σw)²."""
        share, inverse_size = self.by_tree(queries, leaves)
        X, own = read_only(queries.X), self.weights.own_rows(queries)
        parts, terms = np.zeros(X.shape), np.empty(X.shape[1])
        tables = (self.large, self._totals, self._moments)
        _jensen(self.forest, self.rows, self.modulus, tables, X, leaves, own, share, terms, parts)
        return parts, (share * np.sqrt(inverse_size)).sum(axis=1) ** 2

    @cached_property
    def _totals(self) -> Floats:
        """Σv and Σ_units (Σv)² for each large leaf."""
        totals = np.empty((len(self.large), 2))
        run_all(lambda part: _find_totals(self.forest, self.rows, self.large[part], totals[part]), self._parts)
        return totals

    @cached_property
    def _moments(self) -> Floats:
        """For each large leaf and feature: a centre, the Σv of the rows that it stands for, and their scatter.

        The centre of a number is the mean of its observed values. That of a category is one of its levels.
        """
        moments, levels = np.empty((len(self.large), self.rows.X.shape[1], 3)), self.modulus.metric.level_counts
        run_all(
            lambda part: _find_moments(self.forest, self.rows, levels, self.large[part], moments[part]), self._parts
        )
        return moments

    @property
    def _parts(self) -> list[slice]:
        return blocks(len(self.large), _LEAVES_PER_CALL, _LEAVES_PER_CALL)


@step
def add_parts(modulus: MetricModulus, terms: Floats, weight: float, parts: Floats) -> None:
    """Add weight × ρ to `parts`, divided among the features in proportion to their terms of the extent."""
    extent, power = 0.0, modulus.power
    for j in range(len(terms)):
        extent += terms[j]
    if extent > 0:
        slope = 1.0 if power == 1 else 1 / np.sqrt(extent) if power == 0.5 else extent ** (power - 1)
        for j in range(len(terms)):
            parts[j] += weight * modulus.factor * slope * terms[j]


@kernel
def _find_totals(forest: Forest, rows: _Rows, leaves: Ints, totals: Floats) -> None:
    for i in range(len(leaves)):
        totals[i, 0], totals[i, 1] = _tally(rows, _members(forest, leaves[i]), 0, 0)


@kernel
def _find_moments(forest: Forest, rows: _Rows, level_counts: Ints, leaves: Ints, moments: Floats) -> None:
    for i in range(len(leaves)):
        members = _members(forest, leaves[i])
        for j in range(len(level_counts)):
            centre, mass, scatter = rows.X[members[0], j] if level_counts[j] else 0.0, 0.0, 0.0
            for row in members:
                value, weight = rows.X[row, j], rows.weight[row]
                if value == centre if level_counts[j] else not np.isnan(value):
                    mass += weight
                    deviation = value - centre  # Welford's update, which no offset can spoil.
                    centre += deviation * (weight / mass)
                    scatter += weight * (deviation / rows.width[j]) ** 2 * (1 - weight / mass)
            moments[i, j, 0], moments[i, j, 1], moments[i, j, 2] = centre, mass, scatter


@kernel
def _by_tree(
    forest: Forest, rows: _Rows, large: Ints, totals: Floats, leaves: Ints, own: Ints, mass: Floats, inverse: Floats
) -> None:
    for query in range(len(leaves)):
        for tree in range(leaves.shape[1]):
            if leaves[query, tree] == NO_LEAF:
                continue
            members = _members(forest, leaves[query, tree])
            first, stop = count_below(members, own[query, 0]), count_below(members, own[query, 1])
            place, own_mass = _place(rows, large, totals, leaves[query, tree], members, first, stop)
            if place < 0:
                total, squares = _tally(rows, members, first, stop)
            else:
                total, squares = totals[place, 0] - own_mass, totals[place, 1] - own_mass * own_mass
            if total > 0:
                mass[query, tree], inverse[query, tree] = total / len(members), squares / (total * total)


@kernel
def _jensen(
    forest: Forest,
    rows: _Rows,
    modulus: MetricModulus,
    tables: tuple[Ints, Floats, Floats],
    Q: Floats,
    leaves: Ints,
    own: Ints,
    share: Floats,
    terms: Floats,
    parts: Floats,
) -> None:
    metric, (large, totals, moments) = modulus.metric, tables
    for query in range(len(leaves)):
        for tree in range(leaves.shape[1]):
            if share[query, tree] == 0:
                continue
            members = _members(forest, leaves[query, tree])
            first, stop = count_below(members, own[query, 0]), count_below(members, own[query, 1])
            place, own_mass = _place(rows, large, totals, leaves[query, tree], members, first, stop)
            mass = _tally(rows, members, first, stop)[0] if place < 0 else totals[place, 0] - own_mass
            for j in range(len(terms)):
                x = Q[query, j]
                if place < 0:
                    squares = _squared_gaps(metric, rows, members[:first], j, x)
                    squares += _squared_gaps(metric, rows, members[stop:], j, x)
                else:
                    squares = _squared_gaps_from_moments(metric, rows, moments[place, j], totals[place, 0], j, x)
                    squares -= _squared_gaps(metric, rows, members[first:stop], j, x)
                mean = max(squares / mass, LEAST_SQUARE)
                if metric.level_counts[j]:  # A gap between levels is 0 or 1, so its mean is that of its square.
                    terms[j] = term(metric, j, 1.0) * min(mean, 1.0)
                else:
                    terms[j] = term(metric, j, rows.width[j] * np.sqrt(mean))
            add_parts(modulus, terms, share[query, tree], parts[query])


@step
def _place(
    rows: _Rows, large: Ints, totals: Floats, leaf: int, members: Rows, first: int, stop: int
) -> tuple[int, float]:
    """The leaf's place in the tables, and the Σv of the query's own unit in it.

    The place is -1 if the leaf is small, or if so little is left without that unit that subtraction would cancel.
    """
    if len(members) < _LARGE:
        return -1, 0.0
    place, own_mass = count_below(large, leaf), _tally(rows, members[first:stop], 0, 0)[0]
    return place if own_mass * own_mass < 0.999 * totals[place, 1] else -1, own_mass


@step
def _tally(rows: _Rows, members: Rows, first: int, stop: int) -> tuple[float, float]:
    """Σv and Σ_units (Σv)² over the members, less those from `first` to `stop`. A unit's rows are adjacent."""
    total = squares = unit_total = 0.0
    unit = -1
    for i in range(len(members)):
        if not first <= i < stop:
            weight = rows.weight[members[i]]
            unit_total = unit_total if rows.unit[members[i]] == unit else 0.0
            squares += weight * (2 * unit_total + weight)
            total, unit_total, unit = total + weight, unit_total + weight, rows.unit[members[i]]
    return total, squares


@step
def _squared_gaps(metric: Metric, rows: _Rows, members: Rows, j: int, x: float) -> float:
    total = 0.0
    for row in members:
        total += rows.weight[row] * (gap(metric, j, x, rows.X[row, j]) / rows.width[j]) ** 2
    return total


@step
def _squared_gaps_from_moments(metric: Metric, rows: _Rows, moments: Floats, total: float, j: int, x: float) -> float:
    """Σv·gap² over a leaf: exact for a number, and an upper limit for a category."""
    centre, mass, scatter = moments[0], moments[1], moments[2]
    if metric.level_counts[j]:
        return total - mass if x == centre else total
    near = mass * (gap(metric, j, x, centre) / rows.width[j]) ** 2 + (0.0 if np.isnan(x) else scatter)
    return near + (total - mass) * (gap(metric, j, x, np.nan) / rows.width[j]) ** 2


@view
def _members(forest: Forest, leaf: int) -> Rows:
    return forest.members[forest.member_bounds[leaf] : forest.member_bounds[leaf + 1]]
