"""The local sums of several parts at once, block by block."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from leafbound.learners.forest import ForestPart
from leafbound.learners.part import Gauge, Part
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.sample import Queries
from leafbound.uncertainty.extrapolation import Extrapolation
from leafbound.uncertainty.forward import Clock
from leafbound.weights.batches import Gathered
from leafbound.weights.sums import LocalSums

_CELLS_PER_BLOCK, _FEW_QUERIES = 6144, 512


class Gauges:
    """With an `extrapolation`, the first part's sums also hold the bias of leaving the data."""

    def __init__(self, parts: Collection[Part], extrapolation: Extrapolation | None = None) -> None:
        self._gauges, self._extrapolation = {part: part.gauge() for part in parts}, extrapolation

    def __call__(self, queries: Queries) -> list[LocalSums]:
        if not self._extrapolation:
            return [gauge(queries) for gauge in self._gauges.values()]
        clock = self._extrapolation.clock
        is_late = clock and clock.is_later(queries.X).any()
        first, *others = (
            _steadied(clock, g, queries) if clock and is_late else g(queries) for g in self._gauges.values()
        )
        return [first._replace(bias=self._extrapolation(queries.X)), *others]

    def collect(self, queries: Queries, function: Callable[[list[LocalSums]], Any]) -> Any:
        """The arrays that `function` makes of the sums, with one block's sums in memory for each thread."""
        if forest := next((part for part in self._gauges if isinstance(part, ForestPart)), None):
            return forest.weights.by_block(queries, lambda block, _: function(self(block)))
        gathered, outputs = Gathered(queries.size), next(iter(self._gauges)).sample.y.shape[1]
        tasks = blocks(queries.size, _CELLS_PER_BLOCK // outputs, _FEW_QUERIES)
        run_all(lambda rows: gathered.store(rows, function(self(queries.take(rows)))), tasks)
        return gathered.whole


def _steadied(clock: Clock, gauge: Gauge, queries: Queries) -> LocalSums:
    stacked = clock.steadied(lambda some: np.stack(np.broadcast_arrays(*gauge(some)), axis=1), queries)
    return LocalSums(*stacked.swapaxes(0, 1))
