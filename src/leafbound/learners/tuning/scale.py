"""Chooses a partition and its scale by walking downhill on a risk that pilot trees project."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from leafbound.learners.tuning.pilot import Pilot
from leafbound.trees.grower import Plan

# The walk strides by each of these factors in turn, for as long as a stride gains this share of the risk.
_STRIDES = (4.0, 2.0, 2**0.5)
_WORTH_A_STEP = 1e-3
# A rival partition is tuned only if, at the grid's scale, its risk is within this factor of the grid's.
_CLOSE = 1.1


@dataclass(frozen=True, eq=False)
class Search:
    pilot: Pilot
    risk: Callable[[Plan], float]
    occupancy_is_free: bool

    def tune(self, plan: Plan) -> Plan:
        """The plan at its best scale."""
        return self._tuned(plan, self._first_guess)[0]

    def choose_partition(self, plan: Plan) -> Plan:
        """The best of the grid, Mondrian and median partitions, each at its best scale."""
        best, least, rows = self._tuned(replace(plan, partition="grid"), self._first_guess)
        for partition in ("mondrian", "median"):
            rival = replace(plan, partition=partition)
            if self.risk(self._sized(rival, rows)) < _CLOSE * least:
                rival, risk, _ = self._tuned(rival, rows)
                if risk < least:
                    best, least = rival, risk
        return best

    @property
    def _first_guess(self) -> float:
        return float(self.pilot.grower.sample.size**0.4)

    def _tuned(self, plan: Plan, rows: float) -> tuple[Plan, float, float]:
        """The best plan, its risk, and the rows that its cells were sized for."""
        rows, risk = self._walk(lambda rows: self._sized(plan, rows), rows, _STRIDES)
        sized = self._sized(plan, rows)
        if sized.cell_sides is None:
            return sized, risk, rows
        occupancy, risk = self._walk(lambda m: self._holding(sized, m), sized.occupancy, (2.0,), risk)
        return self._holding(sized, occupancy), risk, rows

    def _sized(self, plan: Plan, rows: float) -> Plan:
        """The plan with about this many rows in a cell. Cells with under a third of that are merged."""
        if plan.partition in ("cart", "median"):
            return self._holding(plan, rows)
        sides = self.pilot.sides_for(plan, self.pilot.grower.estimation_rows(plan) / rows)
        return self._holding(replace(plan, cell_sides=sides), rows / 3)

    def _holding(self, plan: Plan, occupancy: float) -> Plan:
        if not self.occupancy_is_free:
            return plan
        return replace(plan, occupancy=max(round(min(occupancy, self.pilot.grower.estimation_rows(plan))), 1))

    def _walk(
        self, plan_at: Callable[[float], Plan], start: float, strides: tuple[float, ...], risk: float | None = None
    ) -> tuple[float, float]:
        """A local minimum of the risk of `plan_at(value)`, and that risk."""
        known: dict[tuple[int, bytes], float] = {}

        def risk_at(value: float, given: float | None = None) -> float:
            plan = plan_at(value)
            key = plan.occupancy, b"" if plan.cell_sides is None else np.log(plan.cell_sides).astype("f4").tobytes()
            if key not in known:
                known[key] = self.risk(plan) if given is None else given
            return known[key]

        best, least = start, risk_at(start, risk)
        for stride in strides:
            for factor in (stride, 1 / stride):
                while risk_at(best * factor) < least * (1 - _WORTH_A_STEP):
                    best, least = best * factor, risk_at(best * factor)
        return best, least
