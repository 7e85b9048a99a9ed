"""Class probabilities, as a regression on class indicators."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from leafbound.docstrings import documented
from leafbound.estimands.mean import Probabilities
from leafbound.estimators.base import BaseForest, Blended
from leafbound.estimators.parameters import PartitionParameters, check_level
from leafbound.features.vectors import check_aligned, read_labels, read_weights
from leafbound.learners.boosted.part import BoostedChains
from leafbound.learners.forest import PlainForest
from leafbound.learners.smooth.part import SmoothPart
from leafbound.results.evaluation import ClassEvaluation, NewRows, evaluate_classes
from leafbound.results.segments import read_by
from leafbound.runtime.arrays import Copied, Floats
from leafbound.runtime.limits import check_memory
from leafbound.trees.sample import COPIES_OF_Y, Queries


@documented
class BaseClassifier(ClassifierMixin, BaseForest):
    _estimand = Probabilities
    classes_ = Copied()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, time: Any = None) -> Self:
        """Fit the model.

        Examples
        --------
        >>> HonestForestClassifier(20).fit(X, np.where(y > 1.5, "high", "low")).classes_.tolist()
        ['high', 'low']
        """
        return self._fit(X, y, sample_weight, groups, time)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class.

        Returns
        -------
        ndarray of shape (queries, classes)
            In the order of `classes_`.

        Examples
        --------
        >>> classifier.predict_proba([[0.9, 0.5]]).round()
        array([[0., 1.]])
        """
        model = self._model
        with self._threads():
            return model.predict(Queries(model.schema.encode(X)))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class.

        Returns
        -------
        ndarray of shape (queries,)
            Labels, as they were in y.

        Examples
        --------
        >>> classifier.predict([[0.1, 0.5], [0.9, 0.5]])
        array([False,  True])
        """
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def evaluate(
        self, X: Any, y: Any, level: float = 0.95, sample_weight: Any = None, *, by: Any = None
    ) -> ClassEvaluation:
        """The log loss, Brier score, AUC and accuracy on new data, beside those out of bag.

        Returns
        -------
        ClassEvaluation
            With `by`, it adds each segment's Brier score and accuracy.

        Examples
        --------
        >>> classifier.evaluate(X_new, y_new > 1.5).auc > 0.95
        True
        """
        check_level(level)
        check_aligned(X, by=by)
        new = self._read_labelled(X, y, sample_weight)
        with self._threads():
            return evaluate_classes(self._model, new, level, read_by(by, X, self._model.schema, new.weight))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions for X.

        Returns
        -------
        float
            The weighted share of rows whose class is the most probable one.

        Examples
        --------
        >>> classifier.score(X_new, y_new > 1.5) > 0.9
        True
        """
        check_aligned(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    @property
    def oob_score_(self) -> float:
        """The weighted accuracy of the out-of-bag predictions."""
        with self._threads():
            chosen, sample = self._model.blend.out_of_bag.argmax(axis=1), self._model.sample
        return float(sample.mean(sample.y[np.arange(sample.size), chosen]))

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        classes, codes = read_labels(y, rows)
        job = f"Fitting {len(classes):,} classes on {rows:,} rows"
        check_memory((1 + COPIES_OF_Y) * 8 * rows * len(classes), job, "Merge rare classes.")
        return np.eye(len(classes))[codes], {"classes_": classes}

    def _read_labelled(self, X: Any, y: Any, sample_weight: Any = None) -> NewRows:
        check_aligned(X, y=y, sample_weight=sample_weight)
        matrix, classes = self._model.schema.encode(X), self.classes_.tolist()
        weight, (labels, codes) = read_weights(sample_weight, len(matrix)), read_labels(y, len(matrix))
        indicators = np.array([[label == known for known in classes] for label in labels.tolist()], float)
        if not indicators.any():
            raise ValueError(
                f"No label in y is a class that the model knows: y has {labels.tolist()[0]!r}, and the model "
                f"{classes[0]!r}. Write the labels as they were in training."
            )
        return NewRows(matrix, indicators[codes], weight)

    def _responses(self) -> np.ndarray:
        return np.array(self.classes_.tolist(), object)[self._model.sample.y.argmax(axis=1)]

    def _titles(self) -> list[str]:
        return [f"Class {label!r}" for label in self.classes_.tolist()]


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class HonestForestClassifier(PartitionParameters, BaseClassifier):
    """Class probabilities with intervals, from an honest forest.

    `smoothness` is about each class's probability, and certifies alone: an indicator is sub-Gaussian with scale ½.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in order.

    Examples
    --------
    >>> model = HonestForestClassifier(random_state=0).fit(X, y > 1.5)
    >>> model.predict([[0.9, 0.5]])
    array([ True])
    """


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class BoostedForestClassifier(BaseClassifier, Blended):
    """Class probabilities from boosted trees and a smooth fit, both on the scale of log odds.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in order.

    Examples
    --------
    >>> model = BoostedForestClassifier(random_state=0).fit(X, y > 1.5)
    >>> model.predict_proba([[0.9, 0.5]]).round()
    array([[0., 1.]])
    """

    _parts = (BoostedChains, SmoothPart, PlainForest)
