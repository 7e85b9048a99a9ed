"""Looking inside a fit, and checking it."""

from typing import Any

import numpy as np

from leafbound.estimators.base import BaseForest, check_level
from leafbound.features.vectors import read_labels, read_response, read_weights
from leafbound.inference.blend import BlendedModel
from leafbound.inference.calibration import Calibration, calibrate
from leafbound.inference.contributions import Contributions
from leafbound.inference.evaluation import ClassEvaluation, Evaluation, evaluate_classes, evaluate_regression
from leafbound.inference.neighbours import Neighbours, find_neighbours
from leafbound.runtime.arrays import Floats
from leafbound.runtime.limits import check_memory
from leafbound.theory.arguments import whole


class Understanding(BaseForest):
    def contributions(self, X: Any = None) -> Contributions:
        """How far each column of X moved each prediction from a baseline. Out of bag without `X`.

        For a classifier these add up to each class's probability.
        """
        queries, model = self._queries(X), self._model
        job = f"A table of contributions for {queries.size:,} queries"
        check_memory(16 * queries.X.size * len(model.fits), job, "Ask for fewer queries at a time.")
        with self._threads():
            values = self._by_output([fit.contributions(queries) for fit in model.fits])
            prediction = self._by_output(list(model.predict(queries).T))
        return Contributions(tuple(model.schema.names), values, prediction - values.sum(axis=-1), prediction)

    def neighbours(self, X: Any = None, k: int = 5) -> Neighbours:
        """The `k` training rows with most weight in the plain forest's prediction. Out of bag without `X`."""
        k, queries, y = whole("k", k), self._queries(X), self._model.sample.y
        responses = (
            self._by_output(list(y.T)) if self._classes is None else np.array(self._classes, object)[y.argmax(1)]
        )
        with self._threads():
            return find_neighbours(self.model_.weights, queries, k, responses)

    def calibration(self) -> Calibration:
        """Tests, out of bag, whether y rises one for one with the prediction, and gives binned means to plot."""
        model, titles = self._model, None
        if self._classes is not None:
            titles = [f"Class {label!r}" for label in self._classes]
        elif not self._single_output:
            titles = [f"Output {k}" for k in range(len(model.fits))]
        with self._threads():
            fitted = model.out_of_bag[model.sample.origin]
            if not len(model.forest.splits) and not isinstance(model, BlendedModel):
                # These predictions are one constant. Out of bag they only seem to fall as the row left out rises.
                fitted = np.broadcast_to(model.sample.mean(fitted), fitted.shape)
            return calibrate(model.sample, fitted, titles)

    def evaluate(self, X: Any, y: Any, level: float = 0.95, sample_weight: Any = None) -> Evaluation | ClassEvaluation:
        """How the model does on new data, beside its out-of-bag figures.

        A regressor gives the error, and the coverage and width of the interval for a new Y at `level`.
        A classifier gives the Brier score and accuracy.
        """
        check_level(level)
        model = self._model
        matrix = model.schema.encode(X)
        weight = read_weights(sample_weight, len(matrix))
        with self._threads():
            if self._classes is not None:
                return evaluate_classes(model, matrix, _indicators(y, len(matrix), self._classes), weight)
            response = read_response(y, len(matrix))
            if response.shape[1] != len(model.fits):
                raise ValueError(f"y has {response.shape[1]} columns, but the model was fitted to {len(model.fits)}.")
            return evaluate_regression(model, matrix, response, weight, level)

    @property
    def _classes(self) -> list[Any] | None:
        """None for a regressor."""
        return self.classes_.tolist() if hasattr(self, "classes_") else None


def _indicators(y: Any, rows: int, classes: list[Any]) -> Floats:
    """(rows, classes), with a row of zeros for a label that is none of them."""
    labels, codes = read_labels(y, rows)
    matches = np.array([[label == known for known in classes] for label in labels.tolist()], float)
    if not matches.any():
        raise ValueError(
            f"No label in y is a class that the model knows: y has {labels.tolist()[0]!r}, and the model "
            f"{classes[0]!r}. Write the labels as they were in training."
        )
    return matches[codes]
