"""What the estimators of tables in memory share: fitting, and the questions about E[Y | x]."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from leafbound.estimands.estimand import Estimand
from leafbound.estimands.mean import Rate
from leafbound.estimators.estimator import Estimator
from leafbound.estimators.parameters import check_level
from leafbound.estimators.sampling import Encoded
from leafbound.features.schema import learn_schema
from leafbound.features.timeline import read_timeline
from leafbound.features.vectors import check_aligned, per_exposure, read_groups, read_weights, response_name
from leafbound.learners.blend import PARTS
from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Part
from leafbound.learners.tuning.settings import check_n_jobs, read_seed, read_settings
from leafbound.model import FitWarning, Model, add_trees, faults_of, fit_model
from leafbound.results.calibration import Calibration, calibrate
from leafbound.results.contributions import Contributions, explain
from leafbound.results.diagnosis import Diagnosis, diagnose
from leafbound.results.localization import Leaves, Localization, leaf_numbers, localization, measure_leaves, survey
from leafbound.results.neighbours import Neighbours, find_neighbours
from leafbound.results.profile import Answer, Profile, profile
from leafbound.results.sensitivity import Breakdown, Sensitivity, breakdown, sensitivity
from leafbound.results.served import ServedModel
from leafbound.runtime.arrays import Floats, Ints
from leafbound.spelling import figure
from leafbound.theory.arguments import at_least, finite, whole
from leafbound.trees.grower import Plan
from leafbound.trees.sample import Queries
from leafbound.uncertainty.errors import Errors
from leafbound.uncertainty.functionals import Functionals, differences, mean_of
from leafbound.uncertainty.refutation import StatementCheck
from leafbound.weights.importance import shares


@dataclass(eq=False, repr=False, kw_only=True)
class BaseForest(Estimator[Model]):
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

    def predict_interval(self, X: Any = None, level: float = 0.95, *, side: str = "both") -> Floats:
        """An interval for E[Y | x] that allows for bias: (queries, 2), or (queries, outputs or classes, 2).

        `side="lower"` or `"upper"` gives one limit, and leaves the other open. Without `X`, the answer
        is for the training rows, out of bag.
        """
        check_level(level, side)
        queries, model = self._queries(X), self._model
        with self._threads():
            limits = model.error_model.interval(queries, level, side)
        if model.certified and side == "both":
            _warn_if_wide(model, limits)
        return self._by_output(limits)

    def localize(self, X: Any = None) -> Localization:
        """Each prediction's bias, variance, leaves and likeness to the training data. Out of bag without `X`."""
        queries, model = self._queries(X), self._model
        with self._threads():
            if isinstance(model, ServedModel):
                around, errors = model.survey(queries)
            else:
                around, errors = survey(model, queries, model.error_model.errors_at)
        return localization(around, Errors(*map(self._by_output, errors)), model.schema, model.statements)

    def diagnose(self) -> Diagnosis:
        """What limits this fit, and what to do next."""
        with self._threads():
            return diagnose(self._model)

    def weights(self, X: Any = None) -> sparse.csr_array:
        """The plain forest's weights, as a sparse (queries, training rows). Out of bag without `X`."""
        with self._threads():
            return self._model.weights.matrix(self._queries(X))

    def leaves(self, X: Any) -> Leaves:
        """The `occupancy` and `diameter` of each query's leaf in each tree."""
        with self._threads():
            return measure_leaves(self._model, self._model.schema.encode(X))

    def apply(self, X: Any) -> Ints:
        """The number of each query's leaf in each tree: (queries, trees)."""
        with self._threads():
            return leaf_numbers(self._model, self._model.schema.encode(X))

    def contrast(self, X1: Any, X0: Any, *, average: bool = False, level: float = 0.95) -> Answer:
        """f(X1) − f(X0) row by row or, with `average`, its mean. A single row on either side is repeated."""
        return self._answer(differences(self._model.schema, X1, X0, average), level, scalar=average)

    def average(self, X: Any, *, sample_weight: Any = None, level: float = 0.95) -> Answer:
        """The mean of f over the rows of X."""
        check_aligned(X, sample_weight=sample_weight)
        matrix = self._model.schema.encode(X)
        return self._answer(mean_of(matrix, read_weights(sample_weight, len(matrix))), level, scalar=True)

    def profile(
        self,
        feature: str | int,
        by: Mapping[str | int, Sequence[Any]] | None = None,
        *,
        values: Sequence[Any] | None = None,
        at: Any = None,
        level: float = 0.95,
    ) -> Profile:
        """f along one feature, with a band that holds at all its points at once.

        Parameters
        ----------
        feature : str or int
        by : dict, optional
            Values of other features: one curve for each combination.
        values : sequence, optional
            The feature's values. By default up to 25, which span the middle 98% of the training rows.
        at : array or dataframe, optional
            Rows over which the other features are averaged. By default the training rows.
        """
        check_level(level)
        rows = self._model.sample if at is None else self._model.schema.encode(at)
        with self._threads():
            return profile(self._model, feature, by or {}, values, rows, level, self._single_output)

    def contributions(self, X: Any = None) -> Contributions:
        """How far each column of X moved each prediction, or probability, from a baseline. Out of bag without `X`."""
        with self._threads():
            return explain(self._model, self._queries(X), self._single_output)

    def neighbours(self, X: Any = None, k: int = 5) -> Neighbours:
        """The `k` training rows with most weight in the plain forest's prediction. Out of bag without `X`."""
        with self._threads():
            return find_neighbours(self._model.weights, self._queries(X), whole("k", k), self._responses())

    def calibration(self) -> Calibration:
        """Tests, out of bag, whether y rises one for one with the prediction, and gives binned means to plot."""
        model = self._model
        with self._threads():
            fitted = model.blend.out_of_bag
        if model.blend.is_plain and not len(model.forest.splits):
            # These predictions are one constant. Out of bag they only seem to fall as the row left out rises.
            fitted = np.broadcast_to(model.sample.mean(fitted), fitted.shape)
        return calibrate(model.sample, fitted, None if self._single_output else self._titles())

    def sensitivity(
        self, X: Any = None, multiples: Sequence[float] = (0.5, 1, 2, 4), level: float = 0.95
    ) -> Sensitivity:
        """The certified interval for each query, were L each of these multiples of the stated one."""
        check_level(level)
        factors = np.array([at_least("multiples", value, 0) for value in np.ravel(multiples).tolist()])
        if not len(factors):
            raise ValueError("multiples is empty. Give one or more factors on L, such as (1, 2, 4).")
        with self._threads():
            return sensitivity(self._model, self._queries(X), factors, level, self._single_output)

    def breakdown(
        self, X: Any = None, *, above: float | None = None, below: float | None = None, level: float = 0.95
    ) -> Breakdown:
        """The largest L at which the claim that E[Y | x] is `above`, or `below`, a value is still certified."""
        check_level(level)
        if (above is None) == (below is None):
            raise ValueError("State one claim: either above= or below= a value.")
        value, sign = (finite("above", above), 1) if below is None else (finite("below", below), -1)
        with self._threads():
            return breakdown(self._model, self._queries(X), value, sign, level, self._single_output)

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

    def _answer(self, functionals: Functionals, level: float, scalar: bool) -> Answer:
        check_level(level)
        with self._threads():
            answers = self._model.error_model.answer(functionals, level)
        answers = answers[:, 0] if scalar else answers
        estimate, std_error, lower, upper = answers[..., 0] if self._single_output else answers
        return Answer(estimate, std_error, lower, upper, self._model.basis)


@dataclass(eq=False, repr=False, kw_only=True)
class Blended(BaseForest):
    """An estimator with several kinds of part."""

    # Accepted so that a certified forest's parameters get a reason when tried here, not a TypeError.
    smoothness: None = None

    @property
    def blend_(self) -> dict[str, float]:
        """Each kind of part's share of the prediction."""
        shares = {kind.family(): 0.0 for kind in (*reversed(PARTS), *self._parts)}
        for part, share in self._model.blend.shares.items():
            shares[part.family()] += share
        return shares


def _warn_if_wide(model: Model, limits: Floats) -> None:
    for spread, width in zip(np.ptp(model.sample.y, axis=0), np.ptp(limits, axis=2).T, strict=True):
        if spread > 0 and (wide := int((width > spread).sum())):
            message = (
                f"{wide:,} of {len(limits):,} certified intervals are wider than the range of y, {figure(spread)}."
            )
            advice = "They hold, but say little. diagnose() shows which statement or feature costs most."
            if np.isinf(width).any():
                advice = "Nothing is certified for a missing number unless its column's domain is stated."
            warnings.warn(f"{message} {advice}", stacklevel=3)
