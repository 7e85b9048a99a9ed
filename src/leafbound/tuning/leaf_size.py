"""Chooses a forest's leaf size, and the share of rows that goes with it, from out-of-bag error."""

from dataclasses import replace

from leafbound.inference.curve import PILOT_SHARE, RiskCurve, measure_curve
from leafbound.trees.grower import Grower, Plan

# Once leaves are as small as they can be, only more rows in each tree can narrow them further.
_SMALLEST_LEAVES = 2
_LARGE_SHARE = 0.85


def default_share(occupancy: int | None) -> float:
    return _LARGE_SHARE if occupancy is not None and occupancy <= _SMALLEST_LEAVES else PILOT_SHARE


def choose_leaf_size(grower: Grower, plan: Plan, trees: int, share_is_free: bool) -> tuple[Plan, RiskCurve]:
    curve = measure_curve(grower, grower.sample.y, plan, trees)
    size = curve.best_leaf_size
    # Repeated rows cannot be parted, so for them the curve is level up to a larger size than one.
    finest = int(curve.leaf_size[curve.mse == curve.mse[0]].max())
    if share_is_free and size <= _SMALLEST_LEAVES * finest < curve.leaf_size[-1]:
        lowest = curve.leaf_size[curve.mse[curve.leaf_size <= size].argmin()]
        return replace(plan, occupancy=int(lowest), share=_LARGE_SHARE), curve
    return replace(plan, occupancy=size), curve
