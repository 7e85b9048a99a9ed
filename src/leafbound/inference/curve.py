"""Out-of-bag error at every leaf size, from one forest.

Every node has an estimation mean. Stopping each query at the deepest node that still holds m rows imitates
the forest grown at m, so one descent of a deep pilot forest gives the whole curve.
"""

from dataclasses import dataclass

import numpy as np

from leafbound.inference.averages import leaf_means
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.kernels import kernel
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.ancestry import NO_PARENT, Ancestry, find_ancestry
from leafbound.trees.forest import Forest
from leafbound.trees.routing import BLOCK, NO_LEAF, find_leaves
from leafbound.trees.sample import Sample


@dataclass(frozen=True, eq=False)
class RiskCurve:
    """Estimated out-of-bag squared error against `min_samples_leaf`. It includes the noise variance."""

    leaf_size: Ints
    mse: Floats


def errors_by_size(
    pilot: Forest, sample: Sample, y: Floats, sizes: Ints, trees: int, most_rows: int
) -> Floats:
    """The squared out-of-bag error of the leading rows at each size, as a forest of `trees` would have it.

    The result is (rows, sizes), and NaN for a row with fewer than two out-of-bag trees.
    """
    y = y - y.mean()
    weight = np.ones(sample.size) if sample.weight is None else sample.weight
    running = np.zeros((len(pilot.member_bounds), 2))
    totals = leaf_means(pilot, np.column_stack([weight * y, weight])) * pilot.occupancy[:, None]
    np.cumsum(totals, axis=0, out=running[1:])
    ancestry, queries = find_ancestry(pilot), sample.leading(most_rows)

    def errors(block: slice) -> Floats:
        leaves = find_leaves(pilot, sample.columns, queries.take(block))
        sums = np.zeros((3, len(leaves), len(sizes)))
        _sum_by_size(pilot.member_bounds, ancestry, running, leaves, y[block], sizes, sums)
        mass, error, squares = sums
        used = (leaves != NO_LEAF).sum(axis=1, keepdims=True).astype(float)
        used[used < 2] = np.nan
        # A mean of B trees has the infinite forest's squared error plus their variance over B.
        squared = (error / np.where(mass > 0, mass, np.nan)) ** 2
        variance = (squares * used / np.where(mass > 0, mass, np.nan) ** 2 - squared) * used / (used - 1)
        return squared + variance * (1 / trees - 1 / used)

    return np.concatenate(run_all(errors, blocks(queries.size, BLOCK // 4, smallest=256)))


@kernel
def _sum_by_size(
    member_bounds: Ints,
    ancestry: Ancestry,
    running: Floats,
    leaves: Ints,
    y: Floats,
    sizes: Ints,
    sums: Floats,
) -> None:
    """Sum over trees a node's mean weight, that times its error, and the square of the product."""
    for query in range(len(leaves)):
        for leaf in leaves[query]:
            if leaf == NO_LEAF:
                continue
            first, stop, parent = leaf, leaf + 1, ancestry.leaf_parent[leaf]
            size = 0
            while size < len(sizes):
                occupancy = member_bounds[stop] - member_bounds[first]
                mass = (running[stop, 1] - running[first, 1]) / occupancy
                error = (running[stop, 0] - running[first, 0]) / occupancy - mass * y[query]
                while size < len(sizes) and (sizes[size] <= occupancy or parent == NO_PARENT):
                    sums[0, query, size] += mass
                    sums[1, query, size] += error
                    sums[2, query, size] += error * error
                    size += 1
                if parent != NO_PARENT:
                    first, stop = ancestry.leaf_range[parent, 0], ancestry.leaf_range[parent, 2]
                    parent = ancestry.split_parent[parent]
