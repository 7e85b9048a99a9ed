"""Studies whose true effect is known: eight fixed simulations, and random ones."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, softmax

from benchmarks.cases import as_frame
from benchmarks.generated.families import FAMILIES, FOR_FITTING, FOR_REPORTING
from benchmarks.generated.problems import QUERIES, design, log_uniform, standardised

Function = Callable[[np.ndarray], np.ndarray | float]


@dataclass(frozen=True)
class Study:
    """`truth` is the effect at the queries, and `average` its mean over the rows. Several arms add a last axis."""

    X: pd.DataFrame
    y: np.ndarray
    treatment: np.ndarray
    queries: pd.DataFrame
    truth: np.ndarray
    average: Any
    keywords: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """y = baseline + (W − ½) × effect + N(0, 1). Each function takes the features as rows."""

    rows: int
    features: int
    baseline: Function
    propensity: Function
    effect: Function
    normal_features: bool = False

    def draw(self, seed: int) -> Study:
        rng = np.random.default_rng([seed, self.rows, self.features])
        draw = rng.standard_normal if self.normal_features else rng.random
        X, queries = draw((self.rows, self.features)), draw((QUERIES, self.features))
        treated, effect = (rng.random(self.rows) < self.propensity(X.T)).astype(float), self.effect(X.T)
        y = self.baseline(X.T) + (treated - 0.5) * effect + rng.normal(size=self.rows)
        truth = self.effect(queries.T) + np.zeros(QUERIES)
        return Study(as_frame(X), y, treated, as_frame(queries), truth, np.mean(effect))


def _ramps(x: np.ndarray) -> np.ndarray:
    return (1 + expit(20 * (x[:2] - 1 / 3))).prod(axis=0)


def _beta_density(t: np.ndarray) -> np.ndarray:
    return 0.25 + 5 * t * (1 - t) ** 3


def _wave(x: np.ndarray) -> np.ndarray:
    return np.sin(np.pi * x[0] * x[1])


def _arm_means(x: np.ndarray) -> np.ndarray:
    return np.array([x[:3].sum(axis=0), x[3:5].sum(axis=0)]).clip(0)


# Three after Wager and Athey (2018) and Athey, Tibshirani and Wager (2019), and four after Nie and Wager (2021).
EXPERIMENTS = {
    "confounded_null": Experiment(1000, 10, lambda x: 2 * x[0] - 1, lambda x: _beta_density(x[0]), lambda x: 0.0),
    "ramps": Experiment(5000, 6, lambda x: 0.0, lambda x: 0.5, _ramps),
    "confounded_ramps": Experiment(1600, 20, lambda x: 2 * x[2] - 1, lambda x: _beta_density(x[2]), _ramps),
    "hard_nuisance": Experiment(
        2000,
        6,
        baseline=lambda x: _wave(x) + 2 * (x[2] - 0.5) ** 2 + x[3] + x[4] / 2,
        propensity=lambda x: _wave(x).clip(0.1, 0.9),
        effect=lambda x: x[:2].mean(axis=0),
    ),
    "trial": Experiment(
        2000,
        6,
        baseline=lambda x: np.maximum(x[0] + x[1], x[2]).clip(0) + (x[3] + x[4]).clip(0),
        propensity=lambda x: 0.5,
        effect=lambda x: x[0] + np.logaddexp(0, x[1]),
        normal_features=True,
    ),
    "strong_confounding": Experiment(
        2000,
        12,
        baseline=lambda x: 2 * np.logaddexp(0, x[:3].sum(axis=0)),
        propensity=lambda x: expit(-x[1:3].sum(axis=0)),
        effect=lambda x: 1.0,
        normal_features=True,
    ),
    "unrelated_arms": Experiment(
        2000,
        6,
        baseline=lambda x: _arm_means(x).mean(axis=0),
        propensity=lambda x: 1 / (1 + np.exp(-x[:2]).sum(axis=0)),
        effect=lambda x: np.subtract(*_arm_means(x)),
        normal_features=True,
    ),
    "few_treated": Experiment(8000, 10, lambda x: x[0] + 2 * (x[1] > 0.5), lambda x: 0.05, lambda x: 2 * (x[2] > 0.6)),
}


def random_study(number: int, kind: str = "binary", for_fitting: bool = False, is_constant: bool = False) -> Study:
    """`kind` is "binary", "arms", "dose" or "instrument". The same arguments always give the same study."""
    rng = np.random.default_rng([number, len(kind), for_fitting])
    X = design(rng, log_uniform(rng, 400, 8000) + QUERIES, log_uniform(rng, 2, 30))
    Z, rows = standardised(X, by_rank=rng.random() < 0.5).clip(-4, 4), len(X) - QUERIES
    families = sorted({*(FOR_FITTING if for_fitting else FOR_REPORTING)} - {"levels", "none"})

    def function() -> np.ndarray:
        f = FAMILIES[rng.choice(families)](rng, Z) + np.zeros(len(Z))
        return ((f - f.mean()) / (f.std() or 1)).clip(-4, 4)

    def effect() -> np.ndarray:
        spread = np.exp(rng.uniform(np.log(0.15), np.log(1.5))) * (rng.random() < 0.8) * (not is_constant)
        return rng.normal(0, 0.7) + spread * (baseline if rng.random() < 0.2 else function())

    def selection() -> np.ndarray:
        """Who is treated depends partly on what moves the outcome."""
        return rng.uniform(0.3, 1.3) * is_confounded * (rng.choice([-0.7, 0.7]) * baseline + 0.7 * function())

    baseline, is_confounded = function(), rng.random() < 0.7
    effects = np.column_stack([effect() for _ in range(rng.integers(2, 4) if kind == "arms" else 1)])
    treatment, hidden, keywords = _assign(rng, kind, [selection() for _ in effects.T], rows)
    given = (treatment[:, None] == np.arange(1, effects.shape[1] + 1)) if kind == "arms" else treatment[:, None]
    noise = rng.choice([rng.normal(size=len(X)), rng.exponential(size=len(X)) - 1])
    noise *= np.exp(0.5 * np.tanh(Z[:, -1]) * (rng.random() < 0.3))
    y = rng.uniform(0.3, 2.5) * baseline + (given * effects).sum(axis=1) + hidden + noise
    frame, effects = as_frame(X), effects if kind == "arms" else effects[:, 0]
    average = effects[:rows].mean(axis=0)
    return Study(frame[:rows], y[:rows], treatment[:rows], frame[rows:], effects[rows:], average, keywords)


def _assign(rng: Generator, kind: str, scores: list[np.ndarray], rows: int) -> tuple[np.ndarray, Any, dict[str, Any]]:
    """The treatment, what an unmeasured confounder adds to the outcome, and the further arguments of a fit."""
    size = len(scores[0])
    if kind == "dose":
        return scores[0] + rng.uniform(0.4, 1) * rng.choice([rng.normal(size=size), rng.gamma(2, 0.7, size)]), 0, {}
    odds = np.column_stack([np.zeros(size), *scores]) + np.append(0, rng.uniform(-2, 0.5, len(scores)) / len(scores))
    chances = 0.96 * softmax(odds, axis=1) + 0.04 / odds.shape[1]
    arm = (rng.random((size, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    if kind != "instrument":
        return arm, 0, {"control": 0}
    hidden, push = rng.normal(size=size), rng.uniform(1.2, 3) * np.exp(0.3 * np.tanh(scores[0]))
    return (hidden + push * (arm - 0.5) > 0).astype(float), 0.7 * hidden, {"instrument": arm[:rows]}
