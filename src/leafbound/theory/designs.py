"""What random rows and partitions of the unit cube [0, 1]^d give for occupancy and diameter.

The facts about a partition hold before the occupancy rule refuses any split.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc

from leafbound.display import Sentence
from leafbound.docstrings import documented
from leafbound.theory.arguments import positive, whole


@documented
@dataclass(frozen=True)
class RandomOccupancy(Sentence):
    """What holds for the occupancy N of cells that were fixed before the rows were drawn.

    Attributes
    ----------
    mean_inverse
        In each cell, E[1{N > 0}/N] is at most this.
    at_least, probability
        With at least this probability, every cell has so many rows.

    Examples
    --------
    >>> round(rates.random_occupancy(1000, 1 / 16, 16).probability, 4)
    0.9935
    """

    mean_inverse: float
    at_least: float
    probability: float

    def __str__(self) -> str:
        # Rounded down, so that a probability short of 1 never prints as 1.
        probability = min(math.floor(self.probability * 1e6), 999_999) / 1e6
        return (
            f"E[1{{N > 0}}/N] ≤ {self.mean_inverse:g}; every cell holds at least {self.at_least:g} rows "
            f"with probability at least {probability:g}"
        )


@documented
@dataclass(frozen=True)
class GridFacts(Sentence):
    """What holds for a grid.

    Attributes
    ----------
    max_diameter, max_cells
        The largest diameter, and number of cells, that it can have.

    Examples
    --------
    >>> rates.grid_facts(4, 2).max_cells
    25
    """

    max_diameter: float
    max_cells: int

    def __str__(self) -> str:
        return f"at most {self.max_cells:,} cells, of diameter at most {self.max_diameter:g}"


@documented
@dataclass(frozen=True)
class MondrianFacts(Sentence):
    """What holds for a Mondrian partition.

    Attributes
    ----------
    expected_cells
        The mean number of cells.
    mean_square_diameter, mean_square_diameter_bound
        E[D²] at one point, and at most anywhere.

    Examples
    --------
    >>> rates.mondrian_facts(2, 2).mean_square_diameter_bound
    3.0
    """

    expected_cells: float
    mean_square_diameter: float
    mean_square_diameter_bound: float

    def __str__(self) -> str:
        return (
            f"{self.expected_cells:g} cells on average; mean square diameter {self.mean_square_diameter:g} "
            f"at the point, and at most {self.mean_square_diameter_bound:g} anywhere"
        )


@documented
@dataclass(frozen=True)
class MedianFacts(Sentence):
    """What holds for a cyclic median partition.

    Attributes
    ----------
    cells, side_sums
        The number of cells, and each feature's side summed over them.

    Examples
    --------
    >>> rates.median_facts(3, 2).side_sums
    (2, 4)
    """

    cells: int
    side_sums: tuple[int, ...]

    def __str__(self) -> str:
        sides = ", ".join(f"{total / self.cells:g}" for total in self.side_sums)
        return f"{self.cells:,} cells, with mean sides {sides}"


@documented
def random_occupancy(n: int, cell_probability: float, cells: int = 1) -> RandomOccupancy:
    """Occupancy when n independent rows fall in each of C `cells` with probability at least p.

    E[1{N > 0}/N] ≤ 2/((n + 1)p), because 1/N ≤ 2/(N + 1). By Chernoff's inequality and a union bound,
    all cells hold np/2 rows with probability at least 1 − C·exp(−np/8).

    Parameters
    ----------
    cell_probability : float
        p, the least chance that a row falls in a given cell.
    cells : int, default 1
        C, the number of cells.

    Returns
    -------
    RandomOccupancy
        Both bounds.

    Examples
    --------
    >>> rates.random_occupancy(n=1000, cell_probability=1 / 16, cells=16).at_least
    31.25
    """
    n, p, cells = whole("n", n), positive("cell_probability", cell_probability), whole("cells", cells)
    if p * cells > 1 and not math.isclose(p * cells, 1):
        raise ValueError(f"cell_probability must be at most 1/cells = {1 / cells:g}, got {p:g}.")
    return RandomOccupancy(
        mean_inverse=2 / ((n + 1) * p), at_least=n * p / 2, probability=max(0.0, 1 - cells * math.exp(-n * p / 8))
    )


@documented
def grid_facts(cells: int, d: int, shift: bool = True) -> GridFacts:
    """A grid of q `cells` a side has diameter at most √d/q, and q^d cells, or (q + 1)^d if shifted.

    Parameters
    ----------
    cells : int
        q, the number of cells along each side.
    shift : bool, default True
        Whether the grid is moved by a random part of a cell.

    Returns
    -------
    GridFacts
        For the unit cube, before occupancy refuses any cut.

    Examples
    --------
    >>> rates.grid_facts(cells=4, d=4).max_diameter
    0.5
    """
    q, d = whole("cells", cells), whole("d", d)
    return GridFacts(max_diameter=math.sqrt(d) / q, max_cells=(q + 1 if shift else q) ** d)


@documented
def mondrian_facts(lifetime: float, d: int, at: ArrayLike = 0.5) -> MondrianFacts:
    """A Mondrian partition of lifetime λ has (1 + λ)^d cells on average, and E[D²] ≤ 6d/λ².

    Parameters
    ----------
    lifetime : float
        λ, the mean number of cuts that a line across the cube meets.
    at : float or array, default 0.5
        The point whose cell's exact E[D²] is given: one number for all coordinates, or one each.

    Returns
    -------
    MondrianFacts
        For the unit cube, before occupancy refuses any cut.

    Examples
    --------
    >>> rates.mondrian_facts(lifetime=3, d=2).expected_cells
    16.0
    """
    lifetime, d = positive("lifetime", lifetime), whole("d", d)
    x = np.asarray(at, dtype=np.float64)
    if x.shape not in ((), (d,)) or not ((x >= 0) & (x <= 1)).all():
        raise ValueError(f"at must be one number or {d}, each between 0 and 1, got {at!r}.")
    # In units of 1/λ the cell reaches min(E, a) each way, for independent standard exponentials E and the
    # room a to the cube's face. E[min(E, a)^k] = k!·P(k, a), where P is the regularised gamma function.
    below, above = lifetime * np.broadcast_to(x, d), lifetime * (1 - x)
    square_sides = 2 * (gammainc(2, below) + gammainc(1, below) * gammainc(1, above) + gammainc(2, above))
    with np.errstate(over="ignore"):
        expected_cells = float(np.power(1 + lifetime, d))
    return MondrianFacts(
        expected_cells=expected_cells,
        mean_square_diameter=float(square_sides.sum()) / lifetime**2,
        mean_square_diameter_bound=6 * d / lifetime**2,
    )


@documented
def median_facts(depth: int, d: int) -> MedianFacts:
    """Cutting the features in turn to depth k, kⱼ times on feature j, makes side j sum to 2^(k − kⱼ).

    Parameters
    ----------
    depth : int
        k, the number of cuts above each leaf.

    Returns
    -------
    MedianFacts
        For the unit cube, before occupancy refuses any cut.

    Examples
    --------
    >>> rates.median_facts(depth=3, d=2).cells
    8
    """
    depth, d = whole("depth", depth, smallest=0), whole("d", d)
    return MedianFacts(cells=2**depth, side_sums=tuple(2 ** (depth - len(range(j, depth, d))) for j in range(d)))
