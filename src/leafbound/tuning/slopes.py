"""Chooses a local linear fit's leaf size, ridge and number of features from out-of-bag error."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leafbound.inference.averages import Average
from leafbound.inference.curve import PILOT_SHARE
from leafbound.inference.local_linear import LocalSlopes, Standardise, products, solve
from leafbound.inference.weights import Weights
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.grower import Grower, Plan

_PILOT_STREAM, _STREAM = 2, 3
_MOST_FEATURES = 12
# The moments of all rows, and of all leaves, are held in memory.
_MOST_MOMENTS = 1 << 26
_MOST_LEAVES = 1024
_RIDGES = (0.00001, 0.001, 0.01, 0.1, 1.0)
_MOST_ROWS = 16_384
_SMALLEST_LEAF = 2
# A further feature must lower the summed squared error by this many noise variances.
_FEATURE_PRICE = 3.0


class _Trial(NamedTuple):
    occupancy: int
    ridge: float
    features: int
    errors: Floats  # squared, for the leading rows
    mse: float


def choose_slopes(grower: Grower, y: Floats, gains: Floats, plan: Plan, trees: int) -> LocalSlopes | None:
    """`gains` ranks the features. None if no numeric feature has any."""
    sample = grower.sample
    ranked = np.argsort(-gains, kind="stable")
    most = int(np.clip(np.sqrt(2 * _MOST_MOMENTS / sample.size) - 2, 1, _MOST_FEATURES))
    by_chance = max(-gains.min(), 0)  # A feature without an effect is as likely to gain as to lose.
    features = ranked[(gains[ranked] > by_chance) & (sample.level_counts[ranked] == 0)][:most]
    if not len(features):
        return None
    z, y = Standardise(sample, features)(sample.X), y - sample.mean(y)
    # Slopes will follow any plane, so the trees should spend their splits on what a plane leaves.
    design = np.column_stack([np.ones(len(z)), z])
    curvature = (y - design @ np.linalg.lstsq(design.T @ design, design.T @ y)[0])[:, None]
    moments, plan = products(z, y), replace(plan, share=PILOT_SHARE)

    trials: list[_Trial] = []
    rows = occupancy = grower.estimation_rows(plan)
    pilot_trees = range(int(np.clip(300_000 // sample.size, 24, 96)))
    while not trials or occupancy >= max(_SMALLEST_LEAF, rows / _MOST_LEAVES):
        size = max(int(occupancy), 1)
        pilot = grower.grow(curvature, replace(plan, occupancy=size), pilot_trees, _PILOT_STREAM)
        trials.append(_best_trial(Average(Weights(pilot, sample), moments), size, z, y))
        if len(trials) > 3 and min(trials[-2].mse, trials[-1].mse) > min(trial.mse for trial in trials):
            break
        occupancy /= 2.7
    chosen = _simplest_near_best(trials, grower)
    forest = grower.grow(curvature, replace(plan, occupancy=chosen.occupancy), range(trees), _STREAM, "Fitting slopes")
    return LocalSlopes(forest, features[: chosen.features], chosen.ridge)


def _best_trial(moments: Average, occupancy: int, z: Floats, y: Floats) -> _Trial:
    sample = moments.weights.sample
    queries = sample.leading(_MOST_ROWS)

    def errors(block: slice) -> Floats:
        local = moments(queries.take(block))
        fits = np.stack([solve(local, z[block], ridge).fits[:, 1:] for ridge in _RIDGES], axis=1)
        return (fits - y[block, None, None]) ** 2

    squared = np.concatenate(run_all(errors, blocks(queries.size, 2048, smallest=256)))
    mse = sample.mean(squared)
    price = 1 + _FEATURE_PRICE * np.arange(z.shape[1]) / queries.size
    ridge, last = np.unravel_index((mse * price).argmin(), mse.shape)
    return _Trial(occupancy, _RIDGES[ridge], int(last) + 1, squared[:, ridge, last].copy(), float(mse[ridge, last]))


def _simplest_near_best(trials: list[_Trial], grower: Grower) -> _Trial:
    """The trial with the largest leaves whose error is within half a standard error of the lowest."""
    best = min(trials, key=lambda trial: trial.mse)
    margins = grower.sample.standard_error(np.column_stack([trial.errors - best.errors for trial in trials]))
    return next(trial for trial, margin in zip(trials, margins, strict=True) if trial.mse - best.mse <= margin / 2)
