"""A fitted sharded forest: each shard's local sums, pooled, under the formula of one forest.

Shard k has the share πₖ(x) ∝ nₖ·Σᵢ vᵢαᵢ: its rows, times the mean sample weight around x. The whole forest's weights
are then πₖ·w⁽ᵏ⁾ ∝ nₖvᵢαᵢ, so sample weights count as they do in one forest. πₖ reads no response that w⁽ᵏ⁾ does not,
so certified b and s² are the whole forest's own, and remain a theorem.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import call
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from leafbound.archive.container import require
from leafbound.cluster.outside import NO_COMPARISON, Comparison
from leafbound.estimands.ranges import Range
from leafbound.features.schema import Schema
from leafbound.learners.part import Part
from leafbound.model import Model
from leafbound.results.localization import Localization, Surroundings, localization, survey
from leafbound.results.predictions import Predictions, Request, predictions, tabulate
from leafbound.runtime.arrays import Bools, Floats
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.runtime.threads import tracked
from leafbound.runtime.workers import active_client, run_on, send
from leafbound.storage.folders import ShardFile, read_shard
from leafbound.storage.schemas import read_schema, write_schema
from leafbound.storage.values import decode_value, encode_value
from leafbound.theory.arguments import at_least, flag, positive, whole
from leafbound.theory.statements import Noise
from leafbound.trees.sample import Queries
from leafbound.uncertainty.certified import CertifiedFormula
from leafbound.uncertainty.errors import Errors, Formula
from leafbound.uncertainty.gauges import Gauges
from leafbound.weights.averages import Average
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import WeightBlock, Weights

Answer = TypeVar("Answer")

# A new Y's distribution is the median of this many shards' own.
_MOST_VOTERS = 15
_RECORD: dict[str, Callable[[str, Any], Any]] = {
    "weight_scales": lambda name, scales: [positive(name, scale) for scale in scales],
    "rows": whole,
    "units": partial(whole, smallest=2),
    "partition": lambda _, name: name,
    "occupancy": whole,
    "oob_mse": partial(at_least, smallest=0),
}


class ShardSums(NamedTuple):
    mass: Floats  # (queries, 1), proportional to πₖ
    sums: LocalSums

    def add(self, other: "ShardSums") -> "ShardSums":
        return ShardSums(self.mass + other.mass, self.sums.pooled(other.sums, other.mass / (self.mass + other.mass)))


def pooled(shards: Iterable[ShardSums]) -> LocalSums:
    """Holds two shards' sums at a time."""
    return reduce(ShardSums.add, shards).sums


class Shard(NamedTuple):
    """One shard's answers."""

    model: Model
    weight_scale: float  # the sample weight that is 1 in this shard's model

    def predict(self, queries: Queries) -> ShardSums:
        return self._with_mass(queries, np.broadcast_arrays(*LocalSums(self.model.blend.predict(queries))))

    def sums(self, queries: Queries) -> ShardSums:
        return self._with_mass(queries, self.model.weights.collect(queries, self._measure(), self.model.budget))

    def survey(self, queries: Queries) -> tuple[ShardSums, Surroundings, str]:
        around, sums = survey(self.model, queries, self._measure())
        return self._with_mass(queries, sums), around, self.model.statements

    def tabulate(self, queries: Queries, request: Request) -> tuple[ShardSums, Floats, Bools]:
        new_y, outside, sums = tabulate(self.model, queries, request, self._measure())
        return self._with_mass(queries, sums), new_y[:, 0], outside

    def _measure(self) -> Callable[[WeightBlock], tuple[Floats, ...]]:
        if certified := self.model.certified:
            return lambda block: np.broadcast_arrays(*certified.sums(block)[0])
        gauges = Gauges(self.model.blend.shares, self.model.extrapolation)
        return lambda block: np.broadcast_arrays(*gauges(block.queries)[0])

    def _with_mass(self, queries: Queries, sums: Iterable[Floats]) -> ShardSums:
        sample, nearby = self.model.sample, np.ones((queries.size, 1))
        if sample.weight is not None:
            unweighted = Weights(self.model.forest, replace(sample, weight=None))
            nearby = np.maximum(Average(unweighted, sample.weight[:, None])(queries), sample.weight.min())
        return ShardSums(sample.size * self.weight_scale * nearby, LocalSums(*sums))


