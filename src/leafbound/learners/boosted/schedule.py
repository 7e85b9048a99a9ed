"""Grows all the chains in step, in stages of deeper and deeper trees, for as long as the held-out deviance falls.

Shallow trees learn main effects from all the rows at once, which leaves the deep ones only the interactions. The
schedule is all that a chain learns from its own fold.
"""

from collections.abc import Sequence

import numpy as np

from leafbound.constants import boosted as constants
from leafbound.constants.boosted import RoundPlan
from leafbound.learners.boosted.chain import Chain
from leafbound.learners.links import Link
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import run_all, tracked

_MOST_FAILED_STAGES = 2
_LEAST_UNEXPLAINED = 1e-9
# With many outputs, trees stay small enough to hold only this many steps.
_MOST_STEPS_PER_TREE = 1 << 12
# Under this many cells of X and y, a round is over before threads have started.
_CELLS_FOR_THREADS = 10_000
# From this many rows on, the chains are few and slow. Half rounds then keep the threads evenly busy.
_MANY_ROWS = 100_000


class Schedule:
    def __init__(self, chains: list[Chain], y: Floats, weight: Floats, link: Link, speed: float = 1.0) -> None:
        """`speed` multiplies the learning rate."""
        self.chains, self._link, self._weight = chains, link, weight
        spread = y.std(axis=0) if link is Link.IDENTITY else np.ones(y.shape[1])
        self._unit = np.where(spread > 0, spread, 1.0)  # Numeric outputs count alike, whatever their units.
        self._y = y / self._unit
        self._least_gain = constants.LEAST_GAIN * min(constants.REFERENCE_ROWS / len(y), 1) ** 0.5
        self._window = constants.WINDOW_ROWS
        self._regime = constants.by_size(constants.REGIMES, len(y))
        self._rate = speed * self._regime.rate
        self._is_large = len(y) >= _MANY_ROWS
        self._first = self._lowest = self._deviance()

    def held_out_margin(self) -> Floats:
        """Each row's margin in the chain that holds it out: (rows, outputs)."""
        return np.concatenate([chain.held_out_margin() for chain in self.chains])

    def _deviance(self) -> float:
        def total(rows: slice, margin: Floats) -> float:
            return float((self._weight[rows] * self._link.deviance(self._y[rows], margin / self._unit)).sum())

        if not self._is_large:
            return total(slice(None), self.held_out_margin())
        return sum(run_all(lambda chain: total(chain.fold, chain.held_out_margin()), self.chains))

    def run(self, stages: Sequence[tuple[int, int]], label: str = "") -> None:
        """Boost through the stages that the sample can afford. Each is a depth, and its most rounds."""
        rows, outputs = self._y.shape
        deepest = min(
            max(int(np.log2(rows / constants.ROWS_PER_LEAF)), constants.FREE_DEPTH),
            max(int(np.log2(_MOST_STEPS_PER_TREE / outputs)), 1),
        )
        afforded = {min(depth, deepest): most for depth, most in stages}
        failures, kept = 0, []
        for depth, most in tracked(afforded.items(), len(afforded), label):
            self._window = constants.WINDOW_ROWS
            if failures < _MOST_FAILED_STAGES and self._lowest > 0:
                rounds = self._run_stage(depth, most)
                failures = 0 if rounds else failures + 1
                kept += [depth] * rounds
                if rounds == most and depth >= constants.FREE_DEPTH:
                    self._rate *= constants.CATCH_UP
        overrun = self._regime.overrun if self._link in (Link.IDENTITY, Link.LOG) else 0
        for _ in range(int(overrun * (len(kept) - kept.count(1)))):
            self._add_round(min(kept[-1], constants.OVERRUN_DEPTH))

    def _run_stage(self, depth: int, most: int) -> int:
        """Add rounds until they stop helping, and go back to the best. Returns the number that are kept."""
        patience = self._regime.patience
        lows, kept = [self._lowest], 0
        for rounds in range(1, most + 1):
            self._add_round(depth)
            deviance = self._deviance()
            self._widen(1 - deviance / self._lowest)
            if deviance < self._lowest:
                self._lowest, kept = deviance, rounds
                for chain in self.chains:
                    chain.keep()
            lows.append(self._lowest)
            stalled = rounds >= patience and lows[-1] > lows[-1 - patience] * (1 - self._least_gain * patience)
            if stalled or self._lowest <= 0:
                break
        for chain in self.chains:
            chain.undo()
        return kept

    def _widen(self, gain: float) -> None:
        """The less a round gains, the more rows it takes to tell the good splits from noise."""
        while self._window < constants.WIDEST_WINDOW and self._window * gain < constants.GAIN_IN_WINDOW:
            self._window *= 2

    def _add_round(self, depth: int) -> None:
        unexplained = max(self._lowest / self._first, _LEAST_UNEXPLAINED)
        rate = self._rate / (depth**constants.RATE_BY_DEPTH * unexplained**constants.RATE_BY_SIGNAL)
        window = max(self._window, constants.WINDOW_ROWS_PER_LEAF << depth)
        # Rounded, so that the last digits of the deviance cannot reach the trees.
        rate = round(min(rate, constants.HIGHEST_RATE), 3)
        plan = RoundPlan(int(self._link), depth, rate, window, self._regime.share, self._regime.ridge)
        if self.chains[0].cell_count < _CELLS_FOR_THREADS:
            for chain in self.chains:
                chain.extend(plan, constants.TREES_PER_ROUND)
        else:
            pieces = 2 if self._is_large else 1
            run_all(lambda chain: chain.extend(plan, constants.TREES_PER_ROUND // pieces), self.chains * pieces)
