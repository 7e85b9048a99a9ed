"""Fits a design to all the rows, and again without each fold, from one pass over the rows."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leafbound.constants import smooth as C
from leafbound.learners.smooth.design import Design
from leafbound.learners.smooth.ridge import Moments, Prior, learn_variances, posterior
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.threads import run_all

# Blocks do not depend on the number of threads, and so neither does any sum.
_BLOCK = 1024
# Weak, and needed only because some tangents are redundant.
_TANGENT_PRECISION = 0.01


class LeastSquares(NamedTuple):
    """Weighted least squares."""

    X: Floats
    y: Floats  # with mean 0 and variance 1
    weight: Floats  # with mean 1
    effective_size: float  # the number of independent rows that these are worth
    least_noise: float
    fold_bounds: Ints

    def blocks(self, fold: int) -> list[slice]:
        start, stop = self.fold_bounds[fold : fold + 2]
        return [slice(*pair) for pair in pairwise([*range(start, stop, _BLOCK), stop])]

    def error(self, prediction: Floats) -> float:
        return float(self.weight @ (self.y - prediction) ** 2 / len(self.y))


class Fit(NamedTuple):
    design: Design
    prior: Prior
    beta: Floats  # (columns, 1 + folds): on all the rows, and then without each fold
    fitted: Floats
    held_out: Floats
    metric_variance: float  # the mean variance of the fit that is due to the metric


def fit_design(problem: LeastSquares, design: Design, prior: Prior, rounds: int) -> Fit:
    """Leaving out a fold moves the prior variances too and, to first order, the metric, lest they flatter the fit."""
    folds = range(len(problem.fold_bounds) - 1)
    parts = run_all(lambda fold: _moments(problem, design, fold), folds)
    whole = Moments(sum((part.gram for part in parts[1:]), parts[0].gram), problem.effective_size, problem.least_noise)
    prior = learn_variances(whole, prior, rounds)
    fold_rounds = int(min(C.FOLD_ROUNDS, C.FOLD_WORK // len(prior.active) ** 3))
    pooled = posterior(whole, prior, _TANGENT_PRECISION)
    tangents = len(pooled.with_extras) - len(pooled.beta)
    beta = np.pad(pooled.beta, (0, tangents))

    def leave_out(fold: int) -> tuple[Floats, Floats, float]:
        rest = whole.without(parts[fold])
        own = posterior(rest, learn_variances(rest, prior, fold_rounds), _TANGENT_PRECISION)
        held_out = beta + (own.with_extras - pooled.with_extras)
        by_metric = held_out - np.pad(own.beta, (0, tangents))
        both = np.column_stack([beta, held_out])
        predictions = np.concatenate([np.hstack(design(problem.X[rows])) @ both for rows in problem.blocks(fold)])
        return own.beta, predictions, float(by_metric @ whole.gram[:-1, :-1] @ by_metric) / len(problem.y)

    betas, predictions, squares = zip(*run_all(leave_out, folds), strict=True)
    fitted, held_out = np.concatenate(predictions).T
    metric_variance = max(float(np.mean(squares)), 0) * (len(folds) - 1)
    return Fit(design, prior, np.column_stack([pooled.beta, *betas]), fitted, held_out, metric_variance)


def _moments(problem: LeastSquares, design: Design, fold: int) -> Moments:
    def products(rows: slice) -> Floats:
        columns = np.hstack([*design(problem.X[rows]), problem.y[rows, None]])
        columns *= np.sqrt(problem.weight[rows, None])
        return columns.T @ columns

    first, *others = problem.blocks(fold)
    share = (problem.fold_bounds[fold + 1] - problem.fold_bounds[fold]) / len(problem.y)
    return Moments(sum(map(products, others), products(first)), problem.effective_size * share, problem.least_noise)
