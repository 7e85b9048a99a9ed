"""From a sample and settings to a model."""

import warnings
from dataclasses import replace

from leafbound.features.schema import Schema
from leafbound.inference.model import Model
from leafbound.trees.forest import join_forests
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.sample import Sample
from leafbound.tuning.leaf_size import choose_leaf_size, default_share
from leafbound.tuning.settings import Settings

_LABEL = "Growing trees"


def fit_forest(schema: Schema, grower: Grower, settings: Settings) -> Model:
    sample = grower.sample
    _check_units(sample)
    plan = Plan(
        occupancy=settings.occupancy or 1,
        share=settings.share or default_share(settings.occupancy),
        feature_share=settings.feature_share,
        standardise=settings.standardise,
    )
    curve = None
    if settings.occupancy is None:
        plan, curve = choose_leaf_size(grower, plan, settings.trees, share_is_free=settings.share is None)
    forest = grower.grow(sample.y, plan, range(settings.trees), label=_LABEL)

    # Every split keeps m rows on each side, so only a whole tree can have fewer.
    fewest = int((forest.member_bounds[forest.leaf_bounds[1:]] - forest.member_bounds[forest.leaf_bounds[:-1]]).min())
    if settings.occupancy is not None and fewest < settings.occupancy:
        raise ValueError(
            f"min_samples_leaf={settings.occupancy:,} cannot be met: a tree has only {fewest:,} estimation rows "
            f"of the {sample.size:,} in all. Lower it, or leave it at 'auto'."
        )
    if not len(forest.splits) and (sample.y != sample.y[0]).any():
        warnings.warn(
            "No tree made a split, so the forest predicts the mean response everywhere. "
            "There are too few rows for the leaf size, or the features show no effect.",
            stacklevel=4,
        )
    return Model(schema, sample, forest, replace(plan, occupancy=min(plan.occupancy, fewest)), grower.seed, curve)


def add_trees(model: Model, trees: int) -> Model:
    """The model with its forest grown on to `trees`, as if it had been grown at once by the same plan."""
    have = model.forest.tree_count
    if trees < have:
        raise ValueError(f"n_estimators={trees:,} is below the {have:,} trees already grown under warm_start.")
    if trees == have:
        return model
    more = Grower(model.sample, model.seed).grow(model.sample.y, model.plan, range(have, trees), label=_LABEL)
    return replace(model, forest=join_forests([model.forest, more]))


def _check_units(sample: Sample) -> None:
    if sample.unit_count < 2:
        found = "one group" if sample.grouped else "1 sample"
        raise ValueError(f"An honest forest needs at least two rows, in two groups if grouped; got {found}.")
