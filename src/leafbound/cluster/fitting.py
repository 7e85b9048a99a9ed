"""From a large table to a sharded model: survey, shuffle, grow."""

import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from leafbound.cluster.clients import as_task, compute, later
from leafbound.cluster.growing import ShardGrower
from leafbound.cluster.model import ShardedModel
from leafbound.cluster.parts import Part, Roles
from leafbound.cluster.shuffle import Dealer
from leafbound.cluster.sums import pooled
from leafbound.cluster.survey import survey_table
from leafbound.tuning.settings import read_settings

# A default shard. Its size depends on the table alone, so that the model does not depend on the cluster.
_ROWS_PER_SHARD, _CELLS_PER_SHARD = 250_000, 5_000_000
_MOST_SHARDS = 10_000


def fit_shards(
    parts: list[Part], roles: Roles, parameters: dict[str, Any], shards: int | None, folder: Path
) -> ShardedModel:
    """`parameters` are those of a `HonestForestRegressor`. The shards' files are left in `folder`."""
    settings = read_settings(parameters, len(roles.features), standardise=True)
    if settings.smoothness:
        settings.smoothness.resolve(roles.features)  # Refuses a wrong name before the table is read.
    schema, survey = survey_table(parts, roles)
    shards = shards or -(-survey.kept // min(_ROWS_PER_SHARD, _CELLS_PER_SHARD // len(roles.features)))
    if shards > _MOST_SHARDS:
        raise ValueError(f"{shards:,} shards is past the limit of {_MOST_SHARDS:,}. Give a lower n_shards.")
    with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        piles, box = Dealer(Path(scratch), roles, schema, shards, settings.seed).deal(parts, survey.rows)
        grower = as_task(ShardGrower(folder, schema, settings, parameters, shards, bool(roles.groups), box))
        planned = later(ShardGrower.plan, grower, as_task(piles[0]))
        tasks = [later(ShardGrower.grow, grower, k, as_task(pile), planned) for k, pile in enumerate(piles)]
        (plan, probes), *grown = compute([planned, *tasks])
    if grown[0].refutation:
        warnings.warn(f"{grown[0].refutation} Raise L, max_sd or both.", stacklevel=3)
    at_probes = pooled(shard.at_probes for shard in grown).linear
    mean = partial(np.average, weights=probes.weight)
    return ShardedModel(
        folder=folder,
        files=[shard.file for shard in grown],
        weight_scales=[shard.weight_scale for shard in grown],
        schema=schema,
        noise=settings.noise,
        rows=survey.kept,
        units=sum(shard.units for shard in grown),
        partition=plan.partition,
        occupancy=min(shard.occupancy for shard in grown),
        oob_mse=float(mean((probes.y - at_probes[:, 0]) ** 2)),
        typical_lean=0.0 if settings.noise else float(mean(at_probes[:, 1] ** 2)),
    )
