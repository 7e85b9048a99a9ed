"""New rows from another source: which features moved, and the recalibration."""

import numpy as np
import pandas as pd
import pytest

import leafbound as lb
from leafbound.results.drift import find_moved


def table(seed, rows, size=1):
    """In groups of `size` rows, which share all but the features x0 to x2."""
    rng, groups = np.random.default_rng(seed), rows // size
    shared = {
        "age": rng.normal(40, 10, groups),
        "gaps": np.where(rng.random(groups) < 0.1, np.nan, rng.random(groups)),
        "site": rng.choice(list("abcd"), groups),
        "name": [f"n{k}" for k in rng.zipf(1.2, groups)],
        "flag": rng.random(groups) < 0.03,
    }
    X = pd.DataFrame(shared).loc[np.arange(rows) // size].reset_index(drop=True)
    X[["x0", "x1", "x2"]] = rng.random((rows, 3))
    return X, 4 * X.x0 + (0.3 + X.x1) * rng.normal(size=rows)


@pytest.fixture
def model():
    return lb.HonestForestRegressor(30, random_state=0).fit(*table(0, 1000))


def test_the_features_that_moved_are_ranked(model):
    X, y = table(1, 600)
    X = X.assign(age=X.age + 15, site=X.site.mask(X.x2 < 0.4, "new"), gaps=X.gaps.mask(X.x2 > 0.8))
    told = model.evaluate(X, y)
    assert [each.feature for each in told.moved] == ["age", "site", "gaps"]
    assert [each.event for each in told.moved[1:]] == ["a rare or new level", "missing"]
    assert told.moved[2].share == pytest.approx(X.gaps.isna().mean())
    assert "'age', 'site', 'gaps'" in told.text()
    assert "No feature has clearly moved" in model.evaluate(*table(1, 600)).text()


@pytest.mark.parametrize(("size", "rows"), [(1, 5), (1, 600), (20, 600)])
def test_rows_from_the_same_source_raise_no_alarm(size, rows):
    fitted = lb.HonestForestRegressor(2, min_samples_leaf=5).fit(*table(0, 1000, size), groups=np.arange(1000) // size)
    schema, sample = fitted.model_.schema, fitted.model_.sample
    alarms = [find_moved(schema, sample, schema.encode(table(seed, rows, size)[0]), None) for seed in range(1, 21)]
    assert sum(map(bool, alarms)) <= 1


def drifted(seed, rows):
    X, y = table(seed, rows)
    return X.assign(x0=1.3 * X.x0), 2 + 2 * y - 4 * X.x0


def test_a_recalibration_restores_coverage_and_is_saved(model, tmp_path):
    X, y = drifted(2, 3000)
    prediction, before = model.predict(X), model.evaluate(X, y, 0.9)
    after = model.recalibrate(*drifted(1, 800)).evaluate(X, y, 0.9)
    assert before.coverage < 0.65
    assert after.coverage == pytest.approx(0.9, abs=0.03)
    assert after.oob_coverage == before.oob_coverage
    quantiles = model.predict_quantiles(X, [0.1, 0.5, 0.9])
    assert (y.to_numpy()[:, None] <= quantiles).mean(axis=0) == pytest.approx([0.1, 0.5, 0.9], abs=0.04)
    np.testing.assert_array_equal(model.predict(X), prediction)

    lb.save(model, tmp_path / "model")
    loaded = lb.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_quantiles(X, [0.1, 0.5, 0.9]), quantiles)
    assert loaded.recalibrate(*drifted(1, 800)).evaluate(X, y, 0.9) == after
    assert loaded.fit(*table(0, 1000)).evaluate(X, y, 0.9) == before


def test_a_recalibration_heeds_weights_and_leaves_a_range_that_no_longer_holds():
    (X, y), (Q, truth) = table(0, 500), table(1, 400)
    model = lb.HonestForestRegressor(20, random_state=0).fit(X, y.round().clip(0, 3))
    weight = np.arange(400) < 200
    limits = model.recalibrate(Q, truth + 50 * ~weight, weight).predict_interval(Q, of="response")
    np.testing.assert_allclose(limits, model.recalibrate(Q[:200], truth[:200]).predict_interval(Q, of="response"))
    assert limits.min() < 0 < 3 < limits.max()
    with pytest.raises(ValueError, match="at least 19 rows"):
        model.recalibrate(Q[:5], truth[:5])
    with pytest.raises(ValueError, match="out of all scale"):
        model.recalibrate(Q, truth * 1e200)


def test_a_model_is_not_recalibrated_on_its_own_training_rows():
    rng = np.random.default_rng(0)
    X, levels = rng.random((400, 2)), rng.integers(3, size=(400, 2))
    model = lb.HonestForestRegressor(10, random_state=0).fit(X[:300], X[:300, 0])
    with pytest.raises(ValueError, match="training rows"):
        model.recalibrate(X, X[:, 0])
    counts = rng.poisson(3.0 * levels[:, 0] + 1)
    model.fit(levels[:300], counts[:300]).recalibrate(levels[300:], counts[300:])
    assert model.model_.recalibration is not None
