import numpy as np
import pandas as pd
import pytest
from awkward import table

from leafbound import HonestForestRegressor


@pytest.fixture(scope="module")
def diagonal():
    """A forest on rows whose height and weight go together, and an ordinary row."""
    rng = np.random.default_rng(0)
    height = rng.random(1000)
    X = pd.DataFrame({"height": height, "weight": height + rng.normal(0, 0.03, 1000), "site": ["a", "b"] * 500})
    forest = HonestForestRegressor(50, random_state=0).fit(X, X.height + X.weight + rng.normal(0, 0.1, 1000))
    return forest, {"height": 0.5, "weight": 0.5, "site": "a"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, ""),
        ({"height": -0.1}, "height is below its training range"),
        ({"weight": 2}, "weight is above its training range"),
        ({"site": "c"}, "site is a level not seen in training"),
        ({"weight": np.nan}, "weight is missing, which it never was in training"),
        ({"height": 0.1, "weight": 0.9}, "far from its neighbours"),
    ],
)
def test_each_kind_of_outsider_is_named(diagonal, change, reason):
    forest, ordinary = diagonal
    local = forest.localize(pd.DataFrame([ordinary | change]))
    assert (local.outside[0], local.outside_reason[0]) == (bool(reason), reason)


@pytest.mark.parametrize("kind", ["uniform", "heavy tails", "wide", "binary", "mixed"])
@pytest.mark.parametrize("signal", [0, 1])
def test_rows_like_the_training_data_are_seldom_far(kind, signal):
    rng = np.random.default_rng(1)
    X = {
        "uniform": rng.random((3000, 2)),
        "heavy tails": rng.standard_t(2, (3000, 5)),
        "wide": rng.normal(size=(3000, 40)),
        "binary": (rng.random((3000, 8)) < 0.2) * 1.0,
        "mixed": table(rng, 3000)[0],
    }[kind]
    y = signal * np.tanh(pd.DataFrame(X).iloc[:, 0].to_numpy()) + rng.normal(0, 0.3, 3000)
    local = HonestForestRegressor(50, min_samples_leaf=10, random_state=0).fit(X[:1500], y[:1500]).localize(X[1500:])
    assert np.mean(local.outside_reason == "far from its neighbours") < 0.01
    assert local.outside.mean() < 0.015 + 2.5 * X.shape[1] / 1500  # A new row sets each record once in n + 1 times.
