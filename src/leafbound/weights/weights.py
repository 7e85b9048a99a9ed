"""The forest's weights, from which every answer follows.

For a query x, αᵢ is the mean over trees of 1{row i is in x's leaf} / N, with N the leaf's occupancy. With
sample weights v, the weights are wᵢ = vᵢαᵢ / Σⱼ vⱼαⱼ.

A training row is answered by the trees that did not draw it. If every tree drew it, it is answered by
those that it did not help to grow, and its own unit is left out of their leaves.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from leafbound.runtime.arrays import Floats, Int32s, Ints, Rows, read_only
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.runtime.kernels import kernel, step
from leafbound.runtime.limits import check_memory
from leafbound.runtime.prefetch import prefetch
from leafbound.trees.forest import Forest
from leafbound.trees.routing import NO_LEAF, find_leaves
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.batches import Gathered, each_block

Result = TypeVar("Result")

# Non-zero weights that one thread holds at a time.
_ENTRIES_PER_BLOCK = 1 << 19
_FEWEST_UNITS_KEPT = 64
_LAST_RESORT = 1024
# The rows, summed over a query's leaves, past which an estimated figure makes do with some of them.
ROW_BUDGET = 4096


class WeightBlock(NamedTuple):
    """The weights of some of the queries. The arrays are reused: copy what must outlive the call."""

    where: Ints  # their places among all the queries
    queries: Queries
    leaves: Ints  # (queries, trees)
    bounds: Ints  # query q owns entries [q] to [q + 1]
    rows: Rows  # rows of the sample, in no order
    weights: Floats
    kept: Floats  # (queries,): the share of the sample that was looked at; 1 unless thinned
    spare: Floats  # (rows of the sample,): zeros that a kernel may use, if it leaves them zero

    def as_matrix(self) -> sparse.csr_array:
        """(queries, rows of the sample), sharing the block's memory."""
        arrays = (self.weights, self.rows.view(np.int32), self.bounds.astype(np.int32))
        return sparse.csr_array(arrays, shape=(self.queries.size, len(self.spare)))


class _Scratch(NamedTuple):
    dense: Floats  # (rows,), zero between queries
    rows: Rows
    weights: Floats


