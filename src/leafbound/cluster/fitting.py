"""From dealt rows to a sharded regressor: each shard is fitted as one machine would fit it."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from leafbound.cluster.clients import as_task, compute, later
from leafbound.cluster.dealing import Deal, Opened
from leafbound.cluster.model import ShardedModel, measure, predict, read_rivals
from leafbound.cluster.outside import Probes, compare, rivals_estimator
from leafbound.cluster.shards import ShardSums, pooled
from leafbound.cluster.shuffle import ShardRows
from leafbound.constants.models import SHARD_LEAF_EXPONENT
from leafbound.estimands.mean import Mean
from leafbound.estimands.ranges import Range
from leafbound.estimators.regressors import BoostedForestRegressor, HonestForestRegressor
from leafbound.learners.tuning.domain import settle_domain
from leafbound.learners.tuning.pilot import Pilot
from leafbound.learners.tuning.planning import default_share, make_plan
from leafbound.learners.tuning.settings import Settings
from leafbound.model import FitWarning, faults_of, fit_model
from leafbound.runtime.arrays import Floats
from leafbound.storage.folders import ShardFile, write_shard
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.randomness import shard_seed
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.sums import LocalSums

# Every shard is sent the probes, and sends back its sums at them.
_PROBES, _MOST_PROBE_CELLS = (4096, 32_768), 1 << 21
# A small shard now and then picks a poor scale. So up to this many vote, as long as they hold few rows in all.
_MOST_VOTERS, _ROWS_TO_VOTE = 9, 50_000


class _Grown(NamedTuple):
    file: ShardFile
    weight_scale: float
    units: int
    partition: str
    occupancy: int
    at_probes: ShardSums[LocalSums]
    faults: list[str]
    range: Range


def fit_shards(deal: Deal, rows: list[ShardRows], settings: Settings, parameters: dict[str, Any]) -> ShardedModel:
    """`parameters` are those of a `HonestForestRegressor`."""
    voters = 1 if settings.smoothness else min(_ROWS_TO_VOTE * deal.shards // deal.rows, _MOST_VOTERS, deal.shards) or 1
    job = as_task(_Job(deal, settings, parameters))
    planned = later(_Job.plan, job, as_task(rows[:voters]))
    tasks = [later(_Job.grow, job, k, as_task(each), planned) for k, each in enumerate(rows)]
    rivals = None if settings.smoothness else later(_Job.fit_rivals, job, as_task(rows[0]))
    (_, probes), rivals_file, *grown = compute([planned, rivals, *tasks])
    model = _joined(deal, settings, probes, grown)
    if settings.smoothness:
        return model
    at_probes = pooled(shard.at_probes for shard in grown)
    comparison = compare(read_rivals(deal.folder, rivals_file), probes, at_probes, model.units, model.range)
    return replace(model, rivals_file=rivals_file, comparison=comparison)


def fit_boosted_shards(
    deal: Deal, rows: list[ShardRows], settings: Settings, parameters: dict[str, Any]
) -> ShardedModel:
    """`parameters` are those of a `BoostedForestRegressor`. Each shard makes all its own choices."""
    job = as_task(_Job(deal, settings, parameters))
    chosen = later(_Job.choose_probes, job, as_task(rows[0]))
    probes, *grown = compute(
        [chosen, *(later(_Job.boost, job, k, as_task(each), chosen) for k, each in enumerate(rows))]
    )
    return _joined(deal, settings, probes, grown)


def _joined(deal: Deal, settings: Settings, probes: Probes, grown: list[_Grown]) -> ShardedModel:
    for fault in grown[0].faults:
        warnings.warn(fault, FitWarning, stacklevel=5)
    residuals = probes.sample.y - pooled(shard.at_probes for shard in grown).prediction
    return ShardedModel(
        folder=deal.folder,
        files=[shard.file for shard in grown],
        weight_scales=[shard.weight_scale for shard in grown],
        schema=deal.schema,
        noise=settings.noise,
        rows=deal.rows,
        units=sum(shard.units for shard in grown),
        partition=grown[0].partition,
        occupancy=min(shard.occupancy for shard in grown),
        oob_mse=float(probes.sample.mean(residuals**2)[0]),
        range=Range(min(shard.range.lower for shard in grown), max(shard.range.upper for shard in grown)),
    )


@dataclass(frozen=True, eq=False)
class _Job:
    deal: Deal
    settings: Settings
    parameters: dict[str, Any]  # of each shard's own estimator

    def plan(self, voters: list[ShardRows]) -> tuple[Plan, Probes]:
        """The middle choice of the first shards, each of which is a random sample of the table."""
        samples = [self._open(number, rows)[0].sample for number, rows in enumerate(voters)]
        plans = sorted(map(self._choose, range(len(samples)), samples), key=lambda plan: plan.occupancy)
        return plans[(len(plans) - 1) // 2], self._probes(samples[0])

    def choose_probes(self, first: ShardRows) -> Probes:
        return self._probes(self.deal.open(0, first).sample)

    def fit_rivals(self, first: ShardRows) -> ShardFile | None:
        deal = self.deal
        estimator = rivals_estimator(deal.schema, deal.open(0, first).sample, shard_seed(deal.seed, 0))
        return estimator and write_shard(deal.folder, estimator)

    def grow(self, number: int, rows: ShardRows, planned: tuple[Plan, Probes]) -> _Grown:
        (plan, probes), (opened, domain) = planned, self._open(number, rows)
        return self._fit(HonestForestRegressor, number, opened, probes, replace(plan, domain=domain))

    def boost(self, number: int, rows: ShardRows, probes: Probes) -> _Grown:
        return self._fit(BoostedForestRegressor, number, self.deal.open(number, rows), probes, None)

    def _fit(self, kind: Any, number: int, opened: Opened, probes: Probes, plan: Plan | None) -> _Grown:
        (sample, _, weight_scale), seed = opened, shard_seed(self.deal.seed, number)
        model = fit_model(self.deal.schema, Mean(sample), self.settings, seed, kind._parts, plan)
        ask = predict if self.settings.smoothness or model.blend.had_rivals else measure
        at_probes = ask(model, weight_scale, Queries(probes.sample.X, probes.rows if number == 0 else None))
        estimator = kind(**self.parameters).set_params(random_state=seed)
        estimator._adopt(model)
        # Each check refutes true statements with a chance of up to 1%, so only one shard makes it.
        faults = faults_of(model, is_shard=True) if number == 0 else []
        file, plan = write_shard(self.deal.folder, estimator, is_whole=model.blend.had_rivals), model.plan
        return _Grown(
            file, weight_scale, sample.unit_count, plan.partition, plan.occupancy, at_probes, faults, model.blend.range
        )

    def _probes(self, first: Sample) -> Probes:
        most = int(np.clip(_MOST_PROBE_CELLS // self.deal.shards, *_PROBES))
        rows = first.spaced_rows(min(most, _MOST_PROBE_CELLS // first.X.shape[1]))
        return Probes(rows, first.take(rows))

    def _choose(self, number: int, sample: Sample) -> Plan:
        settings, shards = self.settings, self.deal.shards
        pilot = Pilot(Grower(sample, shard_seed(self.deal.seed, number)), Mean(sample), settings.n_estimators)
        if noise := settings.noise:  # The pooled risk b² + σ²Σw²/K is one shard's, were its noise σ/√K.
            settings = replace(settings, noise=replace(noise, max_sd=noise.max_sd / shards**0.5))
        plan, _ = make_plan(self.deal.schema, pilot, settings)
        if noise or shards == 1 or settings.occupancy or not isinstance(settings.partition, str):
            return plan
        plan = pilot.enlarged(plan, shards**-SHARD_LEAF_EXPONENT)
        return replace(plan, share=settings.max_samples or max(plan.share, default_share(plan.occupancy)))

    def _open(self, number: int, rows: ShardRows) -> tuple[Opened, Floats | None]:
        """The shard, and its domain."""
        opened, settings, schema, box = self.deal.open(number, rows), self.settings, self.deal.schema, self.deal.box
        modulus = settings.smoothness.resolve(schema.names) if settings.smoothness else None
        in_table = replace(opened.sample, origin=opened.in_table)
        if (domain := settle_domain(schema, in_table, settings.domain, modulus)) is not None:
            # A statement is about the whole table's box, and not this shard's.
            domain = np.array([np.fmin(domain[0], box[0]), np.fmax(domain[1], box[1])])
        return opened, domain
