"""Adds trees to one chain. Each takes a damped Newton step on the deviance of the training rows."""

import numpy as np

from leafbound.constants.boosted import RoundPlan
from leafbound.learners.boosted.coding import Singles
from leafbound.learners.boosted.oblivious import Trees, add_steps, number_leaves
from leafbound.learners.boosted.splitting import choose_splits
from leafbound.learners.boosted.workspace import ChainSpace, CodedRows
from leafbound.learners.links import Link
from leafbound.runtime.kernels import kernel, step
from leafbound.trees.lanes import from_bits
from leafbound.trees.randomness import random_below

_IDENTITY, _LOG, _LOGIT, _SOFTMAX = map(int, Link)
_ONE = np.float32(1)
# Squared sums of exponentials must fit in 32 bits.
_LARGEST_EXPONENT = np.float32(20)
# Far from the optimum, a Newton step under a curved link can overshoot without limit.
_LONGEST_STEP = 1.0
_LOG2_E = np.float32(1 / np.log(2))
# 2ᶠ for f in [−½, ½], highest power first: Taylor's series, good to 3 parts in a million.
_POWER_SERIES = tuple(np.float32(np.log(2) ** k / np.prod(np.arange(1, k + 1))) for k in range(5, -1, -1))


@kernel
def descend(table: CodedRows, work: ChainSpace, plan: RoundPlan, margin: Singles, trees: Trees) -> None:
    """Fill `trees`, which has room for one chain, and move `margin`, which is (outputs, rows), by their steps."""
    leaves, dispersion = 1 << plan.depth, 0.0
    for tree in range(len(trees.depths)):
        _differentiate(table, work, plan.link, margin)
        if tree == 0:
            dispersion = _dispersion(work)
        residual, curvature = work.residual[0], work.curvature[0]
        if len(margin) > 1:
            _sketch(work)
            residual, curvature = work.sketch[0], work.sketch[1]
        columns = trees.columns[0, tree * plan.depth : (tree + 1) * plan.depth]
        cuts = trees.cuts[0, tree * plan.depth :]
        choose_splits(table, work, plan, residual, curvature, dispersion, columns, cuts)
        number_leaves(table.codes, columns, cuts, work.leaf)
        for k in range(len(margin)):
            steps = trees.steps[0, k, tree * leaves : (tree + 1) * leaves]
            _sum_nodes(work, k, leaves)
            _newton_steps(work, plan, plan.least_ridge + plan.ridge * dispersion, steps)
            add_steps(work.leaf, steps, margin[k])
            for leaf in range(leaves):
                trees.masses[0, tree * leaves + leaf] += work.sums[leaves + leaf, 1]


@step
def _exp(x: np.float32) -> np.float32:
    """Unlike the C library's, this one is vectorised, and the same on every platform."""
    power = min(max(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT) * _LOG2_E
    whole = np.rint(power)
    f = power - whole
    a, b, c, d, e, one = _POWER_SERIES
    return (((((a * f + b) * f + c) * f + d) * f + e) * f + one) * from_bits((np.int32(whole) + 127) << 23)


@step
def _differentiate(table: CodedRows, work: ChainSpace, link: int, margin: Singles) -> None:
    """Each training row's residual w (y − μ) and curvature w V(μ)."""
    weight, rows = table.weight, range(len(table.weight))
    if link == _SOFTMAX:
        _exponentiate(table, work, margin)
    for k in range(len(margin)):
        y, eta, residual, curvature = table.y[k], margin[k], work.residual[k], work.curvature[k]
        offset = table.offset[k]
        if link == _IDENTITY:
            for i in rows:
                residual[i], curvature[i] = weight[i] * (y[i] - eta[i]), weight[i]
        elif link == _LOG:
            for i in rows:
                mean = _exp(eta[i])
                residual[i], curvature[i] = weight[i] * (y[i] - mean), weight[i] * mean
        elif link == _LOGIT:
            for i in rows:
                mean = _ONE / (_ONE + _exp(-offset - eta[i]))
                residual[i], curvature[i] = weight[i] * (y[i] - mean), weight[i] * mean * (_ONE - mean)
        else:
            for i in rows:
                mean = residual[i] / work.sketch[0, i]
                residual[i], curvature[i] = weight[i] * (y[i] - mean), weight[i] * mean * (_ONE - mean)


@step
def _exponentiate(table: CodedRows, work: ChainSpace, margin: Singles) -> None:
    """The numerators of softmax, in `work.residual`, and its denominator, in the first row of `work.sketch`."""
    total = work.sketch[0]
    for i in range(len(total)):
        total[i] = 0
    for k in range(len(margin)):
        offset, eta, odds = table.offset[k], margin[k], work.residual[k]
        for i in range(len(total)):
            odds[i] = _exp(offset + eta[i])
            total[i] += odds[i]


@step
def _dispersion(work: ChainSpace) -> float:
    """φ, such that a sum of residuals with curvature H has variance φH if it is all noise."""
    squares = weight = 1e-30
    for k in range(len(work.residual)):
        for i in range(work.residual.shape[1]):
            squares += np.float64(work.residual[k, i]) ** 2
            weight += work.curvature[k, i]
    return squares / weight


@step
def _sketch(work: ChainSpace) -> None:
    """Project the outputs on random signs, so that the search for splits costs what it does for one output."""
    total, weight = work.sketch[0], work.sketch[1]
    for i in range(len(total)):
        total[i] = weight[i] = 0
    for k in range(len(work.residual)):
        sign = np.float32(2 * random_below(work.random, 2) - 1)
        residual, curvature = work.residual[k], work.curvature[k]
        for i in range(len(total)):
            total[i] += sign * residual[i]
            weight[i] += curvature[i]


@step
def _sum_nodes(work: ChainSpace, output: int, leaves: int) -> None:
    """The residual and curvature of every node, over all the training rows. Node i of level l is entry 2ˡ + i."""
    sums, residual, curvature = work.sums[leaves:], work.residual[output], work.curvature[output]
    for leaf in range(leaves):
        sums[leaf, 0] = sums[leaf, 1] = 0.0
    for i in range(len(residual)):
        leaf = work.leaf[i]
        sums[leaf, 0] += residual[i]
        sums[leaf, 1] += curvature[i]
    nodes = leaves >> 1
    while nodes:
        for node in range(nodes, 2 * nodes):
            for k in range(2):
                work.sums[node, k] = work.sums[node + nodes, k] + work.sums[node + 2 * nodes, k]
        nodes >>= 1


@step
def _newton_steps(work: ChainSpace, plan: RoundPlan, ridge: float, steps: Singles) -> None:
    """Each node's step is (G + λ × its parent's step) / (H + λ), so a thin leaf follows the rows around it."""
    values = work.steps
    values[0] = work.sums[1, 0] / (work.sums[1, 1] + ridge)
    for level in range(plan.depth):
        nodes = 1 << level
        for node in range(2 * nodes - 1, -1, -1):
            total, weight = work.sums[2 * nodes + node, 0], work.sums[2 * nodes + node, 1]
            values[node] = (total + ridge * values[node & (nodes - 1)]) / (weight + ridge)
    longest = np.inf if plan.link == _IDENTITY else _LONGEST_STEP
    for leaf in range(1 << plan.depth):
        steps[leaf] = min(max(plan.rate * values[leaf], -longest), longest)
