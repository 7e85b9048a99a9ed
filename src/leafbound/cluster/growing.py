"""The third pass: one plan for all the shards, and each shard's forest, grown on its own rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leafbound.cluster.shuffle import Pile
from leafbound.cluster.sums import Shard, Sums, error_sums, mean_sums
from leafbound.estimators.plain import HonestForestRegressor
from leafbound.features.schema import Schema
from leafbound.files.shards import ShardFile, write_shard
from leafbound.inference.certified import CertifiedModel
from leafbound.inference.model import Model
from leafbound.inference.scales import Pilot
from leafbound.runtime.arrays import Floats
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.sample import Queries, shuffle_sample
from leafbound.tuning.domain import settle_domain
from leafbound.tuning.leaf_size import default_share
from leafbound.tuning.planning import make_plan
from leafbound.tuning.settings import Settings

# K shards divide the variance by K and leave the bias, so cells should be those of K times the rows. A shard's
# part of such a cell is K^(−d/(2β+d)) times what it would choose alone: this exponent is for β = 1 and d = 2.
_LEAF_EXPONENT = 0.5
_MOST_PROBES, _MOST_PROBE_CELLS = 4096, 1 << 19


class Probes(NamedTuple):
    """Random rows of the first shard. It answers them out of bag, and to the other shards they are new."""

    queries: Queries
    y: Floats
    weight: Floats


class Grown(NamedTuple):
    file: ShardFile
    weight_scale: float
    units: int
    occupancy: int
    at_probes: Sums
    refutation: str  # empty unless the shard's rows refute the statements


@dataclass(frozen=True, eq=False)
class ShardGrower:
    folder: Path
    schema: Schema
    settings: Settings
    parameters: dict[str, Any]  # of each shard's own estimator
    shards: int
    grouped: bool
    box: Floats  # of the whole table: (2, features)

    def plan(self, first: Pile) -> tuple[Plan, Probes]:
        """Chosen on the first shard, which is a random sample of the table."""
        grower, _, _ = self._open(0, first)
        sample, settings = grower.sample, self.settings
        if noise := settings.noise:
            # The pooled risk b² + σ²Σw²/K is one shard's, were its noise σ/√K.
            quieter = replace(noise, max_sd=noise.max_sd / self.shards**0.5)
            plan, _ = make_plan(self.schema, grower, replace(settings, noise=quieter))
        else:
            plan, _ = make_plan(self.schema, grower, settings)
            if self.shards > 1 and settings.occupancy is None and isinstance(settings.partition, str):
                plan = Pilot(grower, settings.trees).enlarged(plan, self.shards**-_LEAF_EXPONENT)
                plan = replace(plan, share=settings.share or max(plan.share, default_share(plan.occupancy)))
        rows = sample.spaced_rows(min(_MOST_PROBES, _MOST_PROBE_CELLS // sample.X.shape[1]))
        return plan, Probes(Queries(sample.X[rows], rows), sample.y[rows, 0], sample.row_weights[rows])

    def grow(self, number: int, pile: Pile, planned: tuple[Plan, Probes]) -> Grown:
        (plan, probes), settings = planned, self.settings
        grower, domain, weight_scale = self._open(number, pile)
        sample, plan = grower.sample, replace(plan, domain=domain)
        forest = grower.grow(sample.y, plan, range(settings.trees))
        occupancy = min(plan.occupancy, int(forest.occupancy.min()))
        if occupancy < (settings.occupancy or 1):
            raise ValueError(
                f"min_samples_leaf={settings.occupancy:,} cannot be met: it holds in each shard, and a tree has "
                f"only {occupancy:,} estimation rows. Lower it or n_shards, or leave it at 'auto'."
            )
        parts = self.schema, sample, forest, replace(plan, occupancy=occupancy), grower.seed, None
        del grower  # Its ranks are larger than the rows.
        queries = probes.queries if number == 0 else Queries(probes.queries.X)
        if settings.smoothness and settings.noise:
            model: Model = (certified := CertifiedModel(*parts, settings.smoothness, settings.noise))
            # Each check refutes true statements with a chance of up to 1%, so only one shard makes it.
            refutation = str(certified.check) if number == 0 and certified.check.refuted else ""
            at_probes = mean_sums(Shard(model, weight_scale), queries)
        else:
            model, refutation = Model(*parts), ""
            at_probes = error_sums(Shard(model, weight_scale), queries)
        estimator = HonestForestRegressor(**self.parameters).set_params(random_state=model.seed)
        estimator._adopt(model, {"n_outputs_": 1})
        file = write_shard(self.folder, estimator)
        return Grown(file, weight_scale, sample.unit_count, occupancy, at_probes, refutation)

    def _open(self, number: int, pile: Pile) -> tuple[Grower, Floats | None, float]:
        """The shard's grower, the domain, and the shard's largest sample weight."""
        records, settings = pile.read(), self.settings
        groups = records["unit"].astype(np.int64) if self.grouped else None
        if len(records) < 2 or (groups is not None and (groups == groups[0]).all()):
            units = "groups" if self.grouped else "rows"
            raise ValueError(f"One of the {self.shards:,} shards has fewer than two {units}. Lower n_shards.")
        seed = int(np.random.SeedSequence(settings.seed, spawn_key=(number,)).generate_state(1, np.uint64)[0] >> 8)
        X, y, weight = records["X"], records["y"][:, None], records["weight"]
        sample = shuffle_sample(X, y, weight, groups, self.schema.level_counts, seed)
        modulus = settings.smoothness.resolve(self.schema.names) if settings.smoothness else None
        in_table = replace(sample, origin=records["row"][sample.origin])
        if (domain := settle_domain(self.schema, in_table, settings.domain, modulus)) is not None:
            # A statement is about the whole table's box, and not this shard's.
            domain = np.array([np.fmin(domain[0], self.box[0]), np.fmax(domain[1], self.box[1])])
        return Grower(sample, seed), domain, float(weight.max())
