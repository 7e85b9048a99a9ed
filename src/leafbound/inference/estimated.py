"""The plain forest's error, estimated from out-of-bag fits gᵢ and residuals rᵢ.

Three sums describe a query:

    s²      = Σ_units (Σ wᵢrᵢ)²        the variance that noise gives the weighted mean
    spread² = Σ wᵢ(gᵢ − Σ wⱼgⱼ)²       how much f varies over the neighbours: the data's L²δ^(2β)
    lean    = Σ wᵢrᵢ                   how far the forest falls short around the query: part of its bias

The constants that combine them were fitted to simulations; docs/intervals.md says how.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from leafbound.inference.averages import Average
from leafbound.inference.fit import Errors, Fit
from leafbound.inference.squares import unit_squares
from leafbound.inference.weights import Piece, Weights
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import cached_property
from leafbound.trees.routing import NO_LEAF

# Another sample would move the cuts too. That variance is about this share of spread².
STRUCTURE = 0.1
# The lean is smoothed twice, so its square shows about a fifth of the squared bias, and carries noise.
_LEAN_TO_BIAS = 5.0
_NOISE_IN_LEAN = 0.2
# An interval centred on prediction + lean has this much more noise, and bias that no local sum shows.
_CENTRE_NOISE = 0.5
_HIDDEN_BIAS = 2.0
# Past the data, f may move this many times as fast as it does on average within them.
_STEEPER = 2.0
_FARTHEST = 1e50  # keeps the squares finite
# Rows of the sample that stand for all, in averages over queries.
TYPICAL_ROWS = 2048


class LocalSums(NamedTuple):
    variance: Floats  # s²
    spread: Floats  # spread²
    lean: Floats


class Influence(NamedTuple):
    """How one part of a prediction depends on the responses: by a forest's weights, after `tilt`."""

    share: float
    weights: Weights
    tilt: Callable[[Piece], Piece]


def forest_errors(prediction: Floats, sums: LocalSums, squares: Floats, typical_lean: float) -> Errors:
    """`squares` is Σw², and `typical_lean` the mean of lean² over the training rows."""
    variance, spread, lean = sums
    sampling = variance + STRUCTURE * spread
    return Errors(
        prediction=prediction,
        approximation=_LEAN_TO_BIAS * np.maximum(lean**2 - _NOISE_IN_LEAN * sampling, 0),
        sampling=sampling,
        effective_size=1 / squares,
        shift=lean,
        margin=np.sqrt(sampling + _CENTRE_NOISE * variance + lean**2 + _HIDDEN_BIAS * typical_lean),
    )


def with_bias(errors: Errors, squared_bias: Floats) -> Errors:
    """The errors with one more source of bias."""
    margin = np.sqrt(errors.margin**2 + squared_bias)
    return errors._replace(approximation=errors.approximation + squared_bias, margin=margin)


def student_width(errors: Errors, units: int, alpha: float, sides: int) -> Floats:
    return stdtrit(units - 1, 1 - alpha / sides) * errors.margin


class EstimatedFit(Fit):
    basis = "estimated"

    def local_sums(self, piece: Piece) -> LocalSums:
        fitted, fitted_square, lean, noise = self._moments.at_leaves(piece.queries, piece.leaves).T
        spread = np.maximum(fitted_square - fitted**2, 0)
        variance = unit_squares(piece, self.sample, self.residuals)
        if (thinned := piece.kept < 1).any():
            # The exact Σwr² corrects for the kept rows' happening to be quiet or noisy.
            seen = np.add.reduceat(piece.weights * self._squared_residuals[piece.rows], piece.bounds[:-1])
            variance *= np.divide(noise, seen, out=np.ones_like(seen), where=thinned & (seen > 0))
        return LocalSums(variance, spread, lean)

    def errors_at(self, piece: Piece) -> Errors:
        return with_bias(self.errors_within(piece), self.extrapolation(piece.queries.X))

    def errors_within(self, piece: Piece) -> Errors:
        """The errors as if no query lay past the data."""
        prediction = self.forest_mean.at_leaves(piece.queries, piece.leaves)[:, 0]
        return forest_errors(prediction, self.local_sums(piece), unit_squares(piece, self.sample), self._typical_lean)

    @property
    def influences(self) -> list[Influence]:
        return [Influence(1.0, self.weights, lambda piece: piece)]

    def half_width(self, errors: Errors, alpha: float, sides: int) -> Floats:
        return student_width(errors, self.sample.unit_count, alpha, sides)

    def prepare(self) -> None:
        _ = self.forest_mean, self._typical_lean, self._variance_per_unit

    def extrapolation(self, X: Floats) -> Floats:
        """The squared bias of leaving the data, where the forest is flat and no residual can show it.

        Each feature adds the variance it explains, times the squared distance past its range in standard
        deviations. An unseen level, or a first missing value, counts as one standard deviation.
        """
        columns = self.sample.columns
        lower, upper = columns.box
        past = _STEEPER * np.fmax(np.maximum(lower - X, X - upper), 0) / columns.deviation
        past = np.where(columns.is_unseen(X), 1.0, np.minimum(past, _FARTHEST))
        return (past**2 * self._variance_per_unit).sum(axis=1)

    @cached_property
    def oob_excess(self) -> float:
        """The part of `oob_mse` that a new query does not suffer, since more trees answer it."""
        leaves, table = self.weights.leaves(self.sample.leading(TYPICAL_ROWS)), self.forest_mean.table
        used = leaves != NO_LEAF
        values = table[leaves, 0] if self.sample.weight is None else table[leaves, 0] / table[leaves, 1]
        trees = used.sum(axis=1)
        variance = values.var(axis=1, where=used) * trees / np.maximum(trees - 1, 1)
        return float(self.sample.mean(variance * (1 / trees - 1 / used.shape[1])))

    @cached_property
    def _variance_per_unit(self) -> Floats:
        # A slope too slight for the sample to show is still a slope.
        return np.maximum(self.gains, 0) + self.oob_mse / self.sample.unit_count

    @cached_property
    def _squared_residuals(self) -> Floats:
        return self.residuals**2

    @cached_property
    def _moments(self) -> Average:
        fitted = self.out_of_bag - self.sample.mean(self.out_of_bag)
        return Average(self.weights, np.column_stack([fitted, fitted**2, self.residuals, self._squared_residuals]))

    @cached_property
    def _typical_lean(self) -> float:
        """The mean of lean² over the training rows."""
        return float(self.sample.mean(self._moments(self.sample.leading(TYPICAL_ROWS))[:, 2] ** 2))
