"""The boosted part: several chains of honest trees, each of which never saw one fold of the units.

A row's own chain predicts it out of bag, exactly. The chains' mean is the prediction, and their
disagreement measures its error, that of the trees' structure included.
"""

from collections.abc import Callable
from typing import Self

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import ForestFormat
from leafbound.constants import CHAIN_ERROR, CHAIN_FEATURES
from leafbound.learners.boosting import CHAINS, Chain, boost, fold_bounds
from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Candidate, Part, Record
from leafbound.runtime.arrays import Floats
from leafbound.theory.arguments import finite
from leafbound.trees.grower import Grower
from leafbound.trees.honesty import Honesty
from leafbound.trees.sample import TYPICAL_ROWS, Queries, Sample
from leafbound.weights.averages import Average
from leafbound.weights.paths import Paths
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import WeightBlock, Weights

_ROWS_COMPARED = 20_000


class BoostedChains(Part):
    tag = "boosted"
    coefficients = CHAIN_ERROR

    def __init__(self, sample: Sample, chains: tuple[Chain, ...]) -> None:
        self.sample, self.chains = sample, chains

    @classmethod
    def fit(cls, plain: PlainForest, grower: Grower, judges: Queries) -> Candidate | None:
        if not (boosted := boost(grower, plain.sample.y[:, 0], plain.plan.feature_share * CHAIN_FEATURES)):
            return None
        part = cls(plain.sample, boosted[0])
        sums = part._compare(judges, boosted[1][: judges.size])
        return Candidate(part, sums.prediction, float(part.sample.mean(sums.variance)[0]) * (1 - 1 / CHAINS))

    def predict(self, queries: Queries) -> Floats:
        """A training row visits only its own chain."""
        prediction = np.zeros(queries.size)
        for chain, share in zip(self.chains, self._shares(queries).T, strict=True):
            if (asked := share > 0).any():
                prediction[asked] += share[asked] * chain.predict(self.sample, queries.X[asked])
        return prediction[:, None]

    def contributions(self, queries: Queries) -> Floats:
        moves = np.zeros(queries.X.shape)
        for chain, share in zip(self.chains, self._shares(queries).T, strict=True):
            paths = Paths(Weights(chain.forest, self.sample), chain.steps * chain.forest.tree_count, chain.mass)
            moves += share[:, None] * paths(Queries(queries.X))
        return moves[:, None]

    def local_sums(self, plain: PlainForest, residuals: Floats) -> tuple[Callable[[WeightBlock], LocalSums], Floats]:
        """The variance between chains has few degrees of freedom, so it is pooled with the neighbours'."""
        rows = self.sample.leading(max(_ROWS_COMPARED, self.sample.size // 8))
        variance, compared = np.zeros((2, self.sample.size, 1))
        variance[: rows.size], compared[: rows.size] = self._compare(rows).variance, 1
        surroundings = Average(plain.weights, np.hstack([variance, compared, residuals]))

        def sums(block: WeightBlock) -> LocalSums:
            own = self._compare(block.queries)
            total, count, residual = np.hsplit(surroundings.at_leaves(block.queries, block.leaves), 3)
            nearby = np.divide(total, count, out=own.variance.copy(), where=count > 1e-6)
            return own._replace(residual=residual, variance=(own.variance + nearby) / 2)

        return sums, np.zeros(1)

    def oob_excess(self) -> Floats:
        """One chain predicts a training row, and the mean of all a new one."""
        return self.sample.mean(self._compare(self.sample.leading(TYPICAL_ROWS)).variance) * (1 - 1 / len(self.chains))

    def write(self, file: Writer, forests: ForestFormat) -> Record:
        for number, chain in enumerate(self.chains):
            forests.write_splits(file, f"chain{number}", chain.forest)
            file.floats(f"chain{number}/steps", chain.steps)
            file.floats(f"chain{number}/mass", chain.mass)
        return {"chain_bases": [float(chain.base) for chain in self.chains]}

    @classmethod
    def read(cls, file: Reader, forests: ForestFormat, record: Record, plain: PlainForest) -> Self:
        def read_chain(name: str, base: object) -> Chain:
            forest = forests.read_splits(file, name, Honesty.SWAPPED)
            steps, mass = (file.vector(f"{name}/{each}", int(forest.leaf_bounds[-1])) for each in ("steps", "mass"))
            require(np.isfinite([steps, mass]).all() and mass.min() >= 0, "a chain's leaf is out of range")
            return Chain(finite("a chain's base", base), forest, steps, mass)

        chains = tuple(read_chain(f"chain{number}", base) for number, base in enumerate(record["chain_bases"]))
        # A training row's variance is taken between the chains other than its own.
        require(3 <= len(chains) <= plain.sample.unit_count, "the number of chains is out of range")
        require(plain.sample.y.shape[1] == 1, "chains are for one output")
        return cls(plain.sample, chains)

    def _shares(self, queries: Queries) -> Floats:
        """Each chain's share in each answer: (queries, chains)."""
        count = len(self.chains)
        shares = np.full((queries.size, count), 1 / count)
        if queries.rows is not None:
            known, first_rows = queries.rows >= 0, self.sample.unit_bounds[fold_bounds(self.sample, count)]
            shares[known] = np.eye(count)[np.searchsorted(first_rows, queries.rows[known], "right") - 1]
        return shares

    def _compare(self, queries: Queries, each: Floats | None = None) -> LocalSums:
        """`each` is every chain's prediction, if known. A training row's variance is between those that saw it."""
        if each is None:
            each = np.column_stack([chain.predict(self.sample, queries.X) for chain in self.chains])
        shares = self._shares(queries)
        prediction = (shares * each).sum(axis=1, keepdims=True)
        variance = each.var(axis=1, ddof=1, where=shares < 1, keepdims=True)
        return LocalSums(prediction, variance=variance, apart=(prediction - each.mean(axis=1, keepdims=True)) ** 2)
