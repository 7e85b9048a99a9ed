"""The boosted part of model format 1: chains of honest trees. They are read, asked and written, but never fitted."""

from typing import NamedTuple, Self

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import ForestFormat
from leafbound.learners.chains import Chains
from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Candidate, Contest, Record
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import blocks, run_all
from leafbound.theory.arguments import finite
from leafbound.trees.forest import Forest
from leafbound.trees.honesty import Honesty
from leafbound.trees.routing import BLOCK, sum_leaves
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.paths import Paths
from leafbound.weights.weights import Weights


class _HonestChain(NamedTuple):
    """Predicts `base` plus the `steps` of a query's leaves. The forest keeps its splits only."""

    base: float
    forest: Forest
    steps: Floats  # (leaves,)
    mass: Floats  # (leaves,): the weight of the estimation rows


class HonestChains(Chains):
    tag = "honest_chains"

    def __init__(self, sample: Sample, chains: tuple[_HonestChain, ...]) -> None:
        self.sample, self.chains = sample, chains
        self.fold_bounds = sample.fold_bounds(len(chains))

    @classmethod
    def fit(cls, contest: Contest) -> list[Candidate]:
        return []

    def predict_each(self, X: Floats) -> Floats:
        def answer(block: slice) -> Floats:
            queries, columns = Queries(X[block]), self.sample.columns
            sums = [each.base + sum_leaves(each.forest, columns, queries, each.steps[:, None]) for each in self.chains]
            return np.stack(sums, axis=1)[:, :, :1]

        return np.concatenate(run_all(answer, blocks(len(X), BLOCK, smallest=64)))

    def predict(self, queries: Queries) -> Floats:
        return (self.shares(queries)[:, :, None] * self.predict_each(queries.X)).sum(axis=1)

    def contributions(self, queries: Queries) -> Floats:
        moves = np.zeros(queries.X.shape)
        for chain, share in zip(self.chains, self.shares(queries).T, strict=True):
            paths = Paths(Weights(chain.forest, self.sample), chain.steps * chain.forest.tree_count, chain.mass)
            moves += share[:, None] * paths(Queries(queries.X))
        return moves[:, None]

    def write(self, file: Writer, forests: ForestFormat) -> Record:
        for number, chain in enumerate(self.chains):
            forests.write_splits(file, f"chain{number}", chain.forest)
            file.floats(f"chain{number}/steps", chain.steps)
            file.floats(f"chain{number}/mass", chain.mass)
        return {"chain_bases": [float(chain.base) for chain in self.chains]}

    @classmethod
    def read(cls, file: Reader, forests: ForestFormat, record: Record, plain: PlainForest) -> Self:
        def read_chain(name: str, base: object) -> _HonestChain:
            forest = forests.read_splits(file, name, Honesty.SWAPPED)
            steps, mass = (file.vector(f"{name}/{each}", int(forest.leaf_bounds[-1])) for each in ("steps", "mass"))
            require(np.isfinite([steps, mass]).all() and mass.min() >= 0, "a chain's leaf is out of range")
            return _HonestChain(finite("a chain's base", base), forest, steps, mass)

        chains = tuple(read_chain(f"chain{number}", base) for number, base in enumerate(record["chain_bases"]))
        # A training row's variance is taken between the chains other than its own.
        require(3 <= len(chains) <= plain.sample.unit_count, "the number of chains is out of range")
        require(plain.sample.y.shape[1] == 1, "chains are for one output")
        return cls(plain.sample, chains)
