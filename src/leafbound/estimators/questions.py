"""Linear questions: contrasts, averages and profiles. They are certified when the forest is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from leafbound.estimators.base import BaseForest, check_level
from leafbound.features.vectors import read_weights
from leafbound.inference.linear import Answer, Questions, differences, mean_of
from leafbound.inference.linear_errors import linear_answers
from leafbound.inference.profile import Profile, profile


class LinearQuestions(BaseForest):
    def contrast(self, X1: Any, X0: Any, *, average: bool = False, level: float = 0.95) -> Answer:
        """f(X1) − f(X0) row by row or, with `average`, its mean. A single row on either side is repeated."""
        encode = self._model.schema.encode
        return self._answer(differences(encode(X1), encode(X0), average), level, scalar=average)

    def average(self, X: Any, *, sample_weight: Any = None, level: float = 0.95) -> Answer:
        """The mean of f over the rows of X."""
        matrix = self._model.schema.encode(X)
        return self._answer(mean_of(matrix, read_weights(sample_weight, len(matrix))), level, scalar=True)

    def profile(
        self,
        feature: str | int,
        by: Mapping[str | int, Sequence[Any]] | None = None,
        *,
        values: Sequence[Any] | None = None,
        at: Any = None,
        level: float = 0.95,
    ) -> Profile:
        """f along one feature, with a band that holds at all its points at once.

        Parameters
        ----------
        feature : str or int
        by : dict, optional
            Values of other features: one curve for each combination.
        values : sequence, optional
            The feature's values. By default up to 25, which span the middle 98% of the training rows.
        at : array or dataframe, optional
            Rows over which the other features are averaged. By default 128 that represent the training rows.
        """
        check_level(level)
        rows = None if at is None else self._model.schema.encode(at)
        with self._threads():
            return profile(self._model, feature, by or {}, values, rows, level, self._single_output)

    def _answer(self, questions: Questions, level: float, scalar: bool) -> Answer:
        check_level(level)
        with self._threads():
            answers = np.stack([linear_answers(fit, questions, 1 - level) for fit in self.model_.fits], axis=-1)
        answers = answers[:, 0] if scalar else answers
        estimate, std_error, lower, upper = answers[..., 0] if self._single_output else answers
        return Answer(estimate, std_error, lower, upper, self.model_.basis)
