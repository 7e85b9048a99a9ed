"""Error against the scale of the leaves."""

from typing import TYPE_CHECKING

import numpy as np

from leafbound.plots.canvas import ACCENT, MUTED, axes_or_new, log_across, name_axes
from leafbound.runtime.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_risk_curve(
    leaf_size: Ints, rmse: Floats, used: int, own_rmse: float, quantity: str, ax: "Axes | None"
) -> "Axes":
    """The plain forest's curve, and the fitted model as a point at its own leaf size and error."""
    ax = axes_or_new(ax)
    ax.plot(leaf_size, rmse, color=MUTED, marker="o", markersize=2.5, label="plain forest")
    ax.plot(used, own_rmse, "o", color=ACCENT, markersize=8, label="this model")
    log_across(ax)
    ax.set_ylim(0, 1.1 * np.max([*rmse, own_rmse]) or 1)
    name_axes(ax, "leaf size (rows)", quantity)
    ax.legend(frameon=False, loc="lower right")
    return ax


def draw_scale_curve(multiple: Floats, bias: Floats, sd: Floats, ax: "Axes | None") -> "Axes":
    """The two terms of a certificate, and their total, against the volume of the cells."""
    ax = axes_or_new(ax)
    ax.plot(multiple, np.hypot(bias, sd), color=ACCENT, marker="o", markersize=3.5, label="both together")
    ax.plot(multiple, bias, color=MUTED, linestyle="--", label="approximation")
    ax.plot(multiple, sd, color=MUTED, linestyle=":", label="sampling")
    log_across(ax)
    ax.set_ylim(bottom=0)
    name_axes(ax, "volume of a leaf, as a multiple of this model's", "error that a refit would certify\n(projected)")
    ax.legend(frameon=False)
    return ax
