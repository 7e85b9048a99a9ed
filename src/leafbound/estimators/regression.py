"""What the three regressors share."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from leafbound.estimators.questions import LinearQuestions
from leafbound.estimators.understanding import Understanding
from leafbound.features.vectors import read_response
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

    @property
    def oob_score_(self) -> float:
        """The R² of `oob_prediction_`, averaged over the outputs."""
        with self._threads():
            mse, variance = self._model.oob_mse, self._model.y_variance
        return float(np.mean(1 - np.divide(mse, variance, out=np.zeros_like(mse), where=variance > 0)))

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        response = read_response(y, rows)
        return response, {"n_outputs_": response.shape[1]}
