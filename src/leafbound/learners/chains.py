"""A part made of several chains of boosted trees, each of which never saw one fold of the units.

A row's own chain predicts it out of bag, exactly. The chains' mean is the prediction, and their
disagreement measures its error, that of the trees' structure included.
"""

from abc import abstractmethod

import numpy as np

from leafbound.constants.models import CHAIN_ERROR
from leafbound.learners.part import Gauge, Part
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.sample import TYPICAL_ROWS, Queries
from leafbound.weights.sums import LocalSums


class Chains(Part):
    coefficients = CHAIN_ERROR
    fold_bounds: Ints  # chain c never saw the sample's rows [c] to [c + 1], and no chain saw those after the last

    @abstractmethod
    def predict_each(self, X: Floats) -> Floats:
        """(queries, chains, outputs)."""

    @classmethod
    def family(cls) -> str:
        return "boosted"

    def gauge(self) -> Gauge:
        return self._compare

    def oob_excess(self) -> Floats:
        """One chain predicts a training row, and the mean of all a new one."""
        variance = self.sample.mean(self._compare(self.sample.leading(TYPICAL_ROWS)).variance)
        return variance * (1 - 1 / (len(self.fold_bounds) - 1))

    def shares(self, queries: Queries) -> Floats:
        """Each chain's share in each answer: (queries, chains)."""
        count = len(self.fold_bounds) - 1
        shares = np.full((queries.size, count), 1 / count)
        if queries.rows is not None:
            known = (queries.rows >= 0) & (queries.rows < self.fold_bounds[-1])
            shares[known] = np.eye(count)[np.searchsorted(self.fold_bounds, queries.rows[known], "right") - 1]
        return shares

    def _compare(self, queries: Queries) -> LocalSums:
        """A training row's variance is between the chains that saw it."""
        each = self.predict_each(queries.X)
        if queries.rows is None:
            mean = each.sum(axis=1) / each.shape[1]
            apart = each - mean[:, None]
            return LocalSums(mean, variance=np.einsum("qco,qco->qo", apart, apart) / (each.shape[1] - 1))
        shares = self.shares(queries)[:, :, None]
        prediction, variance = (shares * each).sum(axis=1), each.var(axis=1, ddof=1, where=shares < 1)
        return LocalSums(prediction, variance=variance, apart=(prediction - each.mean(axis=1)) ** 2)
