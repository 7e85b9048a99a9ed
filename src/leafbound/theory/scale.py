"""The trade-off R(h) = A·h^(2β) + B/(n·h^d) for cells of side h: its best scale, and the rows it needs.

Powers are taken through logarithms, because h^d underflows in many dimensions while R(h) does not.
"""

import math
import sys
from dataclasses import dataclass

from leafbound.display import Sentence
from leafbound.docstrings import documented
from leafbound.theory.arguments import at_least, positive, whole
from leafbound.theory.per_feature import plain
from leafbound.theory.rates import RiskBound

Feasible = tuple[float | None, float | None] | None

# Slack for rounding to whole numbers, so that 256.00000000000006 rows count as 256.
_ROUNDING = 1e-13


@documented
@dataclass(frozen=True)
class OptimalScale(Sentence):
    """The best cell side for a number of rows.

    Attributes
    ----------
    rows, scale
        n and h.
    approximation, sampling
        The two terms of R(h).
    cells
        1/h if whole cells were asked for. Else None.

    Examples
    --------
    >>> round(rates.optimal_scale(A=4, B=1, n=256, d=2, beta=1).risk, 6)
    0.25
    """

    rows: int
    scale: float
    approximation: float
    sampling: float
    cells: int | None

    @property
    def risk(self) -> float:
        """R(h), the sum of the two terms."""
        return self.approximation + self.sampling

    def __str__(self) -> str:
        cells = "" if self.cells is None else f" ({self.cells:,} cells a side)"
        bound = RiskBound(self.approximation, self.sampling)
        return f"{self.rows:,} rows at scale {self.scale:g}{cells}: {bound}"


@documented
def optimal_scale(
    A: float, B: float, n: int, d: int, beta: float, feasible: Feasible = None, whole_cells: bool = False
) -> OptimalScale:
    """The scale h that minimises R(h) = A·h^(2β) + B/(n·h^d). Unconstrained it is (Bd/(2βAn))^(1/(2β + d)).

    Sampling is then 2β/d times approximation, so the larger term does not say which way to move the scale.

    Returns
    -------
    OptimalScale
        The rows, the scale, and the two terms of the risk there.

    Examples
    --------
    >>> rates.optimal_scale(A=4, B=1, n=256, d=2, beta=1, whole_cells=True).cells
    6
    """
    A, B, d, beta = _constants(A, B, d, beta)
    n = whole("n", n)
    best = _exp((math.log(B * d / (2 * beta)) - math.log(A) - math.log(n)) / (2 * beta + d))
    choices = [
        OptimalScale(
            rows=n,
            scale=h,
            approximation=_power_term(A, h, 2 * beta),
            sampling=_power_term(B / n, h, -d),
            cells=round(1 / h) if whole_cells else None,
        )
        for h in _nearest_allowed(best, feasible, whole_cells)
    ]
    return min(choices, key=lambda choice: choice.risk)


@documented
def rows_needed(
    risk: float, A: float, B: float, d: int, beta: float, feasible: Feasible = None, whole_cells: bool = False
) -> OptimalScale:
    """The fewest estimation rows at which `optimal_scale` reaches `risk`, with that scale.

    At scale h the target takes n = B/(h^d·(risk − A·h^(2β))) rows, which is least where approximation
    takes the share d/(2β + d) of the risk.

    Parameters
    ----------
    risk : float
        The target for R(h).

    Returns
    -------
    OptimalScale
        The rows, the scale, and the two terms of the risk there.

    Examples
    --------
    >>> rates.rows_needed(risk=0.1, A=4, B=1, d=2, beta=1).rows
    1600
    """
    A, B, d, beta = _constants(A, B, d, beta)
    risk = positive("risk", risk)
    best = _exp(math.log(risk / A * d / (2 * beta + d)) / (2 * beta))
    room = {h: risk - _power_term(A, h, 2 * beta) for h in _nearest_allowed(best, feasible, whole_cells)}
    if max(room.values()) <= 0:
        raise ValueError(
            f"No number of rows reaches risk={risk:g}: approximation alone is {risk - max(room.values()):g} "
            "at the smallest feasible scale. Raise risk, or let feasible start lower."
        )
    rows = min(_power_term(B / sampling, h, -d) for h, sampling in room.items() if sampling > 0)
    if math.isinf(rows):
        raise ValueError(f"risk={risk:g} takes more than 1e308 rows. Raise risk, or lower d.")
    return optimal_scale(A, B, max(1, math.ceil(rows * (1 - _ROUNDING))), d, beta, feasible, whole_cells)


def _constants(A: float, B: float, d: int, beta: float) -> tuple[float, float, int, float]:
    return positive("A", A), positive("B", B), whole("d", d), positive("beta", beta)


def _nearest_allowed(best: float, feasible: Feasible, whole_cells: bool) -> list[float]:
    """The allowed scales next to `best`. A cost that falls and then rises is least at one of them."""
    smallest, largest = _feasible_range(feasible)
    h = min(max(best, smallest), largest)
    if not sys.float_info.min <= h < math.inf:
        raise ValueError("The best scale is beyond floating point for this A and beta. Limit it by feasible.")
    if not whole_cells:
        return [h]
    sides = [1 / cells for cells in (math.floor(1 / h), math.ceil(1 / h)) if cells >= 1]
    allowed = [side for side in sides if smallest * (1 - _ROUNDING) <= side <= largest * (1 + _ROUNDING)]
    if not allowed:
        raise ValueError(f"feasible={feasible!r} holds none of 1, 1/2, 1/3, … Widen it, or drop whole_cells.")
    return allowed


def _feasible_range(feasible: Feasible) -> tuple[float, float]:
    ends = (None, None) if feasible is None else plain(feasible)
    if not isinstance(ends, tuple) or len(ends) != 2:
        raise ValueError(f"feasible must be a pair (smallest, largest), got {feasible!r}.")
    smallest = 0.0 if ends[0] is None else at_least("feasible[0]", ends[0], 0)
    largest = math.inf if ends[1] in (None, math.inf) else positive("feasible[1]", ends[1])
    if smallest > largest:
        raise ValueError(f"feasible must give the smallest scale first, got {feasible!r}.")
    return smallest, largest


def _power_term(constant: float, h: float, power: float) -> float:
    return _exp(math.log(constant) + power * math.log(h))


def _exp(x: float) -> float:
    return math.exp(x) if x < math.log(sys.float_info.max) else math.inf
