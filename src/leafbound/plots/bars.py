"""Labelled bars."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from leafbound.plots.canvas import ACCENT, FAINT, axes_or_new, name_axes, name_rows
from leafbound.runtime.arrays import Bools, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_bars(
    labels: Sequence[str],
    values: Floats,
    stressed: Bools,
    spell: Callable[[float], str],
    quantity: str,
    subject: str,
    ax: "Axes | None",
) -> "Axes":
    """Bars from the top down, each with its value spelled out at its end."""
    ax = axes_or_new(ax)
    bars = ax.barh(range(len(values)), values, height=0.62, color=[ACCENT if s else FAINT for s in stressed])
    ax.bar_label(bars, [spell(value) for value in values], padding=4)
    name_rows(ax, labels)
    ax.set(xlim=(0, 1.25 * values.max() or 1), xticks=[])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    name_axes(ax, quantity, subject)
    return ax
