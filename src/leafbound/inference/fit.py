"""A fitted regression function of one output, and the account that it gives of its own error."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafbound.inference.averages import Average
from leafbound.inference.contributions import Paths, mean_paths
from leafbound.inference.importance import honest_gains
from leafbound.inference.weights import Piece, Weights
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import cached_property
from leafbound.trees.sample import Queries


class Errors(NamedTuple):
    """One entry for each query."""

    prediction: Floats
    approximation: Floats  # squared bias
    sampling: Floats  # variance
    effective_size: Floats
    shift: Floats  # an estimated interval is centred on prediction + shift ...
    margin: Floats  # ... which has this standard error, bias included


class Fit(ABC):
    """The plain forest's predictions. A subclass says how wrong they may be, and may improve on them."""

    basis: ClassVar[str]
    # The rows, summed over a query's leaves, past which `errors_at` is given thinned weights.
    budget: ClassVar[int] = 4096

    def __init__(self, weights: Weights, y: Floats) -> None:
        self.weights, self.sample, self.y = weights, weights.sample, y

    def predict(self, queries: Queries) -> Floats:
        return self.forest_mean(queries)[:, 0]

    @abstractmethod
    def errors_at(self, piece: Piece) -> Errors:
        """The errors of queries whose weights are at hand. `prepare` must have been called."""

    @abstractmethod
    def half_width(self, errors: Errors, alpha: float, sides: int) -> Floats:
        """The reach, from its centre, of an interval that misses with probability alpha."""

    @abstractmethod
    def prepare(self) -> None:
        """Work out, on all threads, whatever `errors_at` needs once."""

    def errors(self, queries: Queries) -> Errors:
        self.prepare()
        return Errors(*self.weights.collect(queries, lambda p: np.column_stack(self.errors_at(p)), self.budget).T)

    def limits(self, errors: Errors, level: float, side: str) -> Floats:
        return mean_limits(errors, self.half_width, level, side)

    def interval(self, queries: Queries, level: float, side: str) -> Floats:
        """`limits`, with no more than the result held in memory."""
        self.prepare()
        return self.weights.collect(queries, lambda p: self.limits(self.errors_at(p), level, side), self.budget)

    @cached_property
    def forest_mean(self) -> Average:
        return Average(self.weights, self.y[:, None])

    @cached_property
    def out_of_bag(self) -> Floats:
        """The prediction for each row of the sample, made without it."""
        return self.predict(self.sample.leading())

    @cached_property
    def residuals(self) -> Floats:
        return self.y - self.out_of_bag

    @cached_property
    def oob_mse(self) -> float:
        return float(self.sample.mean(self.residuals**2))

    @cached_property
    def gains(self) -> Floats:
        return honest_gains(self.weights, self.y)

    def contributions(self, queries: Queries) -> Floats:
        """How far each feature's splits moved `predict` from its baseline: (queries, features)."""
        return self.forest_paths(queries)

    @cached_property
    def forest_paths(self) -> Paths:
        return mean_paths(self.weights, self.y)


def limited_by(approximation: Floats | float, sampling: Floats | float) -> NDArray[np.str_]:
    return np.where(approximation > sampling, "approximation", "sampling")


def mean_limits(errors: Errors, half_width: Callable[[Errors, float, int], Floats], level: float, side: str) -> Floats:
    """An interval for E[Y | x], stretched to hold the prediction: (queries, 2)."""
    reach = half_width(errors, 1 - level, 2 if side == "both" else 1)
    lower, upper = np.minimum(errors.shift - reach, 0), np.maximum(errors.shift + reach, 0)
    return open_side(errors.prediction + lower, errors.prediction + upper, side)


def open_side(lower: Floats, upper: Floats, side: str) -> Floats:
    """Limits as (queries, 2). A "lower" limit alone leaves the upper one infinite, and the reverse."""
    limits = np.column_stack([lower, upper])
    if side != "both":
        limits[:, int(side == "lower")] = np.inf if side == "lower" else -np.inf
    return limits
