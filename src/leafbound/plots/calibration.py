"""Binned responses against binned predictions."""

from typing import TYPE_CHECKING

from leafbound.plots.canvas import ACCENT, MUTED, axes_or_new, name_axes
from leafbound.runtime.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_calibration(
    prediction: Floats, response: Floats, std_error: Floats, predicted: str, observed: str, ax: "Axes | None"
) -> "Axes":
    """Each bin with two standard errors either side, and the line on which the bins should lie."""
    ax = axes_or_new(ax)
    ax.errorbar(prediction, response, 2 * std_error, fmt="o", color=ACCENT, markersize=4.5, elinewidth=1.2)
    ends = (*ax.get_xlim(), *ax.get_ylim())
    limits = (min(ends), max(ends))
    ax.plot(limits, limits, color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
    ax.set(xlim=limits, ylim=limits)
    name_axes(ax, predicted, observed)
    return ax
