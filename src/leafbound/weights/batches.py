"""Answers many queries in blocks, on threads, in bounded memory.

A large forest does not fit in cache. Queries that lie near one another visit the same few nodes and leaves of
every tree, so blocks are formed in the order of the first tree's leaves. No answer depends on its block.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from leafbound.runtime.arrays import Ints
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.forest import Forest
from leafbound.trees.routing import by_first_tree
from leafbound.trees.sample import Queries, Sample

Result = TypeVar("Result")

# Blocks are laid out for this many threads whatever the real number, so that sums over them round alike.
NOMINAL_THREADS = 4
_ORDERED_AT_A_TIME = 1 << 17
_LEAVES_PER_BLOCK, _QUERIES_PER_BLOCK = 1 << 18, 2048
_MOST_CELLS, _CELLS_PER_OUTPUT = 1 << 21, 128
_STEPS_WORTH_A_THREAD = 8000


def each_block(
    forest: Forest, sample: Sample, queries: Queries, function: Callable[[Queries, Ints], Result], is_light: bool
) -> list[Result]:
    """`function(block, where)` for blocks that cover the queries. `where` is the block's place among them.

    Each block reads the whole forest. So if the function `is_light` on memory, a large forest gets large blocks.
    """
    largest, columns = min(_LEAVES_PER_BLOCK // forest.tree_count + 1, _QUERIES_PER_BLOCK), sample.columns
    if is_light:
        cells = max(forest.tree_count, queries.X.shape[1], _CELLS_PER_OUTPUT * sample.y.shape[1])
        largest = max(largest, min(len(forest.splits) // forest.tree_count // 2, _MOST_CELLS // cells))
    smallest = _STEPS_WORTH_A_THREAD // forest.tree_count + 1
    results = []
    for start in range(0, queries.size, _ORDERED_AT_A_TIME):
        order = by_first_tree(forest, columns, queries.X[start : start + _ORDERED_AT_A_TIME])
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
