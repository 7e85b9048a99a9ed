"""The simulations to which the constants of the estimated intervals were fitted."""

import numpy as np

from benchmarks.cases import Simulation, friedman


def _additive(X: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * X[:, 0]) + 2 * abs(X[:, 1] - 0.4) + X[:, 2] ** 2 + (X[:, 3] > 0.6) + X[:, 4]


def _branches(X: np.ndarray) -> np.ndarray:
    low = np.where(X[:, 2] > 0.7, -1, np.where(X[:, 3] > 0.5, 1, 0.3))
    return np.where(X[:, 0] > 0.5, 2.0 * (X[:, 1] > 0.3), low)


def _stairs(X: np.ndarray) -> np.ndarray:
    return np.sin(5 * X[:, 0]) * (X[:, 1] > 0.4) + 2 * X[:, 2] * X[:, 3] + np.floor(4 * X[:, 4]) / 2


def _triple(X: np.ndarray) -> np.ndarray:
    return 6 * X[:, :3].prod(axis=1) + 2 * (X[:, 3] > 0.5) * X[:, 4] + 3 * np.abs(X[:, 5] - 0.5)


DEVELOPMENT = {
    "additive": Simulation(5000, 12, _additive, sd=lambda X: 0.5),
    "boxes": Simulation(4000, 8, lambda X: 1.5 * ((X[:, 0] > 0.3) & (X[:, 1] < 0.6)) - (X[:, 2] > 0.8)),
    "branches": Simulation(6000, 10, _branches, sd=lambda X: 0.6),
    "bump": Simulation(3000, 4, lambda X: 4 * np.exp(-12 * ((X[:, :2] - 0.5) ** 2).sum(axis=1))),
    "cone": Simulation(2500, 3, lambda X: 3 * np.linalg.norm(X - 0.5, axis=1), sd=lambda X: 0.7),
    "counts": Simulation(3000, 6, lambda X: np.exp(1.5 * X[:, 0] - X[:, 1] + (X[:, 2] > 0.6)), counts=True),
    "diagonal": Simulation(3000, 3, lambda X: 2 / (1 + np.exp(10 * (X[:, 1] - X[:, 0]))), sd=lambda X: 0.5 + X[:, 0]),
    "exponential": Simulation(2000, 7, lambda X: np.exp(2 * X[:, 0] * X[:, 1])),
    "friedman_noisy": Simulation(1000, 15, friedman, sd=lambda X: 3.0),
    "friedman_quiet": Simulation(4000, 6, friedman, sd=lambda X: 0.3),
    "largest": Simulation(4000, 8, lambda X: X[:, :5].max(axis=1), sd=lambda X: 0.4, normal_features=True),
    "linear": Simulation(1500, 8, lambda X: X[:, :5] @ [3, -2, 1, 1, 0.5]),
    "linear_large": Simulation(12_000, 6, lambda X: X[:, :3] @ [1, -0.5, 0.3], normal_features=True),
    "null": Simulation(800, 12, lambda X: np.zeros(len(X))),
    "product": Simulation(3000, 6, lambda X: X[:, 0] * X[:, 1] + X[:, 2], normal_features=True),
    "ridge": Simulation(8000, 5, lambda X: 2 * np.sin(2 * X[:, :3].sum(axis=1))),
    "saturating": Simulation(
        2500, 6, lambda X: np.tanh(2 * X[:, 0]) + X[:, 1] / 2, lambda X: 0.3 + 0.6 * abs(X[:, 2]), normal_features=True
    ),
    "sines": Simulation(4000, 25, lambda X: np.sin(X[:, :20] * np.arange(2, 22) / 2).sum(axis=1) / 2),
    "small": Simulation(300, 4, lambda X: 3 * X[:, 0] + np.cos(4 * X[:, 1]), sd=lambda X: 0.7),
    "sparse": Simulation(1500, 50, lambda X: 4 * np.maximum(X[:, 0] - 0.5, 0) + np.sin(3 * X[:, 1])),
    "stairs": Simulation(40_000, 10, _stairs),
    "tiny": Simulation(100, 5, lambda X: 3 * X[:, 0] * X[:, 1] + X[:, 2], sd=lambda X: 0.4),
    "triple": Simulation(5000, 8, _triple, sd=lambda X: 0.5),
    "wave": Simulation(1500, 1, lambda X: np.sin(14 * X[:, 0]), sd=lambda X: 0.5),
    "weak": Simulation(6000, 10, lambda X: 0.4 * X[:, 0] + 0.3 * np.sin(5 * X[:, 1])),
}
