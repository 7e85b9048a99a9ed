"""Which features of a new table have moved since training.

A feature is read as a few events: being above a round quantile, being missing, or having a level. Each event's share of
the new rows is tested against its share of the training rows by the likelihood ratio, with Bonferroni's allowance for
all the events of all the features. The new rows are taken to be grouped as the training rows are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, rel_entr

from leafbound.features.encoding import Feature
from leafbound.features.schema import Schema
from leafbound.results.values import EXACT, MANY_ROWS, over, round_quantiles, spelled
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.trees.randomness import FIXED_SEED
from leafbound.trees.sample import Sample

# A feature has moved if a share has changed by this much, and chance would raise any alarm this seldom.
_MATERIAL, _CHANCE = 0.05, 0.01
_NEARLY = 0.8
_LEVELS, _MOST_LEVELS = np.arange(1, 10) / 10, 20
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2048, 20_000, 2_000_000


class Moved(NamedTuple):
    """A feature, and the event whose share changed most. For a number, `distance` is about Kolmogorov's."""

    feature: str
    distance: float  # the difference between the two shares
    event: str  # such as "over 40", "missing" or "'north'"
    share: float  # of the new rows
    training_share: float


def find_moved(schema: Schema, sample: Sample, X: Floats, weight: Floats | None) -> tuple[Moved, ...]:
    """The features that moved by more than chance explains, the furthest first."""
    most = int(np.clip(_MOST_CELLS // X.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    rows, weight = sample.spaced_rows(most), np.ones(len(X)) if weight is None else weight / weight.max()
    fresh = np.flatnonzero(weight)
    if len(fresh) > most:  # Evenly spaced rows could fall in step with a table's own order.
        fresh = np.random.default_rng(FIXED_SEED).choice(fresh, most, replace=False)
    old_weight, new_weight = (w / w.sum() for w in (sample.row_weights[rows], weight[fresh]))
    sizes, unit = 1 / np.array([old_weight @ old_weight, new_weight @ new_weight]), sample.unit[rows]
    moved = []
    for j, feature in enumerate(schema.features):
        both = feature, sample.X[rows, j], X[fresh, j]
        events, old, new = zip(
            *_level_events(*both, unit) if sample.level_counts[j] else _number_events(*both), strict=True
        )
        shares = np.array([np.array(old) @ old_weight, np.array(new) @ new_weight]).clip(0, 1)
        pooled = (sizes @ shares / sizes.sum()).clip(1e-15, 1 - 1e-15)
        ratio = 2 * sizes @ (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))
        grouping = _design_effect(np.array(old), old_weight, unit, sample.size / len(rows)) if sample.grouped else 1.0
        is_clear = ratio > grouping * chdtri(1, _CHANCE / (len(events) * X.shape[1]))
        distance = np.abs(shares[1] - shares[0]) * is_clear
        # Cells that go missing, or take new levels, lower every other share too. That first event is then the cause.
        k = 0 if distance[0] >= max(_NEARLY * distance.max(), _MATERIAL) else distance.argmax()
        if distance[k] >= _MATERIAL:
            moved.append(Moved(feature.name, float(distance[k]), events[k], float(shares[1, k]), float(shares[0, k])))
    return tuple(sorted(moved, key=lambda each: -each.distance))


def _design_effect(events: Bools, weight: Floats, unit: Ints, thinning: float) -> float:
    """The most by which groups raise the variance of a share. A whole group is `thinning` times as large."""
    terms = (events - (events @ weight)[:, None]) * weight
    by_row = (terms**2).sum(axis=1)
    by_unit = (np.add.reduceat(terms, np.unique(unit, return_index=True)[1], 1) ** 2).sum(1)
    effect = np.divide(by_unit, by_row, out=np.ones_like(by_row), where=by_row > 1e-20).max()
    return thinning * max(float(effect), 1)


def _number_events(feature: Feature, old: Floats, new: Floats) -> Iterator[tuple[str, Bools, Bools]]:
    yield "missing", np.isnan(old), np.isnan(new)
    known = np.sort(old[~np.isnan(old)])
    if feature.kind == "boolean":
        yield "true", old > 0, new > 0
    elif len(known) >= MANY_ROWS:
        # The outer two find new rows that left a constant, or the whole range.
        edges = round_quantiles(known, np.concatenate([[0.01], _LEVELS, [0.99]]), 0.01)
        for edge, name in zip(edges, ends := spelled(feature, edges, EXACT), strict=True):
            yield f"{over(feature)} {name}", old > edge, new > edge
        yield f"short of {ends[0]}", old < edges[0], new < edges[0]


def _level_events(feature: Feature, old: Floats, new: Floats, unit: Ints) -> Iterator[tuple[str, Bools, Bools]]:
    """A training row's level counts as rare by the other units that have it, since a new row's does by all."""
    count, old_codes, new_codes = len(feature.levels) + 1, old.astype(np.int64), new.astype(np.int64)
    units = np.bincount(np.unique(unit * count + old_codes) % count, minlength=count)
    yield "a rare or new level", units[old_codes] <= MANY_ROWS, units[new_codes] < MANY_ROWS
    # Choosing by the pooled share favours neither table.
    pooled = np.bincount(old_codes, minlength=count) / len(old) + np.bincount(new_codes, minlength=count) / len(new)
    for code in np.argsort(-pooled * (units >= MANY_ROWS), kind="stable")[:_MOST_LEVELS]:
        if units[code] >= MANY_ROWS:
            level = feature.levels[code]
            yield "missing" if level is None else repr(level[:60]), old_codes == code, new_codes == code
