"""Finds where the response jumps. Random cuts suit a smooth trend, which they average, but they would blur a step."""

from leafbound.constants.boosted import RoundPlan
from leafbound.learners.boosted.coding import NO_CUT, Singles
from leafbound.learners.boosted.workspace import ChainSpace, CodedRows
from leafbound.runtime.arrays import Floats
from leafbound.runtime.kernels import step

# A jump is measured over about this part of the codes on the cut's shorter side.
_NEAR = 8


@step
def find_jump(
    table: CodedRows,
    work: ChainSpace,
    plan: RoundPlan,
    residual: Singles,
    curvature: Singles,
    column: int,
    dispersion: float,
) -> int:
    """The root's best cut in this column, if the residuals jump there, or else `NO_CUT`.

    Across a step, the rows near the cut differ as much as the two whole sides do. Across a trend they differ far less.
    """
    end = table.top[column] + 1
    _accumulate(table, work, residual, curvature, column)
    best, highest = 0, 0.0
    for cut in range(1, end):
        difference, precision = _contrast(work.running, 0, cut, end)
        if difference * difference * precision > highest:
            best, highest = cut, difference * difference * precision
    reach = min(best, end - best) // _NEAR + 1
    if best == 0:
        return NO_CUT
    whole, _ = _contrast(work.running, 0, best, end)
    near, precision = _contrast(work.running, best - reach, best, best + reach)
    return best - 1 if near / whole > plan.abrupt and near * near * precision > plan.sharp * dispersion else NO_CUT


@step
def _accumulate(table: CodedRows, work: ChainSpace, residual: Singles, curvature: Singles, column: int) -> None:
    """Set `work.running[c]` to the residual and curvature of the root's rows whose code is below c."""
    running, codes = work.running, table.codes[column]
    for code in range(table.top[column] + 2):
        running[code, 0] = running[code, 1] = 0.0
    for row in work.rows[: work.spans[0, 1]]:
        running[codes[row] + 1, 0] += residual[row]
        running[codes[row] + 1, 1] += curvature[row]
    total = weight = 0.0
    for code in range(table.top[column] + 2):
        total, weight = total + running[code, 0], weight + running[code, 1]
        running[code, 0], running[code, 1] = total, weight


@step
def _contrast(running: Floats, start: int, middle: int, stop: int) -> tuple[float, float]:
    """The difference in mean residual between two adjacent ranges of codes, and its precision. NaN if one is empty."""
    low, high = running[middle, 1] - running[start, 1], running[stop, 1] - running[middle, 1]
    difference = (running[stop, 0] - running[middle, 0]) / high - (running[middle, 0] - running[start, 0]) / low
    return difference, low * high / (low + high)
