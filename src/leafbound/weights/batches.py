"""Answers many queries in blocks, on threads, in bounded memory.

A large forest does not fit in cache. Queries that lie near one another visit the same few nodes and leaves of
every tree, so blocks are formed in the order of the first tree's leaves. No answer depends on its block.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from leafbound.runtime.arrays import Ints
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.columns import Columns
from leafbound.trees.forest import Forest
from leafbound.trees.routing import BLOCK, find_leaves
from leafbound.trees.sample import Queries

Result = TypeVar("Result")

# Blocks are laid out for this many threads whatever the real number, so that sums over them round alike.
NOMINAL_THREADS = 4
_ORDERED_AT_A_TIME = 1 << 17
_FEWEST_TO_ORDER = 1024
_LEAVES_PER_BLOCK, _QUERIES_PER_BLOCK = 1 << 18, 2048
_STEPS_WORTH_A_THREAD = 8000


def each_block(
    forest: Forest, columns: Columns, queries: Queries, function: Callable[[Queries, Ints], Result]
) -> list[Result]:
    """`function(block, where)` for blocks that cover the queries. `where` is the block's place among them."""
    largest = min(_LEAVES_PER_BLOCK // forest.tree_count + 1, _QUERIES_PER_BLOCK)
    smallest = _STEPS_WORTH_A_THREAD // forest.tree_count + 1
    results = []
    for start in range(0, queries.size, _ORDERED_AT_A_TIME):
        order = _by_first_tree(forest, columns, queries.X[start : start + _ORDERED_AT_A_TIME])
        order += start
        places = [order[block] for block in blocks(len(order), largest, smallest, NOMINAL_THREADS)]
        results += run_all(lambda where: function(queries.take(where), where), places)
        del order, places
    return results


class Gathered:
    """An array, or a sequence of them, with one row for each query. Threads fill it in any order."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._arrays: dict[int, np.ndarray] = {}

    def store(self, where: Ints | slice, found: Any) -> None:
        self._is_one = isinstance(found, np.ndarray)
        for k, part in enumerate([found] if self._is_one else found):
            if k not in self._arrays:  # If two threads make one at the same time, both use the first.
                self._arrays.setdefault(k, np.empty((self._size, *part.shape[1:]), part.dtype))
            self._arrays[k][where] = part

    @property
    def whole(self) -> Any:
        return self._arrays[0] if self._is_one else [self._arrays[k] for k in sorted(self._arrays)]


def _by_first_tree(forest: Forest, columns: Columns, X: np.ndarray) -> Ints:
    if len(X) < _FEWEST_TO_ORDER:
        return np.arange(len(X))
    tree = forest.first_trees(1)

    def keys(block: slice) -> np.ndarray:
        leaves = find_leaves(tree, columns, Queries(X[block]))[:, 0]
        return (leaves * (1 << 16) // (len(tree.splits) + 1)).astype(np.uint16)  # NumPy sorts these in linear time.

    return np.argsort(np.concatenate(run_all(keys, blocks(len(X), BLOCK, BLOCK))), kind="stable")
