"""The regressors."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from leafbound.docstrings import documented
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
from leafbound.runtime.arrays import Floats
from leafbound.theory.statements import Noise
from leafbound.trees.sample import Queries
from leafbound.uncertainty.errors import Errors


@documented
class BaseRegressor(RegressorMixin, BaseForest):
    _estimand = Mean

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, exposure: Any = None, time: Any = None
    ) -> Self:
        """Fit the model.

        Examples
        --------
        >>> HonestForestRegressor(20).fit(X, y).n_features_in_
        2
        """
        return self._fit(X, y, sample_weight, groups, time, exposure)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The estimate of E[Y | x].

        Returns
        -------
        ndarray of shape (queries,)
            Several outputs add a second axis. With `return_std`, a pair of such arrays.

        Examples
        --------
        >>> forest.predict([[0.33, 0.5], [0.67, 0.5]]).round()
        array([1., 2.])
        """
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
        """An interval for E[Y | x], or for one new response.

        Returns
        -------
        ndarray of shape (queries, 2)
            The lower and upper limits. Several outputs add an axis after the first.

        Examples
        --------
        >>> lower, upper = forest.predict_interval([[0.5, 0.5]], of="response")[0]
        >>> print(lower < 1.5 < upper)
        True
        """
        check_level(level, side, of)
        if of == "mean":
            return super().predict_interval(X, level, side=side)
        queries = self._queries(X)
        with self._threads():
            return self._by_output(self.model_.new_response.interval(queries, level, side))

    def predict_quantiles(self, X: Any = None, quantiles: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Estimated quantiles of a new Y. They never cross.

        Returns
        -------
        ndarray of shape (queries, quantiles)
            Several outputs add an axis after the first.

        Examples
        --------
        >>> forest.predict_quantiles(X_new[:2], [0.1, 0.5, 0.9]).shape
        (2, 3)
        """
        levels, queries = read_levels(quantiles), self._queries(X)
        none = np.empty((queries.size, self.model_.outputs, 0))
        with self._threads():
            return self._by_output(self.model_.new_response.quantiles(queries, levels, none))

    def predict_exceedance(self, X: Any = None, threshold: Any = None) -> Floats:
        """The estimated chance that a new Y is above a threshold. It is the inverse of `predict_quantiles`.

        Parameters
        ----------
        threshold : float or array
            One number, one for each query, or of shape (queries or 1, outputs).

        Returns
        -------
        ndarray of shape (queries,)
            Several outputs add a second axis.

        Examples
        --------
        >>> forest.predict_exceedance([[0.1, 0.5], [0.9, 0.5]], 1.5).round(1)
        array([0., 1.])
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

        Returns
        -------
        Predictions
            With a column for each of `quantiles` and `exceed`.

        Examples
        --------
        >>> "quantile_0.9" in forest.predict_table(X_new, quantiles=[0.9]).to_frame()
        True
        """
        request, queries, model = read_request(level, side, quantiles, exceed), self._queries(X), self._model
        with self._threads():
            new_y, outside, figures = tabulate(model, queries, request, model.error_model.errors)
        errors = Errors(*map(self._by_output, figures))
        limits = model.error_model.formula.limits(errors, level, side)
        return predictions(request, errors, limits, self._by_output(new_y), outside, model.basis)

    def evaluate(
        self, X: Any, y: Any, level: float = 0.95, sample_weight: Any = None, *, exposure: Any = None, by: Any = None
    ) -> Evaluation:
        """The error on new data, and the coverage and width of the interval for a new Y, beside those out of bag.

        Returns
        -------
        Evaluation
            It prints as a table and a verdict.

        Examples
        --------
        >>> forest.evaluate(X_new, y_new).coverage > 0.85
        True
        """
        check_level(level)
        check_aligned(X, by=by)
        new = self._read_labelled(X, y, sample_weight, exposure)
        with self._threads():
            return evaluate_regression(self._model, new, level, read_by(by, X, self._model.schema, new.weight))

    def recalibrate(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> Self:
        """Calibrate the intervals, quantiles and exceedances of a new Y on rows that the fit has not seen.

        Nothing is refitted, and `predict` does not change. This replaces any earlier recalibration, and `fit` ends it.

        `predict`, the interval for the mean and the out-of-bag figures stay too. At least 19 rows are needed. They
        count as independent, and n of them leave the coverage at level p unsure by about √(p(1 − p)/n). Quantiles then
        come from the residuals alone. An end of y's range, or its rounding, is kept only if the new responses kept to
        it.

        Examples
        --------
        >>> lower, upper = forest.recalibrate(X_new, y_new + 1).predict_interval([[0.5, 0.5]], of="response")[0]
        >>> print(lower > 2)
        True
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
        """The R² of the predictions for X.

        Returns
        -------
        float
            1 is perfect, and 0 is no better than the mean of y.

        Examples
        --------
        >>> forest.score(X_new, y_new) > 0.95
        True
        """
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


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class HonestForestRegressor(PartitionParameters, BaseRegressor):
    """A forest whose prediction is a weighted mean of responses that did not choose its splits.

    It alone among the regressors can certify, take several outputs, and be exported.

    Attributes
    ----------
    n_outputs_ : int
        The number of columns of y.

    Examples
    --------
    >>> model = HonestForestRegressor(random_state=0).fit(X, y)
    >>> model.predict([[0.67, 0.5]]).round()
    array([2.])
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


@documented
class LocalLinearForestRegressor(_BlendedRegressor):
    """A ridge regression under a forest's weights, blended with the plain forest by out-of-bag error.

    It suits a smooth response, and chooses its own leaf size, ridge and features.

    Examples
    --------
    >>> model = LocalLinearForestRegressor(random_state=0).fit(X, y)
    >>> model.blend_["local_linear"] > 0.5
    True
    """

    _parts = (LocalLinearForest, PlainForest)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class BoostedForestRegressor(_BlendedRegressor):
    """Boosted trees and a smooth fit, blended by out-of-bag error. On small tables the two forests may join them.

    It is the most accurate regressor, and needs no validation set, learning rate or number of rounds.

    Examples
    --------
    >>> model = BoostedForestRegressor(random_state=0).fit(X, y)
    >>> model.predict([[0.5, 0.5]]).round(1)
    array([1.5])
    """

    link: str = "auto"
    _parts = PARTS

    @property
    def link_(self) -> str:
        """The link in use."""
        return self._model.blend.link.name.lower()
