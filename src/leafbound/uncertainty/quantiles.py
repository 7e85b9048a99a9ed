"""The quantile function of a new response, and its inverse.

    Q(τ | x) = λ·A(τ | x) + (1 − λ)·(centre(x) + scale(x)·R(τ)) + widening(x)·Φ⁻¹(τ)

A is the τ-quantile of the training responses under the forest's weights, and R that of the standardised
out-of-bag residuals. Every term rises with τ, so quantiles never cross. A discrete y rounds Q to its values.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from leafbound.runtime.arrays import Floats, Ints, Rows, read_only
from leafbound.runtime.kernels import kernel, step
from leafbound.trees.forest import Forest, count_below
from leafbound.weights.weights import ROW_BUDGET, Weights, spaced_members

_TAIL_KNOTS = 32
_BISECTIONS = 32
_DIGIT_BITS = 9
# The share of the levels, at each end, that an atom pulls.
_OUTER = 0.125


class Shape(NamedTuple):
    """What Q shares between queries. R and Φ⁻¹ are linear between the knots."""

    knots: Floats
    scores: Floats  # R at the knots
    normal: Floats  # Φ⁻¹ at the knots
    floor: float  # Q stays between these two
    ceiling: float
    discrete: bool  # whether Q is rounded to the nearest training response, unless it is past them all
    local_share: float  # λ
    floor_pull: float = 0.0  # a tail that comes within this many scales of its end goes all the way
    ceiling_pull: float = 0.0
    lowest_tame: float = 0.0  # past these two levels lie wild responses, which R has and A has not
    highest_tame: float = 1.0


class Ordered(NamedTuple):
    """The training responses."""

    rank: Rows  # each row's place in `values`
    values: Floats  # distinct, in increasing order
    weight: Floats  # each row's sample weight; empty if there are none


class _Local(NamedTuple):
    """The responses in one query's leaves. A sort moves them back and forth between two rows."""

    ranks: Rows  # (2, room)
    masses: Floats  # (2, room)
    starts: Ints  # one for each value of a digit


def residual_shape(scores: Floats, weight: Floats, units: float) -> Shape:
    """R, from weighted scores that are worth `units` independent ones.

    A new score falls below the i-th of n with probability i / (n + 1), which is the conformal rule. Past the
    smallest and the largest, where that rule gives infinity, the tails are taken to be exponential.
    """
    order = np.argsort(scores, kind="stable")
    scores, share = scores[order], weight[order] / weight.sum()
    knots = np.maximum.accumulate((units * (np.cumsum(share) - share / 2) + 0.5) / (units + 1))
    decays = np.arange(1, _TAIL_KNOTS + 1) / 2
    reach = decays * (share * np.abs(scores)).sum()
    knots = np.concatenate([knots[0] * np.exp(-decays[::-1]), knots, 1 - (1 - knots[-1]) * np.exp(-decays)])
    scores = np.concatenate([scores[0] - reach[::-1], scores, scores[-1] + reach])
    return Shape(knots, scores, ndtri(knots), floor=-np.inf, ceiling=np.inf, discrete=False, local_share=0.0)


def order_responses(y: Floats, weight: Floats | None) -> Ordered:
    values, rank = np.unique(y, return_inverse=True)
    return Ordered(rank.astype(np.uint32), values, read_only(np.empty(0) if weight is None else weight))


class QueryTerms(NamedTuple):
    """What Q needs to know of each query."""

    terms: Floats  # (queries, 5): centre, scale, widening, and the stretches of the scale where R < 0 and R > 0
    leaves: Ints  # (queries, trees)
    own: Ints  # (queries, 2): see `Weights.own_rows`


def quantile_function(
    weights: Weights, ordered: Ordered, shape: Shape, queries: QueryTerms, levels: Floats, thresholds: Floats
) -> Floats:
    """Q at each of `levels`, then P(Y > t) at each of a query's `thresholds`: (queries, levels + thresholds)."""
    room = max(ROW_BUDGET, weights.forest.tree_count)
    local = _Local(np.empty((2, room), np.uint32), np.empty((2, room)), np.empty(1 << _DIGIT_BITS, np.int64))
    answers = np.empty((len(queries.terms), len(levels) + thresholds.shape[1]))
    _evaluate(weights.forest, ordered, shape, queries, local, read_only(levels), read_only(thresholds), answers)
    return answers


