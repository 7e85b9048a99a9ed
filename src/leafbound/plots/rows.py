"""Clouds with one dot for each row."""

from typing import TYPE_CHECKING

import numpy as np

from leafbound.plots.canvas import ACCENT, MUTED, axes_or_new, name_axes
from leafbound.runtime.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_error_terms(bias: Floats, sd: Floats, basis: str, ax: "Axes | None") -> "Axes":
    """Bias against standard deviation, on equal scales, so that the diagonal parts the rows by their larger term."""
    ax = axes_or_new(ax)
    _draw_cloud(ax, sd, bias)
    limits = (0, max(_reach(sd), _reach(bias)))
    ax.set(xlim=limits, ylim=limits)
    ax.plot(limits, limits, color=MUTED, linewidth=0.8, linestyle="--")
    ax.text(0.03, 0.97, "approximation is larger", transform=ax.transAxes, va="top", color=MUTED)
    ax.text(0.98, 0.05, "sampling is larger", transform=ax.transAxes, ha="right", color=MUTED)
    name_axes(ax, f"sampling error ({basis})", f"approximation error\n({basis})")
    return ax


def draw_leaves(occupancy: Floats, diameter: Floats, ax: "Axes | None") -> "Axes":
    ax = axes_or_new(ax)
    _draw_cloud(ax, diameter, occupancy)
    ax.set_ylim(0, _reach(occupancy))
    name_axes(ax, "diameter (width of the leaf)", "occupancy (rows in the leaf)")
    return ax


def _draw_cloud(ax: "Axes", x: Floats, y: Floats) -> None:
    opacity = float(np.clip(8 / np.sqrt(len(x)), 0.25, 0.9))
    ax.plot(x, y, "o", color=ACCENT, markersize=3.5, markeredgewidth=0, alpha=opacity, clip_on=False, in_layout=False)


def _reach(values: Floats) -> float:
    return 1.12 * float(np.max(values, where=np.isfinite(values), initial=0)) or 1.0
