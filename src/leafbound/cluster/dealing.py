"""The two passes with which every sharded fit begins, and one shard's rows as a sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from leafbound.cluster.chunks import Chunk
from leafbound.cluster.shuffle import ShardRows, Shuffler
from leafbound.cluster.survey import survey_table
from leafbound.features.schema import Schema
from leafbound.files.roles import Roles
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.randomness import shard_seed
from leafbound.trees.sample import Sample, shuffle_sample

# A default shard. Its size depends on the table alone, so that the model does not depend on the cluster.
_ROWS_PER_SHARD, _CELLS_PER_SHARD = 250_000, 5_000_000
_MOST_SHARDS = 10_000


class Opened(NamedTuple):
    sample: Sample
    in_table: Ints  # the number of each of its rows in the whole table
    weight_scale: float  # the largest sample weight


@dataclass(frozen=True, eq=False)
class Deal:
    """What every shard's task needs to know."""

    folder: Path  # for the shards' model files
    schema: Schema
    seed: int
    shards: int
    rows: int  # of positive weight, in the whole table
    grouped: bool
    box: Floats  # of the whole table: (2, features)

    def open(self, number: int, rows: ShardRows) -> Opened:
        records = rows.read()
        groups = records["unit"].astype(np.int64) if self.grouped else None
        if len(records) < 2 or (groups is not None and (groups == groups[0]).all()):
            units = "groups" if self.grouped else "rows"
            raise ValueError(f"One of the {self.shards:,} shards has fewer than two {units}. Lower n_shards.")
        X, y, weight = records["X"], records["y"][:, None], records["weight"]
        sample = shuffle_sample(X, y, weight, groups, self.schema.level_counts, shard_seed(self.seed, number))
        return Opened(sample, records["row"][sample.origin], float(weight.max()))


@contextmanager
def dealt(
    chunks: list[Chunk], roles: Roles, shards: int | None, seed: int, folder: Path
) -> Iterator[tuple[Deal, list[ShardRows]]]:
    """Each shard's rows lie in `folder` for as long as the block runs. A treatment travels as a feature."""
    schema, survey = survey_table(chunks, roles)
    for name in survey.incomplete & {roles.treatment, roles.propensity}:
        raise ValueError(f"Column {name!r} has missing values. Drop those rows, or fill them in.")
    shards = shards or -(-survey.kept // min(_ROWS_PER_SHARD, _CELLS_PER_SHARD // len(roles.features)))
    if shards > _MOST_SHARDS:
        raise ValueError(f"{shards:,} shards is past the limit of {_MOST_SHARDS:,}. Give a lower n_shards.")
    with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        rows, box = Shuffler(Path(scratch), roles, schema, shards, seed).shuffle(chunks, survey.rows)
        yield Deal(folder, schema, seed, shards, survey.kept, bool(roles.groups), box), rows
