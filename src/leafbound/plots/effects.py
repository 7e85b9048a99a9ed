"""Drawings about a treatment's effect."""

from collections.abc import Sequence

import numpy as np

from leafbound.plots.canvas import ACCENT, MUTED, Axes, add_legend, axes_or_new, name_axes, name_rows
from leafbound.runtime.arrays import Floats

_BINS = 25


def draw_estimates(labels: Sequence[object], figures: Floats, quantity: str, ax: Axes | None) -> Axes:
    """`figures` are the estimates, lower limits and upper limits. An infinite limit runs to the edge."""
    ax, rows = axes_or_new(ax), np.arange(len(labels))
    known = np.append(figures[np.isfinite(figures)], 0)
    margin = 0.08 * np.ptp(known) or 1
    edges = known.min() - margin, known.max() + margin
    ax.hlines(rows, *figures[1:].clip(*edges), color=ACCENT, alpha=0.3, linewidth=4)
    ax.plot(figures[0], rows, "o", color=ACCENT, markersize=4.5)
    ax.axvline(0, color=MUTED, linewidth=0.8, linestyle="--")
    ax.set_xlim(edges)
    name_rows(ax, labels)
    name_axes(ax, quantity, "")
    return ax


def draw_targeting(share: Floats, figures: Floats, quantity: str, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    ax.plot(share, figures[0], color=ACCENT)
    ax.fill_between(share, figures[1], figures[2], color=ACCENT, alpha=0.18, linewidth=0)
    ax.axhline(0, color=MUTED, linewidth=0.8, linestyle="--")
    ax.xaxis.set_major_formatter("{x:.0%}")
    name_axes(ax, "share treated, best first", quantity)
    return ax


def draw_histograms(named: dict[str, Floats], quantity: str, ax: Axes | None) -> Axes:
    """Each set of values as shares of itself, on common bins."""
    ax, edges = axes_or_new(ax), np.histogram_bin_edges(np.concatenate(list(named.values())), _BINS)
    colours = [MUTED, *(f"C{k}" for k in range(len(named)))][len(named) == 1 :]
    handles = [
        ax.stairs(np.histogram(values, edges)[0] / len(values), edges, fill=True, alpha=0.45, color=colour)
        for values, colour in zip(named.values(), colours, strict=False)
    ]
    if len(named) > 1:
        add_legend(ax, handles, list(named))
    ax.yaxis.set_major_formatter("{x:.0%}")
    name_axes(ax, quantity, "share of rows")
    return ax


def draw_balance(labels: Sequence[object], before: Floats, after: Floats, ax: Axes | None) -> Axes:
    ax, rows = axes_or_new(ax), np.arange(len(labels))
    handles = [*ax.plot(before, rows, "o", color=MUTED, fillstyle="none"), *ax.plot(after, rows, "o", color=ACCENT)]
    ax.axvspan(-0.1, 0.1, color=MUTED, alpha=0.1, linewidth=0)
    add_legend(ax, handles, ["before", "after"], loc="lower right")
    name_rows(ax, labels)
    name_axes(ax, "imbalance before and after adjustment", "")
    return ax


def draw_confounding(treatment: Floats, curves: dict[str, Floats], ax: Axes | None) -> Axes:
    """The share of the outcome that a confounder must explain, against its share of the treatment."""
    ax = axes_or_new(ax)
    styles = zip(curves.values(), ("-", "--"), strict=True)
    add_legend(ax, [ax.plot(treatment, curve, style, color=ACCENT)[0] for curve, style in styles], list(curves))
    ax.set(xlim=(0, treatment[-1]), ylim=(0, treatment[-1]))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.1%}" if treatment[-1] < 0.1 else "{x:.0%}")
    name_axes(ax, "confounder's share of the treatment", "its share of the outcome")
    return ax
