"""The distribution of a new Y: intervals, quantiles and exceedance probabilities. All are estimated.

`quantiles.py` gives the formula. An interval takes λ = 0, which makes it a conformal interval for the
out-of-bag residual over its local scale. Quantiles take the λ with the least out-of-bag pinball loss.
A recalibration takes R from new rows, and λ = 0, since A knows only the old responses.
"""

from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from leafbound.constants.models import ATOM_PULL, MOST_EXCESS
from leafbound.learners.blend import Blend
from leafbound.runtime.arrays import Bools, Floats
from leafbound.runtime.caching import cached_property
from leafbound.trees.routing import NO_LEAF
from leafbound.trees.sample import TYPICAL_ROWS, Queries, Sample
from leafbound.uncertainty.errors import open_side
from leafbound.uncertainty.extrapolation import Extrapolation
from leafbound.uncertainty.local_scale import LocalScale
from leafbound.uncertainty.quantiles import (
    Ordered,
    QueryTerms,
    Shape,
    order_responses,
    quantile_function,
    residual_shape,
)

_TUNING_LEVELS = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975])
_LOCAL_SHARES = np.linspace(0, 1, 11)
# The smallest or largest y is an end of its range if this share of the rows, and this many, have that value.
_ATOM_SHARE, _ATOM_ROWS = 0.02, 5
# y is discrete if two rows tie with this chance, and there are this many units to each value.
_TIE_CHANCE, _UNITS_PER_VALUE = 0.05, 10
# It stays so in a recalibration if this share of the new responses are values that training had.
_MOSTLY = 0.9
# With fewer, even a 90% interval would reach past every score.
_FEWEST_NEW_ROWS = 19
_LARGEST_SCORE = 1e100
# The standard deviation of a normal variable over its mean absolute value.
_SD_PER_SCALE = np.sqrt(np.pi / 2)


class Recalibration(NamedTuple):
    """What new labelled rows showed. All but `weight` have an entry for each output, on their last axis."""

    scores: Floats  # (rows, outputs): (y − centre) / scale
    weight: Floats  # (rows,), positive, with a largest of 1
    y_range: Floats  # (2, outputs)
    discrete: Bools  # whether the responses kept to the training values


