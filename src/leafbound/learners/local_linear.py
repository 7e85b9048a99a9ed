"""The local linear part: slopes under a second forest's weights, with all its settings chosen out of bag."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import ForestFormat
from leafbound.constants.models import CELLS_FOR_SLOPES, ROWS_FOR_SLOPES, SLOPE_PRICE, USUAL_SHARE
from leafbound.estimands.local_slope import LocalSlope, regress
from leafbound.learners.forest import ForestPart, PlainForest
from leafbound.learners.part import Candidate, Contest, Record
from leafbound.learners.smooth.part import SmoothPart
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import blocks, run_all
from leafbound.theory.arguments import positive
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.honesty import Honesty
from leafbound.trees.randomness import Stream
from leafbound.trees.sample import Queries
from leafbound.weights.averages import Average
from leafbound.weights.weights import Weights

_MOST_FEATURES = 12
# The moments of all rows, and of all leaves, are held in memory.
_MOST_MOMENTS = 1 << 26
_MOST_LEAVES = 1024
_RIDGES = (0.00001, 0.001, 0.01, 0.1, 1.0)
_MOST_ROWS = 16_384
_SMALLEST_LEAF = 2


class LocalLinearForest(ForestPart):
    tag = "local_linear"
    estimand: LocalSlope

    @classmethod
    def fit(cls, contest: Contest) -> list[Candidate]:
        """Beside other parts, it gains only on a small sample whose response has shown itself to be smooth."""
        plain, sample, leader = contest.plain, contest.sample, contest.leader()
        is_small = sample.size <= ROWS_FOR_SLOPES and sample.X.size <= CELLS_FOR_SLOPES
        if leader and not (isinstance(leader.part, SmoothPart) and is_small):
            return []
        grower, gains = contest.grower, plain.gains[0]
        ranked = np.argsort(-gains, kind="stable")
        most = int(np.clip(np.sqrt(2 * _MOST_MOMENTS / sample.size) - 2, 1, _MOST_FEATURES))
        by_chance = max(-gains.min(), 0)  # A feature without an effect is as likely to gain as to lose.
        features = ranked[(gains[ranked] > by_chance) & (sample.level_counts[ranked] == 0)][:most]
        if not len(features):
            return []
        widest, plan = LocalSlope(sample, features, _RIDGES[0]), replace(plain.plan, share=USUAL_SHARE)
        labels, trees = widest.labels(), range(plain.forest.tree_count)
        best = _tune(grower, widest, labels, plan)
        forest = grower.grow(labels, replace(plan, occupancy=best.occupancy), trees, Stream.SLOPES, "Fitting slopes")
        part = cls(LocalSlope(sample, features[: best.features], best.ridge), forest)
        return [Candidate(part, part.predict(contest.judges))]

    def contributions(self, queries: Queries) -> Floats:
        """The paths to the weighted mean, and what the slopes add to it."""
        moves = super().contributions(queries)
        moves[:, 0, self.estimand.features] += self.means(queries, self.estimand.corrections)
        return moves

    def write(self, file: Writer, forests: ForestFormat) -> Record:
        forests.write(file, "slopes", self.forest)
        file.integers("slopes/features", self.estimand.features)
        return {"ridge": self.estimand.ridge}

    @classmethod
    def read(cls, file: Reader, forests: ForestFormat, record: Record, plain: PlainForest) -> Self:
        level_counts = plain.sample.level_counts
        features = file.integers("slopes/features", below=len(level_counts))
        require(len(set(features)) == len(features) and not level_counts[features].any(), "a slope has a wrong feature")
        require(plain.sample.y.shape[1] == 1, "slopes are for one output")
        estimand = LocalSlope(plain.sample, features, positive("ridge", record["ridge"]))
        return cls(estimand, forests.read(file, "slopes", Honesty.SWAPPED))


class _Trial(NamedTuple):
    occupancy: int
    ridge: float
    features: int
    errors: Floats  # squared, for the leading rows
    mse: float


def _tune(grower: Grower, estimand: LocalSlope, labels: Floats, plan: Plan) -> _Trial:
    """The trial with the largest leaves whose error is within half a standard error of the lowest."""
    sample, moments, trials = grower.sample, estimand.moments(), list[_Trial]()
    rows = occupancy = grower.estimation_rows(plan)
    trees = range(int(np.clip(300_000 // sample.size, 24, 96)))
    while not trials or occupancy >= max(_SMALLEST_LEAF, rows / _MOST_LEAVES):
        size = max(int(occupancy), 1)
        pilot = grower.grow(labels, replace(plan, occupancy=size), trees, Stream.TRIALS)
        trials.append(_best_trial(estimand, Average(Weights(pilot, sample), moments), size))
        if len(trials) > 3 and min(trials[-2].mse, trials[-1].mse) > min(trial.mse for trial in trials):
            break
        occupancy /= 2.7
    best = min(trials, key=lambda trial: trial.mse)
    margins = sample.standard_error(np.column_stack([trial.errors - best.errors for trial in trials]))
    return next(trial for trial, margin in zip(trials, margins, strict=True) if trial.mse - best.mse <= margin / 2)


def _best_trial(estimand: LocalSlope, means: Average, occupancy: int) -> _Trial:
    """The best ridge and number of features, under one pilot forest."""
    sample, queries = estimand.sample, estimand.sample.leading(_MOST_ROWS)

    def errors(rows: slice) -> Floats:
        local, z = means(queries.take(rows)), estimand.standardise(queries.X[rows])
        fits = np.stack([regress(local, z, ridge).fits[:, 1:] for ridge in _RIDGES], axis=1)
        return (fits - (sample.y[rows, :, None] - estimand.y_mean)) ** 2

    squared = np.concatenate(run_all(errors, blocks(queries.size, 2048, smallest=256)))
    mse = sample.mean(squared)
    price = 1 + SLOPE_PRICE * np.arange(len(estimand.features)) / queries.size
    ridge, last = np.unravel_index((mse * price).argmin(), mse.shape)
    return _Trial(occupancy, _RIDGES[ridge], int(last) + 1, squared[:, ridge, last].copy(), float(mse[ridge, last]))
