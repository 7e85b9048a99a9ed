"""A fitted study: its propensity, and one comparison for each arm beside the control."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from leafbound.constants import effects as C
from leafbound.effects.certified import Bounds
from leafbound.effects.comparison import Comparison
from leafbound.effects.nuisances import Propensity
from leafbound.effects.scores import Estimate, Scores, scores_of
from leafbound.effects.sequence import Stage, learn_in_sequence
from leafbound.effects.study import Study
from leafbound.features.schema import Schema
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import Recomputes, cached_method
from leafbound.trees.sample import Queries
from leafbound.uncertainty.errors import Errors
from leafbound.uncertainty.local_scale import small_forest
from leafbound.weights.averages import Average


@dataclass(frozen=True, eq=False)
class CausalModel(Recomputes):
    """The fields are what a model file holds. `k` numbers the comparisons from 0."""

    study: Study
    propensity: Propensity
    comparisons: list[Comparison]
    bounds: Bounds | None = None  # of the outcome, if the effects are certified

    @property
    def schema(self) -> Schema:
        return self.study.schema

    @property
    def seed(self) -> int:
        return self.comparisons[0].model.seed

    @property
    def basis(self) -> str:
        return "certified" if self.bounds else "estimated"

    @property
    def statements(self) -> str:
        """What every certified figure assumes."""
        if not (self.bounds and (smoothness := self.comparisons[0].model.settings.smoothness)):
            return ""
        return (
            f"{smoothness.about('the effect')} The outcome lies from {self.bounds.lowest:g} to "
            f"{self.bounds.highest:g}. The arms were assigned at random, with the stated chances."
        )

    def scores(self, k: int, over: str = "all") -> Scores:
        return scores_of(self.study, self.propensity, self.comparisons[k], k + 1, over)

    @cached_method
    def average(self, k: int) -> Estimate:
        """The mean effect over all rows."""
        return self.scores(k).mean()

    @cached_method
    def stages(self, k: int) -> list[Stage]:
        return learn_in_sequence(self.comparisons[k])

    def predict(self, queries: Queries) -> Floats:
        """(queries, comparisons)."""
        return np.hstack([each.model.predict(each.own(queries)) for each in self.comparisons])

    def errors(self, k: int, queries: Queries) -> Errors:
        comparison = self.comparisons[k]
        return self.with_allowances(k, queries, comparison.model.error_model.errors(comparison.own(queries)))

    def with_allowances(self, k: int, queries: Queries, errors: Errors) -> Errors:
        """For what the effect's model cannot see: an arm that is absent, and confounding that is left.

        No single effect counts as surer than their mean.
        """
        if self.bounds:
            return errors
        comparison, thinness = self.comparisons[k], np.clip(2 * (1 - self.overlap(k, queries) / C.THIN), 0, 1)
        unseen = (comparison.unsure_by * thinness[:, None]) ** 2 + comparison.leftover**2
        least = self.average(k).std_error ** 2 - comparison.leftover**2
        approximation, sampling = errors.approximation + unseen, np.maximum(errors.sampling, least)
        margin = np.sqrt(np.maximum(errors.margin**2, least) + unseen)
        return errors._replace(approximation=approximation, sampling=sampling, margin=margin)

    def limits(self, k: int, errors: Errors, level: float, side: str) -> Floats:
        """(queries, 2)."""
        margin = self.stretched(k, errors.margin, level if side == "both" else 2 * level - 1)
        return self.comparisons[k].model.error_model.formula.limits(errors._replace(margin=margin), level, side)[:, 0]

    def stretched(self, k: int, reach: Floats, level: float) -> Floats:
        """Widened as the average's interval is beyond a normal one, for few rows of an arm or a weak instrument."""
        average = self.average(k)
        if self.bounds or level <= 0 or not average.std_error:
            return reach
        if np.isinf(own := np.abs(np.subtract(average.limits(level), average.estimate)).max()):
            return np.full(reach.shape, np.inf)
        return reach * (own / (ndtri((1 + level) / 2) * average.std_error))

    def overlap(self, k: int, queries: Queries) -> Floats:
        """How much the rows around each query can show, as a multiple of the usual. Only low values are exact."""
        surface = self._overlap_surface(k)
        return surface(Queries(queries.X))[:, 0] if surface else np.ones(queries.size)

    @cached_method
    def _overlap_surface(self, k: int) -> Average | None:
        overlap = np.minimum(self.comparisons[k].residuals.overlap, 2 * C.THIN)
        return Average(small_forest(self.study.sample, overlap), overlap[:, None]) if overlap.min() < C.THIN else None
