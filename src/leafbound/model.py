"""A model is an estimand on a sample, parts with shares, and an error model. Here they are joined, and fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

import numpy as np

from leafbound.constants.models import ROWS_PER_NEIGHBOUR_TREE, USUAL_SHARE
from leafbound.estimands.estimand import Estimand
from leafbound.features.schema import Schema
from leafbound.features.timeline import Timeline
from leafbound.learners.blend import Blend, fit_blend
from leafbound.learners.boosted.part import BoostedChains
from leafbound.learners.forest import PlainForest
from leafbound.learners.growth import LABEL, grow_plain
from leafbound.learners.part import Part
from leafbound.learners.rivals import RIVALS, best_blend
from leafbound.learners.tuning.curve import RiskCurve, measure_curve
from leafbound.learners.tuning.domain import stated_limits
from leafbound.learners.tuning.link import settle_link
from leafbound.learners.tuning.planning import too_wide
from leafbound.learners.tuning.settings import Settings
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.spelling import figure
from leafbound.trees.cells import Metric
from leafbound.trees.forest import Forest, join_forests
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.sample import Queries, Sample
from leafbound.uncertainty.certified import CertifiedErrors
from leafbound.uncertainty.doubling import measure_fall
from leafbound.uncertainty.errors import ErrorModel
from leafbound.uncertainty.estimated import EstimatedErrors
from leafbound.uncertainty.extrapolation import Extrapolation
from leafbound.uncertainty.forward import Clock, Forward, check_forward, origins
from leafbound.uncertainty.novelty import Novelty
from leafbound.uncertainty.refutation import StatementCheck, check_statements
from leafbound.uncertainty.response import NewResponse, Recalibration
from leafbound.uncertainty.risk import Fall
from leafbound.uncertainty.wild import Tamed, find_wild, tame
from leafbound.weights.certificate import Certificate
from leafbound.weights.weights import Weights

_MOST_TREES_REFITTED = 200


class FitWarning(UserWarning):
    """The fit is whole, but is not what its settings asked for."""


@dataclass(eq=False)
class OutsideView:
    """What further fits have shown of a model. Each is made on first use, and then goes wherever the model does."""

    best: Blend | None = None
    fall: Fall | None = None
    forward: Forward | None = None
    tamed: Tamed | None = None


@dataclass(frozen=True, eq=False)
class Model(Recomputes):
    """The fields are what a model file holds. All else follows from them, on first use."""

    schema: Schema
    settings: Settings
    seed: int
    blend: Blend
    outside: OutsideView = field(default_factory=OutsideView)
    timeline: Timeline | None = None  # of the sample's rows, if they have times enough for a forward check
    recalibration: Recalibration | None = None

    @property
    def sample(self) -> Sample:
        return self.blend.plain.sample

    @property
    def outputs(self) -> int:
        return self.sample.y.shape[1]

    @property
    def estimand(self) -> Estimand:
        return self.blend.plain.estimand

    @property
    def forest(self) -> Forest:
        """Like `weights` and `plan`, the plain forest's."""
        return self.blend.plain.forest

    @property
    def weights(self) -> Weights:
        return self.blend.plain.weights

    @property
    def plan(self) -> Plan:
        return self.blend.plain.plan

    @property
    def measured_curve(self) -> RiskCurve | None:
        return self.blend.plain.growth.curve

    @property
    def basis(self) -> str:
        return "certified" if self.settings.smoothness else "estimated"

    @property
    def statements(self) -> str:
        """What every certified figure assumes, as sentences."""
        return f"{self.settings.smoothness} {self.settings.noise}" if self.settings.smoothness else ""

    @property
    def error_model(self) -> ErrorModel:
        return self.certified or self.estimated

    @property
    def budget(self) -> int:
        """The error model's, which need not exist yet."""
        return (self.certified or EstimatedErrors).budget

    @property
    def best(self) -> Blend:
        """The best blend of the model's parts and their rivals."""
        if {*RIVALS} <= {*self.blend.kinds}:
            return self.blend
        self.outside.best = self.outside.best or best_blend(self.blend, self.seed)
        return self.outside.best

    @property
    def fall(self) -> Fall:
        self.outside.fall = self.outside.fall or measure_fall(self.blend, self._refit)
        return self.outside.fall

    def forward(self) -> Forward:
        """Only for a model with a timeline."""
        self.outside.forward = self.outside.forward or check_forward(
            self.blend, cast(Timeline, self.timeline), self._refit
        )
        return self.outside.forward

    def predict(self, queries: Queries) -> Floats:
        """(queries, outputs)."""
        return self.clock.steadied(self.blend.predict, queries) if self.clock else self.blend.predict(queries)

    def contributions(self, queries: Queries) -> Floats:
        """(queries, outputs, features)."""
        moves = (
            self.clock.steadied(self.blend.contributions, queries) if self.clock else self.blend.contributions(queries)
        )
        return self.schema.by_feature(moves)

    @cached_property
    def clock(self) -> Clock | None:
        return self.timeline and Clock(self.blend, self.timeline, self.forward)

    @cached_property
    def tamed(self) -> Tamed | None:
        """If a few wild responses carry most of the error: those rows, and the same learner fitted with them tamed."""
        if not self.outside.tamed and (wild := find_wild(self.blend)).any():
            rows, sample = tame(self.sample, wild)
            settings, plan = self._for_refit()
            estimand, timeline = type(self.estimand)(sample), self.timeline and self.timeline.of(slice(sample.size))
            refit = fit_model(self.schema, estimand, settings, self.seed, self.blend.kinds, plan, timeline)
            self.outside.tamed = Tamed(rows, refit.blend, refit.timeline and refit.forward())
        return self.outside.tamed

    def complete_outside(self) -> tuple[object, ...]:
        return self.best, self.fall, self.timeline and self.forward(), self.tamed

    @cached_property
    def estimated(self) -> EstimatedErrors:
        return EstimatedErrors(
            self.blend, self.best, self.fall if self.best is self.blend else None, self.extrapolation
        )

    @cached_property
    def certified(self) -> CertifiedErrors | None:
        certificate, noise = self._certificate, self.settings.noise
        return CertifiedErrors(self.blend.plain, certificate, noise) if certificate and noise else None

    @cached_property
    def check(self) -> StatementCheck | None:
        certificate, smoothness, noise = self._certificate, self.settings.smoothness, self.settings.noise
        return (
            check_statements(certificate, self.plan, smoothness, noise)
            if certificate and smoothness and noise
            else None
        )

    @cached_property
    def trained_response(self) -> NewResponse:
        """As the training rows calibrate it."""
        model = self.for_response
        return NewResponse(model.blend, model.extrapolation, self.sample.y[: model.sample.size])

    @cached_property
    def for_response(self) -> "Model":
        """The model on which a new Y is centred: this one, or the tamed one."""
        if not (tamed := self.tamed):
            return self
        timeline = self.timeline and tamed.forward and self.timeline.of(slice(tamed.blend.plain.sample.size))
        return Model(self.schema, self.settings, self.seed, tamed.blend, OutsideView(forward=tamed.forward), timeline)

    @cached_property
    def new_response(self) -> NewResponse:
        return self.trained_response.recalibrated(self.recalibration) if self.recalibration else self.trained_response

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.weights, self.gains, self.timed)

    @cached_property
    def gains(self) -> Floats:
        """The share of y's variance that each column explains, averaged over the outputs."""
        variance = self.sample.y_variance
        return np.mean(self.blend.gains / np.where(variance > 0, variance, 1)[:, None], axis=0)

    @cached_property
    def curve(self) -> RiskCurve:
        grower, trees = Grower(self.sample, self.seed), self.forest.tree_count
        return self.measured_curve or measure_curve(grower, self.estimand, self.plan, trees)

    @cached_property
    def metric(self) -> Metric:
        return self.plan.metric(self.sample.columns)

    @cached_property
    def extrapolation(self) -> Extrapolation:
        if self.timeline:
            self.forward()  # Now, and not in each of the threads that will ask.
        return Extrapolation(self.blend, self.clock, self.timed)

    @property
    def timed(self) -> list[int]:
        """The columns that move on with the time: its own, the dates, and their cycles."""
        if not self.timeline or self.timeline.column is None:
            return []
        return [self.timeline.column, *self.schema.dates, *range(len(self.schema.features), self.sample.X.shape[1])]

    @cached_property
    def _certificate(self) -> Certificate | None:
        if not self.settings.smoothness or (modulus := self.plan.modulus) is None:
            return None
        bounded = (stated_limits(self.schema, self.settings.domain) == self.plan.domain).all(axis=0)
        return Certificate(self.weights, self.metric, modulus, unbounded=~bounded & (modulus.constants > 0))

    def _for_refit(self) -> tuple[Settings, Plan | None]:
        trees = min(self.settings.n_estimators, _MOST_TREES_REFITTED)
        settings = replace(self.settings, n_estimators=trees, min_samples_leaf="auto")
        return settings, self.plan if self.settings.occupancy else None

    def _refit(self, sample: Sample) -> Blend:
        """The same learner on fewer rows. It keeps the link and a leaf size that was set, and skips idle parts."""
        estimand, (settings, plan) = type(self.estimand)(sample), self._for_refit()
        plain = PlainForest(estimand, partial(grow_plain, self.schema, estimand, settings, self.seed, plan))
        in_use = {*RIVALS, PlainForest, *map(type, self.blend.shares)}
        return fit_blend(plain, self.blend.link, self.seed, [kind for kind in self.blend.kinds if kind in in_use])


