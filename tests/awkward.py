"""Small forests on tables with ties, categories and missing values, for comparison with the oracle."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from oracle import Oracle

from leafbound import HonestForestRegressor

ROWS = 150
SETTINGS = {
    "plain": {},
    "weighted": {"weighted": True},
    "grouped": {"grouped": True, "min_samples_leaf": 4},
    "every row drawn": {"max_samples": 1.0},
    "every group drawn": {"max_samples": 1.0, "grouped": True, "weighted": True, "min_samples_leaf": 1},
    "one tree": {"n_estimators": 1, "max_samples": 0.9, "min_samples_leaf": 1},
    "two features a node": {"max_features": 2, "min_samples_leaf": 2, "weighted": True},
    "no split": {"min_samples_leaf": 30},
}


class Case(NamedTuple):
    forest: Any
    oracle: Oracle
    y: np.ndarray
    groups: np.ndarray
    queries: pd.DataFrame
    points: list  # the queries, encoded


def table(rng, rows=ROWS):
    X = pd.DataFrame(
        {
            "smooth": rng.normal(size=rows),
            "tied": rng.poisson(1, rows).astype(float),
            "few": rng.choice(list("abc"), rows),
            "gapped": np.where(rng.random(rows) < 0.3, np.nan, rng.random(rows)),
            "many": rng.choice([*"abcdefghijkl", None], rows),
            "constant": 7.0,
            "skewed": rng.lognormal(0, 3, rows),
            "rare": np.where(rng.random(rows) < 0.8, np.nan, rng.integers(2, size=rows)),
            "flag": rng.random(rows) < 0.5,
        }
    )
    signal = X.smooth + X.tied + 2 * (X.few == "b") + 3 * X.gapped.fillna(1.5) + X.many.isin(list("adgj"))
    return X, signal.to_numpy() + rng.normal(size=rows)


def strange_queries(rng):
    queries, _ = table(rng, 40)
    queries.loc[:4, "smooth"] *= 100
    queries.loc[3:8, "few"] = "new"
    queries.loc[7:12, "many"] = "new"
    queries.loc[11:16, ["smooth", "tied"]] = np.nan
    queries.loc[15:20, "gapped"] = [-3, 5, -0.1, 1.1, 0, 1]
    queries.loc[20:22, "constant"] = [6, 8, np.nan]
    queries.loc[23:26, "tied"] = [0.5, 1.5, 2.5, -1]  # on the thresholds themselves
    return queries


@cache
def case(name, seed=0):
    rng = np.random.default_rng([seed, list(SETTINGS).index(name)])
    settings = {"n_estimators": 7, "min_samples_leaf": 3, "random_state": seed} | SETTINGS[name]
    X, y = table(rng)
    weight = rng.exponential(size=ROWS) * (rng.random(ROWS) < 0.85) if settings.pop("weighted", False) else None
    groups = rng.integers(45, size=ROWS) if settings.pop("grouped", False) else np.arange(ROWS)
    forest = HonestForestRegressor(**settings).fit(X, y, sample_weight=weight, groups=groups)
    model, queries = forest.model_, strange_queries(rng)
    return Case(forest, Oracle(model.forest, model.sample), y, groups, queries, model.schema.encode(queries).tolist())
