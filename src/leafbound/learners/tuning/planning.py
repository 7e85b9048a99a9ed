"""From settings to the plan by which the trees are grown."""

from dataclasses import replace

import numpy as np

from leafbound.constants.models import LARGE_SHARE, SMALLEST_LEAVES, USUAL_SHARE
from leafbound.estimands.estimand import Estimand
from leafbound.features.schema import Schema
from leafbound.learners.tuning.curve import RiskCurve, measure_curve
from leafbound.learners.tuning.domain import settle_domain
from leafbound.learners.tuning.pilot import Pilot
from leafbound.learners.tuning.scale import Search
from leafbound.learners.tuning.settings import Settings
from leafbound.runtime.arrays import Floats
from leafbound.trees.cells import leaf_diameters
from leafbound.trees.forest import Forest
from leafbound.trees.grower import Plan
from leafbound.trees.honesty import Honesty
from leafbound.trees.partitions import Grid, Mondrian
from leafbound.trees.sample import Sample

# A few trees rule out most occupancies before the whole forest is tried.
_TRIAL_TREES = 4


def make_plan(schema: Schema, pilot: Pilot, settings: Settings) -> tuple[Plan, RiskCurve | None]:
    """The plan, and the out-of-bag curve if choosing the leaf size left one."""
    plan, curve = _as_stated(schema, pilot.estimand, settings), None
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
            plan, curve = _choose_leaf_size(pilot, plan, share_is_free=settings.max_samples is None)
    elif settings.partition == "auto":
        plan = search.choose_partition(plan)
    elif free or plan.partition in ("grid", "mondrian"):
        plan = search.tune(plan)
    if free and plan.max_diameter is not None:
        plan = _within_diameter(pilot, plan)
    return plan, curve


def too_wide(sample: Sample, forest: Forest, plan: Plan) -> Floats:
    """Each leaf's diameter if it passes `max_diameter`, and else 0."""
    found = leaf_diameters(forest, sample.columns, plan.metric(sample.columns))
    return np.where(found > (plan.max_diameter or np.inf) * (1 + 1e-6), found, 0)


def default_share(occupancy: int | None) -> float:
    return LARGE_SHARE if occupancy is not None and occupancy <= SMALLEST_LEAVES else USUAL_SHARE


def _choose_leaf_size(pilot: Pilot, plan: Plan, share_is_free: bool) -> tuple[Plan, RiskCurve]:
    curve = measure_curve(pilot.grower, pilot.estimand, plan, pilot.trees)
    size = curve.best_leaf_size
    # Repeated rows cannot be parted, so for them the curve is level up to a larger size than one.
    finest = int(curve.leaf_size[curve.mse == curve.mse[0]].max())
    if share_is_free and size <= SMALLEST_LEAVES * finest < curve.leaf_size[-1]:
        lowest = curve.leaf_size[curve.mse[curve.leaf_size <= size].argmin()]
        return replace(plan, occupancy=int(lowest), share=LARGE_SHARE), curve
    return replace(plan, occupancy=size), curve


def _as_stated(schema: Schema, estimand: Estimand, settings: Settings) -> Plan:
    modulus = None if settings.smoothness is None else settings.smoothness.resolve(schema.names)
    sample, partition = estimand.sample, settings.partition
    plan = Plan(
        occupancy=settings.occupancy or 1,
        share=settings.max_samples or default_share(settings.occupancy),
        feature_share=settings.max_features,
        standardise=not estimand.is_probability,
        max_diameter=settings.max_diameter,
        domain=settle_domain(schema, sample, settings.domain, modulus),
        modulus=modulus,
    )
    if partition == "cart" or (partition == "auto" and modulus is None):
        return plan if modulus is None else replace(plan, honesty=Honesty.SINGLE)
    plan = replace(plan, honesty=Honesty.UNSPLIT, share=settings.max_samples or 1.0)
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


def _within_diameter(pilot: Pilot, plan: Plan) -> Plan:
    """The plan with its occupancy halved until `max_diameter` is met, or as it was if it cannot be."""
    grower, labels, trees = pilot.grower, pilot.estimand.labels(), pilot.trees

    def met(occupancy: int) -> bool:
        trial = replace(plan, occupancy=occupancy)
        forests = (grower.grow(labels, trial, range(count)) for count in (min(_TRIAL_TREES, trees), trees))
        return not any(too_wide(grower.sample, forest, trial).any() for forest in forests)

    halvings = (plan.occupancy >> k for k in range(plan.occupancy.bit_length()))
    return replace(plan, occupancy=next(filter(met, halvings), plan.occupancy))
