"""The effect, learned again from the first folds of the units, and asked of the next (Wager, 2024).

Each fold is then judged by a model that has seen neither it nor any later one, so sums over the folds are martingales.
Out-of-bag predictions would not do: each fold helps to predict the others, which correlates their errors.
"""

from typing import NamedTuple

import numpy as np

from leafbound.effects.comparison import EFFECT_PARTS, Comparison
from leafbound.estimands.effect import Effect
from leafbound.learners.blend import Blend, blend_without_forest
from leafbound.learners.links import Link
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import side_by_side
from leafbound.trees.sample import Queries

_FOLDS, _FEWEST_UNITS = 5, 4
_MOST_ROWS = 100_000


class Stage(NamedTuple):
    blend: Blend  # fitted to the study's rows before the `judged` ones
    judged: slice
    effect: Floats  # its predictions for those


def learn_in_sequence(comparison: Comparison) -> list[Stage]:
    sample, residuals, seed = comparison.sample, comparison.residuals, comparison.model.seed
    units = min(int(np.searchsorted(sample.unit_bounds, _MOST_ROWS)), sample.unit_count)
    bounds = sample.fold_bounds(_FOLDS, max(units, _FOLDS))[1:-1]
    # A certified model learns from the rows of every arm, and these from the two that they compare.
    compared = np.flatnonzero(residuals.lever) if comparison.model.certified else comparison.rows
    starts = [start for start in bounds if len(np.unique(sample.unit[compared[compared < start]])) >= _FEWEST_UNITS]
    if not starts:
        raise ValueError(f"There are too few {sample.unit_name} to learn an effect from some, and judge it on others.")

    def learn(judged: slice) -> Stage:
        pilot = residuals.constant_effect(sample.row_weights * (np.arange(sample.size) < judged.start))
        estimand = Effect(residuals.working_sample(sample, compared[compared < judged.start], pilot))
        blend = blend_without_forest(estimand, Link.IDENTITY, seed, EFFECT_PARTS[:-1])
        return Stage(blend, judged, blend.predict(Queries(sample.X[judged]))[:, 0])

    return side_by_side(learn, list(map(slice, starts, [*starts[1:], sample.size])), sample.X.size)
