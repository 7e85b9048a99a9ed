"""An estimator's parameters, checked."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from leafbound.runtime.limits import check_limit
from leafbound.theory.arguments import positive, whole
from leafbound.theory.statements import Holder, Noise
from leafbound.trees.geometry import PARTITIONS
from leafbound.trees.partitions import Grid, Mondrian


@dataclass(frozen=True)
class Settings:
    trees: int
    occupancy: int | None  # None: choose it
    share: float | None  # None: choose it
    feature_share: float
    seed: int
    standardise: bool  # whether the outputs have different units
    partition: str | Grid | Mondrian = "auto"
    max_diameter: float | None = None
    smoothness: Holder | None = None
    noise: Noise | None = None
    domain: Any = None  # as the user gave it


def read_settings(parameters: dict[str, Any], features: int, standardise: bool) -> Settings:
    trees = whole("n_estimators", parameters["n_estimators"])
    check_limit("trees", trees, " in n_estimators")
    share, max_diameter = parameters["max_samples"], parameters.get("max_diameter")
    _check_statements(parameters)
    return Settings(
        trees=trees,
        occupancy=_occupancy(parameters["min_samples_leaf"]),
        share=None if share is None else _share("max_samples", share),
        feature_share=_feature_share(parameters["max_features"], features),
        seed=_seed(parameters["random_state"]),
        standardise=standardise,
        partition=_partition(parameters.get("partition", "auto")),
        max_diameter=None if max_diameter is None else positive("max_diameter", max_diameter),
        smoothness=parameters.get("smoothness"),
        noise=parameters.get("noise"),
        domain=parameters.get("domain"),
    )


def check_n_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, or None or -1 for all cores, got {n_jobs!r}.")


def _check_statements(parameters: dict[str, Any]) -> None:
    smoothness, noise = parameters.get("smoothness"), parameters.get("noise")
    if not isinstance(smoothness, Holder | None):
        raise TypeError(f"smoothness must be a Holder, such as Holder(2.0) for slopes up to 2, got {smoothness!r}.")
    if not isinstance(noise, Noise | None):
        raise TypeError(f"noise must be a Noise, such as Noise(1.0) for a standard deviation up to 1, got {noise!r}.")
    if "noise" in parameters and (smoothness is None) != (noise is None):
        absent = (
            "noise=Noise(max_sd), the largest standard deviation of y at any x"
            if noise is None
            else "smoothness=Holder(L), the steepest slope of E[Y | x]"
        )
        raise ValueError(
            f"A certificate needs both smoothness and noise. Also state {absent}; or state neither, for estimates."
        )


def _partition(value: object) -> str | Grid | Mondrian:
    if isinstance(value, Grid | Mondrian) or (isinstance(value, str) and value in ("auto", *PARTITIONS)):
        return value
    raise ValueError(
        f"partition must be 'auto', 'cart', 'median', 'mondrian', 'grid', a Grid or a Mondrian, got {value!r}."
    )


def _occupancy(value: object) -> int | None:
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"min_samples_leaf must be 'auto' or a number of rows, got {value!r}.")
        return None
    occupancy = whole("min_samples_leaf", value)
    check_limit("rows", occupancy, " in min_samples_leaf")
    return occupancy


def _share(name: str, value: object) -> float:
    share = positive(name, value)
    if share > 1:
        raise ValueError(f"{name} is a share, and must be at most 1, got {value}.")
    return share


def _feature_share(value: object, features: int) -> float:
    if value is None:
        return 1.0
    if isinstance(value, str):
        if value not in ("sqrt", "log2"):
            raise ValueError(f"max_features must be a count, a share, 'sqrt', 'log2' or None, got {value!r}.")
        return max(int(math.sqrt(features) if value == "sqrt" else math.log2(features)), 1) / features
    if isinstance(value, Integral):
        return min(whole("max_features", value) / features, 1.0)
    return _share("max_features", value)


def _seed(random_state: object) -> int:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7))
    if random_state is None:
        return int.from_bytes(np.random.default_rng().bytes(7))
    whole("random_state", random_state, smallest=0)
    return int(random_state)  # type: ignore[call-overload]
