"""A forest as a part: any estimand under a forest's weights, and the plain forest that every model holds."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from leafbound.archive.container import Reader, Writer
from leafbound.archive.forests import ForestFormat
from leafbound.constants.models import FOREST_ERROR, ROWS_FOR_PLAIN
from leafbound.estimands.estimand import Estimand
from leafbound.learners.part import Candidate, Contest, Gauge, Part, Record
from leafbound.learners.tuning.curve import RiskCurve
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import cached_property
from leafbound.trees.forest import Forest
from leafbound.trees.grower import Plan
from leafbound.trees.routing import NO_LEAF
from leafbound.trees.sample import TYPICAL_ROWS, Queries
from leafbound.weights.averages import Average
from leafbound.weights.importance import honest_gains
from leafbound.weights.paths import Paths, mean_paths
from leafbound.weights.squares import variance_terms
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import WeightBlock, Weights


class ForestPart(Part):
    """The estimand's moments are averaged under the forest's weights, and solved at each query."""

    coefficients = FOREST_ERROR

    def __init__(self, estimand: Estimand, forest: Forest) -> None:
        self.estimand, self.sample, self._forest = estimand, estimand.sample, forest

    @property
    def forest(self) -> Forest:
        return self._forest

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.forest, self.sample)

    def predict(self, queries: Queries) -> Floats:
        return self.means(queries, self.estimand.solve)

    def influence(self, block: WeightBlock) -> WeightBlock:
        """A block of this forest's weights, as those by which its predictions depend on the responses."""
        return self.estimand.influence(block, self.means.at_leaves(block.queries, block.leaves))

    def contributions(self, queries: Queries) -> Floats:
        return np.stack([paths(queries) for paths in self._paths], axis=1)

    def gauge(self) -> Gauge:
        nearby = self.nearby

        def sums(queries: Queries) -> LocalSums:
            residual, variance = np.hsplit(nearby(queries), 2)
            return LocalSums(self.predict(queries), residual, variance=variance)

        return sums

    @property
    def smoother(self) -> Self:
        return self

    @cached_property
    def means(self) -> Average:
        return Average(self.weights, self.estimand.moments())

    def _error_terms(self) -> Floats:
        """Each row's out-of-bag residuals, and then its terms of the variance."""
        residuals = self.estimand.residuals(self.out_of_bag)
        return np.hstack([residuals, variance_terms(self.weights, residuals, self.influence)])

    @cached_property
    def nearby(self) -> Average:
        return Average(self.weights, self._error_terms())

    @cached_property
    def _paths(self) -> list[Paths]:
        return [mean_paths(self.weights, y) for y in self.sample.y.T]


class Growth(NamedTuple):
    forest: Forest
    plan: Plan
    curve: RiskCurve | None  # if choosing the leaf size left one


class PlainForest(ForestPart):
    """The forest that a user's settings describe. Its weights say which rows are a query's neighbours.

    Without a share it is not needed to predict. So it may be given as a function, which grows it on first use.
    """

    tag = "plain"

    def __init__(self, estimand: Estimand, growth: Growth | Callable[[], Growth]) -> None:
        self.estimand, self.sample, self._growth = estimand, estimand.sample, growth

    @property
    def growth(self) -> Growth:
        if callable(growth := self._growth):
            self._growth = growth = growth()
        return growth

    @property
    def forest(self) -> Forest:
        return self.growth.forest

    @property
    def plan(self) -> Plan:
        return self.growth.plan

    @classmethod
    def fit(cls, contest: Contest) -> list[Candidate]:
        plain, rivals = contest.plain, contest.candidates
        is_outdone = plain.sample.size > ROWS_FOR_PLAIN or any(rival.is_intricate for rival in rivals)
        if rivals and is_outdone and callable(plain._growth):
            return []
        return [Candidate(plain, plain.predict(contest.judges))]

    def write(self, file: Writer, forests: ForestFormat) -> Record:
        """Nothing: a model file holds this forest whether or not it has a share."""
        return {}

    @classmethod
    def read(cls, file: Reader, forests: ForestFormat, record: Record, plain: "PlainForest") -> "PlainForest":
        return plain

    def gauge(self) -> Gauge:
        nearby, ends = self.nearby, np.arange(1, 5) * self.sample.y.shape[1]

        def sums(queries: Queries) -> LocalSums:
            residual, variance, mean, square, moments = np.hsplit(nearby(queries), ends)
            spread = np.maximum(square - mean**2, 0)
            prediction = self.estimand.solve(moments, queries.X)
            return LocalSums(prediction, residual, spread, variance=variance, cut_spread=spread)

        return sums

    def _error_terms(self) -> Floats:
        """The fit, its square and the moments follow, so that one descent gives every sum."""
        fitted = self.out_of_bag - self.sample.mean(self.out_of_bag)
        return np.hstack([super()._error_terms(), fitted, fitted**2, self.estimand.moments()])

    def oob_excess(self) -> Floats:
        """More trees answer a new query."""
        leaves, table = self.weights.leaves(self.sample.leading(TYPICAL_ROWS)), self.means.table
        used = leaves != NO_LEAF
        trees, votes = used.sum(axis=1), 1 if self.sample.weight is None else table[leaves, -1]
        variance = np.column_stack(
            [(mean[leaves] / votes).var(axis=1, where=used) for mean in table.T[: self.means.width]]
        )
        return self.sample.mean(variance * ((1 - trees / used.shape[1]) / np.maximum(trees - 1, 1))[:, None])

    @cached_property
    def gains(self) -> Floats:
        """The variance that each feature's splits explain: (outputs, features)."""
        return np.array([honest_gains(self.weights, labels) for labels in self.estimand.labels().T])
