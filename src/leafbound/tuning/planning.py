"""From settings to the plan by which the trees are grown."""

from dataclasses import replace

import numpy as np

from leafbound.features.schema import Schema
from leafbound.inference.curve import RiskCurve
from leafbound.inference.scales import Pilot
from leafbound.runtime.arrays import Floats
from leafbound.trees.cells import leaf_diameters
from leafbound.trees.forest import Forest
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.honesty import Honesty
from leafbound.trees.partitions import Grid, Mondrian
from leafbound.trees.sample import Sample
from leafbound.tuning.domain import settle_domain
from leafbound.tuning.leaf_size import choose_leaf_size, default_share
from leafbound.tuning.scale import Search
from leafbound.tuning.settings import Settings

# A few trees rule out most occupancies before the whole forest is tried.
_TRIAL_TREES = 4


def make_plan(schema: Schema, grower: Grower, settings: Settings) -> tuple[Plan, RiskCurve | None]:
    """The plan, and the out-of-bag curve if choosing the leaf size left one."""
    plan, curve, pilot = _as_stated(schema, grower.sample, settings), None, Pilot(grower, settings.trees)
    if plan.cell_sides is not None:  # The user's scale stands, so "auto" merges no cell that has a row.
        return plan, None
    free = settings.occupancy is None
    modulus, noise = plan.modulus, settings.noise
    if modulus is None or noise is None:
        search = Search(pilot, pilot.oob_error, free)
    else:
        search = Search(pilot, lambda plan: sum(pilot.certified_risk(plan, modulus, noise.max_sd**2)), free)

    if plan.partition == "cart" and noise is None:
        if free:
            plan, curve = choose_leaf_size(grower, plan, settings.trees, share_is_free=settings.share is None)
    elif settings.partition == "auto":
        plan = search.choose_partition(plan)
    elif free or plan.partition in ("grid", "mondrian"):
        plan = search.tune(plan)
    if free and plan.max_diameter is not None:
        plan = _within_diameter(grower, plan, settings.trees)
    return plan, curve


def too_wide(sample: Sample, forest: Forest, plan: Plan) -> Floats:
    """Each leaf's diameter if it passes `max_diameter`, and else 0."""
    found = leaf_diameters(forest, sample.columns, plan.metric(sample.columns))
    return np.where(found > (plan.max_diameter or np.inf) * (1 + 1e-6), found, 0)


def _as_stated(schema: Schema, sample: Sample, settings: Settings) -> Plan:
    modulus = None if settings.smoothness is None else settings.smoothness.resolve(schema.names)
    partition = settings.partition
    plan = Plan(
        occupancy=settings.occupancy or 1,
        share=settings.share or default_share(settings.occupancy),
        feature_share=settings.feature_share,
        standardise=settings.standardise,
        max_diameter=settings.max_diameter,
        domain=settle_domain(schema, sample, settings.domain, modulus),
        modulus=modulus,
    )
    if partition == "cart" or (partition == "auto" and modulus is None):
        return plan if modulus is None else replace(plan, honesty=Honesty.SINGLE)
    plan = replace(plan, honesty=Honesty.UNSPLIT, share=settings.share or 1.0)
    if isinstance(partition, Grid):
        sides = _divided(plan, sample, partition.cells)
        return replace(plan, partition="grid", shift=bool(partition.shift), cell_sides=sides)
    if isinstance(partition, Mondrian):
        return replace(plan, partition="mondrian", cell_sides=_divided(plan, sample, partition.lifetime))
    return replace(plan, partition="grid" if partition == "auto" else partition)


def _divided(plan: Plan, sample: Sample, parts: float | None) -> Floats | None:
    """Each feature's domain over `parts`. A category, whose levels are 1 apart, is 1 wide."""
    if parts is None:
        return None
    metric = plan.metric(sample.columns)
    width = metric.upper - metric.lower
    return np.where((width > 0) & (sample.level_counts == 0), width, 1.0) / parts


def _within_diameter(grower: Grower, plan: Plan, trees: int) -> Plan:
    """The plan with its occupancy halved until `max_diameter` is met, or as it was if it cannot be."""
    sample = grower.sample

    def met(occupancy: int) -> bool:
        trial = replace(plan, occupancy=occupancy)
        forests = (grower.grow(sample.y, trial, range(count)) for count in (min(_TRIAL_TREES, trees), trees))
        return not any(too_wide(sample, forest, trial).any() for forest in forests)

    halvings = (plan.occupancy >> k for k in range(plan.occupancy.bit_length()))
    return replace(plan, occupancy=next(filter(met, halvings), plan.occupancy))
