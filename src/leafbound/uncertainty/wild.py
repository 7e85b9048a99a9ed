"""Finds the few responses that carry most of the squared error, and tames them for a second fit.

Squared error chooses every leaf size and split, so three slips of the keyboard can ruin a model for all other rows.
They may also be real, as large claims are. So the mean keeps them, and so do the scores that calibrate a new Y.
"""

from dataclasses import dataclass, replace

import numpy as np

from leafbound.constants.models import TAMED_CELLS, TAMED_ROWS, WILD_ERROR, WILD_FACTOR, WILD_ROWS, WILD_SHARE
from leafbound.learners.blend import Blend
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.randomness import FIXED_SEED
from leafbound.trees.sample import Queries, Sample
from leafbound.uncertainty.forward import Forward
from leafbound.weights.averages import Average
from leafbound.weights.weights import Weights

_FEWEST_UNITS, _FEWEST_ROWS = 8, 20
_PILOT_TREES, _PILOT_PLAN = 32, Plan(occupancy=3, share=0.5)


@dataclass(frozen=True, eq=False)
class Tamed:
    rows: Ints  # the sample's wild rows, in rising order
    blend: Blend  # fitted to the sample's leading rows, with those responses tamed
    forward: Forward | None  # that blend's own check, if the rows have a time


def find_wild(blend: Blend) -> Bools:
    """The wild cells of y: (rows, outputs). An output has none unless they carry most of its squared error."""
    sample = blend.plain.sample
    if blend.plain.estimand.is_probability or sample.unit_count < _FEWEST_UNITS:
        return np.zeros(sample.y.shape, bool)
    far = _far(sample, blend.out_of_bag)
    return far & (sample.mean(far * blend.residuals**2) > WILD_ERROR * blend.oob_mse)


def tame(sample: Sample, wild: Bools) -> tuple[Ints, Sample]:
    """The wild rows, and the leading rows with each wild response pulled in to the largest residual of the rest.

    A small forest that has not seen the wild rows gives those residuals, and shows any that the largest had hidden.
    """
    head = sample.head(min(TAMED_ROWS, TAMED_CELLS // sample.X.shape[1]), _FEWEST_UNITS)
    kept = np.flatnonzero(~wild[: head.size].any(axis=1))
    if not len(kept) or head.unit[kept[0]] == head.unit[kept[-1]]:
        kept = np.arange(head.size)
    rest, places = head.take(kept), np.full(sample.size, -1)
    places[kept] = np.arange(len(kept))
    pilot = Grower(rest, FIXED_SEED).grow(rest.y, replace(_PILOT_PLAN, standardise=True), range(_PILOT_TREES))
    fitted = Average(Weights(pilot, rest), rest.y)(Queries(sample.X, places))
    wild = wild | (_far(sample, fitted) & wild.any(axis=0))
    tamed = [_pulled_in(*each) for each in zip(sample.y.T, fitted.T, wild.T, strict=True)]
    return np.flatnonzero(wild.any(axis=1)), replace(head, y=np.column_stack(tamed)[: head.size])


def _far(sample: Sample, fitted: Floats) -> Bools:
    return np.column_stack([_far_in(y, fit, sample.weight) for y, fit in zip(sample.y.T, fitted.T, strict=True)])


def _far_in(y: Floats, fitted: Floats, weight: Floats | None) -> Bools:
    """The rows whose miss is many times both a usual large one, and the fit's own distance from the median.

    The second spares a small segment whose responses are all large. A miss counts for no more than y's distance from
    the median, which spares the neighbours of a wild row. Rows at the median set no standard, since where nearly all
    are zero any other would be wild.
    """
    median = np.quantile(y, 0.5, method="lower")
    misses, others = np.minimum(np.abs(y - fitted), np.abs(y - median)), y != median
    if (count := int(others.sum())) < _FEWEST_ROWS:
        return np.zeros(len(y), bool)
    most = max(int(WILD_SHARE * count), min(WILD_ROWS, count // 8))
    far = misses > WILD_FACTOR * np.abs(fitted - median)
    # A row of little weight, such as a rate over a short exposure, may stray further.
    for sizes in [misses] if weight is None else [misses, misses * np.sqrt(weight)]:
        far &= sizes > WILD_FACTOR * np.partition(sizes[others], -most - 1)[-most - 1]
    return far


def _pulled_in(y: Floats, fitted: Floats, wild: Bools) -> Floats:
    """A tamed response is one that another row has, so counts stay counts and the range holds."""
    residuals, values, tamed = y - fitted, np.unique(y[~wild]), y.copy()
    aims = fitted[wild] + residuals[wild].clip(residuals[~wild].min(), residuals[~wild].max())
    tamed[wild] = values[np.searchsorted(values[1:] / 2 + values[:-1] / 2, aims)]
    return tamed
