"""Families of random regression functions. Each takes a generator and features of about unit scale, and gives f."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import expit, ndtr

Family = Callable[[Generator, np.ndarray], np.ndarray]

_BENDS = (np.sin, np.tanh, np.abs, np.square, lambda z: z, lambda z: np.maximum(z, 0), lambda z: np.cos(2 * z))


def _some(rng: Generator, Z: np.ndarray, fewest: int, most: int) -> np.ndarray:
    """A random choice of the columns, which repeats one only if there are too few."""
    count = rng.integers(fewest, max(min(most, Z.shape[1]), fewest) + 1)
    return Z[:, rng.choice(Z.shape[1], count, replace=count > Z.shape[1])]


def _bend(rng: Generator, z: np.ndarray) -> np.ndarray:
    return _BENDS[rng.integers(len(_BENDS))](rng.uniform(0.6, 1.8) * z + rng.uniform(-1, 1))


def _additive(rng: Generator, Z: np.ndarray) -> np.ndarray:
    return sum(rng.normal() * _bend(rng, z) for z in _some(rng, Z, 1, 15).T)


def _ridge(rng: Generator, Z: np.ndarray) -> np.ndarray:
    chosen = _some(rng, Z, 2, 8)
    indices = chosen @ rng.normal(size=(chosen.shape[1], rng.integers(1, 3)))
    return sum(_bend(rng, index / (index.std() or 1)) for index in indices.T)


def _radial(rng: Generator, Z: np.ndarray) -> np.ndarray:
    chosen = _some(rng, Z, 1, 6)
    radius = np.sqrt(np.mean((chosen - rng.normal(0, 0.5, chosen.shape[1])) ** 2, axis=1))
    return np.cos(rng.uniform(1, 4) * radius) * np.exp(-rng.uniform(0, 1) * radius)


def _interactions(rng: Generator, Z: np.ndarray) -> np.ndarray:
    def product() -> np.ndarray:
        chosen = _some(rng, Z, 3, 6)
        return (np.tanh(chosen) + rng.uniform(0, 1, chosen.shape[1])).prod(axis=1)

    return sum(rng.normal() * product() for _ in range(rng.integers(1, 4)))


def _steps(rng: Generator, Z: np.ndarray) -> np.ndarray:
    return sum(rng.normal() * (z > rng.normal(0, 0.7)) for _ in range(2) for z in _some(rng, Z, 1, 4).T)


def _spikes(rng: Generator, Z: np.ndarray) -> np.ndarray:
    chosen, width = _some(rng, Z, 1, 2), rng.uniform(0.15, 0.5)
    centres = chosen[rng.integers(len(Z), size=rng.integers(1, 6))]
    peaks = (rng.uniform(1, 3) * np.exp(-((chosen - centre) ** 2).sum(axis=1) / width**2) for centre in centres)
    return sum(peaks) + 0.1 * Z[:, 0]


def _dense(rng: Generator, Z: np.ndarray) -> np.ndarray:
    return Z @ (rng.normal(size=Z.shape[1]) / np.arange(1, Z.shape[1] + 1) ** rng.uniform(0, 0.7))


def _physical(rng: Generator, Z: np.ndarray) -> np.ndarray:
    a, b, c, d = 0.3 + 2 * ndtr(_some(rng, Z, 4, 4).T)
    formulas = (
        a * b / (c**2 + d**2),  # an inverse square law
        a * np.exp(-2 * b / c),  # a reaction rate
        a / np.hypot(b, c - 1 / (c * d)),  # the current in a circuit
        a**2 * np.sin(1.3 * b) / c,  # the range of a projectile
        a * b / (c + b) * expit(3 * (d - 1)),  # an enzyme's rate, with a switch
    )
    return formulas[rng.integers(len(formulas))]


def _kernel(rng: Generator, Z: np.ndarray) -> np.ndarray:
    """About a draw from a Gaussian process, by random waves."""
    chosen, waves = _some(rng, Z, 1, 6), 40
    frequencies = rng.uniform(0.4, 1.2) * rng.standard_t(5, (chosen.shape[1], waves)) / chosen.shape[1] ** 0.25
    return np.cos(chosen @ frequencies + rng.uniform(0, 2 * np.pi, waves)) @ rng.normal(size=waves)


def _trees(rng: Generator, Z: np.ndarray) -> np.ndarray:
    chosen = _some(rng, Z, 2, 8)

    def tree(depth: int) -> np.ndarray | float:
        if not depth:
            return rng.normal()
        z = chosen[:, rng.integers(chosen.shape[1])]
        return np.where(z > rng.normal(0, 0.6), tree(depth - 1), tree(depth - 1))

    return sum(tree(rng.integers(2, 5)) for _ in range(rng.integers(1, 5)))


def _levels(rng: Generator, Z: np.ndarray) -> np.ndarray:
    """The first feature is a category, whose levels shift the response, and tilt it a little."""
    level = np.unique(Z[:, 0], return_inverse=True)[1]
    shifts, tilts = rng.normal(size=(2, level.max() + 1))
    return shifts[level] + (0.5 + 0.3 * tilts[level]) * np.tanh(Z[:, -1])


def _regions(rng: Generator, Z: np.ndarray) -> np.ndarray:
    """One value for all the points that are nearest to one centre."""
    chosen = _some(rng, Z, 1, 4)
    centres = chosen[rng.integers(len(Z), size=rng.integers(2, 12))]
    return rng.normal(size=len(centres))[cdist(chosen, centres).argmin(axis=1)]


def _network(rng: Generator, Z: np.ndarray) -> np.ndarray:
    layer = _some(rng, Z, 2, 12)
    for width in rng.integers(3, 24, size=rng.integers(1, 4)):
        mixing = rng.normal(size=(layer.shape[1], width)) * (rng.random((layer.shape[1], width)) < 0.6)
        layer = np.maximum(layer @ mixing / np.sqrt(layer.shape[1] / 3) + rng.normal(0, 0.5, width), 0)
    return layer @ rng.normal(size=layer.shape[1])


def _extremes(rng: Generator, Z: np.ndarray) -> np.ndarray:
    """The weakest link decides, and the strongest helps."""
    chosen = _some(rng, Z, 2, 7)
    shifted = chosen * rng.choice([-1, 1], chosen.shape[1]) + rng.normal(0, 0.4, chosen.shape[1])
    return shifted.min(axis=1) + rng.uniform(0, 0.7) * shifted.max(axis=1)


def _seasons(rng: Generator, Z: np.ndarray) -> np.ndarray:
    """A cycle in one feature that quickens, and whose height follows another."""
    time, height = ndtr(_some(rng, Z, 2, 2).T)
    return (0.5 + height) * np.sin(rng.uniform(6, 40) * time ** rng.uniform(1, 2)) + rng.normal() * time


# Constants may be fitted on the first half. The second is for reporting only.
FOR_FITTING: dict[str, Family] = {
    "additive": _additive,
    "radial": _radial,
    "steps": _steps,
    "dense": _dense,
    "kernel": _kernel,
    "none": lambda _, Z: np.zeros(len(Z)),
    "regions": _regions,
    "network": _network,
}
FOR_REPORTING: dict[str, Family] = {
    "ridge": _ridge,
    "interactions": _interactions,
    "spikes": _spikes,
    "physical": _physical,
    "trees": _trees,
    "levels": _levels,
    "extremes": _extremes,
    "seasons": _seasons,
}
FAMILIES = FOR_FITTING | FOR_REPORTING
