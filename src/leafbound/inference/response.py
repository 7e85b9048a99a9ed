"""The distribution of a new Y: intervals, quantiles and exceedance probabilities. All are estimated.

`quantiles.py` gives the formula. An interval takes λ = 0, which makes it a conformal interval for the
out-of-bag residual over its local scale. Quantiles take the λ with the least out-of-bag pinball loss.
"""

from weakref import WeakKeyDictionary, proxy

import numpy as np

from leafbound.inference.estimated import TYPICAL_ROWS, EstimatedFit
from leafbound.inference.fit import Fit, open_side
from leafbound.inference.quantiles import Places, Shape, order_responses, residual_shape, solve
from leafbound.inference.scatter import Scatter
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.caching import cached_property
from leafbound.trees.sample import Queries

_TUNING_LEVELS = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975])
_LOCAL_SHARES = np.linspace(0, 1, 11)
# The smallest or largest y is an end of its range if this share of the rows, and this many, have that value.
_PILE_SHARE, _PILE_ROWS = 0.02, 5
# y is discrete if two rows tie with this chance, and there are this many units to each value.
_TIE_CHANCE, _UNITS_PER_VALUE = 0.05, 10
_MOST_EXCESS = 0.2
# The standard deviation of a normal variable over its mean absolute value.
_SD_PER_SCALE = np.sqrt(np.pi / 2)

_known: "WeakKeyDictionary[Fit, Response]" = WeakKeyDictionary()


def response_of(fit: Fit) -> "Response":
    """Calibrated on first use, and kept as long as the fit is."""
    if fit not in _known:
        _known[fit] = Response(proxy(fit))
    return _known[fit]


class Response:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.weights, sample = fit, fit.weights, fit.sample
        self.estimated = fit if isinstance(fit, EstimatedFit) else EstimatedFit(fit.weights, fit.y)
        self.estimated.extrapolation(sample.X[:1])  # Its lazy parts are made here, before the threads ask.
        self.scatter = Scatter(fit.weights, fit.residuals)
        excess = min(self.estimated.oob_excess / (fit.oob_mse or 1), _MOST_EXCESS)
        self.narrowing = np.sqrt(1 - excess)  # A new row's error, over an out-of-bag residual.
        self.ordered = order_responses(fit.y, sample.weight)
        weight = sample.row_weights
        units = weight.sum() ** 2 / (np.add.reduceat(weight, sample.unit_bounds[:-1]) ** 2).sum()
        counts = np.bincount(self.ordered.rank)
        piled = counts >= max(_PILE_SHARE * sample.size, _PILE_ROWS)
        ties = ((counts / sample.size) ** 2).sum()
        self.conformal = residual_shape(self.scatter.scores, weight, units)._replace(
            floor=float(fit.y.min()) if piled[0] else -np.inf,
            ceiling=float(fit.y.max()) if piled[-1] else np.inf,
            discrete=bool(ties >= _TIE_CHANCE and len(counts) * _UNITS_PER_VALUE <= sample.unit_count),
        )

    def interval(self, queries: Queries, level: float, side: str) -> Floats:
        """(queries, 2)."""
        return self.weights.by_block(queries, lambda part, _: self.limits(self._places(part, False), level, side))

    def quantiles(self, queries: Queries, levels: Floats) -> Floats:
        """(queries, levels)."""
        return self._solve_all(queries, self.blended, levels, np.empty((queries.size, 0)))

    def exceedance(self, queries: Queries, thresholds: Floats) -> Floats:
        """P(Y > t), for one t for each query."""
        return self._solve_all(queries, self.blended, np.empty(0), thresholds[:, None])[:, 0]

    def places(self, queries: Queries, prediction: Floats, leaves: Ints | None) -> Places:
        """Without `leaves` the result serves only for `limits`."""
        lean, scale = self.scatter(queries, leaves)
        scale *= self.narrowing if queries.rows is None else np.where(queries.rows < 0, self.narrowing, 1)
        # Past the data, the squared bias adds to the variance.
        sd = _SD_PER_SCALE * scale
        widening = np.hypot(sd, np.sqrt(self.estimated.extrapolation(queries.X))) - sd
        return Places(
            terms=np.column_stack([prediction + lean, scale, widening]),
            leaves=np.empty((queries.size, 0), np.int64) if leaves is None else leaves,
            own=self.weights.own_rows(queries),
        )

    def limits(self, places: Places, level: float, side: str) -> Floats:
        tail = (1 - level) / (2 if side == "both" else 1)
        lower, upper = self.solve(self.conformal, places, np.array([tail, 1 - tail])).T
        return open_side(lower, upper, side)

    def solve(self, shape: Shape, places: Places, levels: Floats, thresholds: Floats | None = None) -> Floats:
        thresholds = np.empty((len(places.terms), 0)) if thresholds is None else thresholds
        return solve(self.weights, self.ordered, shape, places, levels, thresholds)

    @cached_property
    def blended(self) -> Shape:
        sample = self.fit.sample
        rows = sample.spaced_rows(2 * TYPICAL_ROWS)
        queries, none = Queries(sample.X[rows], rows), np.empty((len(rows), 0))
        pooled, local = (
            self._solve_all(queries, self.conformal._replace(local_share=share, discrete=False), _TUNING_LEVELS, none)
            for share in (0.0, 1.0)
        )
        misses = self.fit.y[rows, None] - (pooled + _LOCAL_SHARES[:, None, None] * (local - pooled))
        pinball = (misses * (_TUNING_LEVELS - (misses < 0))).mean(axis=2)
        loss = np.average(pinball, axis=1, weights=sample.row_weights[rows])
        return self.conformal._replace(local_share=float(_LOCAL_SHARES[loss.argmin()]))

    def _solve_all(self, queries: Queries, shape: Shape, levels: Floats, thresholds: Floats) -> Floats:
        local = shape.local_share > 0
        return self.weights.by_block(
            queries, lambda part, where: self.solve(shape, self._places(part, local), levels, thresholds[where])
        )

    def _places(self, queries: Queries, with_leaves: bool) -> Places:
        return self.places(queries, self.fit.predict(queries), self.weights.leaves(queries) if with_leaves else None)
