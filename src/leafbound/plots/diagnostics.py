"""The report's drawings of a fit."""

from collections.abc import Callable, Sequence

import numpy as np

from leafbound.plots.canvas import ACCENT, FAINT, MUTED, Axes, add_legend, axes_or_new, log_across, name_axes, name_rows
from leafbound.runtime.arrays import Bools, Floats, Ints

_MOST_INTERVALS = 300


def draw_error_terms(bias: Floats, sd: Floats, basis: str, ax: Axes | None) -> Axes:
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


def draw_leaves(occupancy: Floats, diameter: Floats, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    _draw_cloud(ax, diameter, occupancy)
    ax.set_ylim(0, _reach(occupancy))
    name_axes(ax, "diameter (width of the leaf)", "occupancy (rows in the leaf)")
    return ax


def _draw_cloud(ax: Axes, x: Floats, y: Floats) -> None:
    opacity = float(np.clip(8 / np.sqrt(len(x)), 0.25, 0.9))
    ax.plot(x, y, "o", color=ACCENT, markersize=3.5, markeredgewidth=0, alpha=opacity, clip_on=False, in_layout=False)


def _reach(values: Floats) -> float:
    return 1.12 * float(np.max(values, where=np.isfinite(values), initial=0)) or 1.0


def draw_risk_curve(leaf_size: Ints, rmse: Floats, used: int, own_rmse: float, quantity: str, ax: Axes | None) -> Axes:
    """The plain forest's curve, and the fitted model as a point at its own leaf size and error."""
    ax = axes_or_new(ax)
    ax.plot(leaf_size, rmse, color=MUTED, marker="o", markersize=2.5, label="plain forest")
    ax.plot(used, own_rmse, "o", color=ACCENT, markersize=8, label="this model")
    log_across(ax)
    ax.set_ylim(0, 1.1 * np.max([*rmse, own_rmse]) or 1)
    name_axes(ax, "leaf size (rows)", quantity)
    ax.legend(frameon=False, loc="lower right")
    return ax


def draw_scale_curve(multiple: Floats, bias: Floats, sd: Floats, ax: Axes | None) -> Axes:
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


def draw_calibration(
    prediction: Floats, response: Floats, std_error: Floats, predicted: str, observed: str, ax: Axes | None
) -> Axes:
    """Each bin with two standard errors either side, and the line on which the bins should lie."""
    ax = axes_or_new(ax)
    ax.errorbar(prediction, response, 2 * std_error, fmt="o", color=ACCENT, markersize=4.5, elinewidth=1.2)
    ends = (*ax.get_xlim(), *ax.get_ylim())
    limits = (min(ends), max(ends))
    ax.plot(limits, limits, color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
    ax.set(xlim=limits, ylim=limits)
    name_axes(ax, predicted, observed)
    return ax


def draw_bars(
    labels: Sequence[str],
    values: Floats,
    stressed: Bools,
    spell: Callable[[float], str],
    quantity: str,
    subject: str,
    ax: Axes | None,
) -> Axes:
    """Bars from the top down, each with its value spelled out at its end."""
    ax = axes_or_new(ax)
    bars = ax.barh(range(len(values)), values, height=0.62, color=[ACCENT if s else FAINT for s in stressed])
    ax.bar_label(bars, [spell(value) for value in values], padding=4)
    name_rows(ax, labels)
    ax.set(xlim=(0, 1.25 * values.max() or 1), xticks=[])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    name_axes(ax, quantity, subject)
    return ax


def draw_intervals(estimate: Floats, bands: dict[str, tuple[Floats, Floats]], quantity: str, ax: Axes | None) -> Axes:
    """Rows in the order of their estimates, under one or two bands, the wider first. An open side is left out."""
    ax, order = axes_or_new(ax), np.argsort(estimate, kind="stable")[:: -(-len(estimate) // _MOST_INTERVALS)]
    places, handles = np.arange(len(order)), []
    for colour, ends in zip([FAINT, ACCENT][-len(bands) :], bands.values(), strict=True):
        lower, upper = (np.where(np.isfinite(end), end, estimate)[order] for end in ends)
        handles.append(ax.vlines(places, lower, upper, color=colour, alpha=0.6, linewidth=min(200 / len(order), 6)))
    ax.plot(places, estimate[order], "o", color=ACCENT, markersize=np.clip(100 / len(order), 1.5, 5))
    add_legend(ax, handles, list(bands))
    ax.set_xticks([])
    name_axes(ax, "rows, from the lowest to the highest", quantity)
    return ax


def draw_moves(labels: Sequence[str], moves: Floats, quantity: str, ax: Axes | None) -> Axes:
    """Signed bars from the top down."""
    ax = axes_or_new(ax)
    ax.barh(range(len(moves)), moves, height=0.62, color=[ACCENT if move > 0 else MUTED for move in moves])
    ax.axvline(0, color=MUTED, linewidth=0.8)
    name_rows(ax, labels)
    name_axes(ax, quantity, "")
    return ax
