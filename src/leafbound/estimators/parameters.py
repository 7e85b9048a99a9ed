"""The estimators' parameters, and checks on their methods' arguments. A dataclass writes the constructor."""

import reprlib
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from leafbound.results.predictions import Request
from leafbound.runtime.arrays import Floats
from leafbound.theory.arguments import finite
from leafbound.theory.statements import Holder
from leafbound.trees.partitions import Grid, Mondrian


@dataclass(eq=False, repr=False)
class ForestParameters:
    """Those of every estimator."""

    n_estimators: int = 200
    _: KW_ONLY
    min_samples_leaf: int | str = "auto"
    max_samples: float | None = None
    max_features: int | float | str | None = 1.0
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class PartitionParameters:
    """Those of an estimator that can certify."""

    partition: str | Grid | Mondrian = "auto"
    max_diameter: float | None = None
    smoothness: Holder | None = None
    domain: Any = None


def check_level(level: float, side: str = "both", of: str = "mean") -> None:
    if not 0 < finite("level", level) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, got {level}.")
    if side not in ("both", "lower", "upper"):
        raise ValueError(f"side must be 'both', 'lower' or 'upper', got {side!r}.")
    if of not in ("mean", "response"):
        raise ValueError(f"of must be 'mean' or 'response', got {of!r}.")


def read_request(level: float, side: str, quantiles: Any, exceed: Any) -> Request:
    check_level(level, side)
    return Request(level, side, read_levels(quantiles), _read_list("exceed", exceed))


def read_numbers(name: str, values: Any) -> Floats:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or a list of numbers, got {reprlib.repr(values)}.")
    if (faults := np.flatnonzero(~np.isfinite(numbers))).size:
        raise ValueError(f"{name} must be finite, but holds {numbers.flat[faults[0]]} at position {faults[0]}.")
    return numbers.astype(np.float64)


def _read_list(name: str, values: Any) -> Floats:
    numbers = read_numbers(name, values)
    if numbers.ndim > 1:
        raise ValueError(f"{name} must be a number or a flat list of numbers, but has shape {numbers.shape}.")
    return np.atleast_1d(numbers)


def read_levels(quantiles: Any) -> Floats:
    levels = _read_list("quantiles", quantiles)
    if (faults := levels[(levels <= 0) | (levels >= 1)]).size:
        raise ValueError(f"quantiles must be strictly between 0 and 1, such as 0.9, got {faults[0]}.")
    return levels