class NewResponse:
    """Each list has one entry for each output, and each answer is (queries, outputs, ...).

    `y` holds the real responses of the blend's rows, which may have been tamed for its fit.
    """

    def __init__(self, blend: Blend, extrapolation: Extrapolation, y: Floats) -> None:
        self.blend, self.extrapolation, self.weights, self.y = blend, extrapolation, blend.plain.weights, y
        self.is_recalibrated, sample = False, blend.plain.sample
        excess = np.minimum(blend.oob_excess() / np.where(blend.oob_mse > 0, blend.oob_mse, 1), MOST_EXCESS)
        self.narrowing = np.sqrt(1 - excess)  # A new row's error, over an out-of-bag residual.
        self.scales = [
            LocalScale(self.weights, *own) for own in zip(blend.out_of_bag.T, blend.residuals.T, strict=True)
        ]
        self.ordered = [order_responses(own, sample.weight) for own in sample.y.T]
        ends = (np.broadcast_to(end, len(self.scales)).tolist() for end in (blend.range.lower, blend.range.upper))
        self.conformal = [
            _conformal(sample, *own) for own in zip(self.ordered, self.scales, (y - sample.y).T, *ends, strict=True)
        ]

    def interval(self, queries: Queries, level: float, side: str) -> Floats:
        return self.weights.by_block(queries, lambda block, _: self.limits(self.own_terms(block, False), level, side))

    def quantiles(
        self, queries: Queries, levels: Floats, thresholds: Floats, shapes: list[Shape] | None = None
    ) -> Floats:
        """Q at each of `levels`, then P(Y > t) for each of `thresholds`, which is (queries, outputs, count)."""
        shapes = shapes or self.tuned
        local = any(shape.local_share for shape in shapes)
        return self.weights.by_block(
            queries, lambda block, at: self.evaluate(shapes, self.own_terms(block, local), levels, thresholds[at])
        )

    def terms(self, queries: Queries, prediction: Floats, with_leaves: bool) -> list[QueryTerms]:
        """Without leaves the result serves only for `limits`."""
        terms, beyond, own = [], self.extrapolation.of_response(queries), self.weights.own_rows(queries)
        listed = self.weights.leaves(queries) if with_leaves else np.empty((queries.size, 0), np.int64)
        clock = self.extrapolation.clock
        if clock and (later := clock.is_later(queries.X)).any():
            listed = np.where(later[:, None], NO_LEAF, listed)  # The last responses say too little of later ones.
        for k, local_scale in enumerate(self.scales):
            shift, scale = local_scale(queries, prediction[:, k])
            if clock and later.any():
                scale[later] = clock.as_recently(partial(_scale, local_scale, prediction[later, k]), queries.X[later])
                shift[later] = 0
            scale *= self.narrowing[k] if queries.rows is None else np.where(queries.rows < 0, self.narrowing[k], 1)
            stretches = local_scale.stretches(queries.X, prediction[:, k])
            # Past the data, the squared bias adds to the variance.
            widening = np.hypot(_SD_PER_SCALE * scale, beyond[:, k]) - _SD_PER_SCALE * scale
            columns = [prediction[:, k] + shift, scale, widening, *stretches]
            terms.append(QueryTerms(np.column_stack(columns), listed, own))
        return terms

    def own_terms(self, queries: Queries, with_leaves: bool) -> list[QueryTerms]:
        """`terms`, from the blend's own predictions. Training rows past those that it was fitted to are new to it."""
        if queries.rows is not None and queries.rows.max() >= len(self.y):
            queries = Queries(queries.X, np.where(queries.rows < len(self.y), queries.rows, -1))
        return self.terms(queries, self.extrapolation.steadied(self.blend.predict, queries), with_leaves)

    def limits(self, terms: list[QueryTerms], level: float, side: str) -> Floats:
        tail, none = (1 - level) / (2 if side == "both" else 1), np.empty((len(terms[0].own), len(terms), 0))
        return open_side(self.evaluate(self.conformal, terms, np.array([tail, 1 - tail]), none), side)

    def evaluate(self, shapes: list[Shape], terms: list[QueryTerms], levels: Floats, thresholds: Floats) -> Floats:
        outputs = zip(self.ordered, shapes, map(_folded, terms) if self.is_recalibrated else terms, strict=True)
        answers = [quantile_function(self.weights, *each, levels, thresholds[:, k]) for k, each in enumerate(outputs)]
        return np.stack(answers, axis=1)

    @cached_property
    def tuned(self) -> list[Shape]:
        sample = self.weights.sample
        rows = sample.spaced_rows(2 * TYPICAL_ROWS)
        queries, none = Queries(sample.X[rows], rows), np.empty((len(rows), len(self.scales), 0))
        extremes = ([shape._replace(local_share=end, discrete=False) for shape in self.conformal] for end in (0.0, 1.0))
        pooled, local = (self.quantiles(queries, _TUNING_LEVELS, none, shapes) for shapes in extremes)
        losses = []
        for share in _LOCAL_SHARES:
            misses = self.y[rows, :, None] - (pooled + share * (local - pooled))
            pinball = (misses * (_TUNING_LEVELS - (misses < 0))).mean(axis=2)
            losses.append(np.average(pinball, axis=0, weights=sample.row_weights[rows]))
        best = _LOCAL_SHARES[np.argmin(losses, axis=0)].tolist()
        return [shape._replace(local_share=share) for shape, share in zip(self.conformal, best, strict=True)]

    def measure(self, X: Floats, y: Floats, weight: Floats) -> Recalibration:
        """Of new rows, whose weights are positive."""
        if len(X) < _FEWEST_NEW_ROWS:
            raise ValueError(f"A recalibration needs at least {_FEWEST_NEW_ROWS} rows that have weight, got {len(X)}.")
        found = self.weights.by_block(
            Queries(X), lambda block, _: np.stack([_folded(own).terms for own in self.own_terms(block, False)], axis=1)
        )
        centre, scale, _, below, above = np.moveaxis(found, -1, 0)
        with np.errstate(all="ignore"):
            scores = np.where(y == centre, 0, (y - centre) / (scale * np.where(y < centre, below, above)))
        if not (np.abs(scores) < _LARGEST_SCORE).all():
            raise ValueError(
                "The new responses are out of all scale with the model's errors in training, which may have been "
                "zero. Check their units, or fit the model again with them."
            )
        known = np.array([np.isin(own, old.values).mean() for own, old in zip(y.T, self.ordered, strict=True)])
        return Recalibration(scores, weight / weight.max(), np.array([y.min(axis=0), y.max(axis=0)]), known >= _MOSTLY)

    def recalibrated(self, new: Recalibration) -> "NewResponse":
        """A copy that takes R from the new rows. An end of y's range holds only if they kept to it."""
        other, units = copy(self), new.weight.sum() ** 2 / (new.weight**2).sum()
        other.is_recalibrated = True
        other.conformal = [
            residual_shape(scores, new.weight, units)._replace(
                floor=old.floor if lowest >= old.floor else 0.0 if lowest >= 0 else -np.inf,
                ceiling=old.ceiling if highest <= old.ceiling else np.inf,
                floor_pull=old.floor_pull * bool(lowest == old.floor),
                ceiling_pull=old.ceiling_pull * bool(highest == old.ceiling),
                discrete=old.discrete and bool(discrete),
            )
            for old, scores, lowest, highest, discrete in zip(
                self.conformal, new.scores.T, *new.y_range, new.discrete, strict=True
            )
        ]
        other.tuned = other.conformal
        return other


def _scale(local_scale: LocalScale, prediction: Floats, queries: Queries) -> Floats:
    return local_scale(queries, prediction)[1]


def _folded(query: QueryTerms) -> QueryTerms:
    """With the widening made part of the scale. New rows may lie past the data, and their scores must allow for it."""
    centre, scale, widening, *stretches = query.terms.T
    columns = [centre, scale + widening / _SD_PER_SCALE, np.zeros_like(scale), *stretches]
    return query._replace(terms=np.column_stack(columns))


def _conformal(sample: Sample, y: Ordered, local: LocalScale, taken: Floats, floor: float, ceiling: float) -> Shape:
    """`taken` is what taming took from each response. The scores get it back."""
    weight, counts = sample.row_weights, np.bincount(y.rank, taken == 0)
    units = weight.sum() ** 2 / (np.add.reduceat(weight, sample.unit_bounds[:-1]) ** 2).sum()
    is_atom, ties = counts >= max(_ATOM_SHARE * sample.size, _ATOM_ROWS), ((counts / sample.size) ** 2).sum()
    return residual_shape(local.scores + taken / local.scale, weight, units)._replace(
        floor=float(y.values[0]) if is_atom[0] else floor,
        ceiling=float(y.values[-1]) if is_atom[-1] else ceiling,
        discrete=bool(ties >= _TIE_CHANCE and len(counts) * _UNITS_PER_VALUE <= sample.unit_count),
        floor_pull=ATOM_PULL * bool(is_atom[0]),
        ceiling_pull=ATOM_PULL * bool(is_atom[-1]),
        lowest_tame=float(np.average(taken < 0, weights=weight)),
        highest_tame=float(np.average(taken <= 0, weights=weight)),
    )
