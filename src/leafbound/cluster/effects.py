"""A sharded causal model. Each shard is a study of its own, with its own nuisance fits, and their answers pool."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from leafbound.archive.container import require
from leafbound.cluster.clients import as_task, compute, later
from leafbound.cluster.dealing import Deal, Opened
from leafbound.cluster.shards import ErrorSums, Shards, ShardSums, pooled
from leafbound.cluster.shuffle import ShardRows
from leafbound.effects.answers import EffectPredictions, effect_table
from leafbound.effects.averages import Effects, reach_of, state_subgroups
from leafbound.effects.diagnosis import EffectDiagnosis, diagnose_effects, localize_effects
from leafbound.effects.fitting import fit_effects
from leafbound.effects.model import CausalModel
from leafbound.effects.study import Study, check_features, check_study
from leafbound.effects.subgroups import Subgroups, measure_subgroups, pool_subgroups, without_units
from leafbound.estimators.causal import CausalForest
from leafbound.features.encoding import level_name
from leafbound.features.schema import Schema
from leafbound.features.treatments import Treatment, read_as_before, read_propensity, read_treatment
from leafbound.learners.tuning.settings import Settings
from leafbound.results.localization import limited_by
from leafbound.results.segments import MOST_LEVELS, RANGES, By
from leafbound.results.values import cut
from leafbound.runtime.arrays import Floats
from leafbound.runtime.blas import one_blas_thread
from leafbound.storage.folders import ShardFile, write_shard
from leafbound.storage.schemas import read_schema, write_schema
from leafbound.storage.values import decode_value, encode_value
from leafbound.theory.arguments import positive, whole
from leafbound.trees.randomness import shard_seed
from leafbound.trees.sample import TYPICAL_ROWS, Queries
from leafbound.uncertainty.errors import Errors, open_side


@dataclass(frozen=True, eq=False)
class ShardedEffects(Shards):
    schema: Schema
    arms: np.ndarray
    rows: int
    reach: float  # the largest size that an effect can have
    basis = "estimated"

    @property
    def every_file(self) -> list[ShardFile]:
        return self.files

    def predict(self, queries: Queries) -> Floats:
        """(queries, comparisons)."""
        return pooled(self.ask(_predict, queries)).prediction

    def errors(self, queries: Queries) -> Errors:
        return pooled(self.ask(_measure, queries)).errors()

    def limits(self, errors: Errors, level: float, side: str) -> Floats:
        """(queries, comparisons, 2)."""
        reach = max(ndtri((1 + level) / 2 if side == "both" else level), 0) * errors.margin
        limits = np.stack([errors.prediction - reach, errors.prediction + reach], axis=-1)
        return open_side(limits, side).clip(-self.reach, self.reach)

    def tabulate(self, queries: Queries, level: float, side: str) -> EffectPredictions:
        """A query lacks overlap, or is outside, only if every shard finds it so."""
        answers = self.ask(_survey, queries)
        total, flags = next(answers)
        for more, also in answers:
            total, flags = total.add(more), flags & also
        errors = total.sums.errors()
        terms = np.where(flags[0], "overlap", limited_by(errors.approximation, errors.sampling))
        columns = errors.prediction, *np.moveaxis(self.limits(errors, level, side), -1, 0), terms, flags[1]
        return effect_table(
            list(zip(*(each.T for each in columns), strict=True)), self.basis, [*map(level_name, self.arms[1:])]
        )

    def average(self, first: CausalModel, over: str, by: str | int | None, level: float) -> Effects:
        """Subgroups are cut where the first shard's would be."""
        j = None if by is None else self.schema.index(by)
        asked = over, j, None if j is None else first.study.sample.X[:, j].copy()
        return state_subgroups(first, self._subgroups(asked), over, None if j is None else self.schema.names[j], level)

    def diagnose(self) -> list[EffectDiagnosis]:
        first = self.first()
        errors, means = self.errors(first.study.sample.leading(TYPICAL_ROWS)), self._subgroups(("all", None, None))
        own = (Errors(*(figure[:, [k]] for figure in errors)) for k in range(len(means)))
        return [diagnose_effects(first, k, (means[k].found[""], each)) for k, each in enumerate(own)]

    def to_json(self) -> dict[str, Any]:
        record = {"weight_scales": self.weight_scales, "rows": self.rows, "bounded": bool(np.isfinite(self.reach))}
        return record | {"schema": write_schema(self.schema), "arms": encode_value(self.arms)}

    @classmethod
    def from_json(cls, folder: Path, files: list[ShardFile], record: dict[str, Any]) -> Self:
        scales, arms = [positive("a scale", each) for each in record["weight_scales"]], decode_value(record["arms"])
        require(len(scales) == len(files) and arms.ndim == 1, "the weights or the arms do not match the shards")
        rows, reach = whole("rows", record["rows"]), 1.0 if record["bounded"] else np.inf
        return cls(folder, files, scales, read_schema(record["schema"]), arms, rows, reach)

    def _subgroups(self, asked: tuple[str, int | None, Floats | None]) -> list[Subgroups]:
        return [pool_subgroups(parts) for parts in zip(*self.ask(_subgroups, asked), strict=True)]


