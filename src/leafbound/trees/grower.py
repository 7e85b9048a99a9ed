"""Grows forests on one sample: allocates, spreads the trees over threads or workers, and joins the results."""

import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leafbound.runtime.arrays import Floats, read_only
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.runtime.limits import check_memory
from leafbound.runtime.threads import blocks, run_all, thread_count, tracked
from leafbound.runtime.workers import active_client, run_on, send
from leafbound.theory.statements import Modulus
from leafbound.trees.cells import Metric, range_metric, stated_metric
from leafbound.trees.columns import Columns, Ranks, finite_width, rank_columns
from leafbound.trees.forest import SPLIT, Forest, join_forests
from leafbound.trees.geometry import Geometry, allocate_geometry
from leafbound.trees.growing import grow_trees
from leafbound.trees.honesty import Honesty
from leafbound.trees.randomness import FIXED_SEED, Stream, tree_seeds
from leafbound.trees.sample import Sample
from leafbound.trees.workspace import TreeInputs, allocate_workspace

# Cells copied in one kernel call. A kernel ignores Ctrl-C, so calls must be short.
_CELLS_PER_CALL = 4_000_000
_CELLS_WORTH_A_THREAD = 50_000
# A cluster's task costs milliseconds to schedule. Boosting stages and the smallest pilots stay at home.
_CELLS_WORTH_A_TASK = 20_000_000
_FEWEST_TREES_SENT = 8
_TASKS_PER_THREAD = 4


@dataclass(frozen=True)
class Plan:
    """How to grow a forest's trees."""

    occupancy: int  # m: the fewest estimation rows in a leaf
    share: float  # of its units that a tree draws for each role
    feature_share: float = 1.0  # of the columns that a node tries
    honesty: Honesty = Honesty.SWAPPED
    standardise: bool = False  # whether the outputs have different units
    held_out: tuple[int, int] = (0, 0)  # a range of units that no tree draws
    partition: str = "cart"  # or "median", "mondrian" or "grid"
    cell_sides: Floats | None = None  # (features,): a grid's spacing, or the mean gap between Mondrian cuts
    shift: bool = True  # whether each tree moves the grid
    max_diameter: float | None = None
    domain: Floats | None = None  # (2, features): lower and upper limits; by default the training box
    modulus: Modulus | None = None  # the stated smoothness, in whose metric cells are measured

    def metric(self, columns: Columns) -> Metric:
        lower, upper = np.array(columns.box if self.domain is None else self.domain)
        if self.modulus is None:
            return range_metric(columns, lower, upper)
        return stated_metric(columns, lower, upper, self.modulus)


