"""What all figures share. The accent is the first colour of the caller's Matplotlib style."""

import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any  # Matplotlib is slow to import.

ACCENT, MUTED, FAINT = "C0", "#6b7280", "#c3c9d1"


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def shorten(text: object, width: int) -> str:
    """One line about `width` Latin letters wide. The middle gives way, since names often differ only at the end."""
    line = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs", "Cn") else letter for letter in str(text))
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in line)
    width = width * len(line) // (len(line) + wide) if wide else width
    tail = width // 3
    return line if len(line) <= width else f"{line[: width - tail - 1]}…{line[-tail:]}"


def literal(text: object, width: int = 52) -> str:
    """A label that fits, and that Matplotlib will not read as a formula."""
    return shorten(text, width).replace("$", r"\$")


def name_axes(ax: Axes, across: str, up: str) -> None:
    """Label the axes. A label may have two lines."""
    for axis, label, width in [(ax.xaxis, across, 52), (ax.yaxis, up, 36)]:
        axis.set_label_text("\n".join(literal(line, width) for line in label.split("\n", 1)))


def name_rows(ax: Axes, labels: Sequence[object]) -> None:
    """Label the positions 0, 1, ... from the top down."""
    ax.set_yticks(range(len(labels)), [literal(label, 24) for label in labels])
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[object], loc: Any = "best") -> None:
    # Matplotlib drops an entry whose label starts with an underscore, so the labels are set afterwards.
    legend = ax.legend(handles, ["entry"] * len(handles), frameon=False, loc=loc)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(literal(label, 40))


def log_across(ax: Axes) -> None:
    """A logarithmic x axis, with ticks in plain numbers."""
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)
