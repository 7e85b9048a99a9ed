"""Class probabilities, as the forest's regression on class indicators."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from leafbound.estimators.questions import LinearQuestions
from leafbound.estimators.understanding import Understanding
from leafbound.features.vectors import read_labels
from leafbound.runtime.arrays import Floats
from leafbound.runtime.limits import check_memory
from leafbound.trees.sample import Queries


class HonestForestClassifier(ClassifierMixin, LinearQuestions, Understanding):
    """Class probabilities with intervals. The parameters are those of `HonestForestRegressor`."""

    _outputs_share_units = True

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        min_samples_leaf: int | str = "auto",
        max_samples: float | None = None,
        max_features: int | float | str | None = 1.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_samples = max_samples
        self.max_features = max_features
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`: (queries, classes)."""
        model = self._model
        with self._threads():
            return model.predict(Queries(model.schema.encode(X)))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def predict_interval(self, X: Any = None, level: float = 0.95, *, side: str = "both") -> Floats:
        """An interval for each class's probability: (queries, classes, 2). Out of bag without `X`."""
        return super().predict_interval(X, level, side=side).clip(0, 1)

    @property
    def oob_score_(self) -> float:
        """The weighted accuracy of the out-of-bag predictions."""
        chosen, sample = self.oob_prediction_.argmax(axis=1), self._model.sample
        return float(sample.mean(sample.y[np.arange(sample.size), chosen[sample.origin]]))

    @property
    def _single_output(self) -> bool:
        return False

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        classes, codes = read_labels(y, rows)
        check_memory(
            16 * rows * len(classes),
            f"Fitting {len(classes):,} classes on {rows:,} rows",
            "Merge rare classes.",
        )
        self.classes_: np.ndarray
        return np.eye(len(classes))[codes], {"classes_": classes}
