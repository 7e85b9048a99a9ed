"""The local sums of several parts at once, block by block."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Part
from leafbound.runtime.threads import blocks, run_all
from leafbound.trees.sample import Queries
from leafbound.uncertainty.extrapolation import Extrapolation
from leafbound.weights.batches import Gathered
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import ROW_BUDGET, WeightBlock

_CELLS_PER_BLOCK, _FEW_QUERIES = 8192, 512


class Gauges:
    """With an `extrapolation`, the first part's sums also hold the bias of leaving the data."""

    def __init__(self, plain: PlainForest, parts: Iterable[Part], extrapolation: Extrapolation | None = None) -> None:
        self._plain, self._extrapolation = plain, extrapolation
        self._gauges = {part: part.gauge() for part in parts}

    def at(self, block: WeightBlock) -> list[LocalSums]:
        return self._sums(block.queries, block)

    def collect(self, queries: Queries, function: Callable[[list[LocalSums]], Any], with_weights: bool = True) -> Any:
        """The arrays that `function` makes of the sums. Without its weights, the plain forest only predicts."""
        if with_weights and self._plain in self._gauges:
            return self._plain.weights.collect(queries, lambda block: function(self.at(block)), ROW_BUDGET)
        gathered, most = Gathered(queries.size), _CELLS_PER_BLOCK // self._plain.sample.y.shape[1]

        def answer(rows: slice) -> None:
            gathered.store(np.arange(rows.start, rows.stop), function(self._sums(queries.take(rows), None)))

        run_all(answer, blocks(queries.size, most, _FEW_QUERIES))
        return gathered.whole

    def __call__(self, queries: Queries) -> list[LocalSums]:
        stacked = self.collect(queries, lambda parts: [np.stack(np.broadcast_arrays(*sums), axis=1) for sums in parts])
        return [LocalSums(*each.swapaxes(0, 1)) for each in stacked]

    def _sums(self, queries: Queries, block: WeightBlock | None) -> list[LocalSums]:
        first, *others = (gauge(queries, block) for gauge in self._gauges.values())
        return [first._replace(bias=self._extrapolation(queries.X)) if self._extrapolation else first, *others]
