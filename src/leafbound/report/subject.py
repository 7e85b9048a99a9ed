"""What the report and its figures ask of a fitted estimator. Each question is asked once, on first use."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from leafbound.estimators.base import BaseForest
from leafbound.plots.canvas import shorten
from leafbound.report.ranges import Ranges, most_telling_ranges
from leafbound.report.spelling import quoted
from leafbound.results.calibration import Calibration
from leafbound.results.diagnosis import Diagnosis
from leafbound.results.evaluation import ClassEvaluation, Evaluation, NewRows, evaluate_classes, evaluate_regression
from leafbound.results.localization import Leaves, measure_leaves, survey
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.caching import cached_property
from leafbound.runtime.threads import using_threads
from leafbound.uncertainty.errors import Errors

# A random choice of this many training rows stands for all, wherever a figure has a dot for each row.
_SHOWN_ROWS = 1500
# Of the intervals for a new response whose coverage the page gives.
LEVEL = 0.9


class Subject:
    """`output` is the output or class that figures about single rows describe; by default the first of `outputs`."""

    def __init__(self, estimator: Any, output: int | None = None, test: Any = None, show_rows: bool = False) -> None:
        if not isinstance(estimator, BaseForest):
            raise TypeError(
                f"model must be a fitted leafbound regressor or classifier, got {type(estimator).__name__}."
            )
        check_is_fitted(estimator, "model_")
        self.estimator: Any = estimator
        self.model, self.sample = estimator.model_, estimator.model_.sample
        self.metadata: dict[str, Any] = {"target": self.model.schema.response} | getattr(estimator, "metadata_", {})
        self.classes: list[Any] | None = self.estimator.classes_.tolist() if hasattr(estimator, "classes_") else None
        self.output_count, self.units = self.sample.y.shape[1], self.sample.unit_name
        self.rows = self.sample.leading(_SHOWN_ROWS)
        self.weight = self.sample.row_weights[: self.rows.size]
        self.output = self.outputs[0] if output is None else output
        if not isinstance(self.output, int | np.integer) or not -self.output_count <= self.output < self.output_count:
            raise ValueError(f"output must be a position from 0 to {self.output_count - 1}, got {output!r}.")
        self.test, self.show_rows = None if test is None else _read_test(estimator, test), show_rows

    @cached_property
    def outputs(self) -> list[int]:
        """The outputs worth showing, the foremost first. A constant is not, and of two classes one says all."""
        if self.classes is None:
            return np.flatnonzero(self.sample.y_variance).tolist() or [0]
        if len(self.classes) == 2:
            return [1]
        return np.argsort(-self.sample.mean(self.sample.y), kind="stable").tolist()

    def name(self, output: int) -> str:
        """What is predicted, short enough for an axis."""
        if self.classes is not None:
            return f"probability of {quoted(self.classes[output], 18)}"
        if self.output_count > 1:
            return f"output {output % self.output_count}"
        return shorten(self.metadata.get("target") or "response", 26) + " rate" * self.model.estimand.is_rate

    @property
    def basis(self) -> str:
        """What figures about the mean response may be called. Refuted statements certify nothing."""
        return "refuted" if self.model.check and self.model.check.refuted else self.model.basis

    def threads(self) -> using_threads:
        return self.estimator._threads()

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return self.estimator.diagnose().in_file(self.metadata.get("row_numbers", {}))

    @cached_property
    def evaluation(self) -> Evaluation | ClassEvaluation | None:
        evaluate = evaluate_classes if self.classes else evaluate_regression
        return evaluate(self.model, self.test, LEVEL) if self.test else None

    @cached_property
    def calibration(self) -> Calibration:
        return self.estimator.calibration()

    @cached_property
    def importances(self) -> Floats:
        return self.estimator.feature_importances_

    @cached_property
    def ranking(self) -> Ints:
        """The features, the most important first."""
        return np.argsort(-self.importances, kind="stable")

    @cached_property
    def errors(self) -> Errors:
        """Of `rows`, out of bag."""
        with self.threads():
            return Errors(*(figure[:, self.output] for figure in self.model.error_model.errors(self.rows)))

    @cached_property
    def effective_sizes(self) -> Floats:
        with self.threads():
            return 1 / survey(self.model, self.rows, lambda _: ())[0].squares

    @cached_property
    def uncertainty(self) -> Floats:
        """The root mean square error about E[Y | x] of each of `rows`."""
        return np.sqrt(self.errors.approximation + self.errors.sampling)

    @cached_property
    def ranges(self) -> Ranges:
        """`uncertainty` along the feature on which it depends most."""
        return most_telling_ranges(self.model.schema, self.rows.X, self.uncertainty, self.weight, int(self.ranking[0]))

    @cached_property
    def leaves(self) -> Leaves:
        """Of `rows`, in each tree."""
        with self.threads():
            return measure_leaves(self.model, self.rows.X)


def _read_test(estimator: Any, test: Any) -> NewRows:
    if not isinstance(test, tuple | list) or len(test) not in (2, 3) or not all(isinstance(z, dict) for z in test[2:]):
        raise TypeError("test must be (X, y), or (X, y, keywords) with a dict of sample_weight and exposure.")
    return estimator._read_labelled(*test[:2], **(test[2] if test[2:] else {}))


def subject_of(model: Any, output: int | None = None) -> Subject:
    """The report passes its own subject for the model, and so keeps the answers."""
    return model if isinstance(model, Subject) else Subject(model, output)
