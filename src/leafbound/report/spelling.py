"""Numbers and names, as a reader would write them."""

import numpy as np

from leafbound.plots.canvas import shorten
from leafbound.spelling import figure


def rounded(value: float) -> str:
    """Three significant digits."""
    return figure(float(f"{value:.3g}"))


def percent(share: float) -> str:
    """A share that is neither nothing nor all does not round to either."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def beside(value: float, error: float) -> str:
    """A value, down to the second digit of its error."""
    if not 1e-9 < error < 1e9:
        return figure(value)
    return f"{value:z,.{max(1 - int(np.floor(np.log10(error))), 0)}f}"


def quoted(name: object, width: int = 48) -> str:
    """A user's word, set off from the sentence around it."""
    return f"“{shorten(name, width)}”"
