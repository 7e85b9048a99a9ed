"""Boosts honest trees on residuals, from coarse trees to fine ones, for as long as held-out error falls.

Coarse trees go first because they learn main effects from all rows at once, which leaves the finer ones
only the interactions.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from leafbound.constants import BOOSTING_PRICE, LEARNING_RATE
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import blocks, run_all, tracked
from leafbound.trees.forest import Forest, join_forests
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.randomness import Stream
from leafbound.trees.routing import BLOCK, sum_leaves
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.averages import leaf_means

CHAINS = 6
# A stage is two trees that swap their halves. Error is checked after each round of stages.
_STAGES_PER_ROUND = 8
_MOST_ROUNDS = 12  # at one size of tree
_LEAST_GAIN = 5e-4
# Sizes of tree, as estimation rows over min_samples_leaf.
_TREE_SIZES = (12, 36, 108, 324, 972, 2916)
# On a large sample, a tree draws only as many rows as its leaves need.
_ROWS_PER_TREE, _ROWS_PER_LEAF = 12_000, 24


@dataclass(frozen=True, eq=False)
class Chain:
    """Predicts `base` plus the `steps` of a query's leaves. The forest keeps its splits only."""

    base: float
    forest: Forest
    steps: Floats  # (leaves,)
    mass: Floats  # (leaves,): the weight of the estimation rows

    def predict(self, sample: Sample, X: Floats) -> Floats:
        return self.base + sum_steps(self.forest, self.steps, sample, X)


@dataclass(frozen=True)
class _Progress:
    """One chain so far."""

    number: int
    held_out: tuple[int, int]
    base: float
    residuals: Floats  # for all rows, the held-out ones too
    stages: tuple[Chain, ...] = ()


def boost(grower: Grower, y: Floats, feature_share: float) -> tuple[tuple[Chain, ...], Floats] | None:
    """The chains, and their fits as (rows, chains). None if the sample is too small, or no stage helps."""
    sample = grower.sample
    if sample.unit_count < 2 * CHAINS:
        return None
    folds = list(pairwise(fold_bounds(sample, CHAINS)))
    chains = [_start(grower, y, number, fold) for number, fold in enumerate(folds)]
    unboosted = error = _held_out_error(grower, chains)
    failures = 0
    available = sample.size * (1 - 1 / CHAINS) / 2
    sizes = [size for size in _TREE_SIZES if size == _TREE_SIZES[0] or available / size > 0.7]
    for size in tracked(sizes, len(sizes), "Boosting"):
        rows = min(available, max(_ROWS_PER_TREE, _ROWS_PER_LEAF * size))
        plan = Plan(max(int(rows / size), 1), rows / available, feature_share)
        failures += 1
        for _ in range(_MOST_ROUNDS if failures <= 2 and error > 0 else 0):
            extended = run_all(partial(_extend, grower, plan), chains)
            previous, error = error, min(error, _held_out_error(grower, extended))
            if error < previous:
                chains, failures = extended, 0
            if error >= previous * (1 - _LEAST_GAIN):
                break
    if error >= unboosted * (1 - BOOSTING_PRICE / sample.unit_count):
        return None
    return tuple(map(_join, chains)), np.column_stack([y - chain.residuals for chain in chains])


def sum_steps(forest: Forest, steps: Floats, sample: Sample, X: Floats) -> Floats:
    def block_sums(block: slice) -> Floats:
        return sum_leaves(forest, sample.columns, Queries(X[block]), steps[:, None])[:, 0]

    return np.concatenate(run_all(block_sums, blocks(len(X), BLOCK, smallest=64)))


def fold_bounds(sample: Sample, folds: int) -> list[int]:
    """Chain c never draws the units from [c] to [c + 1]."""
    return [sample.unit_count * fold // folds for fold in range(folds + 1)]


def _start(grower: Grower, y: Floats, number: int, held_out: tuple[int, int]) -> _Progress:
    sample = grower.sample
    seen = sample.row_weights.copy()
    seen[slice(*sample.unit_bounds[list(held_out)])] = 0
    base = float(np.average(y, weights=seen))
    return _Progress(number, held_out, base, y - base)


def _extend(grower: Grower, plan: Plan, chain: _Progress) -> _Progress:
    sample, plan = grower.sample, replace(plan, held_out=chain.held_out)
    residuals, stages = chain.residuals.copy(), list(chain.stages)
    for _ in range(_STAGES_PER_ROUND):
        forest = grower.grow(residuals[:, None], plan, range(2), Stream.CHAINS + CHAINS * len(stages) + chain.number)
        steps, mass = _steps(forest, residuals, sample.weight)
        stages.append(Chain(0.0, forest.splits_only(), steps / forest.tree_count, mass))
        residuals -= sum_steps(stages[-1].forest, stages[-1].steps, sample, sample.X)
    return replace(chain, residuals=residuals, stages=tuple(stages))


def _steps(forest: Forest, residuals: Floats, weight: Floats | None) -> tuple[Floats, Floats]:
    """Each leaf's step towards its mean residual, and its mass."""
    if weight is None:
        return LEARNING_RATE * leaf_means(forest, residuals[:, None])[:, 0], forest.occupancy.astype(float)
    # Dividing by a small leaf's own weight would undo the weighting, so do that only to stop an overshoot.
    total, own = leaf_means(forest, np.column_stack([weight * residuals, weight])).T
    return total / np.maximum(weight.mean() / LEARNING_RATE, own), own * forest.occupancy


def _held_out_error(grower: Grower, chains: list[_Progress]) -> float:
    bounds = grower.sample.unit_bounds
    residuals = np.concatenate([chain.residuals[slice(*bounds[list(chain.held_out)])] for chain in chains])
    return float(grower.sample.mean(residuals**2))


def _join(chain: _Progress) -> Chain:
    forests, steps, masses = zip(*((stage.forest, stage.steps, stage.mass) for stage in chain.stages), strict=True)
    return Chain(chain.base, join_forests(forests), np.concatenate(steps), np.concatenate(masses))
