"""Simulations that trees find hard: f is smooth, and depends on many features or on combinations of them."""

import numpy as np

from benchmarks.cases import Simulation

CIRCUIT_LOW = np.array([50, 25, 0.5, 1.2, 0.25, 50])
CIRCUIT_HIGH = np.array([150, 70, 3, 2.5, 1.2, 300])


def _circuit(X: np.ndarray) -> np.ndarray:
    """The OTL circuit function: a push-pull amplifier's midpoint voltage, from five resistances and a gain."""
    base_1, base_2, feedback, collector_1, collector_2, gain = (CIRCUIT_LOW + (CIRCUIT_HIGH - CIRCUIT_LOW) * X).T
    base_voltage = 12 * base_2 / (base_1 + base_2)
    share = 1 / (1 + feedback / (gain * (collector_2 + 9)))
    return share * (base_voltage + 0.74 * (1 + feedback / collector_1)) + (1 - share) * 11.35


def _many_bends(X: np.ndarray) -> np.ndarray:
    return np.abs(X - np.linspace(0.2, 0.8, X.shape[1])).sum(axis=1)


def _two_indices(X: np.ndarray) -> np.ndarray:
    first, second = X.reshape(-1, 2, 4).sum(axis=2).T
    return 0.5 * second * np.tanh(first)


def _visit_rate(X: np.ndarray) -> np.ndarray:
    a, b, c = X[:, :3].T
    return np.exp(-1.5 + 0.6 * a + 0.4 * b - 0.3 * c**2)


HARD = {
    "circuit": Simulation(400, 6, _circuit, sd=lambda X: 0.01),
    "dense": Simulation(1200, 30, lambda X: X @ np.linspace(-0.5, 0.5, 30), normal_features=True),
    "many_bends": Simulation(3000, 20, _many_bends, sd=lambda X: 0.3),
    "ridge": Simulation(2500, 12, lambda X: np.cos(X[:, :8].sum(axis=1) / 2), lambda X: 0.25, normal_features=True),
    "shell": Simulation(3000, 6, lambda X: np.sin(7 * np.linalg.norm(X - 0.5, axis=1)), sd=lambda X: 0.1),
    "two_indices": Simulation(3000, 8, _two_indices, sd=lambda X: 0.3, normal_features=True),
    "visits": Simulation(8000, 7, _visit_rate, normal_features=True, counts=True),
}
