"""The second pass: sorts the rows into shards, at random by unit, through files in a folder that all workers see.

A row's shard follows from the seed and its group's labels, or else its number in the table. So it depends
neither on how the table is cut into chunks, nor on which worker reads them, nor on how often.
"""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leafbound.cluster.chunks import Chunk, column_of, naming, weights_of
from leafbound.cluster.clients import as_task, compute, later
from leafbound.features.encoding import as_numbers, level_name
from leafbound.features.schema import Schema
from leafbound.features.vectors import complete
from leafbound.files.atomic import atomic_path
from leafbound.files.roles import Roles
from leafbound.runtime.arrays import Floats, Ints, Seeds


class _Written(NamedTuple):
    """One chunk, written in order of shard."""

    counts: Ints  # of the rows for each shard
    lower: Floats  # each feature's smallest value, or NaN
    upper: Floats


@dataclass(frozen=True, eq=False)
class ShardRows:
    """Where one shard's rows lie."""

    folder: Path
    features: int
    starts: Ints  # in each chunk's file
    counts: Ints

    def read(self) -> np.ndarray:
        """The records, in the table's order."""
        records, end = np.empty(self.counts.sum(), _record(self.features)), 0
        for chunk in np.flatnonzero(self.counts):
            count, offset = self.counts[chunk], self.starts[chunk] * records.itemsize
            records[end : end + count] = np.fromfile(self.folder / str(chunk), records.dtype, count, offset=offset)
            end += count
        return records


@dataclass(frozen=True, eq=False)
class Shuffler:
    folder: Path
    roles: Roles
    schema: Schema
    shards: int
    seed: int

    def shuffle(self, chunks: list[Chunk], rows: list[int]) -> tuple[list[ShardRows], Floats]:
        """Each shard's rows, and the whole table's box as (2, features). `rows` is the length of each chunk."""
        shuffler, starts = as_task(self), accumulate(rows, initial=0)
        written = compute(
            [
                later(Shuffler._shuffle_chunk, shuffler, number, chunk.place, start, chunk.frame)
                for number, (chunk, start) in enumerate(zip(chunks, starts, strict=False))
            ]
        )
        counts, lower, upper = map(np.array, zip(*written, strict=True))
        firsts = counts.cumsum(axis=1) - counts
        shards = [ShardRows(self.folder, lower.shape[1], *each) for each in zip(firsts.T, counts.T, strict=True)]
        return shards, np.array([np.fmin.reduce(lower), np.fmax.reduce(upper)])

    def _shuffle_chunk(self, number: int, place: str, start: int, frame: Any) -> _Written:
        if not self.folder.is_dir():
            raise ValueError(f"A worker cannot see {self.folder}. Give a workspace that all the machines share.")
        records = np.empty(len(frame), _record(len(self.schema.features)))
        if len(frame):
            with naming(place):
                self._encode(frame, start, records)
        shard = (records["unit"] % np.uint64(self.shards)).astype(np.int64)
        kept = np.flatnonzero(records["weight"])
        records = records[kept[np.argsort(shard[kept], kind="stable")]]
        with atomic_path(self.folder / str(number)) as temporary:
            records.tofile(temporary)
        box = (extreme.reduce(records["X"], initial=np.nan) for extreme in (np.fmin, np.fmax))
        return _Written(np.bincount(shard[kept], minlength=self.shards), *box)

    def _encode(self, frame: Any, start: int, records: np.ndarray) -> None:
        for j, feature in enumerate(self.schema.features):
            records["X"][:, j] = feature.encode(column_of(frame, feature.name))
        records["y"] = as_numbers(complete(column_of(frame, self.roles.target)))
        records["weight"] = weights_of(frame, self.roles)
        records["row"] = np.arange(start, start + len(frame))
        records["unit"] = self._units(frame, records["row"])

    def _units(self, frame: Any, rows: Ints) -> Seeds:
        """A 64-bit hash for each row's unit. Were two groups to share one, they would count as one group."""
        from pandas.util import hash_array

        def by_label(name: str) -> Seeds:
            labels, codes = complete(column_of(frame, name)).distinct()
            return hash_array(np.array(list(map(level_name, labels)), object), categorize=False)[codes]

        units = np.random.default_rng(self.seed).integers(2**64, size=1, dtype=np.uint64)
        for key in [by_label(name) for name in self.roles.groups] or [hash_array(rows)]:
            units = hash_array(units ^ key)
        return units


def _record(features: int) -> np.dtype:
    return np.dtype([("X", "<f8", (features,)), ("y", "<f8"), ("weight", "<f8"), ("row", "<i8"), ("unit", "<u8")])
