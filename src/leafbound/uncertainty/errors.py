"""An error model says how wrong a prediction may be: it takes local sums, and applies a formula to them.

The formula holds no rows, so it serves the pooled sums of many shards as it does those of one forest.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from leafbound.estimands.ranges import Range
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Queries, Sample
from leafbound.uncertainty.functionals import Functionals
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import WeightBlock


class Errors(NamedTuple):
    """Each is (queries, outputs)."""

    prediction: Floats
    approximation: Floats  # squared bias
    sampling: Floats  # variance
    shift: Floats  # an estimated interval is centred on prediction + shift ...
    margin: Floats  # ... which has this standard error, bias included

    def first_output(self) -> "Errors":
        return Errors(*(figure[:, 0] for figure in self))


class Formula(ABC):
    range: Range  # of E[Y | x]

    @abstractmethod
    def errors(self, parts: list[LocalSums]) -> Errors:
        """From the sums of each part. The first also holds `bias` and `squares`, which are the whole model's."""

    @abstractmethod
    def half_width(self, errors: Errors, alpha: float, sides: int) -> Floats:
        """The reach, from its centre, of an interval that misses with probability alpha."""

    def limits(self, errors: Errors, level: float, side: str) -> Floats:
        """An interval for E[Y | x], stretched to hold the prediction: (queries, outputs, 2).

        An open side reaches as far as is certain.
        """
        reach = self.half_width(errors, 1 - level, 2 if side == "both" else 1)
        ends = np.minimum(errors.shift - reach, 0), np.maximum(errors.shift + reach, 0)
        limits = open_side(np.stack([self.range.clip(errors.prediction + end) for end in ends], axis=-1), side)
        return self.range.clip(limits) if self.range.is_certain else limits

    def answer(self, errors: Errors, level: float) -> Floats:
        """The corrected estimate, its standard error, and the limits on either side of it, along a new first axis."""
        estimate, reach = errors.prediction + errors.shift, self.half_width(errors, 1 - level, 2)
        return np.stack([estimate, errors.margin, estimate - reach, estimate + reach])


class ErrorModel(ABC):
    """Whatever queries share is worked out when it is made, so that threads only read it."""

    budget: ClassVar[int]  # the rows, summed over a query's leaves, past which its weights are thinned
    formula: Formula

    @abstractmethod
    def sums(self, block: WeightBlock) -> list[LocalSums]: ...

    @abstractmethod
    def collect(self, queries: Queries, function: Callable[[list[LocalSums]], Any]) -> Any:
        """The arrays that `function` makes of the sums, block by block."""

    @abstractmethod
    def _answer(self, functionals: Functionals, level: float) -> Floats: ...

    @abstractmethod
    def _band(self, features: list[int], points: Floats, at: Floats | Sample, level: float) -> Floats: ...

    def answer(self, functionals: Functionals, level: float) -> Floats:
        """`Formula.answer` for each functional alone: (4, functionals, outputs)."""
        return _within(self.formula.range.of_sums(functionals.coefficients), self._answer(functionals, level))

    def band(self, features: list[int], points: Floats, at: Floats | Sample, level: float) -> Floats:
        """The same for the mean of f with `features` set to each of `points`, with limits that hold for all at once.

        The mean is over the rows `at`. Those of a sample have its weights, and a few may stand for all.
        """
        return _within(self.formula.range, self._band(features, points, at, level))

    def errors_at(self, block: WeightBlock) -> Errors:
        return self.formula.errors(self.sums(block))

    def errors(self, queries: Queries) -> Errors:
        return Errors(*self.collect(queries, self.formula.errors))

    def interval(self, queries: Queries, level: float, side: str) -> Floats:
        """`Formula.limits`, with no more than the result held in memory."""
        formula = self.formula
        return self.collect(queries, lambda sums: formula.limits(formula.errors(sums), level, side))


def _within(possible: Range, answers: Floats) -> Floats:
    answers[[0, 2, 3]] = possible.clip(answers[[0, 2, 3]])
    return answers


def open_side(limits: Floats, side: str) -> Floats:
    """A "lower" limit alone leaves the upper one infinite, and the reverse."""
    if side != "both":
        limits[..., int(side == "lower")] = np.inf if side == "lower" else -np.inf
    return limits
