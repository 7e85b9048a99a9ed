"""A fitted sharded forest: each shard's local sums, pooled, under the formula of one forest.

Shard k has the share πₖ(x) ∝ nₖ·Σᵢ vᵢαᵢ: its rows, times the mean sample weight around x. The whole forest's weights
are then πₖ·w⁽ᵏ⁾ ∝ nₖvᵢαᵢ, so sample weights count as they do in one forest. πₖ reads no response that w⁽ᵏ⁾ does not,
so certified b and s² are the whole forest's own, and remain a theorem.

A boosted shard has no such sums. Its share is that of its total weight, and its errors pool as `ErrorSums`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from leafbound.archive.container import require
from leafbound.cluster.outside import NO_COMPARISON, Comparison
from leafbound.cluster.shards import ErrorSums, Shards, ShardSums, pooled
from leafbound.estimands.ranges import Range
from leafbound.features.schema import Schema
from leafbound.learners.part import Part
from leafbound.model import Model
from leafbound.results.localization import Localization, Surroundings, localization, survey
from leafbound.results.predictions import Predictions, Request, predictions, tabulate
from leafbound.runtime.arrays import Bools, Floats
from leafbound.runtime.caching import cached_property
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
from leafbound.weights.weights import Weights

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


def predict(model: Model, weight_scale: float, queries: Queries) -> ShardSums[LocalSums]:
    """Like the three below, one shard's answer."""
    sums = LocalSums(*np.broadcast_arrays(*LocalSums(model.blend.predict(queries))))
    return ShardSums(_mass(model, weight_scale, queries), sums)


def measure(model: Model, weight_scale: float, queries: Queries) -> ShardSums[Any]:
    return _with_mass(model, weight_scale, queries, _figures(model)(queries))


def _survey(model: Model, weight_scale: float, queries: Queries) -> tuple[ShardSums[Any], Surroundings, str]:
    figures_of = _figures(model)
    around, figures = survey(model, queries, lambda block: figures_of(block.queries))
    return _with_mass(model, weight_scale, queries, figures), around, model.statements


def _tabulate(request: Request, model: Model, weight_scale: float, queries: Queries) -> tuple[Any, Floats, Bools]:
    new_y, outside, figures = tabulate(model, queries, request, _figures(model))
    return _with_mass(model, weight_scale, queries, figures), new_y[:, 0], outside


def _figures(model: Model) -> Callable[[Queries], Sequence[Floats]]:
    """A blend's errors, or a forest's local sums."""
    if model.blend.had_rivals:
        return model.error_model.errors
    sums = model.certified or Gauges(model.blend.shares, model.extrapolation)
    return partial(sums.collect, function=lambda sums: np.broadcast_arrays(*sums[0]))


def _with_mass(model: Model, weight_scale: float, queries: Queries, figures: Iterable[Floats]) -> ShardSums[Any]:
    sums: Any = ErrorSums.of(Errors(*figures)) if model.blend.had_rivals else LocalSums(*figures)
    return ShardSums(_mass(model, weight_scale, queries), sums)


def _mass(model: Model, weight_scale: float, queries: Queries) -> Floats:
    sample = model.sample
    nearby = np.full((queries.size, 1), sample.row_weights.mean())
    if sample.weight is not None and not model.blend.had_rivals:
        unweighted = Weights(model.forest, replace(sample, weight=None))
        nearby = np.maximum(Average(unweighted, sample.weight[:, None])(queries), sample.weight.min())
    return sample.size * weight_scale * nearby


@dataclass(frozen=True, eq=False)
class ShardedModel(Shards):
    schema: Schema
    noise: Noise | None  # if certified
    rows: int
    units: int
    partition: str
    occupancy: int
    oob_mse: float
    range: Range
    rivals_file: ShardFile | None = None
    comparison: Comparison = NO_COMPARISON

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
        return pooled(self.ask(predict, queries)).prediction[:, 0]

    def errors(self, queries: Queries) -> Errors:
        return self._errors(queries, pooled(self.ask(measure, queries)))

    def localize(self, queries: Queries) -> Localization:
        answers = self.ask(_survey, queries)
        total, around, statements = next(answers)
        for more, other, _ in answers:
            total = total.add(more)
            around = _joined(around, other, more.mass / total.mass)
        return localization(around, self._errors(queries, total.sums), self.schema, statements)

    def tabulate(self, queries: Queries, request: Request) -> Predictions:
        """Figures about a new Y are medians over an odd number of shards, each a random sample of the table.

        Unlike a mean, that median keeps a discrete y's values, and keeps quantiles and exceedances inverse.
        """
        answers = self.ask(partial(_tabulate, request), queries)
        total, first, outside = next(answers)
        voters = [first]
        for more, new_y, also_outside in answers:
            total, outside, voters = total.add(more), outside & also_outside, [*voters, new_y][:_MOST_VOTERS]
        errors = self._errors(queries, total.sums)
        median = np.median(voters if len(voters) % 2 else voters[:-1], axis=0)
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

    def _errors(self, queries: Queries, sums: LocalSums | ErrorSums) -> Errors:
        if isinstance(sums, ErrorSums):
            return sums.errors().first_output()
        others = Gauges(self.comparison.winners(self._rivals))(queries)
        return self.formula.errors([sums, *others]).first_output()


def read_rivals(folder: Path, file: ShardFile | None) -> list[Part]:
    return list(read_shard(folder, file).blend.shares) if file else []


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