@kernel
def _evaluate(
    forest: Forest,
    ordered: Ordered,
    shape: Shape,
    queries: QueryTerms,
    local: _Local,
    levels: Floats,
    thresholds: Floats,
    answers: Floats,
) -> None:
    for query in range(len(answers)):
        count = side = 0
        if shape.local_share > 0:
            count = _list_responses(forest, ordered, queries.leaves[query], queries.own[query], local)
            side = _sort(local, count, len(ordered.values))
        ranks, cumulative, terms = local.ranks[side, :count], local.masses[side, :count], queries.terms[query]
        for i in range(1, count):
            cumulative[i] += cumulative[i - 1]
        for k in range(len(levels)):
            answers[query, k] = _quantile(levels[k], shape, terms, ordered.values, ranks, cumulative)
        for k in range(thresholds.shape[1]):  # P(Y > t) = 1 − sup{τ: Q(τ) ≤ t}
            low, high = 0.0, 1.0
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                if _quantile(middle, shape, terms, ordered.values, ranks, cumulative) <= thresholds[query, k]:
                    low = middle
                else:
                    high = middle
            answers[query, len(levels) + k] = 1 - high if low > 0 else 1.0


@step
def _quantile(level: float, shape: Shape, terms: Floats, values: Floats, ranks: Rows, cumulative: Floats) -> float:
    right = max(_first_at_least(shape.knots, level), 1)
    along = min(max((level - shape.knots[right - 1]) / (shape.knots[right] - shape.knots[right - 1]), 0.0), 1.0)
    score = _between(shape.scores[right - 1], shape.scores[right], along)
    quantile = terms[0] + terms[1] * score * (terms[3] if score < 0 else terms[4])
    if len(ranks):
        weighted = values[ranks[_first_at_least(cumulative, level * cumulative[-1])]]
        blended = shape.local_share * weighted + (1 - shape.local_share) * quantile
        is_wild = level > shape.highest_tame if quantile > blended else level < shape.lowest_tame
        quantile = quantile if is_wild else blended
    quantile += terms[2] * _between(shape.normal[right - 1], shape.normal[right], along)
    if level < _OUTER and quantile < shape.floor + shape.floor_pull * terms[1]:
        return shape.floor
    if level > 1 - _OUTER and quantile > shape.ceiling - shape.ceiling_pull * terms[1]:
        return shape.ceiling
    if shape.discrete and values[0] < quantile < values[-1]:
        above = _first_at_least(values, quantile)
        quantile = values[above] if values[above] - quantile < quantile - values[above - 1] else values[above - 1]
    return min(max(quantile, shape.floor), shape.ceiling)


@step
def _between(low: float, high: float, along: float) -> float:
    return min(low + along * (high - low), high)


@step
def _first_at_least(rising: Floats, target: float) -> int:
    """The first place that reaches `target`, or else the last place."""
    return count_below(rising[:-1], target)


@step
def _list_responses(forest: Forest, ordered: Ordered, leaves: Ints, own: Ints, local: _Local) -> int:
    """List the ranks of the responses in these leaves with their masses, and return how many there are."""
    rows, masses = local.ranks[0], local.masses[0]
    count = spaced_members(forest, leaves, own, rows, masses)
    for i in range(count if len(ordered.weight) else 0):
        masses[i] *= ordered.weight[rows[i]]
    for i in range(count):
        rows[i] = ordered.rank[rows[i]]
    return count


@step
def _sort(local: _Local, count: int, rank_count: int) -> int:
    """A radix sort by rank, lowest digit first. Returns the row of `local` that holds the result."""
    side, shift, starts, mask = 0, 0, local.starts, (1 << _DIGIT_BITS) - 1
    while (rank_count - 1) >> shift:
        ranks, masses = local.ranks[side], local.masses[side]
        for digit in range(len(starts)):
            starts[digit] = 0
        for i in range(count):
            starts[(ranks[i] >> shift) & mask] += 1
        total = 0
        for digit in range(len(starts)):
            starts[digit], total = total, total + starts[digit]
        side = 1 - side
        for i in range(count):
            digit = (ranks[i] >> shift) & mask
            place = np.uint64(starts[digit])
            starts[digit] += 1
            local.ranks[side, place], local.masses[side, place] = ranks[i], masses[i]
        shift += _DIGIT_BITS
    return side
