"""From a user's encoded table to the sample that is fitted: the calendar's columns, and the units."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leafbound.features.repeats import find_repeats
from leafbound.features.schema import Schema
from leafbound.learners.tuning.settings import Settings
from leafbound.model import Model
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.sample import Sample, shuffle_sample


class Encoded(NamedTuple):
    schema: Schema
    X: Floats
    y: Floats
    weight: Floats | None
    groups: Ints | None

    def for_fit(self, settings: Settings, seed: int, is_blend: bool) -> tuple[Schema, Sample]:
        schema, kept = self.schema, self._kept
        if settings.is_adaptive:  # A lone forest pays for idle columns, which the parts of a blend pass over.
            schema = schema.with_calendar(self.X[kept], None if is_blend else self.y[kept])
        # A certificate needs units that do not depend on the responses.
        return schema, self._sample(schema, seed, seeks_repeats=not settings.smoothness)

    def is_that_of(self, model: Model) -> bool:
        schema = replace(self.schema, calendar=model.schema.calendar)
        return schema == model.schema and self._sample(schema, model.seed, model.sample.has_repeats).equals(
            model.sample
        )

    @property
    def _kept(self) -> slice | Ints:
        return slice(None) if self.weight is None else np.flatnonzero(self.weight)

    def _sample(self, schema: Schema, seed: int, seeks_repeats: bool) -> Sample:
        groups, kept = self.groups, self._kept
        repeats = find_repeats(self.X[kept], self.y[kept]) if seeks_repeats and groups is None else None
        if repeats is not None:
            groups = np.zeros(len(self.X), np.int64)
            groups[kept] = repeats
        X = schema.with_cycles(range(len(schema.features)), self.X)[1]
        sample = shuffle_sample(X, self.y, self.weight, groups, schema.level_counts, seed)
        return sample if repeats is None else replace(sample, has_repeats=True)
