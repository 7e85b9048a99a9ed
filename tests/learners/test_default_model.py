"""The boosted estimators as users meet them: links, rates, classes, ranges and importances."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import leafbound as lb
from leafbound.runtime import limits as size_limits
from leafbound.trees.grower import Grower

pytestmark = pytest.mark.once

REGRESSORS = [lb.HonestForestRegressor, lb.LocalLinearForestRegressor, lb.BoostedForestRegressor]


def design(rows, features=4, seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.random((rows, features)), rng.random((500, features))


def boosted(**parameters):
    return lb.BoostedForestRegressor(30, random_state=0, **parameters)


def test_many_small_effects_are_fitted_about_as_well_as_by_least_squares():
    rng, X, Q = design(1500, 30)
    slopes = rng.normal(size=30)
    model = boosted().fit(X, X @ slopes + rng.normal(size=1500))
    assert model.blend_["smooth"] > 0.5
    assert np.mean((model.predict(Q) - Q @ slopes) ** 2) < 2 * 31 / 1500


def test_the_link_follows_the_response():
    rng, X, _ = design(3000)
    total, noise = X @ [2, 2, -2, 1], rng.normal(size=3000)
    responses = {
        "identity": 20 + total + 3 * np.sin(9 * X[:, 0]) + 0.1 * noise,
        "log": np.exp(total + 0.1 * noise),
        "logit": rng.random(3000) < expit(total),
    }
    assert {link: boosted().fit(X, y).link_ for link, y in responses.items()} == {link: link for link in responses}
    assert boosted().fit(X, rng.poisson(np.exp(total - 2))).link_ == "log"
    assert boosted().fit(X, np.exp(total) - 5).link_ == "identity"


def test_a_log_link_still_predicts_the_mean():
    rng, X, Q = design(4000)
    model = boosted(link="log").fit(X, np.exp(2 * X[:, 0] + rng.normal(size=4000)))
    assert np.mean(model.predict(Q) / np.exp(2 * Q[:, 0] + 0.5)) == pytest.approx(1, abs=0.07)  # The median gives 0.61.


@pytest.mark.parametrize(("link", "message"), [("log", "0 or more"), ("logit", "from 0 to 1"), ("probit", "must be")])
def test_a_link_that_does_not_suit_is_refused(link, message):
    _, X, _ = design(30)
    with pytest.raises(ValueError, match=message):
        boosted(link=link).fit(X, X[:, 0] - 0.5)


@pytest.mark.parametrize("cls", REGRESSORS)
def test_an_exposure_gives_rates(cls):
    rng, X, Q = design(4000)
    years = rng.exponential(0.2 + 3 * X[:, 1]) * (rng.random(4000) > 0.01)
    claims = rng.poisson(years * np.exp(2 * X[:, 0] - 1))
    model = cls(50, random_state=0).fit(X, claims, exposure=years)
    truth = np.exp(2 * Q[:, 0] - 1)
    assert np.mean((model.predict(Q) - truth) ** 2) < 0.04 * truth.var()
    assert model.oob_prediction_ @ years == pytest.approx(claims.sum(), rel=0.02)
    seen = years > 0
    expected = metrics.mean_poisson_deviance(
        claims[seen] / years[seen], model.predict(X[seen]), sample_weight=years[seen]
    )
    assert model.evaluate(X, claims, exposure=years).deviance == pytest.approx(expected)
    assert "Poisson deviance" in model.diagnose().verdict[0]
    with pytest.raises(ValueError, match="fitted with an exposure"):
        model.evaluate(X, claims)


@pytest.mark.parametrize(
    ("exposure", "message"),
    [
        ([1, 1, -1, 1], "cannot be negative"),
        ([1, 0, 1, 1], "row 1.*has no rate"),
        ([1, np.nan, 1, 1], "missing"),
        ([1, 1, 1], "inconsistent"),
        ([[1, 1]] * 4, "one number per row"),
    ],
)
def test_a_bad_exposure_is_named(exposure, message):
    with pytest.raises(ValueError, match=message):
        boosted().fit(np.arange(4.0)[:, None], [0, 1, 2, 3], exposure=exposure)


@pytest.mark.parametrize("cls", REGRESSORS)
@pytest.mark.parametrize("top", [1, np.inf])
def test_no_answer_leaves_the_range_of_the_response(cls, top):
    rng, X, Q = design(600)
    signal, Q = 8 * (X[:, 0] - 0.5), 3 * Q - 1
    y = rng.random(600) < expit(3 * signal) if top == 1 else np.maximum(signal, 0) + rng.exponential(0.1, 600)
    model = cls(30, random_state=0).fit(X, y)
    table, curve, mean = model.predict_table(Q), model.profile(0), model.average(Q[Q[:, 0] < 0])
    answers = [model.predict(Q), model.oob_prediction_, model.localize(Q).prediction, model.predict_quantiles(Q)]
    answers += [model.predict_interval(Q, of=of) for of in ("mean", "response")]
    answers += [table.mean_lower, table.mean_upper, table.response_lower, curve.lower, curve.upper, mean.lower]
    assert all(np.min(answer) >= 0 and np.max(answer) <= top for answer in answers)
    assert model.contrast(X[X[:, 0] < 0.1][:1], X[X[:, 0] > 0.9][:1]).upper < 0
    assert np.ptp(model.contributions(Q).baseline) < 1e-9


def test_a_certified_limit_is_not_cut_by_what_the_rows_happen_to_show():
    _, X, Q = design(200)
    model = lb.HonestForestRegressor(10, smoothness=lb.Holder(1), noise=lb.Noise(0.1), random_state=0)
    assert model.fit(X, X[:, 0] ** 8 + 5 * (np.arange(200) == 0)).predict_interval(Q).min() < 0


@pytest.mark.parametrize("classes", [2, 4])
def test_the_classifier_beats_the_plain_one_and_reports_its_scores(classes):
    rng, X, Q = design(1500, 6)
    slopes = 4 * rng.normal(size=(6, classes))

    def draw(X):
        return np.array(list("abcd"))[((X - 0.5) @ slopes + rng.gumbel(size=(len(X), classes))).argmax(axis=1)]

    y, new, truth = draw(X), draw(Q), softmax((Q - 0.5) @ slopes, axis=1)
    model, plain = (
        cls(50, random_state=0).fit(X, y) for cls in (lb.BoostedForestClassifier, lb.HonestForestClassifier)
    )
    found = model.predict_proba(Q)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert np.mean((found - truth) ** 2) < 0.5 * np.mean((plain.predict_proba(Q) - truth) ** 2)
    lower, upper = np.moveaxis(model.predict_interval(Q), -1, 0)
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.9
    told = model.evaluate(Q, new)
    assert told.log_loss == pytest.approx(metrics.log_loss(new, found))
    assert told.auc == pytest.approx(
        metrics.roc_auc_score(new, found[:, 1] if classes == 2 else found, multi_class="ovr")
    )
    assert model.diagnose().log_loss == told.oob_log_loss == pytest.approx(metrics.log_loss(y, model.oob_prediction_))
    assert model.evaluate(Q[new == "a"], new[new == "a"]).auc is None


def test_importances_and_outside_follow_the_model_that_predicts():
    rng, X, _ = design(3000, 5)
    # With one leaf in each tree, the plain forest has no view of its own.
    model = boosted(min_samples_leaf=600).fit(X, X @ [2, 1, 0, 0, 0] + 0.1 * rng.normal(size=3000))
    np.testing.assert_allclose(model.feature_importances_, [0.8, 0.2, 0, 0, 0], atol=0.03)
    past = np.full((2, 5), 0.5) + 3 * np.eye(5)[[0, 4]]
    matters, idle = np.ptp(model.predict_interval(past), axis=1)
    assert matters > 10 * idle


def test_importances_do_not_favour_many_values():
    rng = np.random.default_rng(0)
    a, b, code = rng.integers(2, size=2000), rng.integers(2, size=2000), rng.integers(500, size=2000).astype(str)
    X = pd.DataFrame({"a": a, "b": b, "number": rng.random(2000), "code": code})
    importances = boosted().fit(X, a * (1 + b) + rng.normal(size=2000)).feature_importances_
    assert importances[0] > importances[1] > 10 * importances[2:].max()


def test_a_plain_forest_without_a_share_is_grown_once_and_only_when_needed(monkeypatch):
    rng, X, Q = design(21_000)
    grow, calls = Grower.grow, []
    monkeypatch.setattr(Grower, "grow", lambda *given, **more: calls.append(1) or grow(*given, **more))
    model = boosted().fit(X, np.sin(6 * X[:, 0]) + rng.normal(size=21_000))
    copied = pickle.loads(pickle.dumps(model))
    model.predict(Q), model.contributions(Q), model.feature_importances_, model.oob_mse_
    assert not calls
    limits = model.predict_interval(Q)
    np.testing.assert_array_equal(copied.predict_interval(Q), limits)
    calls.clear()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(Q), limits)
    assert not calls


def test_a_forest_that_only_finds_neighbours_draws_a_bounded_number_of_rows(monkeypatch):
    monkeypatch.setattr("leafbound.model.ROWS_PER_NEIGHBOUR_TREE", 200)
    rng, X, _ = design(1000)
    y = X[:, 0] + rng.normal(size=1000)
    models = boosted(), boosted(max_samples=0.5), lb.HonestForestRegressor(30, random_state=0)
    assert [model.fit(X, y).model_.plan.share for model in models] == [0.2, 0.5, 0.6]


def test_a_large_fit_does_not_depend_on_the_threads():
    rng, X, Q = design(100_000, 3)
    y = (X[:, 0] > 0.5) * (X[:, 1] > 0.3) + X[:, 2] + rng.normal(size=100_000)
    np.testing.assert_array_equal(*(boosted(n_jobs=threads).fit(X, y).predict(Q) for threads in (1, 3)))


@pytest.mark.filterwarnings("ignore:No tree made a split")
def test_intervals_allow_for_effects_too_small_to_find_among_many_features():
    covered = []
    for seed in range(10):
        rng, X, Q = design(150, 100, seed)
        slopes = 0.1 * rng.normal(size=100)
        lower, upper = boosted().fit(X, X @ slopes + rng.normal(size=150)).predict_interval(Q).T
        covered.append((lower <= Q @ slopes) & (Q @ slopes <= upper))
    assert np.mean(covered) > 0.93


@pytest.mark.parametrize("cls", REGRESSORS)
def test_past_the_data_an_interval_widens_with_the_slope_at_that_edge(cls):
    rng, X, _ = design(2000, 2)
    X[:, 0] = np.minimum(rng.exponential(size=2000), 6)
    past = np.array([[7.0, 0.5]])

    def limits(f):
        return cls(50, random_state=0).fit(X, f(X[:, 0]) + 0.1 * rng.normal(size=2000)).predict_interval(past)[0]

    lower, upper = limits(lambda x: np.tanh(3 * x))
    assert 0.5 < lower < 1 < upper < 1.5  # f has been level for five sixths of the range.
    lower, upper = limits(lambda x: x)
    assert lower < 7 < upper


def test_a_fit_too_large_for_the_memory_is_refused_before_boosting(monkeypatch):
    monkeypatch.setattr(size_limits, "_TRIVIAL_BYTES", 0)
    monkeypatch.setattr(size_limits, "_available_bytes", lambda: 100_000)
    _, X, _ = design(1000)
    with pytest.raises(MemoryError, match="Boosting 1,000 rows of 4 features"):
        boosted().fit(X, X[:, 0] - 0.5)
