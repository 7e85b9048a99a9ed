"""Sums that are linear in the weights, Σᵢ wᵢ(x) zᵢ, from one total for each leaf and no pass over its rows."""

from collections.abc import Callable

import numpy as np

from leafbound.runtime.arrays import Floats, Ints, Rows, read_only
from leafbound.runtime.kernels import kernel, step
from leafbound.runtime.limits import check_memory
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.forest import Forest, count_below
from leafbound.trees.routing import NO_LEAF, sum_leaves
from leafbound.trees.sample import Queries
from leafbound.weights.weights import Weights

_MEMBERS_PER_CALL = 1 << 22
_MEMBERS_WORTH_A_THREAD = 200_000
_FEW = 64
_LIGHT = 1e-7
_WIDE = 8


class LeafTable:
    """The mean over the trees of the values at a new query's leaves. It needs no training rows.

    With sample weights the answer is a ratio, and its denominator rides along as one more column of the `table`.
    """

    def __init__(self, weights: Weights, table: Floats, limits: Floats) -> None:
        self.weights, self.table, self.limits, self.width = weights, table, limits, limits.shape[1]

    def __call__(self, queries: Queries, then: Callable[[Floats, Floats], Floats] = lambda means, X: means) -> Floats:
        """The means, (queries, k), or what `then` makes of them and the queries, block by block."""
        if len(queries.X) <= _FEW:
            return then(self._block(queries), queries.X)
        return self.weights.by_block(queries, lambda block, _: then(self._block(block), block.X))

    def _block(self, queries: Queries) -> Floats:
        return self._ratio(self._sums(queries))

    def _sums(self, queries: Queries) -> Floats:
        return sum_leaves(self.weights.forest, self.weights.sample.columns, queries, self.table)

    def _ratio(self, sums: Floats) -> Floats:
        means = np.empty((len(sums), self.width))
        _divide(sums, self.limits, means)
        return means


class Average(LeafTable):
    """Σᵢ wᵢ(x) zᵢ as a function of x, for values z of shape (rows, k). It answers training rows too, out of bag."""

    def __init__(self, weights: Weights, values: Floats) -> None:
        weight = weights.sample.weight
        self.values = read_only(values if weight is None else np.column_stack([values * weight[:, None], weight]))
        limits = np.array([values.min(axis=0), values.max(axis=0)])
        super().__init__(weights, leaf_means(weights.forest, self.values), limits)

    def at_leaves(self, queries: Queries, leaves: Ints) -> Floats:
        """The same, for queries whose leaves are known."""
        sums = np.zeros((queries.size, self.table.shape[1] + 1))
        own = self.weights.own_rows(queries)
        _sum_without_own_rows(self.weights.forest, self.values, self.table, leaves, own, sums)
        # Taking out a query's own rows may leave none, or too few digits of far lighter ones. Add those up afresh.
        if (afresh := np.flatnonzero((own[:, 1] > 0) & (sums[:, self.width] <= _LIGHT * sums[:, -1]))).size:
            values = self.values if self.weights.sample.weight is None else self.values[:, :-1] / self.values[:, -1:]
            sums[afresh] = 1
            sums[afresh, : self.width] = self.weights.collect(queries.take(afresh), lambda p: p.as_matrix() @ values)
        return self._ratio(sums)

    def _block(self, queries: Queries) -> Floats:
        sums = self._sums(queries)
        if queries.rows is None or not (always_drawn := np.flatnonzero(sums[:, -1] == 0)).size:
            return self._ratio(sums)
        sums[always_drawn] = 1
        answers, rest = self._ratio(sums), queries.take(always_drawn)
        answers[always_drawn] = self.at_leaves(rest, self.weights.leaves(rest))
        return answers


def leaf_means(forest: Forest, values: Floats) -> Floats:
    """The mean of `values` over each leaf's estimation rows: (leaves, k)."""
    leaves = len(forest.member_bounds) - 1
    job = f"A table of {values.shape[1]:,} means in each of {leaves:,} leaves"
    check_memory(8 * leaves * values.shape[1], job, "Lower n_estimators, or raise min_samples_leaf.")
    table, values = np.empty((leaves, values.shape[1])), read_only(values)
    per_member = leaves / len(forest.members)
    run_all(
        lambda block: _leaf_means(forest, values, block.start, table[block]),
        blocks(leaves, int(_MEMBERS_PER_CALL * per_member), int(_MEMBERS_WORTH_A_THREAD * per_member) + 1),
    )
    return table


@kernel
def _leaf_means(forest: Forest, values: Floats, first: int, table: Floats) -> None:
    for leaf in range(len(table)):
        members = forest.members[forest.member_bounds[first + leaf] : forest.member_bounds[first + leaf + 1]]
        if values.shape[1] >= _WIDE:
            _add_rows(values, members, table[leaf])
            continue
        for k in range(values.shape[1]):
            # Measured from one of its own values, a constant leaf's mean is exact.
            base, total = values[members[0], k], 0.0
            for i in range(len(members)):
                total += values[members[i], k] - base
            table[leaf, k] = base + total / len(members)


@step
def _add_rows(values: Floats, members: Rows, mean: Floats) -> None:
    """The same means a whole row at a time, which suits many columns."""
    base = values[members[0]]
    for k in range(len(mean)):
        mean[k] = 0.0
    for i in range(1, len(members)):
        row = values[members[i]]
        for k in range(len(mean)):
            mean[k] += row[k] - base[k]
    for k in range(len(mean)):
        mean[k] = base[k] + mean[k] / len(members)


@kernel
def _sum_without_own_rows(forest: Forest, values: Floats, table: Floats, leaves: Ints, own: Ints, sums: Floats) -> None:
    width = table.shape[1]
    for query in range(len(leaves)):
        for leaf in leaves[query]:
            if leaf == NO_LEAF:
                continue
            first = stop = 0
            occupancy = 1
            if own[query, 1] > 0:
                start, end = forest.member_bounds[leaf], forest.member_bounds[leaf + 1]
                first = start + count_below(forest.members[start:end], own[query, 0])
                stop = start + count_below(forest.members[start:end], own[query, 1])
                occupancy = end - start
            if stop - first == occupancy:
                continue
            for k in range(width):
                mean = table[leaf, k]
                for i in range(first, stop):
                    mean -= values[forest.members[i], k] / occupancy
                sums[query, k] += mean
            sums[query, width] += 1 - (stop - first) / occupancy


@kernel
def _divide(sums: Floats, limits: Floats, means: Floats) -> None:
    """The column after the values is the sum of the sample weights or, without them, the count of trees.

    Rounding must not move the mean of a constant, or lift a probability past one, so means keep within `limits`.
    """
    width = means.shape[1]
    for query in range(len(sums)):
        for k in range(width):
            means[query, k] = min(max(sums[query, k] / sums[query, width], limits[0, k]), limits[1, k])
