"""A fitted sharded forest, and its answers. A process holds one shard at a time for each of its tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from pathlib import Path
from typing import TypeVar

import numpy as np

from leafbound.cluster.sums import Shard, Sums, error_sums, mean_sums, pooled, pooled_errors
from leafbound.features.schema import Schema
from leafbound.files.shards import ShardFile, read_shard
from leafbound.inference.certified import certified_width
from leafbound.inference.estimated import student_width
from leafbound.inference.fit import Errors, limited_by, mean_limits
from leafbound.inference.localization import Localization, localize
from leafbound.inference.predictions import Predictions, tabulate
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import tracked
from leafbound.runtime.workers import active_client, run_on, send
from leafbound.theory.statements import Noise
from leafbound.trees.sample import Queries

Answer = TypeVar("Answer")

# A new Y's distribution is the median of this many shards' own.
_MOST_VOTERS = 15


@dataclass(frozen=True, eq=False)
class ShardedModel:
    folder: Path
    files: list[ShardFile]
    weight_scales: list[float]
    schema: Schema
    noise: Noise | None  # if certified
    rows: int
    units: int
    partition: str
    occupancy: int
    oob_mse: float
    typical_lean: float

    @property
    def basis(self) -> str:
        return "certified" if self.noise else "estimated"

    def predict(self, queries: Queries) -> Floats:
        return pooled(self._ask(mean_sums, queries)).linear[:, 0]

    def errors(self, queries: Queries) -> Errors:
        return self._errors(pooled(self._ask(error_sums, queries)))

    def limits(self, errors: Errors, level: float, side: str) -> Floats:
        return mean_limits(errors, self._half_width, level, side)

    def localize(self, queries: Queries) -> Localization:
        answers = self._ask(_localize_shard, queries)
        sums, found = next(answers)
        for more, other in answers:
            sums, found = sums.add(more), _join_leaves(sums, found, more, other)
        errors = self._errors(sums)
        return replace(
            found,
            prediction=errors.prediction,
            effective_size=errors.effective_size,
            approximation=errors.approximation,
            sampling=errors.sampling,
            risk=errors.approximation + errors.sampling,
            limited_by=limited_by(errors.approximation, errors.sampling),
        )

    def tabulate(self, queries: Queries, level: float, side: str, levels: Floats, exceed: Floats) -> Predictions:
        """Figures about a new Y are medians over an odd number of shards, each a random sample of the table.

        Unlike a mean, that median keeps a discrete y's values, and keeps quantiles and exceedances inverse.
        """
        answers = self._ask(partial(_tabulate_shard, level=level, side=side, levels=levels, exceed=exceed), queries)
        sums, first = next(answers)
        voters, outside = [first], first.outside
        for more, table in answers:
            sums, outside, voters = sums.add(more), outside & table.outside, [*voters, table][:_MOST_VOTERS]
        voters, errors = voters if len(voters) % 2 else voters[:-1], self._errors(sums)
        lower, upper = self.limits(errors, level, side).T
        median = partial(np.median, axis=0)
        return Predictions(
            prediction=errors.prediction,
            mean_lower=lower,
            mean_upper=upper,
            response_lower=median([voter.response_lower for voter in voters]),
            response_upper=median([voter.response_upper for voter in voters]),
            quantiles={at: median([voter.quantiles[at] for voter in voters]) for at in first.quantiles},
            exceedances={at: median([voter.exceedances[at] for voter in voters]) for at in first.exceedances},
            limited_by=limited_by(errors.approximation, errors.sampling),
            outside=outside,
            basis=self.basis,
        )

    def _errors(self, sums: Sums) -> Errors:
        return pooled_errors(sums, self.noise, self.typical_lean)

    def _half_width(self, errors: Errors, alpha: float, sides: int) -> Floats:
        if self.noise:
            return certified_width(errors, self.noise, alpha, sides)
        return student_width(errors, self.units, alpha, sides)

    def _ask(self, question: Callable[[Shard, Queries], Answer], queries: Queries) -> Iterator[Answer]:
        """Each shard's answer, always in the same order, so that sums do not depend on who worked them out."""
        heaviest = max(self.weight_scales)
        shards = zip(self.files, self.weight_scales, strict=True)
        askers = [partial(_answer, question, self.folder, file, scale / heaviest) for file, scale in shards]
        if client := active_client():
            sent = send(client, queries)
            answers = run_on(client, call, [(asker, sent) for asker in askers])
        else:
            answers = (asker(queries) for asker in askers)
        return iter(tracked(answers, len(askers), "Asking the shards"))


def _answer(
    question: Callable[[Shard, Queries], Answer], folder: Path, file: ShardFile, weight_scale: float, queries: Queries
) -> Answer:
    return question(Shard(read_shard(folder, file), weight_scale), queries)


def _localize_shard(shard: Shard, queries: Queries) -> tuple[Sums, Localization]:
    return error_sums(shard, queries), localize(shard.model, queries, single_output=True)


def _tabulate_shard(
    shard: Shard, queries: Queries, level: float, side: str, levels: Floats, exceed: Floats
) -> tuple[Sums, Predictions]:
    return error_sums(shard, queries), tabulate(shard.model, queries, level, side, levels, exceed)


def _join_leaves(sums: Sums, found: Localization, more: Sums, other: Localization) -> Localization:
    """The figures that are not sums, for two sets of shards. A query is outside only if it is so for both."""
    share, outside = (more.mass / (sums.mass + more.mass))[:, 0], found.outside & other.outside
    bias_shares = None
    if found.bias_shares is not None and other.bias_shares is not None:
        parts = (
            sums.mass * sums.linear[:, [1]] * found.bias_shares + more.mass * more.linear[:, [1]] * other.bias_shares
        )
        total = parts.sum(axis=1, keepdims=True)
        bias_shares = parts / np.where(total > 0, total, 1)
    return replace(
        found,
        occupancy=np.minimum(found.occupancy, other.occupancy),
        diameter=np.maximum(found.diameter, other.diameter),
        leaf_bound=np.maximum(found.leaf_bound, other.leaf_bound),
        tree_bound=(1 - share) * found.tree_bound + share * other.tree_bound,
        outside=outside,
        outside_reason=np.where(outside, found.outside_reason, ""),
        bias_shares=bias_shares,
    )
