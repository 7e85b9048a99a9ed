"""Boosting, local linear fits and quantiles beside their peers, and the cost of a certificate."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import leafbound
from benchmarks import COMMON, cases, grf
from benchmarks.markdown import print_table
from benchmarks.shapes import Data, friedman, narrow
from benchmarks.speed.forests import LEAF, matched
from benchmarks.speed.race import Figures, Race
from benchmarks.timing import best

QUANTILES = [0.05, 0.5, 0.95]


def methods(race: Race) -> None:
    for trees in (200, 500):  # Our tuning is a fixed cost, so the ratio depends on the number of trees.
        _beside_grf(race, "Boosted", "BoostedForestRegressor", "boosted_regression_forest", trees)
        _beside_grf(race, "Local linear", "LocalLinearForestRegressor", "ll_regression_forest", trees)
    _quantiles(race)
    _default_boosted(race)


def certified(race: Race) -> None:
    data = narrow(race.rows(100_000), features=4)
    queries = np.random.default_rng(1).random((race.rows(10_000), 4))

    def seconds(**statements: object) -> float:
        forest = leafbound.HonestForestRegressor(**COMMON, **statements)
        forest.fit(data.X[:1000], data.y[:1000]).predict_interval(queries[:100])
        return best(lambda: forest.fit(data.X, data.y).predict_interval(queries))

    # The gradient of Σ sin(6xⱼ) over four features has norm 12 at most.
    times = {
        "estimated": seconds(),
        "certified": seconds(smoothness=leafbound.Holder(12.0), noise=leafbound.Noise(1.0, tails="gaussian")),
    }
    print_table(
        f"Default fit on {len(data.y):,} × 4, then {len(queries):,} intervals",
        ({"Basis": basis, "Seconds": s, "× estimated": s / times["estimated"]} for basis, s in times.items()),
    )


def _beside_grf(race: Race, title: str, ours: str, theirs: str, trees: int) -> None:
    """Both libraries keep their defaults, but for the trees. Each chooses its own number of stages."""
    data, queries = friedman(race.rows(10_000)), friedman(race.rows(10_000), seed=1).X

    def measure(library: str) -> Figures:
        if library == "grf":
            result = grf.fit_predict(theirs, data.X, data.y, queries, num_trees=trees)
            seconds, prediction = result.fit_seconds + result.predict_seconds, result.prediction
        else:
            model = getattr(leafbound, ours)(n_estimators=trees, **COMMON)
            seconds = _warm(lambda d: model.fit(d.X, d.y).predict(queries), data)
            prediction = model.predict(queries)
        return {"Seconds": seconds, "Test MSE": np.mean((prediction - cases.friedman(queries)) ** 2)}

    print_table(
        f"{title}: fit on {len(data.y):,} × 20 and predict as many rows, {trees} trees a forest",
        race.run(["leafbound", "grf"], measure, "Seconds"),
    )


def _quantiles(race: Race) -> None:
    data, queries, trees = friedman(race.rows(20_000)), friedman(race.rows(20_000), seed=1).X, 100

    def measure(library: str) -> Figures:
        if library == "leafbound":
            model = leafbound.HonestForestRegressor(**matched(trees))
            predict = model.predict_quantiles
        else:
            from quantile_forest import RandomForestQuantileRegressor

            model = RandomForestQuantileRegressor(**matched(trees, 0.25))
            predict = model.predict
        fit = _warm(lambda d: model.fit(d.X, d.y), data)
        predict(queries[:100], QUANTILES)
        answer = best(lambda: predict(queries, QUANTILES))
        return {"Fit (s)": fit, "Predict (s)": answer, "Both (s)": fit + answer}

    print_table(
        f"Three quantiles: {len(queries):,} queries, {trees} trees on {len(data.y):,} × 20, leaves of {LEAF}",
        race.run(["leafbound", "quantile-forest"], measure, "Predict (s)", "Both (s)"),
    )


def _default_boosted(race: Race) -> None:
    data = friedman(race.rows(10_000), features=30)

    def measure(library: str) -> Figures:
        model = (RandomForestRegressor if library == "sklearn" else leafbound.BoostedForestRegressor)(**COMMON)
        return {"Seconds": _warm(lambda d: model.fit(d.X, d.y), data)}

    print_table(
        f"Default fit on {len(data.y):,} × 30: boosted forest beside scikit-learn's random forest",
        race.run(["leafbound", "sklearn"], measure, "Seconds"),
    )


def _warm(job: Callable[[Data], Any], data: Data) -> float:
    """Seconds for the job, after a run on a few rows has compiled it."""
    job(Data(data.X[:1000], data.y[:1000]))
    return best(lambda: job(data))
