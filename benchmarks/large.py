"""Cases of 100,000 to 1,000,000 training rows. A real table trains on all its rows but the queries."""

import numpy as np

from benchmarks.cases import Simulation, Table, friedman

QUERIES = 100_000

# Nine columns remain: the month and day, two scheduled times, the delay at departure, and the carrier and route.
_FLIGHTS_UNUSED = ("year", "dep_time", "arr_time", "air_time", "flight", "tailnum", "hour", "minute", "time_hour")


def _medley(X: np.ndarray) -> np.ndarray:
    """A box, a product, an oblique wave and eight small bends, on fifteen features."""
    box = 2.0 * ((X[:, 0] > 0.5) & (X[:, 1] < 0))
    return box + X[:, 2] * np.tanh(X[:, 3]) + np.sin(X[:, 4:7].sum(axis=1)) + 0.3 * np.abs(X[:, 7:15]).sum(axis=1)


LARGE = {
    "friedman_100k": Simulation(100_000, 20, friedman, queries=QUERIES),
    "flights": Table("nycflights13/flights", "arr_delay", unused=_FLIGHTS_UNUSED, rows=227_346, queries=QUERIES),
    "birthdays": Table("mosaicData/Birthdays", "births", unused=("date",), rows=272_864, queries=QUERIES),
    "medley": Simulation(
        1_000_000, 20, _medley, lambda X: 0.5 + np.abs(X[:, 15]), normal_features=True, queries=QUERIES
    ),
}
