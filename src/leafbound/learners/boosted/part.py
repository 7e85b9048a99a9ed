"""The boosted chains as a part of a blend, and in a model file."""

from typing import Self

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import ForestFormat
from leafbound.constants.models import FEW_TREES
from leafbound.learners.boosted.coding import Bins
from leafbound.learners.boosted.fitting import FEWEST_UNITS, boost
from leafbound.learners.boosted.levels import Levels
from leafbound.learners.boosted.model import BoostedTrees
from leafbound.learners.boosted.oblivious import Trees
from leafbound.learners.chains import Chains
from leafbound.learners.forest import PlainForest
from leafbound.learners.links import Link
from leafbound.learners.part import Candidate, Contest, Record
from leafbound.runtime.arrays import Floats, bounds_of
from leafbound.trees.sample import Queries, Sample

# A leaf's number, and a code, are 16 bits.
_DEEPEST, _CODES = 15, 1 << 16


class BoostedChains(Chains):
    tag = "oblivious_chains"

    def __init__(self, sample: Sample, chains: BoostedTrees) -> None:
        self.sample, self.chains, self.fold_bounds = sample, chains, chains.fold_bounds

    @classmethod
    def fit(cls, contest: Contest) -> list[Candidate]:
        sample = contest.sample
        if sample.unit_count < FEWEST_UNITS or not sample.y_variance.any():
            return []
        chains, out_of_bag = boost(sample, contest.link, contest.seed)
        if not (trees := len(chains.trees.depths)):
            return []
        return [Candidate(cls(contest.plain.sample, chains), out_of_bag, trees > FEW_TREES)]

    def predict_each(self, X: Floats) -> Floats:
        return self.chains.predict_chains(X)

    def predict(self, queries: Queries) -> Floats:
        return self.chains.predict(queries.X, queries.rows)

    def contributions(self, queries: Queries) -> Floats:
        return self.chains.contributions(queries.X, queries.rows).moves.swapaxes(1, 2)

    def write(self, file: Writer, forests: ForestFormat) -> Record:
        chains = self.chains
        bins, levels, trees = chains.bins, chains.levels, chains.trees
        integers = {
            "fold_sizes": np.diff(chains.fold_bounds),
            "numbers": bins.feature,
            "edge_counts": np.diff(bins.edge_bounds),
            "categories": levels.feature,
            "tables": levels.tables,
            "depths": trees.depths,
            "columns": trees.columns,
            "cuts": trees.cuts,
            "steps": trees.steps.view(np.uint32),
            "masses": trees.masses.view(np.uint32),
        }
        for name, values in integers.items():
            file.integers(f"chains/{name}", values)
        floats = {"start": chains.start, "scale": chains.scale, "stand_ins": bins.stand_in, "edges": bins.edges}
        for name, numbers in floats.items():
            file.floats(f"chains/{name}", numbers.ravel())
        return {"link": chains.link.name.lower()}

    @classmethod
    def read(cls, file: Reader, forests: ForestFormat, record: Record, plain: PlainForest) -> Self:
        sample, link, outputs = plain.sample, Link[record["link"].upper()], plain.sample.y.shape[1]
        require((link is Link.SOFTMAX) == plain.estimand.is_probability, "the link does not suit the response")
        fold_bounds = bounds_of(file.integers("chains/fold_sizes", below=sample.size))
        count = len(fold_bounds) - 1
        # A training row's variance is taken between the chains other than its own.
        is_split = count >= FEWEST_UNITS and np.diff(fold_bounds).all() and fold_bounds[-1] <= sample.size
        require(is_split, "the folds do not divide the rows")
        start, scale = (file.finite(f"chains/{name}", count, outputs) for name in ("start", "scale"))
        bins, levels = _read_bins(file, sample), _read_levels(file, sample, count)
        moved = 1 if link is Link.SOFTMAX and outputs == 2 else outputs
        trees = _read_trees(file, count, moved, len(bins.feature) + len(levels.feature))
        return cls(sample, BoostedTrees(link, start, scale, fold_bounds, bins, levels, trees))


def _read_bins(file: Reader, sample: Sample) -> Bins:
    features = file.integers("chains/numbers", below=len(sample.level_counts))
    bounds = bounds_of(file.integers("chains/edge_counts", len(features), below=_CODES))
    stand_ins, edges = file.vector("chains/stand_ins", len(features)), file.vector("chains/edges", int(bounds[-1]))
    require(not (np.isnan(stand_ins).any() or np.isnan(edges).any()), "an edge is not a number")
    return Bins(features, stand_ins, edges, bounds)


def _read_levels(file: Reader, sample: Sample, chains: int) -> Levels:
    features = file.integers("chains/categories", below=len(sample.level_counts))
    bounds = bounds_of(sample.level_counts[features] + 1)
    tables = file.integers("chains/tables", chains * bounds[-1], below=_CODES)
    return Levels(features, bounds, tables.astype(np.uint16).reshape(chains, bounds[-1]))


def _read_trees(file: Reader, chains: int, outputs: int, columns: int) -> Trees:
    depths = file.integers("chains/depths", below=_DEEPEST + 1)
    require(len(depths), "the chains have no trees")
    splits, leaves = int(depths.sum()), int((1 << depths).sum())

    def read(name: str, dtype: type, below: int, *shape: int) -> np.ndarray:
        return file.integers(f"chains/{name}", int(np.prod(shape)), below).astype(dtype).reshape(shape)

    steps = read("steps", np.uint32, 1 << 32, chains, outputs, leaves).view(np.float32)
    masses = read("masses", np.uint32, 1 << 32, chains, leaves).view(np.float32)
    require(np.isfinite(steps).all() and np.isfinite(masses).all(), "a chain's leaf is out of range")
    cuts = read("cuts", np.uint16, _CODES, chains, splits)
    return Trees(depths.astype(np.uint8), read("columns", np.int32, columns, chains, splits), cuts, steps, masses)
