"""Everything that a fit leaves behind. The fields are what a model file holds; the rest follows from them."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from leafbound.features.schema import Schema
from leafbound.inference.averages import Average
from leafbound.inference.curve import RiskCurve, measure_curve
from leafbound.inference.estimated import EstimatedFit
from leafbound.inference.fit import Fit
from leafbound.inference.novelty import Novelty
from leafbound.inference.weights import Weights
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import cached_property
from leafbound.trees.cells import Metric
from leafbound.trees.forest import Forest
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.sample import Queries, Sample


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    sample: Sample
    forest: Forest
    plan: Plan
    seed: int
    measured_curve: RiskCurve | None  # if choosing the leaf size left one

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def predict(self, queries: Queries) -> Floats:
        """(queries, outputs)."""
        return self._mean(queries)

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.forest, self.sample)

    @cached_property
    def fits(self) -> list[Fit]:
        """One for each output."""
        return [EstimatedFit(self.weights, np.ascontiguousarray(y)) for y in self.sample.y.T]

    @property
    def basis(self) -> str:
        return self.fits[0].basis

    @cached_property
    def out_of_bag(self) -> Floats:
        """The prediction for each row of the user's table, made without it: (rows, outputs)."""
        return self.predict(self.sample.as_given())

    @cached_property
    def oob_mse(self) -> Floats:
        """(outputs,)."""
        return self.sample.mean((self.out_of_bag[self.sample.origin] - self.sample.y) ** 2)

    @cached_property
    def y_variance(self) -> Floats:
        """(outputs,)."""
        return self.sample.mean((self.sample.y - self.sample.mean(self.sample.y)) ** 2)

    @cached_property
    def gains(self) -> Floats:
        """The share of y's variance that each feature explains, averaged over the outputs."""
        scale = np.where(self.y_variance > 0, self.y_variance, 1)
        return np.mean([fit.gains / variance for fit, variance in zip(self.fits, scale, strict=True)], axis=0)

    @cached_property
    def curve(self) -> RiskCurve:
        grower = Grower(self.sample, self.seed)
        return self.measured_curve or measure_curve(grower, self.sample.y, self.plan, self.forest.tree_count)

    @cached_property
    def metric(self) -> Metric:
        return self.plan.metric(self.sample.columns)

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.weights, self.gains, self.schema.names, EstimatedFit.budget)

    @cached_property
    def _mean(self) -> Average:
        return Average(self.weights, self.sample.y)
