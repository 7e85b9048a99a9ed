"""Small fitted models of every kind, and the answers that they give.

Run as a script, it writes the fixtures for the current format version: python tests/storage/saved_cases.py
"""

import datetime as dt
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

import leafbound as lb
from leafbound.storage.versions import VERSION

FIXTURES = Path(__file__).parent / "saved"
HOLDER = lb.Holder({"a": 9.0, "b": 9.0, "gaps": 2.0, "kind": 3.0, "day": 0.0, "flag": 1.0})
STATED = {"smoothness": HOLDER, "domain": {"gaps": (-1, 2), "day": (dt.date(2020, 1, 1), np.datetime64("2030-01-01"))}}
CERTIFIED = STATED | {"noise": lb.Noise(0.5, "gaussian")}
CASES = {
    "regressor": (lb.HonestForestRegressor, {}),
    "weighted_groups": (lb.HonestForestRegressor, {"min_samples_leaf": np.int32(3), "max_features": "sqrt"}),
    "outputs": (lb.HonestForestRegressor, {"max_diameter": 2.2, "min_samples_leaf": 2}),
    "median": (lb.HonestForestRegressor, {"partition": "median", "min_samples_leaf": 4}),
    "mondrian": (lb.HonestForestRegressor, {"partition": lb.Mondrian(2.0)}),
    "certified_grid": (lb.HonestForestRegressor, CERTIFIED | {"partition": lb.Grid(3)}),
    "certified_cart": (lb.HonestForestRegressor, CERTIFIED | {"partition": "cart", "min_samples_leaf": 5}),
    "certified_auto": (lb.HonestForestRegressor, CERTIFIED),
    "classifier": (lb.HonestForestClassifier, {}),
    "certified_classifier": (lb.HonestForestClassifier, STATED | {"partition": lb.Grid(2, shift=False)}),
    "local_linear": (lb.LocalLinearForestRegressor, {}),
    "boosted": (lb.BoostedForestRegressor, {}),
    "boosted_rate": (lb.BoostedForestRegressor, {"link": "log"}),
    "boosted_classifier": (lb.BoostedForestClassifier, {}),
}


def table(rows=150, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "a": random.random(rows),
            "b": random.random(rows).round(1),
            "gaps": np.where(random.random(rows) < 0.2, np.nan, random.random(rows)),
            "kind": random.choice(np.array(["p", "q", "r", "s", None]), rows),
            "day": np.datetime64("2024-01-01") + random.integers(0, 40, rows),
            "flag": random.random(rows) < 0.5,
        }
    )


def queries():
    """Rows with a level and a missing number that training lacks. They use no random stream."""
    place = np.arange(12)
    return pd.DataFrame(
        {
            "a": np.where(place == 3, np.nan, place / 11),
            "b": place * 5 % 12 / 11,
            "gaps": np.where(place % 4 == 0, np.nan, place * 7 % 12 / 11),
            "kind": ["p", "q", "r", "s", None, "new"] * 2,
            "day": np.datetime64("2024-01-01") + 3 * place,
            "flag": place % 2 == 0,
        }
    )


def training(name):
    X, random = table(), np.random.default_rng(1)
    y = 4 * X.a + 2 * X.b + X.gaps.isna() + 2 * (X.kind == "q") + 0.1 * random.normal(size=len(X))
    if "classifier" in name:
        return {"X": X, "y": np.array(["low", "mid", "high"])[np.digitize(y, [3, 4.5])]}
    if name == "boosted_rate":
        exposure = random.integers(0, 20, len(X))
        return {"X": X, "y": random.poisson(exposure * np.exp(X.a + (X.b > 0.5) * X.flag)), "exposure": exposure}
    if name == "weighted_groups":
        return {"X": X, "y": y, "sample_weight": random.integers(0, 4, len(X)), "groups": np.arange(len(X)) // 3}
    return {"X": X, "y": np.column_stack([y, X.b]) if name == "outputs" else y}


@cache
def fitted(name):
    estimator, parameters = CASES[name]
    with warnings.catch_warnings(action="ignore"):
        return estimator(8, random_state=0, **parameters).fit(**training(name))


def predictions(model):
    predict = getattr(model, "predict_proba", model.predict)
    return {"prediction": predict(queries()), "out_of_bag": model.oob_prediction_, "leaves": model.apply(queries())}


def write_sharded(folder):
    """The sharded model is a folder, and has no out-of-bag answers."""
    data = training("weighted_groups")
    with TemporaryDirectory() as scratch:
        data["X"].assign(y=data["y"], v=data["sample_weight"], g=data["groups"]).to_parquet(f"{scratch}/t.parquet")
        for name, kind in (("sharded", "ShardedForestRegressor"), ("sharded_boosted", "ShardedBoostedRegressor")):
            model = getattr(lb.cluster, kind)(8, n_shards=2, random_state=0)
            lb.save(model.fit(f"{scratch}/t.parquet", "y", weights="v", groups="g"), folder / name)
            np.savez_compressed(folder / f"{name}.npz", prediction=model.predict(queries()))


def write_listed(folder):
    """As a large forest is written."""
    with patch("leafbound.archive.forests._MOST_MEMBERS_TO_FIND", 0):
        lb.save(fitted("regressor"), folder / "listed.leafbound")
    np.savez_compressed(folder / "listed.npz", **predictions(fitted("regressor")))


def effect_answers(model):
    return {"prediction": model.predict(queries()), "average": model.average_effect().estimate}


def write_effects(folder):
    data, random = training("regressor"), np.random.default_rng(2)
    X, arm, offered = data["X"], random.choice(["control", "p", "q"], 150), random.integers(2, size=150)
    y, dose = data["y"] + 4 * (arm == "p") * (X.b > 0.5), 2 * offered + random.normal(size=150)
    models = {
        "arms": lb.CausalForest(8, random_state=0).fit(X, y, arm),
        "instrument": lb.CausalForest(8, random_state=0).fit(X, y + dose, dose, instrument=offered),
        "certified": lb.CausalForest(8, outcome_bounds=(-1, 15), **STATED).fit(X, y, offered, propensity=0.5),
    }
    with TemporaryDirectory() as scratch:
        X.assign(y=y, w=offered).to_parquet(path := f"{scratch}/t.parquet")
        models["sharded"] = lb.cluster.ShardedCausalForest(8, n_shards=2, random_state=0).fit(path, "y", "w")
    (folder := folder / "effects").mkdir()
    for name, model in models.items():
        lb.save(model, folder / f"{name}.leafbound")
        np.savez_compressed(folder / f"{name}.npz", **effect_answers(model))


def write_fixtures():
    folder = FIXTURES / f"v{VERSION}"
    folder.mkdir(parents=True)  # A released version's files are never written again.
    for name in CASES:
        lb.save(fitted(name), folder / f"{name}.leafbound")
        np.savez_compressed(folder / f"{name}.npz", **predictions(fitted(name)))
    for name in ("local_linear", "boosted"):
        lb.save(fitted(name), folder / f"{name}.served", rows=False)
        np.save(folder / f"{name}.npy", fitted(name).predict_interval(queries(), of="response"))
    write_sharded(folder)
    write_listed(folder)
    write_effects(folder)


if __name__ == "__main__":
    write_fixtures()
