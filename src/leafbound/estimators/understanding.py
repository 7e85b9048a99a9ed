"""Looking inside a fit, and checking it."""

from leafbound.estimators.base import BaseForest


class Understanding(BaseForest):
    pass
