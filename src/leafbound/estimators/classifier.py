"""Class probabilities, as the forest's regression on class indicators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from leafbound.estimators.certifiable import CertifiableForest
from leafbound.estimators.questions import LinearQuestions
from leafbound.estimators.understanding import Understanding
from leafbound.features.schema import Schema
from leafbound.features.vectors import read_labels
from leafbound.inference.model import Model
from leafbound.inference.sensitivity import Sensitivity
from leafbound.runtime.arrays import Floats
from leafbound.runtime.limits import check_memory
from leafbound.theory.statements import Noise
from leafbound.trees.grower import Grower
from leafbound.trees.sample import Queries
from leafbound.tuning.settings import Settings


class HonestForestClassifier(ClassifierMixin, LinearQuestions, Understanding, CertifiableForest):
    """Class probabilities with intervals. The parameters are those of `HonestForestRegressor`, less `noise`.

    `smoothness` is about each class's probability, and certifies alone: an indicator is sub-Gaussian with scale ½.
    """

    _outputs_share_units = True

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

    def sensitivity(
        self, X: Any = None, multiples: Sequence[float] = (0.5, 1, 2, 4), level: float = 0.95
    ) -> Sensitivity:
        """The certified interval for each query and class, were L each of these multiples of the stated one."""
        table = super().sensitivity(X, multiples, level)
        return replace(table, lower=table.lower.clip(0, 1), upper=table.upper.clip(0, 1))

    @property
    def oob_score_(self) -> float:
        """The weighted accuracy of the out-of-bag predictions."""
        chosen, sample = self.oob_prediction_.argmax(axis=1), self._model.sample
        return float(sample.mean(sample.y[np.arange(sample.size), chosen[sample.origin]]))

    @property
    def _single_output(self) -> bool:
        return False

    def _fit_model(self, schema: Schema, grower: Grower, settings: Settings) -> Model:
        noise = None if settings.smoothness is None else Noise(0.5, "subgaussian")
        return super()._fit_model(schema, grower, replace(settings, noise=noise))

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        classes, codes = read_labels(y, rows)
        check_memory(
            16 * rows * len(classes),
            f"Fitting {len(classes):,} classes on {rows:,} rows",
            "Merge rare classes.",
        )
        self.classes_: np.ndarray
        return np.eye(len(classes))[codes], {"classes_": classes}
