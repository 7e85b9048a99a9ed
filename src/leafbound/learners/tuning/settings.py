"""An estimator's parameters, checked."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from leafbound.estimands.estimand import Estimand
from leafbound.runtime.limits import check_limit
from leafbound.theory.arguments import positive, whole
from leafbound.theory.domain import domain_sides
from leafbound.theory.statements import Holder, Noise
from leafbound.trees.geometry import PARTITIONS
from leafbound.trees.partitions import Grid, Mondrian


@dataclass(frozen=True)
class Settings:
    """The parameters that decide a fit, under their own names. Those that mean the same are equal."""

    n_estimators: int
    min_samples_leaf: int | str
    max_samples: float | None
    max_features: float  # as a share
    partition: str | Grid | Mondrian
    max_diameter: float | None
    smoothness: Holder | None
    noise: Noise | None
    domain: Any
    link: str

    @property
    def is_adaptive(self) -> bool:
        """Whether the responses alone decide the cells, and nothing was stated about the features' geometry."""
        return self.partition in ("auto", "cart") and not (self.smoothness or self.max_diameter or self.domain)

    @property
    def occupancy(self) -> int | None:
        """`min_samples_leaf`, or None if the fit is to choose it."""
        return None if isinstance(self.min_samples_leaf, str) else self.min_samples_leaf


def read_settings(parameters: dict[str, Any], features: int, estimand: type[Estimand]) -> Settings:
    """Reading the fields of the result gives the same result."""
    trees = whole("n_estimators", parameters["n_estimators"])
    check_limit("trees", trees, " in n_estimators")
    share, max_diameter = parameters["max_samples"], parameters.get("max_diameter")
    smoothness, domain = parameters.get("smoothness"), parameters.get("domain")
    noise = estimand.noise if estimand.noise and smoothness is not None else parameters.get("noise")
    _check_statements(smoothness, noise)
    return Settings(
        n_estimators=trees,
        min_samples_leaf=_leaf_size(parameters["min_samples_leaf"]),
        max_samples=None if share is None else _share("max_samples", share),
        max_features=_feature_share(parameters["max_features"], features),
        partition=_partition(parameters.get("partition", "auto")),
        max_diameter=None if max_diameter is None else positive("max_diameter", max_diameter),
        smoothness=smoothness,
        noise=noise,
        domain=None if domain is None else domain_sides(domain),
        link=_link(parameters.get("link", "identity")),
    )


def check_n_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, or None or -1 for all cores, got {n_jobs!r}.")


def _check_statements(smoothness: object, noise: object) -> None:
    if not isinstance(smoothness, Holder | None):
        raise TypeError(f"smoothness must be a Holder, such as Holder(2.0) for slopes up to 2, got {smoothness!r}.")
    if not isinstance(noise, Noise | None):
        raise TypeError(f"noise must be a Noise, such as Noise(1.0) for a standard deviation up to 1, got {noise!r}.")
    if (smoothness is None) != (noise is None):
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


def _link(value: object) -> str:
    if isinstance(value, str) and value in ("auto", "identity", "log", "logit"):
        return value
    raise ValueError(f"link must be 'auto', 'identity', 'log' or 'logit', got {value!r}.")


def _leaf_size(value: object) -> int | str:
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"min_samples_leaf must be 'auto' or a number of rows, got {value!r}.")
        return value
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


def read_seed(random_state: object) -> int:
    if random_state is None:  # As in scikit-learn, this follows `np.random.seed`.
        return int.from_bytes(np.random.bytes(7))  # noqa: NPY002
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7))
    whole("random_state", random_state, smallest=0)
    return int(random_state)  # type: ignore[call-overload]


def read_generator(random_state: Any) -> np.random.Generator:
    """NumPy's `default_rng`, except that None means what it does to an estimator."""
    return np.random.default_rng(read_seed(None) if random_state is None else random_state)
