"""Linear questions: contrasts, averages and profiles."""

from leafbound.estimators.base import BaseForest


class LinearQuestions(BaseForest):
    pass
