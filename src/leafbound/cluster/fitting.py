"""From a large table to a sharded model: survey, shuffle, then fit each shard as one machine would, by one plan."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from leafbound.cluster.chunks import Chunk
from leafbound.cluster.clients import as_task, compute, later
from leafbound.cluster.model import Shard, ShardedModel, ShardSums, pooled, read_rivals
from leafbound.cluster.outside import NO_COMPARISON, Probes, compare, rivals_estimator
from leafbound.cluster.shuffle import ShardRows, Shuffler
from leafbound.cluster.survey import survey_table
from leafbound.constants.models import SHARD_LEAF_EXPONENT
from leafbound.estimands.mean import Mean
from leafbound.estimands.ranges import Range
from leafbound.estimators.regressors import HonestForestRegressor
from leafbound.features.schema import Schema
from leafbound.files.roles import Roles
from leafbound.learners.forest import PlainForest
from leafbound.learners.tuning.domain import settle_domain
from leafbound.learners.tuning.pilot import Pilot
from leafbound.learners.tuning.planning import default_share, make_plan
from leafbound.learners.tuning.settings import Settings, read_seed, read_settings
from leafbound.model import FitWarning, faults_of, fit_model
from leafbound.runtime.arrays import Floats
from leafbound.storage.folders import ShardFile, write_shard
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.randomness import shard_seed
from leafbound.trees.sample import Queries, Sample, shuffle_sample

# A default shard. Its size depends on the table alone, so that the model does not depend on the cluster.
_ROWS_PER_SHARD, _CELLS_PER_SHARD = 250_000, 5_000_000
_MOST_SHARDS = 10_000
# Every shard is sent the probes, and sends back its sums at them.
_PROBES, _MOST_PROBE_CELLS = (4096, 32_768), 1 << 21
# A small shard now and then picks a poor scale. So up to this many vote, as long as they hold few rows in all.
_MOST_VOTERS, _ROWS_TO_VOTE = 9, 50_000


class _Grown(NamedTuple):
    file: ShardFile
    weight_scale: float
    units: int
    occupancy: int
    at_probes: ShardSums
    faults: list[str]
    range: Range


def fit_shards(
    chunks: list[Chunk], roles: Roles, parameters: dict[str, Any], shards: int | None, folder: Path
) -> ShardedModel:
    """`parameters` are those of a `HonestForestRegressor`. The shards' files are left in `folder`."""
    if not roles.features:
        raise ValueError(f"No column is left to predict {roles.target!r} from.")
    settings, seed = read_settings(parameters, len(roles.features), Mean), read_seed(parameters["random_state"])
    if settings.smoothness:
        settings.smoothness.resolve(roles.features)  # Refuses a wrong name before the table is read.
    schema, survey = survey_table(chunks, roles)
    shards = shards or -(-survey.kept // min(_ROWS_PER_SHARD, _CELLS_PER_SHARD // len(roles.features)))
    if shards > _MOST_SHARDS:
        raise ValueError(f"{shards:,} shards is past the limit of {_MOST_SHARDS:,}. Give a lower n_shards.")
    voters = 1 if settings.smoothness else min(_ROWS_TO_VOTE * shards // survey.kept, _MOST_VOTERS, shards) or 1
    with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        rows, box = Shuffler(Path(scratch), roles, schema, shards, seed).shuffle(chunks, survey.rows)
        job = as_task(_Job(folder, schema, settings, seed, parameters, shards, bool(roles.groups), box))
        planned = later(_Job.plan, job, as_task(rows[:voters]))
        tasks = [later(_Job.grow, job, k, as_task(each), planned) for k, each in enumerate(rows)]
        rivals = None if settings.smoothness else later(_Job.fit_rivals, job, as_task(rows[0]))
        (plan, probes), rivals_file, *grown = compute([planned, rivals, *tasks])
    for fault in grown[0].faults:
        warnings.warn(fault, FitWarning, stacklevel=3)
    at_probes, units = pooled(shard.at_probes for shard in grown), sum(shard.units for shard in grown)
    possible = Range(min(shard.range.lower for shard in grown), max(shard.range.upper for shard in grown))
    comparison = NO_COMPARISON
    if not settings.smoothness:
        comparison = compare(read_rivals(folder, rivals_file), probes, at_probes, units, possible)
    return ShardedModel(
        folder=folder,
        files=[shard.file for shard in grown],
        weight_scales=[shard.weight_scale for shard in grown],
        schema=schema,
        noise=settings.noise,
        rows=survey.kept,
        units=units,
        partition=plan.partition,
        occupancy=min(shard.occupancy for shard in grown),
        oob_mse=float(probes.sample.mean((probes.sample.y - at_probes.prediction) ** 2)[0]),
        range=possible,
        rivals_file=rivals_file,
        comparison=comparison,
    )


@dataclass(frozen=True, eq=False)
class _Job:
    folder: Path
    schema: Schema
    settings: Settings
    seed: int
    parameters: dict[str, Any]  # of each shard's own estimator
    shards: int
    grouped: bool
    box: Floats  # of the whole table: (2, features)

    def plan(self, voters: list[ShardRows]) -> tuple[Plan, Probes]:
        """The middle choice of the first shards, each of which is a random sample of the table."""
        samples = [self._open(number, rows)[0] for number, rows in enumerate(voters)]
        plans = sorted(map(self._choose, range(len(samples)), samples), key=lambda plan: plan.occupancy)
        first = samples[0]
        most = int(np.clip(_MOST_PROBE_CELLS // self.shards, *_PROBES))
        rows = first.spaced_rows(min(most, _MOST_PROBE_CELLS // first.X.shape[1]))
        return plans[(len(plans) - 1) // 2], Probes(rows, first.take(rows))

    def fit_rivals(self, first: ShardRows) -> ShardFile | None:
        estimator = rivals_estimator(self.schema, self._open(0, first)[0], shard_seed(self.seed, 0))
        return estimator and write_shard(self.folder, estimator)

    def grow(self, number: int, rows: ShardRows, planned: tuple[Plan, Probes]) -> _Grown:
        (plan, probes), (sample, domain, weight_scale) = planned, self._open(number, rows)
        seed, plan = shard_seed(self.seed, number), replace(plan, domain=domain)
        model = fit_model(self.schema, Mean(sample), self.settings, seed, [PlainForest], plan)
        shard, queries = Shard(model, weight_scale), Queries(probes.sample.X, probes.rows if number == 0 else None)
        at_probes = shard.predict(queries) if self.settings.smoothness else shard.sums(queries)
        estimator = HonestForestRegressor(**self.parameters).set_params(random_state=seed)
        estimator._adopt(model)
        # Each check refutes true statements with a chance of up to 1%, so only one shard makes it.
        faults = faults_of(model, is_shard=True) if number == 0 else []
        return _Grown(
            write_shard(self.folder, estimator),
            weight_scale,
            sample.unit_count,
            model.plan.occupancy,
            at_probes,
            faults,
            model.blend.range,
        )

    def _choose(self, number: int, sample: Sample) -> Plan:
        settings = self.settings
        pilot = Pilot(Grower(sample, shard_seed(self.seed, number)), Mean(sample), settings.n_estimators)
        if noise := settings.noise:  # The pooled risk b² + σ²Σw²/K is one shard's, were its noise σ/√K.
            settings = replace(settings, noise=replace(noise, max_sd=noise.max_sd / self.shards**0.5))
        plan, _ = make_plan(self.schema, pilot, settings)
        if noise or self.shards == 1 or settings.occupancy or not isinstance(settings.partition, str):
            return plan
        plan = pilot.enlarged(plan, self.shards**-SHARD_LEAF_EXPONENT)
        return replace(plan, share=settings.max_samples or max(plan.share, default_share(plan.occupancy)))

    def _open(self, number: int, rows: ShardRows) -> tuple[Sample, Floats | None, float]:
        """The shard's sample, the domain, and the shard's largest sample weight."""
        records, settings = rows.read(), self.settings
        groups = records["unit"].astype(np.int64) if self.grouped else None
        if len(records) < 2 or (groups is not None and (groups == groups[0]).all()):
            units = "groups" if self.grouped else "rows"
            raise ValueError(f"One of the {self.shards:,} shards has fewer than two {units}. Lower n_shards.")
        X, y, weight = records["X"], records["y"][:, None], records["weight"]
        sample = shuffle_sample(X, y, weight, groups, self.schema.level_counts, shard_seed(self.seed, number))
        modulus = settings.smoothness.resolve(self.schema.names) if settings.smoothness else None
        in_table = replace(sample, origin=records["row"][sample.origin])
        if (domain := settle_domain(self.schema, in_table, settings.domain, modulus)) is not None:
            # A statement is about the whole table's box, and not this shard's.
            domain = np.array([np.fmin(domain[0], self.box[0]), np.fmax(domain[1], self.box[1])])
        return sample, domain, float(weight.max())
