"""Figures as SVG images that the page holds, drawn without pyplot."""

import base64
import io
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from leafbound.plots.canvas import Axes

ACCENT, _INK, _SOFT_INK, _RULE = "#14618f", "#1f2733", "#4b5563", "#aab1bb"
_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": _RULE,
    "axes.formatter.limits": (-4, 6),
    "axes.grid": True,
    "axes.labelcolor": _INK,
    "axes.labelpad": 6,
    "axes.prop_cycle": f"cycler(color=['{ACCENT}'])",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "grid.color": "#eceef1",
    "svg.fonttype": "none",  # The browser sets the text, and has fonts for every script.
    "svg.hashsalt": "leafbound",  # The same model gives the same page.
    "text.color": _INK,
    "xtick.color": _RULE,
    "xtick.labelcolor": _SOFT_INK,
    "ytick.color": _RULE,
    "ytick.labelcolor": _SOFT_INK,
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
# A Matplotlib style holds for the whole process while it is in force.
_STYLE_LOCK = threading.Lock()


class Image(NamedTuple):
    source: str
    description: str


def render(draw: Callable[[Axes], object], description: str, width: float = 4.7, height: float = 3.0) -> Image:
    """Sizes are in inches."""
    from matplotlib import style
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with _STYLE_LOCK, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", bbox_inches="tight", pad_inches=0.03, metadata=_NO_METADATA)
    return Image(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", description)
