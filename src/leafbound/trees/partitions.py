"""The partitions that take settings. Neither looks at the response."""

from dataclasses import dataclass

from leafbound.docstrings import documented
from leafbound.theory.arguments import flag, positive, whole


@documented
@dataclass(frozen=True)
class Grid:
    """Equal boxes. A cell with too few rows is merged with a neighbour.

    Parameters
    ----------
    cells : int, optional
        The number of cells along each feature's domain. By default the fit chooses their size.
    shift : bool, default True
        Whether each tree moves the grid by a random part of a cell, which smooths the forest.

    Examples
    --------
    >>> HonestForestRegressor(20, partition=Grid(cells=4)).fit(X, y).partition_
    'grid'
    """

    cells: int | None = None
    shift: bool = True

    def __post_init__(self) -> None:
        if self.cells is not None:
            object.__setattr__(self, "cells", whole("cells", self.cells))
        flag("shift", self.shift)


@documented
@dataclass(frozen=True)
class Mondrian:
    """Cuts at random times and places, at a rate proportional to the length of a cell's sides.

    Parameters
    ----------
    lifetime : float, optional
        The mean number of cuts that a line across a feature's domain meets. By default the fit chooses it.

    Examples
    --------
    >>> HonestForestRegressor(20, partition=Mondrian(lifetime=5)).fit(X, y).partition_
    'mondrian'
    """

    lifetime: float | None = None

    def __post_init__(self) -> None:
        if self.lifetime is not None:
            object.__setattr__(self, "lifetime", positive("lifetime", self.lifetime))