@dataclass(frozen=True, eq=False)
class Weights(Recomputes):
    forest: Forest
    sample: Sample
    leading_units: int | None = None  # if given, every query is thinned to these units

    def thinned_alike(self, budget: int, fewest_units: int) -> "Weights":
        """These weights with one thinning for all queries, so that their weights can be combined."""
        occupancy, units = self.forest.occupancy.astype(float), self.sample.unit_count
        typical = self.forest.tree_count * (occupancy @ occupancy) / occupancy.sum()
        return replace(self, leading_units=int(min(max(units * budget / typical, fewest_units), units)))

    def leaves(self, queries: Queries) -> Ints:
        """The leaves that answer each query, with `NO_LEAF` for a tree that does not: (queries, trees)."""
        leaves = find_leaves(self.forest, self.sample.columns, queries)
        if queries.rows is not None and (always_drawn := np.flatnonzero(leaves.max(axis=1) == NO_LEAF)).size:
            grew = self.forest.structure_half == self.sample.unit[queries.rows[always_drawn], None] % 2
            grew &= ~grew.all(axis=1, keepdims=True)
            found = find_leaves(self.forest, self.sample.columns, Queries(queries.X[always_drawn]))
            leaves[always_drawn] = np.where(grew, NO_LEAF, found)
        return leaves

    def own_rows(self, queries: Queries) -> Ints:
        """The range of rows that each query must not use: (queries, 2)."""
        own = np.zeros((queries.size, 2), np.int64)
        if queries.rows is not None:
            known = queries.rows >= 0
            own[known] = self.sample.unit_bounds[self.sample.unit[queries.rows[known], None] + np.arange(2)]
        return own

    def by_block(self, queries: Queries, function: Callable[[Queries, Ints], Any]) -> Any:
        """`each_block`, for a function that gives an array, or several, with one row for each query.

        A block keeps its routes for all the sums that are asked of it, and is not divided again.
        """
        if queries.routes is not None:
            return function(queries, np.arange(queries.size))
        gathered = Gathered(queries.size)

        def store(block: Queries, where: Ints) -> None:
            gathered.store(where, function(block._replace(routes={}), where))

        each_block(self.forest, self.sample, queries, store, is_light=True)
        return gathered.whole

    def reduce(
        self, queries: Queries, function: Callable[[WeightBlock], Result], budget: int | None = None
    ) -> list[Result]:
        """Apply `function` to the weights of the queries, block by block in no set order.

        A query whose leaves hold more than `budget` rows in all is thinned to about that many: it keeps
        the weights of the sample's leading units, which are a random choice, and scales them to sum to one.
        """
        mine = threading.local()
        size = self.sample.size
        weight = read_only(np.empty(0) if self.sample.weight is None else self.sample.weight)

        def reduce_block(part: Queries, where: Ints) -> list[Result]:
            if not hasattr(mine, "scratch"):
                room = _ENTRIES_PER_BLOCK + size + 1
                mine.scratch = _Scratch(np.zeros(size), np.empty(room, np.uint32), np.empty(room))
            scratch = mine.scratch
            leaves, own = self.leaves(part), self.own_rows(part)
            stops = self._thinning(leaves, budget)
            results, start = [], 0
            while start < part.size:
                bounds = np.zeros(part.size - start + 1, np.int64)
                count = _gather(self.forest, weight, leaves[start:], own[start:], stops[start:], scratch, bounds)
                here, entries = slice(start, start + count), bounds[count]
                block = WeightBlock(
                    where=where[here],
                    queries=part.take(here),
                    leaves=leaves[here],
                    bounds=bounds[: count + 1],
                    rows=scratch.rows[:entries],
                    weights=scratch.weights[:entries],
                    kept=stops[here] / size,
                    spare=scratch.dense,
                )
                results.append(function(block))
                start += count
            return results

        return list(chain(*each_block(self.forest, self.sample, queries, reduce_block, is_light=False)))

    def collect(self, queries: Queries, function: Callable[[WeightBlock], Any], budget: int | None = None) -> Any:
        """`reduce`, for a function that gives an array, or several, with one row for each query."""
        gathered = Gathered(queries.size)
        self.reduce(queries, lambda block: gathered.store(block.where, function(block)), budget)
        return gathered.whole

    def matrix(self, queries: Queries) -> sparse.csr_array:
        """The weights as (queries, rows of the user's table)."""
        probe = queries.take(slice(None, None, max(queries.size // 32, 1)))
        entries = sum(self.reduce(probe, lambda block: len(block.rows))) / probe.size * queries.size
        check_memory(24 * entries, f"A matrix of {entries:,.0f} weights", "Ask for fewer queries at a time.")
        origin: Int32s = self.sample.origin.astype(np.int32)

        def as_matrix(block: WeightBlock) -> tuple[sparse.csr_array, Ints]:
            arrays = (block.weights.copy(), origin[block.rows], block.bounds.astype(np.int32))
            matrix = sparse.csr_array(arrays, shape=(block.queries.size, self.sample.table_size))
            matrix.sort_indices()
            return matrix, block.where

        parts, places = zip(*self.reduce(queries, as_matrix), strict=True)
        stacked = sparse.vstack(parts, format="csr")
        del parts
        return stacked[np.argsort(np.concatenate(places))]

    @cached_property
    def _occupancy(self) -> Int32s:
        """Each leaf's occupancy, then a zero for `NO_LEAF`."""
        return np.append(self.forest.occupancy.astype(np.int32), np.int32(0))

    def _thinning(self, leaves: Ints, budget: int | None) -> Ints:
        """For each query, the first row of the sample that it ignores."""
        if budget is None:
            return np.full(len(leaves), self.sample.unit_bounds[self.leading_units or -1])
        units = self.sample.unit_count
        share = budget / np.maximum(self._occupancy[leaves].sum(axis=1), 1)
        kept = np.minimum(np.maximum(np.ceil(share * units), _FEWEST_UNITS_KEPT), units)
        return self.sample.unit_bounds[kept.astype(np.int64)]


@kernel
def _gather(
    forest: Forest, weight: Floats, leaves: Ints, own: Ints, stops: Ints, scratch: _Scratch, bounds: Ints
) -> int:
    """Write the weights of as many queries as fit, and return their number."""
    for query in range(len(leaves)):
        rows, weights = scratch.rows[bounds[query] :], scratch.weights[bounds[query] :]
        count = _spread(forest, leaves[query], own[query], stops[query], scratch.dense, rows)
        if count == 0 and stops[query] < len(scratch.dense):
            stops[query] = len(scratch.dense)
            count = _spread(forest, leaves[query], own[query], stops[query], scratch.dense, rows)
        if count == 0:  # The query's leaves hold only its own unit, so a random choice of other rows count alike.
            for row in range(min(len(scratch.dense), _LAST_RESORT + own[query, 1] - own[query, 0])):
                if not own[query, 0] <= row < own[query, 1]:
                    rows[count], scratch.dense[row] = row, 1.0
                    count += 1
        total = 0.0
        for i in range(count):
            weights[i] = scratch.dense[rows[i]] * (weight[rows[i]] if len(weight) else 1.0)
            scratch.dense[rows[i]] = 0.0
            total += weights[i]
        for i in range(count):
            weights[i] /= total
        bounds[query + 1] = bounds[query] + count
        if bounds[query + 1] > _ENTRIES_PER_BLOCK:
            return query + 1
    return len(leaves)


@step
def _spread(forest: Forest, leaves: Ints, own: Ints, stop: int, dense: Floats, rows: Rows) -> int:
    """Add 1/N to `dense` for each row of each leaf, list the distinct rows, and return their number."""
    count = np.uint64(0)
    first_own, own_count = own[0], np.uint64(own[1] - own[0])
    for leaf in leaves:  # Leaves lie far apart in memory, and the loop below would wait for each in turn.
        if leaf != NO_LEAF:
            prefetch(forest.members, 4 * forest.member_bounds[leaf])
            prefetch(forest.members, 4 * forest.member_bounds[leaf] + 64)
    for leaf in leaves:
        if leaf == NO_LEAF:
            continue
        start, end = forest.member_bounds[leaf], forest.member_bounds[leaf + 1]
        share = 1 / (end - start)
        for i in range(np.uint64(start), np.uint64(end)):
            row = forest.members[i]
            if row >= stop:
                break
            if np.uint64(row - first_own) >= own_count:
                rows[count] = row
                count += np.uint64(dense[row] == 0)
                dense[row] += share
    return int(np.int64(count))


@step
def spaced_members(forest: Forest, leaves: Ints, own: Ints, rows: Rows, shares: Floats) -> int:
    """List the rows of each leaf with their 1/N, as many as fit in `rows`, and return their number.

    A leaf past its share of the room gives evenly spaced rows, from a start of its own. Thinning all leaves
    to the same rows, as a sum of squares needs, would leave too few distinct responses to show a tail.
    """
    count, most = np.uint64(0), len(rows) // len(leaves)
    for tree in range(len(leaves)):
        if leaves[tree] == NO_LEAF:
            continue
        start, stop = forest.member_bounds[leaves[tree]], forest.member_bounds[leaves[tree] + 1]
        stride = 1 if stop - start <= most else (stop - start + most - 1) // most
        share = stride / (stop - start)
        place = start + tree * stride // len(leaves) if stride > 1 else start
        while place < stop:
            row = forest.members[np.uint64(place)]
            place += stride
            if not own[0] <= row < own[1]:
                rows[count], shares[count] = row, share
                count += np.uint64(1)
    return int(np.int64(count))
