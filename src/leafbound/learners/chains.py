"""A part made of several chains of boosted trees, each of which never saw one fold of the units.

A row's own chain predicts it out of bag, exactly. The chains' mean is the prediction, and their
disagreement measures its error, that of the trees' structure included.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Part
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.sample import TYPICAL_ROWS, Queries
from leafbound.weights.averages import Average
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import WeightBlock

_ROWS_COMPARED = 20_000


class Chains(Part):
    fold_bounds: Ints  # chain c never saw the sample's rows [c] to [c + 1]

    @abstractmethod
    def predict_each(self, X: Floats) -> Floats:
        """(queries, chains, outputs)."""

    @classmethod
    def family(cls) -> str:
        return "boosted"

    def local_sums(self, plain: PlainForest, residuals: Floats) -> tuple[Callable[[WeightBlock], LocalSums], Floats]:
        """The variance between chains has few degrees of freedom, so it is pooled with the neighbours'."""
        rows = self.sample.leading(max(_ROWS_COMPARED, self.sample.size // 8))
        variance, compared = np.zeros(residuals.shape), np.zeros((self.sample.size, 1))
        variance[: rows.size], compared[: rows.size] = self._compare(rows).variance, 1
        surroundings = Average(plain.weights, np.hstack([variance, residuals, compared]))

        def sums(block: WeightBlock) -> LocalSums:
            own, means = self._compare(block.queries), surroundings.at_leaves(block.queries, block.leaves)
            (total, residual), count = np.hsplit(means[:, :-1], 2), means[:, -1:]
            nearby = np.divide(total, count, out=own.variance.copy(), where=count > 1e-6)
            return own._replace(residual=residual, variance=(own.variance + nearby) / 2)

        return sums, np.zeros(residuals.shape[1])

    def oob_excess(self) -> Floats:
        """One chain predicts a training row, and the mean of all a new one."""
        variance = self.sample.mean(self._compare(self.sample.leading(TYPICAL_ROWS)).variance)
        return variance * (1 - 1 / (len(self.fold_bounds) - 1))

    def shares(self, queries: Queries) -> Floats:
        """Each chain's share in each answer: (queries, chains)."""
        count = len(self.fold_bounds) - 1
        shares = np.full((queries.size, count), 1 / count)
        if queries.rows is not None:
            known = queries.rows >= 0
            shares[known] = np.eye(count)[np.searchsorted(self.fold_bounds, queries.rows[known], "right") - 1]
        return shares

    def _compare(self, queries: Queries) -> LocalSums:
        """A training row's variance is between the chains that saw it."""
        each, shares = self.predict_each(queries.X), self.shares(queries)[:, :, None]
        prediction, variance = (shares * each).sum(axis=1), each.var(axis=1, ddof=1, where=shares < 1)
        return LocalSums(prediction, variance=variance, apart=(prediction - each.mean(axis=1)) ** 2)