@dataclass(frozen=True, eq=False)
class Grower(Recomputes):
    """Ranks the sample's columns once, for all the forests of a fit. Only the rows travel to a worker."""

    sample: Sample
    seed: int

    @cached_property
    def ranks(self) -> Ranks:
        return rank_columns(self.sample.columns)

    def estimation_rows(self, plan: Plan) -> float:
        """About how many estimation rows each tree has."""
        return self.sample.size * plan.share / (1 if plan.honesty is Honesty.UNSPLIT else 2)

    def grow(self, y: Floats, plan: Plan, trees: range, stream: int = Stream.FOREST, label: str = "") -> Forest:
        """These trees of a forest on the responses `y`, of shape (rows, outputs).

        A tree depends only on its number and the `stream`, so any division of the work gives one forest.
        """
        self._check_memory(plan, len(trees))
        tasks = min(len(trees) * self._cells_per_tree // _CELLS_WORTH_A_TASK, len(trees))
        if tasks > 1 and len(trees) >= _FEWEST_TREES_SENT and (client := active_client()):
            count = min(tasks, _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1))
            batches = [trees[len(trees) * k // count : len(trees) * (k + 1) // count] for k in range(count)]
            if client not in self._sent:
                self._sent[client] = send(client, self)
            shared = self._sent[client], send(client, y), send(client, plan)
            forests = run_on(client, Grower._grow_here, [(*shared, batch, stream) for batch in batches])
            return join_forests(list(tracked(forests, count, label)))
        return self._grow_here(y, plan, trees, stream, label)

    def _grow_here(self, y: Floats, plan: Plan, trees: range, stream: int, label: str = "") -> Forest:
        sample, columns = self.sample, len(self.sample.columns.feature)
        y = _outputs_to_split_on(y, sample, plan.honesty)
        inputs = TreeInputs(
            ranks=self.ranks,
            y=read_only(y),
            weight=read_only(np.empty(0) if sample.weight is None else sample.weight),
            unit_bounds=read_only(sample.unit_bounds),
            held_out=plan.held_out,
            occupancy=plan.occupancy,
            share=float(plan.share),
            tried_columns=max(int(plan.feature_share * columns + 1e-9), 1),
            standardise=plan.standardise and y.shape[1] > 1,
        )
        seeds = tree_seeds(self.seed, stream, trees)
        halves = plan.honesty.structure_halves(trees)
        most_leaves = sample.size // plan.occupancy + 1
        cells = self._cells_per_tree
        batches = blocks(len(trees), _CELLS_PER_CALL // cells, _CELLS_WORTH_A_THREAD // cells + 1)
        most_trees = max(batch.stop - batch.start for batch in batches)
        mine = threading.local()

        def grow_batch(batch: slice) -> Forest:
            if not hasattr(mine, "work"):
                mine.work = allocate_workspace(inputs, most_leaves)
                mine.geometry = self._geometry(plan, most_leaves)
                mine.splits = np.zeros(most_trees * most_leaves, SPLIT)
                mine.members = np.empty(most_trees * sample.size, np.uint32)
                mine.member_bounds = np.empty(most_trees * most_leaves + 1, np.int64)
            count = batch.stop - batch.start
            forest = Forest(
                splits=mine.splits,
                split_bounds=np.empty(count + 1, np.int64),
                members=mine.members,
                member_bounds=mine.member_bounds,
                positions=np.empty((count, inputs.ranks.slot_bounds[-1]), np.int32),
                drawn=np.zeros((count, (sample.size + 7) // 8), np.uint8),
                structure_half=halves[batch],
            )
            grow_trees(inputs, seeds[batch], mine.work, mine.geometry, forest)
            return _trimmed(forest)

        return join_forests(run_all(grow_batch, batches, label))

    @property
    def _cells_per_tree(self) -> int:
        """A measure of one tree's work."""
        return self.sample.size * (len(self.sample.columns.feature) + 16)

    @cached_property
    def _sent(self) -> dict[Any, Any]:
        """For each client, the future that stands for this grower, so that a fit sends its rows once."""
        return {}

    def _geometry(self, plan: Plan, most_leaves: int) -> Geometry | None:
        if plan.partition == "cart" and plan.max_diameter is None:
            return None
        metric = plan.metric(self.sample.columns)
        return allocate_geometry(plan.partition, metric, plan.cell_sides, plan.shift, plan.max_diameter, most_leaves)

    def _check_memory(self, plan: Plan, trees: int) -> None:
        sample, rows = self.sample, self.estimation_rows(plan)
        leaves = rows / (1.5 * plan.occupancy)
        if plan.cell_sides is not None and plan.max_diameter is None:
            lines = finite_width(*sample.columns.box) / plan.cell_sides
            leaves = np.exp(min(np.log(leaves), np.log1p(lines).sum()))
        tree = 4 * rows + (SPLIT.itemsize + 8) * leaves + sample.size / 8 + 4 * sample.columns.slot_bounds[-1]
        threads = min(thread_count(), trees)
        working = sample.size * (len(sample.columns.feature) * (12 + 4 * threads) + 48 * threads)
        check_memory(
            2 * trees * tree + working,  # Joining the batches holds every tree twice.
            f"Growing {trees:,} trees on {sample.size:,} rows",
            "Lower n_estimators or max_samples, or raise min_samples_leaf.",
        )


def median_cells(X: Floats, sample: Sample, plan: Plan, occupancy: int) -> Forest:
    """One median tree on rows like the sample's, in the plan's metric. It ignores y, and its leaves hold every row."""
    rows = replace(sample, X=X, y=np.zeros((len(X), 1)), weight=None, unit_bounds=np.arange(len(X) + 1))
    median = Plan(occupancy, 1.0, honesty=Honesty.UNSPLIT, partition="median", domain=plan.domain, modulus=plan.modulus)
    return Grower(rows, FIXED_SEED).grow(rows.y, median, range(1))


def _outputs_to_split_on(y: Floats, sample: Sample, honesty: Honesty) -> Floats:
    """The number of outputs sways a tree's random draws, so a class seen only in estimation rows must not count."""
    if honesty is Honesty.SWAPPED:
        return y
    if honesty is Honesty.SINGLE and (varied := np.ptp(y[sample.unit % 2 == 0], axis=0) > 0).any():
        return y[:, varied]
    return y[:, :1]


def _trimmed(forest: Forest) -> Forest:
    """A copy of the part of the buffers that the trees filled."""
    member_bounds = forest.member_bounds[: forest.leaf_bounds[-1] + 1].copy()
    return forest._replace(
        splits=forest.splits[: forest.split_bounds[-1]].view(np.uint8).copy().view(SPLIT),
        members=forest.members[: member_bounds[-1]].copy(),
        member_bounds=member_bounds,
    )
