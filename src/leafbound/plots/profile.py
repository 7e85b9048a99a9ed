"""A profile's curves and their band."""

from typing import TYPE_CHECKING

import numpy as np

from leafbound.runtime.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_profile(
    feature: str,
    value: np.ndarray,
    curve: np.ndarray,
    estimate: Floats,
    lower: Floats,
    upper: Floats,
    basis: str,
    ax: "Axes | None",
) -> "Axes":
    import matplotlib.pyplot as plt

    ax = ax or plt.gca()
    for label in dict.fromkeys(curve):
        own = curve == label
        (line,) = ax.plot(value[own], estimate[own], label=label)
        ax.fill_between(value[own], lower[own], upper[own], color=line.get_color(), alpha=0.2)
    ax.set_xlabel(feature, parse_math=False)
    ax.set_ylabel(f"mean response ({basis} band)")
    return ax
