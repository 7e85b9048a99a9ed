"""What the three regressors share."""

import reprlib
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from leafbound.estimators.base import check_level
from leafbound.estimators.questions import LinearQuestions
from leafbound.estimators.understanding import Understanding
from leafbound.features.vectors import read_response
from leafbound.inference.predictions import Predictions, tabulate
from leafbound.inference.response import response_of
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Queries


class BaseRegressor(RegressorMixin, LinearQuestions, Understanding):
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
            errors = [fit.errors(queries) for fit in model.fits]
        return prediction, self._by_output([np.sqrt(error.approximation + error.sampling) for error in errors])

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
        if of == "mean":
            return super().predict_interval(X, level, side=side)
        if of != "response":
            raise ValueError(f"of must be 'mean' or 'response', got {of!r}.")
        check_level(level, side)
        queries = self._queries(X)
        with self._threads():
            return self._by_output([response_of(fit).interval(queries, level, side) for fit in self.model_.fits])

    def predict_quantiles(self, X: Any = None, quantiles: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Estimated quantiles of a new Y: (queries, quantiles), or (queries, outputs, quantiles).

        They never cross. Without `X`, the answer is for the training rows, out of bag.
        """
        levels, queries = read_levels(quantiles), self._queries(X)
        with self._threads():
            return self._by_output([response_of(fit).quantiles(queries, levels) for fit in self.model_.fits])

    def predict_exceedance(self, X: Any = None, threshold: Any = None) -> Floats:
        """The estimated probability that a new Y is above `threshold`: (queries,), or (queries, outputs).

        `threshold` is one number, one for each query, or of shape (queries or 1, outputs). The answer is the
        inverse of `predict_quantiles`. Without `X`, it is for the training rows, out of bag.
        """
        given, queries, fits = _read_numbers("threshold", threshold), self._queries(X), self._model.fits
        try:
            thresholds = np.broadcast_to(given[:, None] if given.ndim == 1 else given, (queries.size, len(fits)))
        except ValueError:
            raise ValueError(
                f"threshold must be one number, or one for each of the {queries.size:,} queries, "
                f"but has shape {given.shape}."
            ) from None
        with self._threads():
            pairs = zip(fits, thresholds.T, strict=True)
            return self._by_output([response_of(fit).exceedance(queries, each) for fit, each in pairs])

    def predict_table(
        self, X: Any = None, level: float = 0.95, side: str = "both", quantiles: Any = (), exceed: Any = ()
    ) -> Predictions:
        """The prediction, both intervals, `limited_by` and `outside`, for little more than one interval costs.

        Each level in `quantiles`, and each threshold in `exceed`, adds a column. Out of bag without `X`.
        """
        check_level(level, side)
        levels, thresholds, queries = read_levels(quantiles), read_list("exceed", exceed), self._queries(X)
        with self._threads():
            return tabulate(self.model_, queries, level, side, levels, thresholds)

    @property
    def oob_score_(self) -> float:
        """The R² of `oob_prediction_`, averaged over the outputs."""
        with self._threads():
            mse, variance = self._model.oob_mse, self._model.y_variance
        return float(np.mean(1 - np.divide(mse, variance, out=np.zeros_like(mse), where=variance > 0)))

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        response = read_response(y, rows)
        return response, {"n_outputs_": response.shape[1]}


def _read_numbers(name: str, values: Any) -> Floats:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or a list of numbers, got {reprlib.repr(values)}.")
    if (faults := np.flatnonzero(~np.isfinite(numbers))).size:
        raise ValueError(f"{name} must be finite, but holds {numbers.flat[faults[0]]} at position {faults[0]}.")
    return numbers.astype(np.float64)


def read_list(name: str, values: Any) -> Floats:
    numbers = _read_numbers(name, values)
    if numbers.ndim > 1:
        raise ValueError(f"{name} must be a number or a flat list of numbers, but has shape {numbers.shape}.")
    return np.atleast_1d(numbers)


def read_levels(quantiles: Any) -> Floats:
    levels = read_list("quantiles", quantiles)
    if (faults := levels[(levels <= 0) | (levels >= 1)]).size:
        raise ValueError(f"quantiles must be strictly between 0 and 1, such as 0.9, got {faults[0]}.")
    return levels
