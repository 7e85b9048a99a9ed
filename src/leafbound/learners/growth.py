"""From a user's settings to the plain forest."""

from dataclasses import replace

import numpy as np

from leafbound.estimands.estimand import Estimand
from leafbound.features.schema import Schema
from leafbound.learners.forest import Growth
from leafbound.learners.tuning.pilot import Pilot
from leafbound.learners.tuning.planning import make_plan
from leafbound.learners.tuning.settings import Settings
from leafbound.trees.grower import Grower, Plan

LABEL = "Growing trees"


def grow_plain(schema: Schema, estimand: Estimand, settings: Settings, seed: int, plan: Plan | None) -> Growth:
    sample, grower, curve = estimand.sample, Grower(estimand.sample, seed), None
    if plan is None:
        plan, curve = make_plan(schema, Pilot(grower, estimand, settings.n_estimators), settings)
    forest = grower.grow(estimand.labels(), plan, range(settings.n_estimators), label=LABEL)
    # Every split keeps m rows on each side, so only a whole tree can have fewer.
    fewest = int(np.diff(forest.member_bounds[forest.leaf_bounds]).min())
    if fewest < (settings.occupancy or 1):
        raise ValueError(
            f"min_samples_leaf={settings.occupancy:,} cannot be met: a tree has only {fewest:,} estimation rows "
            f"of the {sample.size:,} that it draws from. Lower it, or leave it at 'auto'."
        )
    return Growth(forest, replace(plan, occupancy=min(plan.occupancy, fewest)), curve)
