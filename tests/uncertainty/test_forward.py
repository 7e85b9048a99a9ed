"""Tables with a time: the calendar, the forward check, and rows later than the training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import leafbound as lb
from leafbound.features.calendar import CYCLES, cycles_in

pytestmark = pytest.mark.once

KINDS = [lb.HonestForestRegressor, lb.BoostedForestRegressor]


def series(days, seed=0, memory=0.95, wander=1.0):
    """A feature, a week, and noise that wanders."""
    rng, when = np.random.default_rng(seed), pd.date_range("2020-01-01", periods=days)
    X = pd.DataFrame({"when": when, "x": rng.random(days)})
    level = wander * lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=days))
    return X, (2 * X["x"] + 2.0 * (when.day_of_week >= 5) + level + 0.3 * rng.normal(size=days)).to_numpy()


def holds(limits, y):
    return (limits[:, 0] <= y) & (y <= limits[:, 1])


def days_of(when):
    return ((when - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def test_the_cycles_are_those_of_pandas():
    when = pd.Timestamp("1890-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(10**8, size=500), "min")
    np.testing.assert_allclose(CYCLES["hour"](days_of(when)), when.hour + when.minute / 60, atol=1e-3)
    np.testing.assert_array_equal(CYCLES["weekday"](days_of(when)), when.day_of_week)
    np.testing.assert_array_equal(CYCLES["day of the year"](days_of(when)), when.day_of_year - 1)
    assert all(np.isnan(cycle(np.array([np.nan]))) for cycle in CYCLES.values())


@pytest.mark.parametrize(
    ("step", "count", "expected"),
    [
        ("h", 24, []),
        ("h", 400, ["hour", "weekday"]),
        ("D", 300, ["weekday"]),
        ("MS", 40, ["day of the year"]),
        ("YS", 40, []),
    ],
)
def test_a_date_brings_only_the_cycles_that_it_can_teach(step, count, expected):
    assert cycles_in(days_of(pd.date_range("2001-01-01", periods=count, freq=step))) == expected


def test_a_lone_forest_gets_only_the_cycles_that_y_follows():
    X, y = series(900, wander=0)
    trend, noise = np.arange(900.0), np.random.default_rng(0).normal(size=900)
    assert "weekday" in cycles_in(days_of(X["when"]), (y + trend)[:, None])
    assert cycles_in(days_of(X["when"]), noise[:, None]) == []


@pytest.mark.parametrize("kind", KINDS)
def test_the_calendar_carries_forward_and_counts_as_its_date(kind):
    X, y = series(900, wander=0)
    model, later = kind(60, random_state=0).fit(X[:800], y[:800]), X[800:]
    assert np.mean((model.predict(later) - y[800:]) ** 2) < 0.15
    assert model.feature_importances_ == pytest.approx([0.7, 0.3], abs=0.1)
    moves = model.contributions(later)
    np.testing.assert_allclose(moves.baseline + moves.values.sum(axis=1), model.predict(later))
    weekend = model.profile("when", values=pd.to_datetime(["2021-03-05", "2021-03-06"]))
    assert np.diff(weekend.estimate) == pytest.approx(2, abs=0.3)
    assert not model.localize(later.assign(x=0.5)).outside.any()
    assert model.localize(later.assign(x=3.0)).outside.all()


@pytest.mark.parametrize("kind", KINDS)
def test_later_rows_are_covered_and_their_error_is_stated(kind):
    covered, stated, real, out_of_bag = [], [], [], []
    for seed in range(8):
        X, y = series(660, seed)
        model = kind(60, random_state=seed).fit(X[:600], y[:600])
        covered.append(holds(model.predict_interval(X[600:], 0.9, of="response"), y[600:]))
        real.append((model.predict(X[600:]) - y[600:]) ** 2)
        told = model.diagnose()
        stated.append(told.forward_mse)
        out_of_bag.append(told.oob_mse)
    assert 0.83 < np.mean(covered) < 0.98
    assert np.mean(stated) == pytest.approx(np.mean(real), rel=0.5)
    assert np.mean(out_of_bag) < 0.8 * np.mean(real)
    scores = model.evaluate(X[600:], y[600:])
    assert "100% are later" in " ".join(scores.verdict)
    assert "when" not in [each.feature for each in scores.moved]
    assert "forward" in [finding.kind for finding in told.findings]


def test_intervals_widen_with_the_time_ahead_and_leave_the_past_alone():
    X, _ = series(900)
    y = np.random.default_rng(0).normal(size=900).cumsum()
    model = lb.BoostedForestRegressor(random_state=0).fit(X[:600], y[:600])
    past, soon, far = (
        np.ptp(model.predict_interval(X[k : k + 7], of="response"), axis=1).mean() for k in (500, 600, 890)
    )
    assert past < soon < far / 2


def test_a_level_that_never_lasts_is_not_carried_forward(tmp_path):
    X, y = series(1100, memory=0.8)
    y = y + 6 * (np.arange(1100) % 100 >= 90)
    model, later = lb.BoostedForestRegressor(random_state=0).fit(X[:1000], y[:1000]), X[1000:]
    prediction = model.predict(later)
    assert abs(np.mean(prediction - y[1000:])) < 1.5
    assert np.mean(model.predict(X[992:998]) - y[992:998]) > -3
    mixed = X[990:1010]
    np.testing.assert_array_equal(model.predict(mixed)[10:], prediction[:10])
    np.testing.assert_allclose(model.predict_table(mixed).prediction, model.predict(mixed))
    assert holds(model.predict_quantiles(later, [0.05, 0.95]), y[1000:]).mean() > 0.8
    lb.save(model, tmp_path / "model")
    np.testing.assert_array_equal(lb.load(tmp_path / "model").predict_interval(mixed), model.predict_interval(mixed))


def test_a_time_may_be_a_number_or_no_feature_at_all(tmp_path):
    X, y = series(600)
    numbered = X.assign(when=np.arange(600))
    assert lb.HonestForestRegressor(30, random_state=0).fit(numbered, y).diagnose().forward_mse is None
    told = lb.HonestForestRegressor(30, random_state=0).fit(numbered, y, time="when").diagnose()
    assert told.forward_mse > 1.5 * told.oob_mse

    drifting = X["x"] + np.arange(600) ** 2 / 600**2 * 8 + 0.2 * y
    model = lb.HonestForestRegressor(30, random_state=0).fit(X[["x"]][:540], drifting[:540], time=X["when"][:540])
    lb.save(model, tmp_path / "model")
    limits = lb.load(tmp_path / "model").predict_interval(X[["x"]][540:], of="response")
    assert np.ptp(limits, axis=1).mean() > 1.1 * np.ptp(model.predict_interval(of="response"), axis=1).mean()


def test_a_classifier_is_checked_forward():
    X, y = series(900, wander=2)
    model = lb.BoostedForestClassifier(random_state=0).fit(X[:800], y[:800] > 1.5)
    told = model.diagnose()
    assert told.forward_mse > told.oob_mse
    assert np.isfinite(model.predict_interval(X[800:])).all()


@pytest.mark.parametrize(
    ("time", "cause"),
    [("day", "no feature 'day'"), (np.arange(5), "one value for each of its 100 rows"), (["a", "b"] * 50, "no order")],
)
def test_a_wrong_time_is_refused_with_the_cause(time, cause):
    with pytest.raises(ValueError, match=cause):
        lb.HonestForestRegressor().fit(*series(100), time=time)


@pytest.mark.filterwarnings("ignore::leafbound.model.FitWarning")
@pytest.mark.parametrize("days", [[0] * 80, [0, 1] * 40, [*range(40), *[None] * 40], range(80), [*range(79), 80_000]])
def test_awkward_times_give_finite_answers(days):
    X, y = series(80)
    X["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(list(days), "D")
    model = lb.BoostedForestRegressor(20, random_state=0).fit(X, y)
    queries = X[:3].assign(when=pd.to_datetime(["2020-01-01", "2260-01-01", None]))
    assert np.isfinite(model.predict_table(queries, quantiles=[0.5]).to_frame().select_dtypes("number")).all(axis=None)
