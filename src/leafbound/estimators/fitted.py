"""How a regressor or classifier is fitted to a table in memory, and the attributes that it then has."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from leafbound.estimands.estimand import Estimand
from leafbound.estimands.mean import Rate
from leafbound.estimators.estimator import Estimator
from leafbound.estimators.sampling import Encoded
from leafbound.features.schema import learn_schema
from leafbound.features.timeline import read_timeline
from leafbound.features.vectors import check_aligned, per_exposure, read_groups, read_weights, response_name
from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Part
from leafbound.learners.tuning.settings import check_n_jobs, read_seed, read_settings
from leafbound.model import FitWarning, Model, add_trees, faults_of, fit_model
from leafbound.runtime.arrays import Floats
from leafbound.trees.grower import Plan
from leafbound.trees.sample import Queries
from leafbound.uncertainty.refutation import StatementCheck
from leafbound.weights.importance import shares


@dataclass(eq=False, repr=False, kw_only=True)
class FittedForest(Estimator[Model]):
    """A subclass names its estimand and its kinds of part, and reads its kind of response."""

    warm_start: bool = False
    _estimand: ClassVar[type[Estimand]]
    _parts: ClassVar[Sequence[type[Part]]] = (PlainForest,)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any, exposure: Any = None) -> Self:
        check_n_jobs(self.n_jobs)
        check_aligned(X, y=y, sample_weight=sample_weight, groups=groups, exposure=exposure, time=time)
        schema, matrix = learn_schema(X)
        weight = read_weights(sample_weight, len(matrix))
        response, learned = self._read_response(y, len(matrix))
        response, weight = per_exposure(response, weight, exposure)
        if weight is not None and not weight.all():
            schema, matrix = learn_schema(X, keep=weight > 0)
        schema = replace(schema, response=response_name(y))
        estimand = self._estimand if exposure is None else Rate
        settings = read_settings(self.get_params(deep=False), matrix.shape[1], self._estimand)
        if settings.smoothness and len(self._parts) > 1:
            kind = "Classifier" if estimand.is_probability else "Regressor"
            raise ValueError(
                f"{type(self).__name__} cannot certify, because it tunes itself on the responses that it averages. "
                f"Give the statements to HonestForest{kind}, or leave them out."
            )
        if settings.smoothness and time is not None:
            raise ValueError("A certificate is about the stated f at any time, so it takes no `time`. Leave it out.")
        timeline = None if settings.smoothness else read_timeline(time, schema, matrix)
        earlier = getattr(self, "model_", None) if self.warm_start else None
        table = Encoded(schema, matrix, response, weight, read_groups(groups, len(matrix)))
        with self._threads():
            if not earlier:
                seed = read_seed(self.random_state)
                schema, sample = table.for_fit(settings, seed, is_blend=len(self._parts) > 1)
                model = fit_model(
                    schema,
                    estimand(sample),
                    settings,
                    seed,
                    self._parts,
                    timeline=timeline and timeline.of(sample.origin),
                )
                for fault in faults_of(model):
                    warnings.warn(fault, FitWarning, stacklevel=3)
            elif table.is_that_of(earlier) and estimand is type(earlier.estimand):
                model = add_trees(earlier, settings)
            else:
                raise ValueError(
                    "warm_start adds trees on the same X, y, sample_weight and groups, and these differ from the "
                    "first fit's. Set warm_start=False to fit new data."
                )
        self._adopt(model, **learned)
        return self

    @property
    def oob_prediction_(self) -> Floats:
        """Each training row's prediction, made without it. Like all that follows from it, computed on first use."""
        blend, sample = self._model.blend, self._model.sample
        rows = sample.places()
        with self._threads():
            predictions = blend.out_of_bag[rows]
            if len(sample.weightless):
                predictions[rows < 0] = blend.predict(Queries(sample.weightless))
        return self._by_output(predictions)

    @property
    def oob_mse_(self) -> float:
        """The weighted mean squared error of `oob_prediction_`, averaged over the outputs."""
        with self._threads():
            return float(self._model.blend.oob_mse.mean())

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the variance that the model explains, measured on rows that it did not learn from."""
        with self._threads():
            return shares(self._model.schema.by_feature(self._model.gains))

    @property
    def partition_(self) -> str:
        """The partition in use: "cart", "median", "mondrian" or "grid"."""
        return self._plan.partition

    @property
    def min_samples_leaf_(self) -> int:
        """The plain forest's leaf size."""
        return self._plan.occupancy

    @property
    def max_samples_(self) -> float:
        """The share of the rows that each of its trees drew."""
        return self._plan.share

    @property
    def statement_check_(self) -> StatementCheck | None:
        """Whether the data refute the statements, and their lower limits on L and σ. None unless certified."""
        return self._model.check

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.sparse = True
        return tags

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        """y as (rows, outputs), and the fitted attributes that describe it."""
        raise NotImplementedError

    def _responses(self) -> np.ndarray:
        """The sample's responses, as the user gave them."""
        return self._by_output(self._model.sample.y)

    def _titles(self) -> list[str]:
        return [f"Output {k}" for k in range(self._model.outputs)]

    @property
    def _plan(self) -> Plan:
        with self._threads():
            return self._model.plan

    @property
    def _single_output(self) -> bool:
        return self._model.outputs == 1 and not self._estimand.is_probability

    def _by_output(self, answers: Floats) -> Floats:
        return answers[:, 0] if self._single_output else answers

    def _queries(self, X: Any) -> Queries:
        return self._model.sample.as_given() if X is None else Queries(self._model.schema.encode(X))