def _with_mass(model: CausalModel, weight_scale: float, errors: list[Errors]) -> ShardSums[ErrorSums]:
    joined = Errors(*map(np.hstack, zip(*errors, strict=True)))
    return ShardSums(np.full((1, 1), weight_scale * model.study.sample.row_weights.sum()), ErrorSums.of(joined))


def _predict(model: CausalModel, weight_scale: float, queries: Queries) -> ShardSums[ErrorSums]:
    effect = model.predict(queries)
    return _with_mass(model, weight_scale, [Errors(effect, *np.zeros((4, *effect.shape)))])


def _measure(model: CausalModel, weight_scale: float, queries: Queries) -> ShardSums[ErrorSums]:
    with one_blas_thread:
        return _with_mass(model, weight_scale, [model.errors(k, queries) for k in range(len(model.comparisons))])


def _survey(model: CausalModel, weight_scale: float, queries: Queries) -> tuple[ShardSums[ErrorSums], np.ndarray]:
    """With the flags of thin overlap and of being outside: (2, queries, comparisons)."""
    with one_blas_thread:
        found, errors = zip(
            *map(partial(localize_effects, model, queries=queries), range(len(model.comparisons))), strict=True
        )
    flags = np.stack([[each.limited_by == "overlap", each.outside] for each in found], axis=-1)
    return _with_mass(model, weight_scale, list(errors)), flags


def _subgroups(
    model: CausalModel, weight_scale: float, asked: tuple[str, int | None, Floats | None]
) -> list[Subgroups]:
    (over, j, like), by = asked, None
    if j is not None:
        by = By("", cut(model.schema.features[j], model.study.sample.X[:, j], RANGES, MOST_LEVELS, like=like))
    with one_blas_thread:
        return [
            without_units(measure_subgroups(model, k, over, by), weight_scale) for k in range(len(model.comparisons))
        ]


class Design(NamedTuple):
    """The treatment follows the features in the dealt rows, and a column of propensities follows that."""

    features: int
    control: Any
    chances: Any  # a known propensity that is no column


def fit_effect_shards(
    deal: Deal, rows: list[ShardRows], settings: Settings, parameters: dict[str, Any], design: Design
) -> ShardedEffects:
    """`parameters` are those of a `CausalForest`. The first shard settles what the arms are."""
    job = as_task(_Job(deal, settings, parameters, design))
    settled = later(_Job.settle, job, as_task(rows[0]))
    treatment, *fits = compute(
        [settled, *(later(_Job.fit, job, k, as_task(each), settled) for k, each in enumerate(rows))]
    )
    files, scales, reaches = map(list, zip(*fits, strict=True))
    return ShardedEffects(deal.folder, files, scales, _schema(deal, design), treatment.arms, deal.rows, max(reaches))


def _schema(deal: Deal, design: Design) -> Schema:
    return replace(deal.schema, features=deal.schema.features[: design.features])


@dataclass(frozen=True, eq=False)
class _Job:
    deal: Deal
    settings: Settings
    parameters: dict[str, Any]
    design: Design

    def settle(self, first: ShardRows) -> Treatment:
        given, name = self._given(self.deal.open(0, first)), self.deal.schema.names[self.design.features]
        own = read_treatment(given, "treatment", np.ones(len(given), bool), self.design.control)
        return own._replace(name=name, values=own.values[:0])

    def fit(self, number: int, rows: ShardRows, settled: Treatment) -> tuple[ShardFile, float, float]:
        opened, width, seed = self.deal.open(number, rows), self.design.features, shard_seed(self.deal.seed, number)
        dealt = opened.sample
        sample = replace(
            dealt, X=dealt.X[:, :width].copy(), weightless=dealt.X[:0, :width], level_counts=dealt.level_counts[:width]
        )
        try:
            treatment = read_as_before(self._given(opened), "treatment", np.ones(sample.size, bool), settled)
            known = read_propensity(dealt.X[:, -1] if dealt.X.shape[1] > width + 1 else self.design.chances, treatment)
            check_study(study := Study(_schema(self.deal, self.design), sample, treatment, None, known))
        except ValueError as error:
            raise ValueError(
                f"In one of the {self.deal.shards:,} shards: {error} A rare arm needs fewer shards."
            ) from error
        estimator = CausalForest(**self.parameters).set_params(random_state=seed)
        with one_blas_thread:
            check_features(study)
            estimator._adopt(model := fit_effects(study, self.settings, seed))
        return write_shard(self.deal.folder, estimator), opened.weight_scale, reach_of(model)

    def _given(self, opened: Opened) -> np.ndarray:
        return self.deal.schema.decode_values(self.design.features, opened.sample.X[:, self.design.features])
