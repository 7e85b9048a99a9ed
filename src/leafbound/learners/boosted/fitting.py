"""From a sample to its boosted chains."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leafbound.constants import boosted as constants
from leafbound.learners.boosted.chain import Chain
from leafbound.learners.boosted.coding import Bins, choose_bins, code_sample, keep_used_edges
from leafbound.learners.boosted.levels import join_orderings
from leafbound.learners.boosted.model import BoostedTrees
from leafbound.learners.boosted.oblivious import join_trees
from leafbound.learners.boosted.schedule import Schedule
from leafbound.learners.links import Link
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.limits import check_memory
from leafbound.runtime.threads import run_all
from leafbound.trees.randomness import Stream, tree_seeds
from leafbound.trees.sample import Sample

FEWEST_UNITS = 3
# If neither link grows a tree, only rounding tells their errors apart.
_ROUNDING = 1e-14


class BoostedFit(NamedTuple):
    model: BoostedTrees
    out_of_bag: Floats  # (rows, outputs), in the sample's order


def boost(sample: Sample, link: Link, seed: int) -> BoostedFit:
    """Where no tree helps, the model has none, and each chain predicts its own mean of y."""
    if sample.unit_count < FEWEST_UNITS:
        raise ValueError(f"Boosting needs at least {FEWEST_UNITS} rows or groups, and there are {sample.unit_count}.")
    regime = constants.by_size(constants.REGIMES, sample.size)
    _check_memory(sample, regime.chains)
    bins, folds = choose_bins(sample), sample.fold_bounds(regime.chains)
    two_classes = link is Link.SOFTMAX and sample.y.shape[1] == 2
    y, fitted_link = (sample.y[:, 1:], Link.LOGIT) if two_classes else (sample.y, link)
    schedule = Schedule(_start_chains(sample, y, fitted_link, bins, folds, seed), y, sample.row_weights, fitted_link)
    schedule.run(regime.stages, "Boosting")
    trees, margin = join_trees([chain.rounds for chain in schedule.chains]), schedule.held_out_margin()
    start = np.array([chain.start for chain in schedule.chains])
    scale = np.array([chain.scale for chain in schedule.chains])
    if two_classes:
        start, scale, margin = np.insert(start, 0, 0.0, 1), np.insert(scale, 0, 1.0, 1), np.insert(margin, 0, 0.0, 1)
    bins, cuts = keep_used_edges(bins, trees.columns, trees.cuts)
    levels = join_orderings([chain.orderings for chain in schedule.chains])
    model = BoostedTrees(link, start, scale, folds, bins, levels, trees._replace(cuts=cuts))
    return BoostedFit(model, link.mean(margin))


def race_links(sample: Sample, seed: int, favour_log: bool = False) -> Link:
    """Log or identity. The favoured one stands unless a short fit with the other has clearly less held-out error."""
    lowest, highest = sample.y_range
    if sample.unit_count < FEWEST_UNITS or (lowest < 0).any() or (lowest == highest).any():
        return Link.IDENTITY
    sample = sample.head(constants.RACE_ROWS, FEWEST_UNITS)
    bins, folds = choose_bins(sample), sample.fold_bounds(constants.RACE_CHAINS)

    def squared_errors(link: Link) -> Floats:
        chains = _start_chains(sample, sample.y, link, bins, folds, seed)
        schedule = Schedule(chains, sample.y, sample.row_weights, link, constants.RACE_SPEED)
        schedule.run(constants.RACE_STAGES)
        errors = (link.mean(schedule.held_out_margin()) - sample.y) / (highest - lowest)
        return (errors**2).sum(axis=1, keepdims=True)

    lead = squared_errors(Link.IDENTITY) - squared_errors(Link.LOG)
    mean, error = sample.mean(lead), sample.standard_error(lead) + _ROUNDING
    needed = -constants.RACE_UPSET if favour_log else constants.by_size(constants.RACE_LEAD, sample.size)
    return Link.LOG if mean > needed * error else Link.IDENTITY


def _check_memory(sample: Sample, chains: int) -> None:
    """Each chain holds its codes twice, its own residuals and margins, and the tallies of a tree's nodes."""
    (rows, features), outputs = sample.X.shape, sample.y.shape[1]
    nodes = np.clip(rows / constants.ROWS_PER_LEAF, 1 << constants.FREE_DEPTH, 1 << 10)
    size = chains * (rows * (4 * features + 20 * outputs + 24) + features * 32 * nodes) + 24 * rows * outputs
    check_memory(size, f"Boosting {rows:,} rows of {features:,} features", "Use fewer rows, features or classes.")


def _start_chains(sample: Sample, y: Floats, link: Link, bins: Bins, folds: Ints, seed: int) -> list[Chain]:
    numbers, seeds = code_sample(bins, sample.X), tree_seeds(seed, Stream.CHAINS, range(len(folds) - 1))
    tasks = [(slice(*fold), np.array([own])) for fold, own in zip(pairwise(folds), seeds, strict=True)]
    return run_all(lambda task: Chain(sample, y, link, numbers, *task), tasks)
