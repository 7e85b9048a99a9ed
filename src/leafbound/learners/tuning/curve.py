"""Out-of-bag error at every leaf size, from one forest.

Every node has an estimation mean. Stopping each query at the deepest node that still holds m rows imitates
the forest grown at m, so one descent of a deep pilot forest gives the whole curve.
"""

from dataclasses import dataclass, replace

import numpy as np

from leafbound.constants.models import USUAL_SHARE
from leafbound.estimands.estimand import Estimand
from leafbound.runtime.arrays import Copied, Floats, Ints
from leafbound.runtime.kernels import kernel
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.ancestry import NO_PARENT, Ancestry, find_ancestry
from leafbound.trees.forest import Forest
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.randomness import Stream
from leafbound.trees.routing import BLOCK, NO_LEAF, find_leaves
from leafbound.trees.sample import Sample
from leafbound.weights.averages import leaf_means

# Leaves so small that a tree would have more than this many are not tried: they cost more than they gain.
_MOST_LEAVES = 1 << 16
_MOST_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class RiskCurve:
    """Estimated out-of-bag squared error against `min_samples_leaf`. It includes the noise variance."""

    leaf_size: Copied = Copied()  # The model keeps its curve, and every diagnosis hands it out.
    mse: Copied = Copied()
    std_error: Copied = Copied()  # of each entry's difference from the lowest

    @property
    def best_leaf_size(self) -> int:
        """The largest size whose error is within one standard error of the lowest.

        Noise in the curve makes small leaves look best by chance far more often than large ones.
        """
        return int(self.leaf_size[self.mse - self.mse.min() <= self.std_error].max())


def measure_curve(grower: Grower, estimand: Estimand, plan: Plan, trees: int) -> RiskCurve:
    """The curve for a forest of `trees` grown by `plan`, summed over the estimand's labels."""
    sample, y, rows = grower.sample, estimand.labels(), grower.estimation_rows(plan)
    sizes = np.unique(np.round(np.sqrt(2) ** np.arange(2 * np.log2(max(rows, 1)) + 1))).astype(np.int64)
    sizes = sizes[sizes >= max(rows / _MOST_LEAVES, min(estimand.fewest_rows, sizes[-1]))]
    share = min(plan.share, USUAL_SHARE)
    pilot_sizes = np.maximum(np.round(sizes * share / plan.share), 1).astype(np.int64)
    pilot_plan = replace(plan, occupancy=int(pilot_sizes[0]), share=share)
    pilot_trees = int(np.clip(400_000 // sample.size, 24, 160))
    pilot = grower.grow(y, pilot_plan, range(pilot_trees), Stream.RISK_CURVE, "Choosing the leaf size")

    errors = _errors_by_size(pilot, sample, y, pilot_sizes, trees, plan.standardise and y.shape[1] > 1)
    unjudged = np.isnan(errors).any(axis=1)
    errors[unjudged] = errors[~unjudged].mean(axis=0) if not unjudged.all() else y.var(axis=0).sum()
    mse = sample.mean(errors)
    return RiskCurve(sizes, np.maximum(mse, 0), sample.standard_error(errors - errors[:, [mse.argmin()]]))


def _errors_by_size(pilot: Forest, sample: Sample, y: Floats, sizes: Ints, trees: int, scale: bool) -> Floats:
    """The squared out-of-bag error of the leading rows at each size, as a forest of `trees` would have it.

    The result is (rows, sizes), and NaN for a row with fewer than two out-of-bag trees.
    """
    spread = y.std(axis=0)
    y = (y - y.mean(axis=0)) / (np.where(spread > 0, spread, 1) if scale else 1)
    y = y[:, np.argsort(-y.var(axis=0), kind="stable")[:16]]  # The most varied outputs stand for the rest.
    weight = sample.row_weights
    totals = leaf_means(pilot, np.column_stack([y * weight[:, None], weight])) * pilot.occupancy[:, None]
    running = np.zeros((len(totals) + 1, totals.shape[1]))
    np.cumsum(totals, axis=0, out=running[1:])
    ancestry, queries = find_ancestry(pilot), sample.leading(_MOST_ROWS)

    def errors(block: slice) -> Floats:
        leaves = find_leaves(pilot, sample.columns, queries.take(block))
        used = (leaves != NO_LEAF).sum(axis=1, keepdims=True).astype(float)
        used[used < 2] = np.nan
        total = np.zeros((len(leaves), len(sizes)))
        for output in range(y.shape[1]):
            sums = np.zeros((3, *total.shape))
            _sum_by_size(pilot.member_bounds, ancestry, running, output, leaves, y[block, output].copy(), sizes, sums)
            mass = np.where(sums[0] > 0, sums[0], np.nan)
            # A mean of B trees has the infinite forest's squared error, plus their variance over B.
            squared = (sums[1] / mass) ** 2
            variance = (sums[2] * used / mass**2 - squared) * used / (used - 1)
            total += squared + variance * (1 / trees - 1 / used)
        return total

    return np.concatenate(run_all(errors, blocks(queries.size, BLOCK // 2, smallest=256)))


@kernel
def _sum_by_size(
    member_bounds: Ints,
    ancestry: Ancestry,
    running: Floats,
    output: int,
    leaves: Ints,
    y: Floats,
    sizes: Ints,
    sums: Floats,
) -> None:
    """Sum over trees a node's mean sample weight, that times its error, and the square of the product."""
    for tree in range(leaves.shape[1]):
        for query in range(len(leaves)):
            first = leaves[query, tree]
            if first == NO_LEAF:
                continue
            stop, parent, size = first + 1, ancestry.leaf_parent[first], 0
            while size < len(sizes):
                occupancy = member_bounds[stop] - member_bounds[first]
                mass = (running[stop, -1] - running[first, -1]) / occupancy
                error = (running[stop, output] - running[first, output]) / occupancy - mass * y[query]
                while size < len(sizes) and (sizes[size] <= occupancy or parent == NO_PARENT):
                    sums[0, query, size] += mass
                    sums[1, query, size] += error
                    sums[2, query, size] += error * error
                    size += 1
                if parent != NO_PARENT:
                    first, stop = ancestry.leaf_range[parent, 0], ancestry.leaf_range[parent, 2]
                    parent = ancestry.split_parent[parent]
