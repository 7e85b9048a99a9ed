"""Response intervals within segments, and the evaluation that shows them."""

import numpy as np
import pandas as pd
import pytest

import leafbound as lb

KINDS = [lb.HonestForestRegressor, lb.BoostedForestRegressor]


def noisy_level(seed, rows, features):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, features))).add_prefix("x")
    X["site"] = rng.choice(["a", "b", "c", "rare"], rows, p=[0.35, 0.3, 0.3, 0.05])
    return X, 3 * X.x0 + np.where(X.site == "rare", 2, 0.5) * rng.normal(size=rows)


def held(model, X, y):
    lower, upper = model.predict_interval(X, 0.9, of="response").T
    return np.asarray((lower <= y) & (y <= upper))


def held_at_ends(kind, X, y, training_rows):
    """Among the lowest and the highest tenth of the predictions for the other rows."""
    model = kind(50, random_state=0).fit(X[:training_rows], y[:training_rows])
    X, y = X[training_rows:], y[training_rows:]
    hits, tenth = held(model, X, y)[np.argsort(model.predict(X))], len(y) // 10
    return hits[:tenth].mean(), hits[-tenth:].mean()


@pytest.mark.parametrize("kind", KINDS)
def test_a_small_noisy_level_among_many_features_is_covered(kind):
    X, y = noisy_level(9, 8000, 25)
    hits = np.mean([held(kind(30, random_state=0).fit(*noisy_level(s, 1500, 25)), X, y) for s in range(3)], axis=0)
    assert 0.86 < hits[X.site == "rare"].mean() < 0.95
    assert 0.88 < hits.mean() < 0.92


@pytest.mark.parametrize("kind", KINDS)
def test_both_ends_of_prices_are_covered(kind):
    ends = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(8000, 5))
        y = np.exp(12 + X @ [0.5, 0.3, 0.2, 0.15, 0] + 0.25 * rng.normal(size=8000))
        ends.append(held_at_ends(kind, X, y, 2000))
    assert np.mean(ends, axis=0) == pytest.approx(0.905, abs=0.035)


@pytest.mark.parametrize("kind", KINDS)
def test_both_ends_are_covered_on_average_where_the_response_often_stops_at_a_limit(kind):
    ends = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(8000, 4))
        y = np.minimum(14 + 2 * X[:, 0] + X[:, 1] + 2 * rng.normal(size=8000), 10)
        ends.append(held_at_ends(kind, X, y, 2500))
    assert np.mean(ends, axis=0).min() > 0.87


def test_a_prediction_that_only_echoes_the_row_left_out_is_no_trend():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4300, 1))
    y = 3 * X[:, 0] + rng.normal(size=4300)
    model = lb.HonestForestRegressor(20, partition=lb.Grid(2, shift=False)).fit(X[:300], y[:300])
    assert held(model, X[300:], y[300:]).mean() > 0.86


@pytest.fixture(scope="module")
def model():
    return lb.HonestForestRegressor(30, random_state=0).fit(*noisy_level(0, 1000, 2))


def test_segments_are_the_evaluations_of_their_rows(model):
    X, y = noisy_level(1, 1200, 2)
    X["region"], weight = np.where(X.x1 < 0.3, "north", np.where(X.x1 < 0.9, "south", None)), np.arange(1200) % 3
    y += 2 * (X.region == "north")
    told = model.evaluate(X, y, 0.9, weight, by="region")
    assert told.segments.segment.tolist() == ["north", "south", "(missing)"]
    for k, rows in enumerate([X.region == "north", X.region == "south", X.region.isna()]):
        own, found = model.evaluate(X[rows], y[rows], 0.9, weight[rows]), told.segments
        assert found.rows[k] == np.count_nonzero(weight[rows])
        assert (found.mse[k], found.coverage[k], found.width[k]) == pytest.approx((own.mse, own.coverage, own.width))
    assert "By 'region', the intervals cover clearly too little in 'north'." in told.verdict
    assert "south" in repr(told)
    assert "too little" not in model.evaluate(*noisy_level(1, 1200, 2), 0.9, by="site").text()


def test_numbers_and_dates_are_cut_and_bad_segments_are_refused(model):
    X, y = noisy_level(1, 500, 2)
    by_number = model.evaluate(X, y, by="x0").segments
    assert by_number.segment.tolist() == ["up to 0.2", "0.2 to 0.4", "0.4 to 0.6", "0.6 to 0.8", "over 0.8"]
    assert by_number.rows[1] == X.x0.between(0.2, 0.4).sum()
    by_date = model.evaluate(X, y, by=pd.date_range("2024-01-01", periods=500)).segments.to_frame()
    assert by_date.rows.tolist() == pytest.approx([100] * 5, abs=30)
    assert by_date.segment[0].startswith("up to 2024-04")
    for by, message in [("sight", "no column of X"), ([1, 2], "one value for each"), (X.site[::-1], "another order")]:
        with pytest.raises(ValueError, match=message):
            model.evaluate(X, y, by=by)


def test_a_classifier_has_segments_too():
    (X, y), (Q, truth) = noisy_level(0, 500, 2), noisy_level(1, 500, 2)
    model = lb.HonestForestClassifier(20, random_state=0).fit(X, y > 1.5)
    found, rare = model.evaluate(Q, truth > 1.5, by="site").segments, Q.site == "rare"
    assert found.accuracy[-1] == pytest.approx(model.score(Q[rare], truth[rare] > 1.5))
    assert found.brier.argmax() == 3
    assert list(found.columns()) == ["segment", "rows", "brier", "accuracy"]
