"""The outside view of a sharded forest: rivals learn from some of the first shard, and meet the pooled forest there."""

from typing import Any, NamedTuple, Self

import numpy as np

from leafbound.archive.container import require
from leafbound.estimands.mean import Mean
from leafbound.estimands.ranges import Range
from leafbound.estimators.regressors import BoostedForestRegressor
from leafbound.features.schema import Schema
from leafbound.learners.blend import PARTS, Blend
from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Part
from leafbound.learners.rivals import fit_rivals, rivals_sample
from leafbound.learners.shares import choose_shares
from leafbound.learners.tuning.settings import read_settings
from leafbound.model import Model, fit_model
from leafbound.runtime.arrays import Floats, Ints
from leafbound.theory.arguments import at_least
from leafbound.trees.sample import Queries, Sample
from leafbound.uncertainty.gauges import Gauges
from leafbound.uncertainty.risk import NEUTRAL_LEVELS, ROWS_FOR_LEVELS, EstimatedFormula, Term
from leafbound.weights.sums import LocalSums


class Probes(NamedTuple):
    """Random rows of the first shard. It answers them out of bag, and to the other shards they are new."""

    rows: Ints
    sample: Sample


class Comparison(NamedTuple):
    shares: Floats  # of the best blend: each rival's, and then the pooled forest's
    levels: Floats  # of the formula

    def winners(self, rivals: list[Part]) -> dict[Part, float]:
        return {part: share for part, share in zip(rivals, self.shares[:-1].tolist(), strict=True) if share}

    def formula(self, rivals: list[Part], units: int, possible: Range) -> EstimatedFormula:
        """For the pooled sums, and then those of the `winners`."""
        terms = [Term(0, share, part.coefficients) for part, share in self.winners(rivals).items()]
        return EstimatedFormula(
            [Term(1, self.shares[-1], PlainForest.coefficients), *terms], units, possible, self.levels
        )

    def to_json(self) -> dict[str, Any]:
        return {"shares": self.shares.tolist(), "levels": self.levels.ravel().tolist()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        shares, levels = (np.array([at_least(name, each, 0) for each in record[name]]) for name in cls._fields)
        require(np.isclose(shares.sum(), 1), "the shares do not sum to one")
        return cls(shares, levels.reshape(NEUTRAL_LEVELS.shape))


# For a certified forest, and one that format 1 saved.
NO_COMPARISON = Comparison(np.ones(1), NEUTRAL_LEVELS)


def rivals_estimator(schema: Schema, first_shard: Sample, seed: int) -> BoostedForestRegressor | None:
    """An estimator whose parts are the rivals, so that they can be kept as the shards are. None if there are none."""
    estimator = BoostedForestRegressor(1, random_state=seed)
    settings = read_settings(estimator.get_params(), len(schema.features), Mean)
    plain = fit_model(schema, Mean(rivals_sample(first_shard)), settings, seed, [PlainForest]).blend.plain
    if not (rivals := fit_rivals(plain, seed)):
        return None
    estimator._adopt(Model(schema, settings, seed, Blend(plain, dict.fromkeys(rivals, 1 / len(rivals)), PARTS)))
    return estimator


def compare(rivals: list[Part], probes: Probes, pooled: LocalSums, units: int, possible: Range) -> Comparison:
    estimand, queries = Mean(probes.sample), Queries(probes.sample.X, probes.rows)
    fits, kinds = [part.predict(queries) for part in rivals], [*map(type, rivals), PlainForest]
    found = NO_COMPARISON._replace(shares=choose_shares(estimand, [*fits, pooled.prediction], kinds))
    some = slice(ROWS_FOR_LEVELS)
    sums = [LocalSums(*(each[some] for each in pooled)), *Gauges(found.winners(rivals))(queries.take(some))]
    return found._replace(levels=found.formula(rivals, units, possible).levelled(estimand, sums).levels)