def fit_model(
    schema: Schema,
    estimand: Estimand,
    settings: Settings,
    seed: int,
    parts: Sequence[type[Part]],
    plan: Plan | None = None,
    timeline: Timeline | None = None,
) -> Model:
    """Blend these kinds of part. Without a `plan` for the plain forest, one is chosen."""
    sample = estimand.sample
    if sample.unit_count < 2:
        found = "one group" if sample.grouped else "1 sample"
        raise ValueError(f"An honest forest needs at least two rows, in two groups if grouped; got {found}.")
    share, own = ROWS_PER_NEIGHBOUR_TREE / sample.size, settings
    if BoostedChains in parts and share < USUAL_SHARE and not (settings.max_samples or settings.occupancy):
        own = replace(settings, max_samples=share)
    link, grow = settle_link(estimand, settings.link, seed), partial(grow_plain, schema, estimand, own, seed, plan)
    # A leaf size that cannot be met must be refused now.
    plain = PlainForest(estimand, grow if len(parts) > 1 and not settings.occupancy else grow())
    timeline = timeline if timeline and origins(sample, timeline.times) else None
    return Model(schema, settings, seed, fit_blend(plain, link, seed, parts), timeline=timeline)


def faults_of(model: Model, is_shard: bool = False) -> list[str]:
    """What `fit` warns of."""
    if not model.blend.is_plain:
        return []
    sample, plan, faults = model.sample, model.plan, []
    if not (is_shard or len(model.forest.splits)) and sample.y_variance.any():
        faults.append(
            "No tree made a split, so the forest predicts the mean response everywhere. "
            "There are too few rows for the leaf size, or the features show no effect."
        )
    if plan.max_diameter is not None and (wide := too_wide(sample, model.forest, plan)).any():
        faults.append(
            f"max_diameter={plan.max_diameter:g} is not met in {(wide > 0).sum():,} of the {len(wide):,} leaves, "
            f"which reach {figure(wide.max())}: a further cut would leave fewer than "
            f"{plan.occupancy:,} rows in a leaf. Raise max_diameter, lower min_samples_leaf, or add rows."
        )
    if model.check and model.check.refuted:
        faults.append(f"{model.check} Raise L, max_sd or both.")
    return faults


def add_trees(model: Model, settings: Settings) -> Model:
    """The model with its plain forest grown on, as if at once. Only `n_estimators` may have changed."""
    have, trees, old = model.forest.tree_count, settings.n_estimators, model.blend.plain
    for name, earlier in vars(replace(model.settings, n_estimators=trees)).items():
        if getattr(settings, name) != earlier:
            raise ValueError(f"warm_start adds trees like the first, and {name} has changed. Set warm_start=False.")
    if trees < have:
        raise ValueError(f"n_estimators={trees:,} is below the {have:,} trees already grown under warm_start.")
    if trees == have:
        return model
    more = Grower(model.sample, model.seed).grow(old.estimand.labels(), old.plan, range(have, trees), label=LABEL)
    plain = PlainForest(old.estimand, old.growth._replace(forest=join_forests([old.forest, more])))
    shares = {plain if part is old else part: share for part, share in model.blend.shares.items()}
    blend = replace(model.blend, plain=plain, shares=shares)
    return replace(model, settings=settings, blend=blend, outside=OutsideView(), recalibration=None)
