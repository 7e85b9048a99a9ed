"""The distribution of a new Y: intervals, quantiles and exceedance probabilities. All are estimated.

`quantiles.py` gives the formula. An interval takes λ = 0, which makes it a conformal interval for the
out-of-bag residual over its local scale. Quantiles take the λ with the least out-of-bag pinball loss.
"""

import numpy as np

from leafbound.constants.models import MOST_EXCESS
from leafbound.learners.blend import Blend
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.caching import cached_property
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
# The standard deviation of a normal variable over its mean absolute value.
_SD_PER_SCALE = np.sqrt(np.pi / 2)


class NewResponse:
    """Each list has one entry for each output, and each answer is (queries, outputs, ...)."""

    def __init__(self, blend: Blend, extrapolation: Extrapolation) -> None:
        self.blend, self.extrapolation, self.weights, sample = (
            blend,
            extrapolation,
            blend.plain.weights,
            blend.plain.sample,
        )
        excess = np.minimum(blend.oob_excess() / np.where(blend.oob_mse > 0, blend.oob_mse, 1), MOST_EXCESS)
        self.narrowing = np.sqrt(1 - excess)  # A new row's error, over an out-of-bag residual.
        self.scales = [LocalScale(self.weights, residuals) for residuals in blend.residuals.T]
        self.ordered = [order_responses(y, sample.weight) for y in sample.y.T]
        ends = (np.broadcast_to(end, len(self.scales)).tolist() for end in (blend.range.lower, blend.range.upper))
        self.conformal = [
            _conformal(sample, y, scale.scores, *own)
            for y, scale, *own in zip(self.ordered, self.scales, *ends, strict=True)
        ]

    def interval(self, queries: Queries, level: float, side: str) -> Floats:
        return self.weights.by_block(queries, lambda block, _: self.limits(self._terms(block, False), level, side))

    def quantiles(
        self, queries: Queries, levels: Floats, thresholds: Floats, shapes: list[Shape] | None = None
    ) -> Floats:
        """Q at each of `levels`, then P(Y > t) for each of `thresholds`, which is (queries, outputs, count)."""
        shapes = shapes or self.tuned
        local = any(shape.local_share for shape in shapes)
        return self.weights.by_block(
            queries, lambda block, where: self.evaluate(shapes, self._terms(block, local), levels, thresholds[where])
        )

    def terms(self, queries: Queries, prediction: Floats, leaves: Ints | None) -> list[QueryTerms]:
        """Without `leaves` the result serves only for `limits`."""
        terms, beyond, own = [], self.extrapolation.of_response(queries), self.weights.own_rows(queries)
        listed = np.empty((queries.size, 0), np.int64) if leaves is None else leaves
        for k, local_scale in enumerate(self.scales):
            shift, scale = local_scale(queries, leaves)
            scale *= self.narrowing[k] if queries.rows is None else np.where(queries.rows < 0, self.narrowing[k], 1)
            # Past the data, the squared bias adds to the variance.
            widening = np.hypot(_SD_PER_SCALE * scale, beyond[:, k]) - _SD_PER_SCALE * scale
            terms.append(QueryTerms(np.column_stack([prediction[:, k] + shift, scale, widening]), listed, own))
        return terms

    def limits(self, terms: list[QueryTerms], level: float, side: str) -> Floats:
        tail, none = (1 - level) / (2 if side == "both" else 1), np.empty((len(terms[0].own), len(terms), 0))
        return open_side(self.evaluate(self.conformal, terms, np.array([tail, 1 - tail]), none), side)

    def evaluate(self, shapes: list[Shape], terms: list[QueryTerms], levels: Floats, thresholds: Floats) -> Floats:
        outputs = zip(self.ordered, shapes, terms, strict=True)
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
            misses = sample.y[rows, :, None] - (pooled + share * (local - pooled))
            pinball = (misses * (_TUNING_LEVELS - (misses < 0))).mean(axis=2)
            losses.append(np.average(pinball, axis=0, weights=sample.row_weights[rows]))
        best = _LOCAL_SHARES[np.argmin(losses, axis=0)].tolist()
        return [shape._replace(local_share=share) for shape, share in zip(self.conformal, best, strict=True)]

    def _terms(self, queries: Queries, with_leaves: bool) -> list[QueryTerms]:
        return self.terms(
            queries,
            self.extrapolation.steadied(self.blend.predict, queries),
            self.weights.leaves(queries) if with_leaves else None,
        )


def _conformal(sample: Sample, y: Ordered, scores: Floats, floor: float, ceiling: float) -> Shape:
    weight, counts = sample.row_weights, np.bincount(y.rank)
    units = weight.sum() ** 2 / (np.add.reduceat(weight, sample.unit_bounds[:-1]) ** 2).sum()
    is_atom, ties = counts >= max(_ATOM_SHARE * sample.size, _ATOM_ROWS), ((counts / sample.size) ** 2).sum()
    return residual_shape(scores, weight, units)._replace(
        floor=float(y.values[0]) if is_atom[0] else floor,
        ceiling=float(y.values[-1]) if is_atom[-1] else ceiling,
        discrete=bool(ties >= _TIE_CHANCE and len(counts) * _UNITS_PER_VALUE <= sample.unit_count),
    )
