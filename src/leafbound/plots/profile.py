"""A profile's curves and their band."""

import numpy as np

from leafbound.plots.canvas import Axes, add_legend, axes_or_new, name_axes, name_rows
from leafbound.runtime.arrays import Floats

_FEW_POINTS = 15
_TIME_UNITS = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s"}


def draw_profile(
    feature: str,
    value: np.ndarray,
    curve: np.ndarray,
    estimate: Floats,
    lower: Floats,
    upper: Floats,
    basis: str,
    ax: Axes | None,
    response: str = "mean response",
) -> Axes:
    """Numbers and dates run across, under a band. Categories run down the side, each with its interval."""
    ax, labels = axes_or_new(ax), list(dict.fromkeys(curve))
    curves, figures = [curve == label for label in labels], np.array([estimate, lower, upper])
    quantity = f"{response}\n({basis} band)"
    if is_categorical(value):
        handles = _draw_levels(ax, value, curves, figures)
        name_axes(ax, quantity, feature)
    else:
        if value.dtype.kind == "m":
            value, unit = _in_largest_unit(value)
            feature = f"{feature} ({unit})"
        handles = _draw_bands(ax, value, curves, figures)
        name_axes(ax, feature, quantity)
    if any(labels):
        add_legend(ax, handles, labels)
    return ax


def is_categorical(value: np.ndarray) -> bool:
    return value.dtype.kind not in "fiumM"


def _draw_bands(ax: Axes, value: np.ndarray, curves: list[np.ndarray], figures: Floats) -> list[object]:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    handles: list[object] = []
    for own in curves:
        points = np.flatnonzero(own)[np.argsort(value[own])]
        x, (estimate, lower, upper) = value[points], figures[:, points]
        (line,) = ax.plot(x, estimate, marker="o" if len(x) <= _FEW_POINTS else "", markersize=3.5)
        ax.fill_between(x, lower, upper, color=line.get_color(), alpha=0.18, linewidth=0 if len(x) > 1 else 6)
        handles.append(line)
    if value.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=5)
    return handles


def _draw_levels(ax: Axes, value: np.ndarray, curves: list[np.ndarray], figures: Floats) -> list[object]:
    rows = {level: row for row, level in enumerate(dict.fromkeys(value.tolist()))}
    position = np.array([rows[level] for level in value.tolist()])
    handles: list[object] = []
    for k, own in enumerate(curves):
        y, (estimate, lower, upper) = position[own] + 0.7 * ((k + 0.5) / len(curves) - 0.5), figures[:, own]
        (dots,) = ax.plot(estimate, y, "o", markersize=4.5)
        ax.hlines(y, lower, upper, color=dots.get_color(), alpha=0.3, linewidth=4)
        handles.append(dots)
    name_rows(ax, ["(missing)" if level is None else level for level in rows])
    return handles


def _in_largest_unit(durations: np.ndarray) -> tuple[Floats, str]:
    """Durations as numbers, in the largest unit of which the longest holds two."""
    counts = {name: durations / np.timedelta64(1, code) for name, code in _TIME_UNITS.items()}  # type: ignore[call-overload]
    unit = next((name for name, count in counts.items() if (np.abs(count) >= 2).any()), "seconds")
    return counts[unit], unit
