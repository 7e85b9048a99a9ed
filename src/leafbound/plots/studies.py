"""Error against the number of rows."""

from collections.abc import Mapping

import numpy as np

from leafbound.plots.canvas import ACCENT, FAINT, MUTED, Axes, axes_or_new, log_across, name_axes
from leafbound.runtime.arrays import Floats, Ints

_DASHES = ("-", "--", ":")


def draw_rates(
    rows: Ints,
    risk: Floats,
    std_error: Floats,
    parts: Mapping[str, Floats],
    bounds: Mapping[str, Floats],
    exponents: Mapping[str, float],
    theory: float,
    ax: Axes | None,
) -> Axes:
    """Log-log curves, each named with its exponent. The theory's slope runs through the middle of the risk."""

    def label(name: str) -> str:
        return name.replace("_", " ") + (f", {exponents[name]:z.2f}" if np.isfinite(exponents[name]) else "")

    ax = axes_or_new(ax)
    for (name, values), dashes in reversed(list(zip(bounds.items(), _DASHES, strict=False))):
        ax.plot(rows, values, dashes, color="C1", label=label(name))
    ax.plot(rows, risk, "o-", color=ACCENT, markersize=4.5, zorder=3, label=label("risk"))
    ax.vlines(rows, risk - 2 * std_error, risk + 2 * std_error, color=ACCENT, linewidth=1.2)
    for (name, values), dashes in zip(parts.items(), _DASHES[1:], strict=True):
        ax.plot(rows, np.where(values > 0, values, np.nan), dashes, color=MUTED, marker=".", label=label(name))
    guide = np.median(risk * rows**theory) * rows**-theory
    ax.plot(rows, guide, color=FAINT, linewidth=5, alpha=0.7, zorder=1, label=f"theory, {theory:.2f}")
    log_across(ax)
    _tick_rows(ax, rows)
    if risk.any():
        ax.set_yscale("log")
    name_axes(ax, "training rows", "mean squared error about f")
    ax.legend(frameon=False, title="exponent", alignment="left", loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def draw_learning_curve(
    rows: Ints, mse: Floats, std_error: Floats, ahead: Ints, projected: Floats, ax: Axes | None
) -> Axes:
    """`projected` holds the estimate and the two ends of its range, at the sizes `ahead`. The first is today's."""
    ax = axes_or_new(ax)
    ax.errorbar(rows, mse, 2 * std_error, fmt="o-", color=ACCENT, markersize=4.5, elinewidth=1.2, label="measured")
    ax.plot([rows[-1], *ahead], [mse[-1], *projected[0]], "--", color=ACCENT, label="estimated")
    ax.fill_between(ahead, *projected[1:], color=ACCENT, alpha=0.18, linewidth=0, label="range of the gain")
    ax.axvline(ahead[0], color=MUTED, linewidth=0.8, linestyle=":", label="this table")
    log_across(ax)
    _tick_rows(ax, np.r_[rows[:-1], ahead])
    ax.set_ylim(bottom=0)
    name_axes(ax, "training rows", "mean squared error\non held-out rows")
    ax.legend(frameon=False)
    return ax


def _tick_rows(ax: Axes, rows: Ints) -> None:
    shown = rows[:: 1 + len(rows) // 8]
    ax.set_xticks(shown, [f"{count:,}" for count in shown])
    ax.set_xticks([], minor=True)
