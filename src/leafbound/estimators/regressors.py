"""The regressors."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from leafbound.estimands.mean import Mean
from leafbound.estimators.base import BaseForest, Blended
from leafbound.estimators.parameters import PartitionParameters, check_level, read_levels, read_numbers, read_request
from leafbound.features.repeats import are_seen
from leafbound.features.vectors import check_aligned, per_exposure, read_response, read_weights
from leafbound.learners.blend import PARTS
from leafbound.learners.forest import PlainForest
from leafbound.learners.local_linear import LocalLinearForest
from leafbound.results.evaluation import Evaluation, NewRows, evaluate_regression
from leafbound.results.predictions import Predictions, predictions, tabulate
from leafbound.results.segments import read_by
from leafbound.results.served import ServedModel
from leafbound.runtime.arrays import Floats
from leafbound.theory.statements import Noise
from leafbound.trees.sample import Queries
from leafbound.uncertainty.errors import Errors


class BaseRegressor(RegressorMixin, BaseForest):
    _estimand = Mean

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, exposure: Any = None, time: Any = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or dataframe of shape (rows, features)
            Numbers, booleans, strings, categories and dates, with missing values allowed.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Each row's weight in every mean. Rows of weight zero are dropped first.
        groups : array of shape (rows,) or (rows, k), optional
            Rows with the same label are one unit: they are drawn together, and their errors may be dependent.
        exposure : array of shape (rows,), optional
            The time, area or number at risk over which each y was counted. Every answer is then about the rate,
            y / exposure, and each row weighs as much as its exposure.
        time : str, int or array of shape (rows,), optional
            When each row happened: a column of X, or dates or numbers. By default a date among the features. The model
            is then also judged on later rows than it learned from, and such rows' intervals allow for that error.
        """
        return self._fit(X, y, sample_weight, groups, time, exposure)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The estimate of E[Y | x]. With `return_std`, also its root mean square error, bias included."""
        model = self._model
        queries = Queries(model.schema.encode(X))
        with self._threads():
            prediction = model.predict(queries)
            if prediction.shape[1] == 1:
                prediction = prediction[:, 0]
            if not return_std:
                return prediction
            errors = model.error_model.errors(queries)
        return prediction, self._by_output(np.sqrt(errors.approximation + errors.sampling))

    def predict_interval(self, X: Any = None, level: float = 0.95, *, side: str = "both", of: str = "mean") -> Floats:
        """An interval for each query: (queries, 2), or (queries, outputs, 2). Out of bag without `X`.

        Parameters
        ----------
        level : float, default 0.95
        side : "both", "lower" or "upper"
            One limit alone leaves the other infinite.
        of : "mean" or "response"
            The interval for E[Y | x] allows for bias, and shrinks with more data. The interval for a new Y
            also holds its noise. It is calibrated on out-of-bag rows, and is always estimated.
        """
        check_level(level, side, of)
        if of == "mean":
            return super().predict_interval(X, level, side=side)
        queries = self._queries(X)
        with self._threads():
            return self._by_output(self.model_.new_response.interval(queries, level, side))

    def predict_quantiles(self, X: Any = None, quantiles: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Estimated quantiles of a new Y: (queries, quantiles), or (queries, outputs, quantiles).

        They never cross. Without `X`, the answer is for the training rows, out of bag.
        """
        levels, queries = read_levels(quantiles), self._queries(X)
        none = np.empty((queries.size, self.model_.outputs, 0))
        with self._threads():
            return self._by_output(self.model_.new_response.quantiles(queries, levels, none))

    def predict_exceedance(self, X: Any = None, threshold: Any = None) -> Floats:
        """The estimated probability that a new Y is above `threshold`: (queries,), or (queries, outputs).

        `threshold` is one number, one for each query, or of shape (queries or 1, outputs). The answer is the
        inverse of `predict_quantiles`. Without `X`, it is for the training rows, out of bag.
        """
        given, queries, outputs = read_numbers("threshold", threshold), self._queries(X), self._model.outputs
        try:
            thresholds = np.broadcast_to(given[:, None] if given.ndim == 1 else given, (queries.size, outputs))
        except ValueError:
            raise ValueError(
                f"threshold must be one number, or one for each of the {queries.size:,} queries, "
                f"but has shape {given.shape}."
            ) from None
        with self._threads():
            return self._by_output(
                self.model_.new_response.quantiles(queries, np.empty(0), thresholds[..., None])[..., 0]
            )

    def predict_table(
        self, X: Any = None, level: float = 0.95, side: str = "both", quantiles: Any = (), exceed: Any = ()
    ) -> Predictions:
        """The prediction, both intervals, `limited_by` and `outside`, for little more than one interval costs.

        Each level in `quantiles`, and each threshold in `exceed`, adds a column. Out of bag without `X`.
        """
        request, queries, model = read_request(level, side, quantiles, exceed), self._queries(X), self._model
        with self._threads():
            if isinstance(model, ServedModel):
                new_y, outside, figures = model.tabulate(queries, request)
            else:
                new_y, outside, figures = tabulate(model, queries, request, model.error_model.errors_at)
        errors = Errors(*map(self._by_output, figures))
        limits = model.error_model.formula.limits(errors, level, side)
        return predictions(request, errors, limits, self._by_output(new_y), outside, model.basis)

    def evaluate(
        self, X: Any, y: Any, level: float = 0.95, sample_weight: Any = None, *, exposure: Any = None, by: Any = None
    ) -> Evaluation:
        """The error on new data, and the coverage and width of the interval for a new Y, beside those out of bag.

        `by` adds them for each segment. It names a column of X, feature or not, or holds one value for each row.
        """
        check_level(level)
        check_aligned(X, by=by)
        new = self._read_labelled(X, y, sample_weight, exposure)
        with self._threads():
            return evaluate_regression(self._model, new, level, read_by(by, X, self._model.schema, new.weight))

    def recalibrate(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> Self:
        """Calibrate the intervals, quantiles and exceedances of a new Y on rows that the fit has not seen.

        Nothing is refitted, and `predict` does not change. This replaces any earlier recalibration, and `fit` ends it.
        """
        new = self._read_labelled(X, y, sample_weight, exposure).counted()
        if are_seen(new[0], new[1], self._model.sample.X, self._model.sample.y):
            raise ValueError(
                "Many of these rows are training rows, whose errors are too small to calibrate on. Pass only new ones."
            )
        with self._threads():
            self._adopt(replace(self._model, recalibration=self._model.trained_response.measure(*new)))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of the predictions for X."""
        check_aligned(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    @property
    def oob_score_(self) -> float:
        """The R² of `oob_prediction_`, averaged over the outputs."""
        with self._threads():
            mse, variance = self._model.blend.oob_mse, self._model.sample.y_variance
        return float(np.mean(1 - np.divide(mse, variance, out=np.zeros_like(mse), where=variance > 0)))

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        response = read_response(y, rows)
        return response, {"n_outputs_": response.shape[1]}

    def _read_labelled(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> NewRows:
        check_aligned(X, y=y, sample_weight=sample_weight, exposure=exposure)
        matrix, outputs = self._model.schema.encode(X), self._model.outputs
        weight, response = read_weights(sample_weight, len(matrix)), read_response(y, len(matrix))
        if response.shape[1] != outputs:
            raise ValueError(f"y has {response.shape[1]} columns, but the model was fitted to {outputs}.")
        if self._model.estimand.is_rate == (exposure is None):
            fitted = "with" if exposure is None else "without"
            raise ValueError(f"This model was fitted {fitted} an exposure, so give it new rows {fitted} one too.")
        return NewRows(matrix, *per_exposure(response, weight, exposure))


@dataclass(eq=False, repr=False, kw_only=True)
class HonestForestRegressor(PartitionParameters, BaseRegressor):
    """A forest whose prediction is a weighted mean of responses that did not choose its splits.

    Parameters
    ----------
    n_estimators : int, default 200
        The number of trees.
    min_samples_leaf : int or "auto", default "auto"
        The fewest estimation rows in any leaf. "auto" minimises the certified risk if there are statements,
        and out-of-bag error if not.
    max_samples : float, optional
        The share of its structure rows, and of its estimation rows, that a tree draws without replacement.
        By default 0.6 for CART, or 0.85 when leaves hold one or two rows, and 1 for the other partitions.
    max_features : int, float, "sqrt", "log2" or None, default 1.0
        How many features each CART node tries, as in scikit-learn.
    warm_start : bool, default False
        Whether `fit` on the same data keeps the trees it has, and adds more up to `n_estimators`.
    n_jobs : int, optional
        Threads; all cores by default. Results never depend on it.
    random_state : int, Generator or RandomState, optional
    verbose : bool, default False
        Whether to show progress bars.
    partition : "auto", "cart", "median", "mondrian", "grid", Grid or Mondrian, default "auto"
        How cells are cut. "auto" is CART or, with statements, whichever of the others certifies the least risk.
    max_diameter : float, optional
        Cells are cut until they are this small. Where `min_samples_leaf` forbids that it wins, with a warning.
    smoothness : Holder, optional
        How fast E[Y | x] can change. With `noise`, it makes every figure about E[Y | x] certified.
    domain : (lower, upper) or dict, optional
        The box in which the features lie. By default the training box, widened to hold each query.
    noise : Noise, optional
        How far a response can stray from its mean.
    """

    noise: Noise | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class _BlendedRegressor(BaseRegressor, Blended):
    noise: None = None

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        response, learned = super()._read_response(y, rows)
        if response.shape[1] > 1:
            raise ValueError(
                f"y has {response.shape[1]} columns, and {type(self).__name__} fits one. "
                "Fit one model for each column, or use HonestForestRegressor."
            )
        if getattr(y, "ndim", 1) == 2:
            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 4)
        return response, learned


class LocalLinearForestRegressor(_BlendedRegressor):
    """A ridge regression under a forest's weights, blended with the plain forest by out-of-bag error.

    It suits a smooth response. It chooses its own leaf size, ridge and features. The parameters are those
    of `HonestForestRegressor`, and `min_samples_leaf`, `max_samples` and `warm_start` apply to the plain part.
    """

    _parts = (LocalLinearForest, PlainForest)


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedForestRegressor(_BlendedRegressor):
    """Boosted trees and a smooth fit, blended by out-of-bag error. On small tables the two forests may join them.

    It is the most accurate estimator, and chooses the number and size of its own trees. `n_estimators`,
    `min_samples_leaf`, `max_samples`, `max_features` and `warm_start` apply to its plain forest, which finds each
    query's neighbours for the intervals. The other parameters are those of `HonestForestRegressor`, and:

    Parameters
    ----------
    link : "auto", "identity", "log" or "logit", default "auto"
        The scale on which effects add up. "auto" is "logit" for a 0/1 response. If y is never negative, it takes
        whichever of the other two has less held-out error. Predictions are always the mean of y.
    """

    link: str = "auto"
    _parts = PARTS

    @property
    def link_(self) -> str:
        """The link in use."""
        return self._model.blend.link.name.lower()
