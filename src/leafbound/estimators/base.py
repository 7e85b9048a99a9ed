"""What all the estimators share: fitting, and the questions about E[Y | x]."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from leafbound.features.schema import Schema, learn_schema
from leafbound.features.vectors import read_groups, read_weights
from leafbound.inference.diagnosis import Diagnosis, diagnose
from leafbound.inference.importance import shares
from leafbound.inference.localization import Leaves, Localization, leaf_numbers, localize, measure_leaves
from leafbound.inference.model import Model
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.threads import using_threads
from leafbound.theory.arguments import finite
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.sample import Queries, Sample, shuffle_sample
from leafbound.tuning.fitting import add_trees, fit_forest
from leafbound.tuning.settings import Settings, check_n_jobs, read_settings


class BaseForest(BaseEstimator):
    """A subclass reads its kind of response. All that fitting learns is in `model_`."""

    n_jobs: int | None
    verbose: bool
    warm_start: bool
    _outputs_share_units: ClassVar[bool] = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array or dataframe of shape (rows, features)
            Numbers, booleans, strings, categories and dates, with missing values allowed.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Each row's weight in every mean. Rows of weight zero are dropped first.
        groups : array of shape (rows,) or (rows, k), optional
            Rows with the same label are one unit: they are drawn together, and their errors may be dependent.
        """
        check_n_jobs(self.n_jobs)
        schema, matrix = learn_schema(X)
        weight = read_weights(sample_weight, len(matrix))
        if weight is not None and not weight.all():
            schema, matrix = learn_schema(X, keep=weight > 0)
        response, learned = self._read_response(y, len(matrix))
        settings = read_settings(self.get_params(deep=False), matrix.shape[1], not self._outputs_share_units)
        earlier = getattr(self, "model_", None) if self.warm_start else None
        seed = earlier.seed if earlier else settings.seed
        sample = shuffle_sample(matrix, response, weight, read_groups(groups, len(matrix)), schema.level_counts, seed)
        with self._threads():
            if earlier:
                _check_same_data(earlier, schema, sample)
                _check_same_plan(earlier.plan, settings)
                model = add_trees(earlier, settings.trees)
            else:
                model = self._fit_model(schema, Grower(sample, seed), settings)
        self._adopt(model, learned)
        return self

    def predict_interval(self, X: Any = None, level: float = 0.95, *, side: str = "both") -> Floats:
        """An interval for E[Y | x] that allows for bias: (queries, 2), or (queries, outputs, 2).

        `side="lower"` or `"upper"` gives one limit, and leaves the other infinite. Without `X`, the answer
        is for the training rows, out of bag.
        """
        check_level(level, side)
        queries = self._queries(X)
        with self._threads():
            return self._by_output([fit.interval(queries, level, side) for fit in self.model_.fits])

    def localize(self, X: Any = None) -> Localization:
        """Each prediction's bias, variance, leaves and likeness to the training data. Out of bag without `X`."""
        queries = self._queries(X)
        with self._threads():
            return localize(self.model_, queries, self._single_output)

    def diagnose(self) -> Diagnosis:
        """What limits this fit, and what to do next."""
        with self._threads():
            return diagnose(self._model)

    def weights(self, X: Any = None) -> sparse.csr_array:
        """The plain forest's weights, as a sparse (queries, training rows). Out of bag without `X`."""
        queries = self._queries(X)
        with self._threads():
            return self.model_.weights.matrix(queries)

    def leaves(self, X: Any) -> Leaves:
        """The `occupancy` and `diameter` of each query's leaf in each tree."""
        with self._threads():
            return measure_leaves(self._model, self._model.schema.encode(X))

    def apply(self, X: Any) -> Ints:
        """The number of each query's leaf in each tree: (queries, trees)."""
        with self._threads():
            return leaf_numbers(self._model, self._model.schema.encode(X))

    @property
    def oob_prediction_(self) -> Floats:
        """Each training row's prediction, made without it. Like all that follows from it, computed on first use."""
        with self._threads():
            return self._by_output(list(self._model.out_of_bag.T.copy()))

    @property
    def oob_mse_(self) -> float:
        """The weighted mean squared error of `oob_prediction_`, averaged over the outputs."""
        with self._threads():
            return float(self._model.oob_mse.mean())

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the variance that the splits explain, measured on rows that did not choose them."""
        with self._threads():
            return shares(self._model.gains)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        """y as (rows, outputs), and the fitted attributes that describe it."""
        raise NotImplementedError

    def _fit_model(self, schema: Schema, grower: Grower, settings: Settings) -> Model:
        return fit_forest(schema, grower, settings)

    def _adopt(self, model: Model, learned: dict[str, Any]) -> None:
        """Become fitted. Nothing changes before this, so a fit that fails leaves the earlier one whole."""
        for name, value in learned.items():
            setattr(self, name, value)
        self.model_ = model
        self.basis_ = model.basis
        self.min_samples_leaf_ = model.plan.occupancy
        self.max_samples_ = model.plan.share
        self.n_features_in_ = len(model.schema.features)
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    @property
    def _single_output(self) -> bool:
        return self.model_.sample.y.shape[1] == 1

    def _by_output(self, answers: list[Floats]) -> Floats:
        return answers[0] if self._single_output else np.stack(answers, axis=1)

    def _queries(self, X: Any) -> Queries:
        model = self._model
        return model.sample.as_given() if X is None else Queries(model.schema.encode(X))

    def _threads(self) -> using_threads:
        return using_threads(self.n_jobs, self.verbose)


def check_level(level: float, side: str = "both") -> None:
    if not 0 < finite("level", level) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, got {level}.")
    if side not in ("both", "lower", "upper"):
        raise ValueError(f"side must be 'both', 'lower' or 'upper', got {side!r}.")


def _check_same_plan(plan: Plan, settings: Settings) -> None:
    for name, used, asked in [
        ("min_samples_leaf", plan.occupancy, settings.occupancy),
        ("max_samples", plan.share, settings.share),
        ("max_features", plan.feature_share, settings.feature_share),
    ]:
        if asked not in (None, used):
            raise ValueError(f"warm_start adds trees like the first, and {name} has changed. Set warm_start=False.")


def _check_same_data(earlier: Model, schema: Schema, sample: Sample) -> None:
    def parts(sample: Sample) -> list[Any]:
        return [
            sample.X,
            sample.y,
            sample.unit_bounds,
            sample.origin,
            1 if sample.weight is None else sample.weight,
        ]

    pairs = zip(parts(earlier.sample), parts(sample), strict=True)
    if schema != earlier.schema or not all(np.array_equal(old, new, equal_nan=True) for old, new in pairs):
        raise ValueError(
            "warm_start adds trees on the same X, y, sample_weight and groups, and these differ from the first "
            "fit's. Set warm_start=False to fit new data."
        )
