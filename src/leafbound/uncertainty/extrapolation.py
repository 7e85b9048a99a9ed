"""The bias of leaving the data, where a forest is flat and no residual can show it."""

from collections.abc import Callable

import numpy as np

from leafbound.constants.models import LEAST_SLOPE, STEEPER
from leafbound.learners.blend import Blend
from leafbound.runtime.arrays import Bools, Floats, read_only
from leafbound.runtime.caching import cached_property
from leafbound.runtime.kernels import kernel
from leafbound.trees.sample import TYPICAL_ROWS, Queries
from leafbound.uncertainty.forward import Clock

_FARTHEST = 1e50  # keeps the squares finite
_MEASURED_FEATURES, _BACKGROUND_ROWS = 16, 32


class Extrapolation:
    """Each feature adds its squared distance past its range, times the fit's squared slope on the way to that edge.

    An unseen level, or a first missing value, adds the variance that the feature explains. With a `clock`, a later
    query adds its drift in place of any slope along the `timed` columns.
    """

    def __init__(self, blend: Blend, clock: Clock | None, timed: list[int]) -> None:
        self._blend, self._sample, self.clock = blend, blend.plain.sample, clock
        self._box, self._deviation = self._sample.columns.box, self._sample.columns.deviation
        self._limits = self._sample.columns.limits(timed)
        self._gains = np.maximum(blend.gains, 0)
        # A slope too slight for the sample to show is still a slope.
        self._unseen = blend.oob_mse[:, None] / self._sample.unit_count

    def __call__(self, X: Floats) -> Floats:
        """(queries, outputs), in the units of y."""
        bias, suspect = np.zeros((len(X), self._sample.y.shape[1])), np.empty(len(X), bool)
        _mark_outside(read_only(X), *self._limits, suspect)
        if suspect.any():
            bias[suspect] = np.sqrt(self._squared_bias(X[suspect]))
        if self.clock and (later := self.clock.is_later(X)).any():
            bias[later] = np.hypot(bias[later], self.clock.drift(X[later]))
        return bias

    def of_response(self, queries: Queries) -> Floats:
        """A new row that cannot say when it is, since the time is no feature, is taken to be later."""
        bias = self(queries.X)
        if self.clock and self.clock.column is None:
            new = np.full(queries.size, True) if queries.rows is None else queries.rows < 0
            bias = np.hypot(bias, self.clock.drift(queries.X) * new[:, None])
        return bias

    def steadied(self, answer: Callable[[Queries], Floats], queries: Queries) -> Floats:
        return self.clock.steadied(answer, queries) if self.clock else answer(queries)

    def _squared_bias(self, X: Floats) -> Floats:
        is_unseen, total = self._sample.columns.is_unseen(X), np.zeros((len(X), self._sample.y.shape[1]))
        if is_unseen.any():
            total += _weighted_sums(is_unseen, self._gains + self._unseen)
        for side, distance in enumerate((self._box[0] - X, X - self._limits[1])):
            if (is_past := (distance > 0) & ~is_unseen).any():
                past = np.minimum(STEEPER * np.where(is_past, distance, 0) / self._deviation, _FARTHEST)
                total += _weighted_sums(past**2, self.squared_slopes[side] + self._unseen)
        return total

    @cached_property
    def squared_slopes(self) -> Floats:
        """Per standard deviation: (lower and upper edge, outputs, features).

        A minor feature is taken to be a line. A major one's slope is measured over the outer quarter of its rows, or of
        its range if that reaches further in. A fit that has levelled off may resume, at a share of its mean slope.
        """
        sample, slopes = self._sample, np.stack([self._gains, self._gains])
        importance = (self._gains / np.where(sample.y_variance > 0, sample.y_variance, 1)[:, None]).sum(axis=0)
        importance *= (sample.level_counts == 0) & (self._box[0] < self._box[1])
        background, typical = (sample.X[sample.spaced_rows(rows)] for rows in (_BACKGROUND_ROWS, TYPICAL_ROWS))
        for j in np.argsort(-importance, kind="stable")[: min(np.count_nonzero(importance), _MEASURED_FEATURES)]:
            edges = np.array([self._box[0][j], self._box[1][j]])
            ends = np.array([edges, _inner_ends(typical[:, j], edges)])
            X = np.tile(background, (ends.size, 1))
            X[:, j] = ends.repeat(len(background))
            at_edges, inside = self._blend.predict(Queries(X)).reshape(*ends.shape, len(background), -1)
            spans, width = (np.abs(a / 2 - b / 2) / self._deviation[j] * 2 for a, b in (ends, edges))
            measured = ((at_edges - inside) ** 2).mean(axis=1) / spans[:, None] ** 2
            # A line that explains this much of a uniform feature rises by √(12 × gain) across it.
            slopes[:, :, j] = np.maximum(measured, LEAST_SLOPE**2 * 12 * self._gains[:, j] / width**2)
        return slopes


def _inner_ends(values: Floats, edges: Floats) -> tuple[float, float]:
    """For each edge, the nearest value that lies a quarter of the rows, and a quarter of the range, inside it."""
    values = np.sort(np.append(values[~np.isnan(values)], edges))
    quarter, reach = len(values) // 4, edges[1] / 4 - edges[0] / 4
    low = max(quarter, np.searchsorted(values, edges[0] + reach, "right"))
    high = min(len(values) - 1 - quarter, np.searchsorted(values, edges[1] - reach) - 1)
    return values[min(low, len(values) - 1)], values[max(high, 0)]


def _weighted_sums(squares: np.ndarray, factors: Floats) -> Floats:
    """Row by row, so that a query's answer does not depend on its batch: (queries, outputs)."""
    return np.column_stack([(squares * factor).sum(axis=1) for factor in factors])


@kernel
def _mark_outside(X: Floats, lower: Floats, upper: Floats, outside: Bools) -> None:
    """A missing cell counts as outside."""
    for row in range(len(X)):
        within = 0
        for j in range(X.shape[1]):
            within += (X[row, j] >= lower[j]) & (X[row, j] <= upper[j])
        outside[row] = within < X.shape[1]
