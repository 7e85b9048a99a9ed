"""From a sample and settings to a model."""

import warnings
from dataclasses import replace

from leafbound.features.schema import Schema
from leafbound.inference.certified import CertifiedModel
from leafbound.inference.model import Model
from leafbound.inference.tabular import figure
from leafbound.trees.forest import join_forests
from leafbound.trees.grower import Grower
from leafbound.trees.sample import Sample
from leafbound.tuning.planning import make_plan, too_wide
from leafbound.tuning.settings import Settings

_LABEL = "Growing trees"


def fit_forest(schema: Schema, grower: Grower, settings: Settings) -> Model:
    sample = grower.sample
    _check_units(sample)
    plan, curve = make_plan(schema, grower, settings)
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
    if plan.max_diameter is not None and (wide := too_wide(sample, forest, plan)).any():
        warnings.warn(
            f"max_diameter={plan.max_diameter:g} is not met in {(wide > 0).sum():,} of the {len(wide):,} leaves, "
            f"which reach {figure(wide.max())}: a further cut would leave fewer than "
            f"{plan.occupancy:,} rows in a leaf. Raise max_diameter, lower min_samples_leaf, or add rows.",
            stacklevel=4,
        )
    parts = schema, sample, forest, replace(plan, occupancy=min(plan.occupancy, fewest)), grower.seed, curve
    if settings.smoothness is None or settings.noise is None:
        return Model(*parts)
    model = CertifiedModel(*parts, settings.smoothness, settings.noise)
    if model.check.refuted:
        warnings.warn(f"{model.check} Raise L, max_sd or both.", stacklevel=4)
    return model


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
