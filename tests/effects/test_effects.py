"""The effect at x, for each kind of treatment."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from trials import causal, holds, observational

import leafbound
from leafbound import CausalForest, Holder


def coverage(interval, truth):
    return np.mean((interval[..., 0] <= truth) & (truth <= interval[..., 1]))


@pytest.fixture(scope="module")
def study():
    data = observational(rows=2000)
    return causal(*data), *data


def test_a_step_in_the_effect_is_found_despite_confounding(study):
    model, X, _, _ = study
    Q = observational(1)[0]
    truth = 2.0 * (Q.a.to_numpy() > 0.5)
    assert np.mean((model.predict(Q) - truth) ** 2) < 0.05
    assert coverage(model.predict_interval(Q), truth) > 0.93
    assert np.ptp(model.predict_interval(Q), axis=1).mean() < 1
    assert model.feature_importances_[0] > 0.9
    assert holds(model.profile("a", values=[0.2, 0.8]), np.array([0, 2]))
    np.testing.assert_allclose(model.contributions(Q).prediction, model.predict(Q))
    assert np.corrcoef(model.oob_prediction_, X.a > 0.5)[0, 1] > 0.95


def test_every_way_of_asking_gives_the_same_effect(study):
    model, X, _, _ = study
    table, (effect, rmse), found = model.predict_table(X[:50]), model.predict(X[:50], True), model.localize(X[:50])
    for other in (table.effect, found.prediction, model.predict(X[:50])):
        np.testing.assert_allclose(other, effect, atol=1e-6)
    np.testing.assert_allclose(
        np.column_stack([table.effect_lower, table.effect_upper]), model.predict_interval(X[:50])
    )
    np.testing.assert_allclose(found.risk, rmse**2)
    assert np.isinf(model.predict_interval(X[:5], side="lower")[:, 1]).all()


def test_results_depend_on_neither_threads_nor_units():
    X, y, w = observational()
    one, two = causal(X, y, w), CausalForest(20, n_jobs=2, random_state=0).fit(X, y, w)
    np.testing.assert_array_equal(one.predict_interval(X), two.predict_interval(X))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(one)).scores_, two.scores_)
    scaled = causal(X, y * 2.0**30, np.where(w, "drug", "placebo"))
    np.testing.assert_allclose(scaled.predict_interval(X) / 2.0**30, one.predict_interval(X), rtol=1e-6, atol=1e-9)


def test_several_arms_are_each_compared_with_the_control():
    X, y, _ = observational(rows=1500, effect=lambda X: 0)
    arm = np.random.default_rng(1).choice(["low", "usual", "high"], len(X))
    truth = np.column_stack([2 * X.a, np.full(len(X), -1.0)])
    model = causal(X, y + (arm == "high") * truth[:, 0] - (arm == "low"), arm, control="usual")
    assert model.arms_.tolist() == ["usual", "high", "low"]
    assert np.mean((model.predict(X) - truth) ** 2) < 0.05
    assert coverage(model.predict_interval(), truth) > 0.9
    assert holds(model.average_effect(), truth.mean(axis=0))
    assert model.heterogeneity()["high"].p_value < 0.01 < model.heterogeneity()["low"].p_value
    assert set(model.policy(cost={"high": 1, "low": 0}).predict(X)) == {"usual", "high"}
    assert "effect_upper_low" in model.predict_table(X).to_frame()
    assert "The arm 'low'" in repr(model.diagnose())


@pytest.mark.parametrize("bend", [0, 0.5])
def test_a_dose_has_a_slope_whose_linearity_is_tested(bend):
    """EconML 951, 995."""
    X, y, _ = observational(rows=1500, effect=lambda X: 0)
    dose = 2 * X.b + (0.5 + X.c) * np.random.default_rng(1).normal(size=len(X))
    model = causal(X, y + (1 + X.a) * dose + bend * dose**2, dose)
    told = model.diagnose()
    assert (told.linearity_p_value < 0.01) == bool(bend)
    assert ("curved" in repr(model.average_effect())) == bool(bend)
    if not bend:
        assert holds(told.average, 1.5)
        assert np.mean((model.predict(X) - 1 - X.a) ** 2) < 0.02


def instrumented(seed, push, rows):
    rng, (X, y, z) = np.random.default_rng([seed, 1]), observational(seed, rows, lambda X: 0)
    hidden = rng.normal(size=rows)
    w = 1 * (hidden + push * (z - 0.5) > 0)
    return causal(X, y + 2 * hidden + w * 2 * X.a, w, instrument=z), X


def test_an_instrument_undoes_hidden_confounding():
    model, X = instrumented(0, 2.5, 5000)
    assert holds(model.average_effect(), 1)
    assert holds(model.average_effect("compliers"), 1)
    assert model.average_effect().std_error < 0.12
    assert coverage(model.predict_interval(X), 2 * X.a.to_numpy()) > 0.9
    assert model.diagnose().instrument_strength > 1000


@pytest.mark.filterwarnings("ignore:For .* of the rows")
def test_a_weak_instrument_is_reported_and_intervals_stay_valid():
    """grf 553."""
    models = [instrumented(seed, 0.05, 200) for seed in range(20)]
    assert sum(holds(model.average_effect(), 1) for model, _ in models) >= 18
    assert np.mean([coverage(model.predict_interval(X), 2 * X.a.to_numpy()) for model, X in models]) > 0.9
    assert all("weak" in repr(model.diagnose()) for model, _ in models[:3])


def test_effects_on_a_chance_stay_within_bounds():
    """grf 773, EconML 930."""
    X, _, w = observational(rows=300)
    model = causal(X, np.where(X.a > 0.5, w, 1 - w), w)
    far = pd.concat([X, 5 * X - 2])
    by = model.average_effect(by="a")
    figures = model.predict(far), model.predict_interval(far), by.lower, by.upper, model.profile("a").upper
    assert max(np.abs(each).max() for each in figures) == 1


def test_where_an_arm_is_absent_the_interval_widens_and_says_why():
    X, y, w = observational(rows=2000, effect=lambda X: 1, chance=lambda X: 0.5 * (X.b < 0.7))
    model, Q = causal(X, y, w), pd.DataFrame({"a": 0.5, "b": [0.3, 0.9], "c": 0.5})
    found, widths = model.localize(Q), np.ptp(model.predict_interval(Q), axis=1)
    assert (found.limited_by == "overlap").tolist() == found.outside.tolist() == [False, True]
    assert widths[1] > 3 * widths[0]
    assert model.diagnose().limited_by == "overlap"


def test_any_frame_will_do_and_a_constant_outcome_has_no_effect():
    X, y, w = observational(rows=200)
    X = X.assign(site=list("nsew") * 50, day=pd.date_range("2020", periods=200), gap=X.c.where(X.c > 0.3), same=1.0)
    for outcome in (y, np.full(200, 3.0)):
        model = causal(X, outcome, w, sample_weight=np.arange(200) % 3)
        assert np.isfinite(model.predict_interval(X.assign(site="new"))).all()
        assert np.isnan(model.scores_[::3]).all()
        for result in (model.diagnose(), model.overlap(), model.heterogeneity(), model.policy(), model.confounding()):
            assert "nan" not in repr(result).split()
    assert not model.predict(X).any()


@pytest.mark.parametrize("chance", [0.5, 0.15])
def test_certified_intervals_cover_at_a_cone_whatever_the_baseline(chance):
    Q, hits = np.array([[0.5], [0.3], [0.0]]), []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, w = rng.random((3000, 1)), rng.random(3000) < chance
        y = rng.random(3000) < 0.4 * (np.sin(200 * X[:, 0]) > 0) + w * np.abs(X[:, 0] - 0.5)
        model = CausalForest(20, smoothness=Holder(1), outcome_bounds=(0, 1), domain=(0, 1), random_state=seed)
        interval = model.fit(X, y, w, propensity=chance).predict_interval(Q)
        hits.append(coverage(interval, np.abs(Q[:, 0] - 0.5)))
    assert min(hits) == 1
    assert np.ptp(interval, axis=1).max() < (0.6 if chance == 0.5 else 1.4)
    assert (model.basis_, model.average_effect().basis) == ("certified", "estimated")
    assert "the effect changes by at most 1" in model.localize(Q).statements
    # The weights read no outcome and no treatment, so neither does the bound.
    again = leafbound.CausalForest(**model.get_params()).fit(X, ~y, np.roll(w, 1), propensity=chance)
    np.testing.assert_array_equal(again.localize(Q).risk, model.localize(Q).risk)


def test_a_large_effect_in_little_noise_is_learned_closely():
    rng, (X, _, w) = np.random.default_rng(1), observational(rows=1500, chance=lambda X: expit(4 * X.b - 2))
    truth = 10 * np.sin(4 * X.a)
    model = causal(X, X.b + w * truth + 0.01 * rng.normal(size=1500), w)
    assert np.mean((model.predict(X) - truth) ** 2) < 0.01
