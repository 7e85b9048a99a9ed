"""A family's function, crossed with a random size, design, noise, grouping, weighting and missing values."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtri
from scipy.stats import rankdata

from benchmarks.cases import TABLES, as_frame
from benchmarks.generated.families import FAMILIES

QUERIES = 1000
ROWS, FEATURES, MOST_CELLS = (50, 50_000), (1, 200), 2_000_000
_REAL_DESIGNS = ("ames", "computers", "deliveries", "diamonds", "gpa")
_NOISES = ("none", "even", "even", "even", "uneven", "skewed", "heavy", "binary", "binary", "counts")


@dataclass(frozen=True)
class Problem:
    """`truth` is E[Y | x] at the queries. `noise` is the mean of Var[Y | x], a new group's effect included."""

    X: pd.DataFrame
    y: np.ndarray
    weight: np.ndarray | None
    groups: np.ndarray | None
    queries: pd.DataFrame
    truth: np.ndarray
    noise: float
    kind_of_noise: str


def generate(family: str, number: int) -> Problem:
    """The same family and number always give the same problem."""
    rng = np.random.default_rng([list(FAMILIES).index(family), number])
    rows = log_uniform(rng, *ROWS)
    X = design(rng, rows + QUERIES, log_uniform(rng, FEATURES[0], min(FEATURES[1], MOST_CELLS // rows)))
    rows, kind = len(X) - QUERIES, str(rng.choice(_NOISES))
    is_grouped = kind in ("even", "uneven", "skewed", "heavy") and rng.random() < 0.3
    groups = np.arange(rows) // rng.integers(2, max(min(rows // 20, 12), 3)) if is_grouped else None
    if groups is not None:  # Some features describe the group. Each query is of a new one.
        shared = rng.random(X.shape[1]) < 0.4
        X[:rows, shared] = X[groups][:, shared]
    if family == "levels":
        X[:, 0] = np.floor(log_uniform(rng, 3, min(rows // 5, 500)) * rng.random(len(X)) ** 2)
    Z = standardised(X, by_rank=rng.random() < 0.5)
    if rng.random() < 0.15:  # A missing cell acts as a middling one, so f is still a function of what is seen.
        gaps = rng.random(X.shape) < rng.uniform(0.02, 0.3)
        gaps[:, 0] &= family != "levels"
        X[gaps], Z[gaps] = np.nan, 0
    f = FAMILIES[family](rng, Z) + np.zeros(len(Z))
    mean, variance, y = _respond(rng, kind, (f - f.mean()) / (f.std() or 1), Z[:, -1], groups)
    frame = as_frame(X).astype({"x0": "category"} if family == "levels" else {})
    weight = rng.lognormal(0, rng.uniform(0.3, 1), rows) if rng.random() < 0.15 else None
    return Problem(frame[:rows], y[:rows], weight, groups, frame[rows:], mean[rows:], variance.mean(), kind)


def log_uniform(rng: Generator, low: int, high: int) -> int:
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def design(rng: Generator, rows: int, features: int) -> np.ndarray:
    """A real table may have fewer rows or features than are asked for."""
    kind = rng.choice(["uniform", "normal", "correlated", "skewed", "real"])
    if kind == "real":
        table = _real_design(str(rng.choice(_REAL_DESIGNS)))
        return table[rng.permutation(len(table))[:rows]][:, rng.permutation(table.shape[1])[:features]]
    if kind == "uniform":
        return rng.random((rows, features))
    X = rng.normal(size=(rows, features))
    if kind == "correlated":
        X += rng.normal(size=(rows, 2)) @ rng.normal(size=(2, features))
    return np.exp(0.7 * X) if kind == "skewed" else X


@cache
def _real_design(name: str) -> np.ndarray:
    return TABLES[name].draw(0).X.select_dtypes("number").dropna().to_numpy(float)


def standardised(X: np.ndarray, by_rank: bool) -> np.ndarray:
    if by_rank:
        return ndtri(rankdata(X, axis=0) / (len(X) + 1))
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def _respond(
    rng: Generator, kind: str, f: np.ndarray, z: np.ndarray, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the variance and a draw of y at each row. `f` has unit variance, and uneven noise follows `z`."""
    if kind == "binary":
        chance = expit(rng.uniform(0.5, 3) * f + rng.uniform(-2, 1))
        return chance, chance * (1 - chance), (rng.random(len(f)) < chance).astype(float)
    if kind == "counts":
        rate = np.exp(rng.uniform(0.3, 1) * f.clip(-4, 4) + rng.uniform(-1.5, 3))
        return rate, rate, rng.poisson(rate).astype(float)
    errors = rng.normal(size=len(f))
    if kind == "skewed":
        errors = rng.exponential(size=len(f)) - 1
    if kind == "heavy":
        errors = rng.standard_t(4, len(f)) / np.sqrt(2)
    if groups is not None:
        errors[: len(groups)] = (errors[: len(groups)] + rng.normal(size=len(groups))[groups]) / np.sqrt(2)
    sd = np.full(len(f), 0.0 if kind == "none" else np.exp(rng.uniform(np.log(0.05), np.log(5))))
    if kind == "uneven":
        sd *= np.exp(0.8 * np.tanh(z))
    return f, sd**2, f + sd * errors
