"""A certified figure is a theorem about what it is said to be about, at awkward queries too."""

import numpy as np
import pandas as pd
import pytest

from leafbound import Holder, HonestForestRegressor, Noise
from leafbound.cluster import ShardedForestRegressor
from leafbound.uncertainty.certified import CertifiedErrors

pytestmark = pytest.mark.filterwarnings("ignore:.*wider than the range", "error::RuntimeWarning")


def fit(X, y, smoothness, max_sd=0.01, weight=None, **settings):
    stated = {"smoothness": smoothness, "noise": Noise(max_sd, "gaussian"), "random_state": 0}
    return HonestForestRegressor(20, **stated | settings).fit(X, y, weight)


def test_a_contrast_of_two_unseen_levels_is_refused():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(400), "kind": rng.choice(["a", "b"], 400)})
    forest = fit(X, X.x, Holder({"x": 1, "kind": 3}))
    first, second = pd.DataFrame({"kind": ["new", "new"], "x": 0.5}), pd.DataFrame({"x": 0.5, "kind": ["other", "new"]})
    for rows in first, first[:1]:
        with pytest.raises(ValueError, match="'kind' holds 'new' in row 0"):
            forest.contrast(rows, second)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_a_profile_holds_the_mean_over_the_whole_table(seed, weighted):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.random(5000), rng.random(5000) < rng.choice([0.5, 0.1, 0.003])])
    y, weight = X[:, 0] + 10 * X[:, 1] + rng.normal(0, 0.01, 5000), rng.exponential(size=5000) if weighted else None
    curve = fit(X, y, Holder([1, 10]), weight=weight, random_state=seed).profile(0)
    truth = curve.value + 10 * np.average(X[:, 1], weights=weight)
    assert ((curve.lower <= truth) & (truth <= curve.upper)).all()
    assert (curve.upper - curve.lower).max() < 0.5


def test_a_first_missing_value_is_certified_only_within_a_stated_domain(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((600, 3)), columns=["stated", "open", "idle"])
    settings = {"domain": {"stated": (-5, 5), "open": (0, None)}, "partition": "median"}
    smoothness, queries = Holder({"stated": 1, "open": 1, "idle": 0}), table[:3].mask(np.eye(3) > 0)
    forest = fit(table, table.stated, smoothness, **settings)
    table.assign(y=table.stated).to_parquet(tmp_path / "t.parquet")
    sharded = ShardedForestRegressor(9, n_shards=2, smoothness=smoothness, noise=Noise(1), random_state=0, **settings)
    for model in (forest, sharded.fit(tmp_path / "t.parquet", "y")):
        found, width = model.localize(queries), np.ptp(model.predict_interval(queries), axis=1)
        assert 20 <= width[0] < 25
        assert width[1] == found.tree_bound[1] == found.leaf_bound[1] == np.inf
        assert width[2] < 5
        assert found.bias_shares[1].tolist() == [0, 1, 0]
        assert np.isfinite(found.prediction).all()
    assert forest.average(queries).upper == np.inf
    assert forest.average(queries, sample_weight=[1, 0, 1]).upper < np.inf
    with pytest.warns(UserWarning, match="unless its column's domain is stated"):
        forest.predict_interval(queries)


@pytest.mark.parametrize("budget", [CertifiedErrors.budget, 16])
@pytest.mark.parametrize(("euclidean", "beta"), [(True, 1), (True, 0.1), (False, 1)])
@pytest.mark.parametrize("scale", [2.0**-565, 2.0**565])
def test_the_certificate_does_not_depend_on_the_size_of_the_features(scale, euclidean, beta, budget, monkeypatch):
    monkeypatch.setattr(CertifiedErrors, "budget", budget)
    X = np.random.default_rng(0).random((600, 2))
    found = []
    for size in (1, scale):
        smoothness = Holder(size**-beta if euclidean else [size**-beta] * 2, beta)
        forest = fit(X * size, X[:, 0], smoothness, partition="median", min_samples_leaf=70)
        local = forest.localize(X[:20] * size)
        found.append([local.approximation, local.tree_bound, local.diameter / (size if euclidean else 1)])
        assert not forest.statement_check_.refuted
    np.testing.assert_allclose(*found, rtol=1e-9)