@dataclass(frozen=True, eq=False)
class ShardedModel(Recomputes):
    """A process holds one shard at a time for each of its tasks."""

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
    range: Range
    rivals_file: ShardFile | None
    comparison: Comparison

    @property
    def basis(self) -> str:
        return "certified" if self.noise else "estimated"

    @property
    def formula(self) -> Formula:
        if self.noise:
            return CertifiedFormula(self.noise)
        return self.comparison.formula(self._rivals, self.units, self.range)

    @property
    def every_file(self) -> list[ShardFile]:
        return [*self.files, self.rivals_file] if self.rivals_file else self.files

    def predict(self, queries: Queries) -> Floats:
        return pooled(self._ask(Shard.predict, queries)).prediction[:, 0]

    def errors(self, queries: Queries) -> Errors:
        return self._errors(queries, pooled(self._ask(Shard.sums, queries)))

    def localize(self, queries: Queries) -> Localization:
        answers = self._ask(Shard.survey, queries)
        total, around, statements = next(answers)
        for more, other, _ in answers:
            total = total.add(more)
            around = _joined(around, other, more.mass / total.mass)
        return localization(around, self._errors(queries, total.sums), self.schema, statements)

    def tabulate(self, queries: Queries, request: Request) -> Predictions:
        """Figures about a new Y are medians over an odd number of shards, each a random sample of the table.

        Unlike a mean, that median keeps a discrete y's values, and keeps quantiles and exceedances inverse.
        """
        answers = self._ask(partial(Shard.tabulate, request=request), queries)
        total, first, outside = next(answers)
        voters = [first]
        for more, new_y, also_outside in answers:
            total, outside, voters = total.add(more), outside & also_outside, [*voters, new_y][:_MOST_VOTERS]
        errors, median = (
            self._errors(queries, total.sums),
            np.median(voters if len(voters) % 2 else voters[:-1], axis=0),
        )
        return predictions(
            request, errors, self.formula.limits(errors, request.level, request.side), median, outside, self.basis
        )

    def to_json(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in _RECORD}
        record["comparison"] = self.comparison.to_json()
        record["bounded"] = np.isfinite([*self.range.lower, *self.range.upper]).tolist()
        return record | {"schema": write_schema(self.schema), "noise": encode_value(self.noise)}

    @classmethod
    def from_json(cls, folder: Path, files: list[ShardFile], record: dict[str, Any]) -> Self:
        require(isinstance(noise := decode_value(record["noise"]), Noise | None), "the noise is not a statement")
        # Format 1 has no comparison, and does not say whether y is bounded.
        comparison = Comparison.from_json(record["comparison"]) if "comparison" in record else NO_COMPARISON
        rivals_file, files = (files[-1], files[:-1]) if len(comparison.shares) > 1 else (None, files)
        require(files and len(record["weight_scales"]) == len(files), "the weights do not match the shards")
        values = {name: check(name, record[name]) for name, check in _RECORD.items()}
        below, above = (flag("bounded", side) for side in record.get("bounded", (False, False)))
        values["range"] = Range.of(below, above)
        values |= {"schema": read_schema(record["schema"]), "rivals_file": rivals_file, "comparison": comparison}
        return cls(folder, files, noise=noise, **values)

    @cached_property
    def _rivals(self) -> list[Part]:
        return read_rivals(self.folder, self.rivals_file)

    def _errors(self, queries: Queries, sums: LocalSums) -> Errors:
        others = Gauges(self.comparison.winners(self._rivals))(queries)
        return self.formula.errors([sums, *others]).first_output()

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


def read_rivals(folder: Path, file: ShardFile | None) -> list[Part]:
    return list(read_shard(folder, file).blend.shares) if file else []


def _answer(
    question: Callable[[Shard, Queries], Answer], folder: Path, file: ShardFile, weight_scale: float, queries: Queries
) -> Answer:
    return question(Shard(read_shard(folder, file), weight_scale), queries)


def _joined(mine: Surroundings, other: Surroundings, share: Floats) -> Surroundings:
    """For two sets of shards, of which the other has `share` of the weights. A query is outside only if so for both."""
    return Surroundings(
        occupancy=np.minimum(mine.occupancy, other.occupancy),
        diameter=np.maximum(mine.diameter, other.diameter),
        squares=(1 - share[:, 0]) ** 2 * mine.squares + share[:, 0] ** 2 * other.squares,
        novelty=mine.novelty * (other.novelty != 0),
        leaf_bound=np.maximum(mine.leaf_bound, other.leaf_bound),
        tree_bound=(1 - share[:, 0]) * mine.tree_bound + share[:, 0] * other.tree_bound,
        bias_parts=(1 - share) * mine.bias_parts + share * other.bias_parts,
    )
