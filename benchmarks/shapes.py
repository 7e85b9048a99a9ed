"""Synthetic data for timing: the Friedman case, and shapes that forests find hard."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks import cases
from benchmarks.encoding import as_numbers


@dataclass(frozen=True)
class Data:
    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None = None

    def numbers(self) -> np.ndarray:
        """X in the form that the peers read fastest: complete, numeric, float32."""
        frame = pd.DataFrame(self.X)
        return as_numbers(frame, self.y, frame[:1])[0].astype(np.float32)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path)


def friedman(rows: int, features: int = 20, seed: int = 0) -> Data:
    rng = np.random.default_rng(seed)
    X = rng.random((rows, features), dtype=np.float32)
    return Data(X, cases.friedman(X) + rng.standard_normal(rows))


def narrow(rows: int, features: int = 2) -> Data:
    rng = np.random.default_rng(0)
    X = rng.random((rows, features), dtype=np.float32)
    return Data(X, np.sin(6 * X).sum(axis=1) + rng.standard_normal(rows))


def wide(rows: int) -> Data:
    return friedman(rows, features=2000)


def tied(rows: int) -> Data:
    """Every feature takes four values."""
    data = friedman(rows)
    return replace(data, X=np.floor(4 * data.X))


def levels(rows: int) -> Data:
    """One more column, of 10,000 levels that each shift the response."""
    data, rng = friedman(rows), np.random.default_rng(1)
    codes = rng.integers(10_000, size=rows)
    level = pd.Categorical.from_codes(codes, [f"level {code}" for code in range(10_000)])
    return Data(cases.as_frame(data.X).assign(level=level), data.y + rng.normal(0, 3, 10_000)[codes])


def missing(rows: int) -> Data:
    """Four cells in five are missing."""
    data, rng = friedman(rows), np.random.default_rng(1)
    return replace(data, X=np.where(rng.random(data.X.shape) < 0.8, np.nan, data.X))


def groups(rows: int) -> Data:
    """Groups of three rows share a shift."""
    data, group = friedman(rows), np.arange(rows) // 3
    return Data(data.X, data.y + np.random.default_rng(1).standard_normal(rows)[group], group)


def noise(rows: int) -> Data:
    return replace(friedman(rows), y=np.random.default_rng(1).standard_normal(rows))


# Each shape, with the rows at which it is timed.
SHAPES: dict[str, tuple[Callable[[int], Data], int]] = {
    "narrow": (narrow, 100_000),
    "wide": (wide, 5000),
    "small": (friedman, 1000),
    "tied": (tied, 100_000),
    "levels": (levels, 100_000),
    "missing": (missing, 100_000),
    "groups": (groups, 100_000),
    "noise": (noise, 100_000),
}
