"""Bad input, degenerate samples, and the ways in which two fits must agree."""

import inspect

import numpy as np
import pandas as pd
import pytest
from awkward import table
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from leafbound import Holder, HonestForestClassifier, HonestForestRegressor, Noise
from leafbound.storage.estimators import ESTIMATORS

pytestmark = pytest.mark.filterwarnings("ignore:No tree", "error::RuntimeWarning")
X, y = table(np.random.default_rng(0))
NUMBERS = np.random.default_rng(1).normal(size=(len(X), 2))


def forest(**settings):
    return HonestForestRegressor(**{"n_estimators": 20, "random_state": 0} | settings)


def assert_answers_are_finite(fitted, Q):
    local = fitted.localize(Q)
    answers = [fitted.predict_interval(Q), fitted.predict_interval(), fitted.oob_score_, fitted.feature_importances_]
    for answer in [*answers, local.prediction, local.risk, local.diameter, local.effective_size]:
        assert np.isfinite(answer).all()
    np.testing.assert_allclose(fitted.weights().sum(axis=1), 1)
    assert "nan" not in repr(fitted.diagnose())


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n_estimators", [0, -1, 2.5, "many", None, True, 10**9]),
        ("min_samples_leaf", [0, -3, 0.1, "best", None, 100, 10**30]),
        ("max_samples", [0, -0.5, 1.5, 50, np.nan, "all"]),
        ("max_features", [0, -1, 1.5, np.nan, "auto", [1]]),
        ("n_jobs", [0, 1.5, "all"]),
        ("random_state", [-1, 0.5, "seed"]),
    ],
)
def test_an_impossible_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            forest(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:0], "y": y[:0]}, "0 sample|no rows"),
        ({"X": X[[]]}, "0 feature|no columns"),
        ({"X": X[:1], "y": y[:1]}, "at least two rows"),
        ({"X": [[1, 2], [3]], "y": [1, 2]}, "[Rr]ow 1|ragged"),
        ({"X": y}, "[Rr]eshape"),
        ({"X": X.assign(tied=X.tied.mask(X.index == 17, np.inf))}, "'tied'.*17"),
        ({"y": y[1:]}, "150 rows and y has 149"),
        ({"y": X.few}, "y"),
        ({"y": y * 1e300}, "y.*[Rr]escale"),
        ({"y": y * 1e-310}, "y.*[Rr]escale"),
        ({"sample_weight": -np.ones(len(X))}, "sample_weight.*negative"),
        ({"sample_weight": np.zeros(len(X))}, "sample_weight is zero"),
        ({"sample_weight": X.index == 3}, "at least two rows"),
        ({"groups": np.zeros(len(X))}, "one group"),
        ({"groups": X.many}, "groups"),
    ],
)
def test_bad_training_data_names_its_fault_and_leaves_the_earlier_fit_whole(arguments, message):
    fitted = forest().fit(NUMBERS, y)
    state, limits = dict(vars(fitted)), fitted.predict_interval(NUMBERS)
    with pytest.raises((ValueError, TypeError), match=message):
        fitted.fit(**{"X": X, "y": y} | arguments)
    assert vars(fitted) == state
    np.testing.assert_array_equal(fitted.predict_interval(NUMBERS), limits)


@pytest.mark.parametrize("method", ["predict", "predict_interval", "localize", "weights", "leaves", "apply"])
def test_a_bad_query_names_its_fault(method):
    with pytest.raises(NotFittedError):
        getattr(forest(), method)(X)
    ask = getattr(forest().fit(X, y), method)
    with pytest.raises(ValueError, match="'gapped'"):
        ask(X.drop(columns="gapped"))
    with pytest.raises(ValueError, match="'smooth'"):
        ask(X.assign(smooth=np.inf))
    with pytest.raises((ValueError, TypeError), match="'tied'"):
        ask(X.assign(tied="text"))
    with pytest.raises(ValueError, match="2 features"):
        ask(NUMBERS)


@pytest.mark.parametrize(("name", "value"), [("level", 95), ("level", 0), ("level", np.nan), ("side", "left")])
def test_an_impossible_interval_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        forest().fit(X, y).predict_interval(X, **{name: value})


@pytest.mark.parametrize("rows", [2, 3, 5])
@pytest.mark.parametrize("settings", [{}, {"n_estimators": 1}, {"max_samples": 1.0}, {"max_samples": 1e-9}], ids=str)
def test_tiny_samples_get_finite_answers(rows, settings):
    assert_answers_are_finite(forest(**settings).fit(X[:rows], y[:rows], sample_weight=np.arange(rows) + 1), X)
    assert_answers_are_finite(HonestForestClassifier(**settings, random_state=0).fit(X[:rows], np.arange(rows) % 2), X)


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param({"groups": np.arange(len(X)) % 2}, id="two groups"),
        pytest.param({"groups": np.maximum(np.arange(len(X)), 146)}, id="one group is nearly all"),
        pytest.param({"X": np.ones((len(X), 3))}, id="constant features"),
        pytest.param({"X": X.assign(smooth=np.nan, few=None)}, id="empty columns"),
        pytest.param({"X": np.full((len(X), 1), np.nan)}, id="only an empty column"),
        pytest.param({"X": X.assign(few=X.index.astype(str))}, id="a level for each row"),
        pytest.param({"X": NUMBERS * 1e300}, id="huge features"),
        pytest.param({"X": np.where(NUMBERS > 1, np.nan, NUMBERS * 1e300)}, id="huge and missing"),
        pytest.param({"X": NUMBERS * 1e-320}, id="denormal features"),
        pytest.param({"X": (NUMBERS > 0) * 5e-324}, id="one denormal step"),
        pytest.param({"y": np.where(X.flag, y, y * 1e-320)}, id="some denormal responses"),
        pytest.param({"y": y * 1e95}, id="large responses"),
        pytest.param({"sample_weight": np.where(X.flag, 1e300, 1e299)}, id="huge weights"),
        pytest.param({"sample_weight": np.where(X.flag, 1, 1e-18)}, id="uneven weights"),
        pytest.param({"sample_weight": np.where(X.flag, 1e200, 1e-200)}, id="weights too uneven to divide"),
        pytest.param({"sample_weight": np.where(X.index == 0, 1, 1e-18)}, id="one row outweighs the rest"),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 1, "max_samples": 1.0}], ids=["default", "all drawn"])
def test_degenerate_data_get_finite_answers_within_the_range_of_y(arguments, settings):
    arguments = {"X": X, "y": y} | arguments
    fitted = forest(**settings).fit(**arguments)
    assert_answers_are_finite(fitted, arguments["X"])
    tolerance = 1e-9 * np.ptp(arguments["y"])
    np.testing.assert_allclose(fitted.oob_prediction_, fitted.weights() @ arguments["y"], atol=tolerance)


@pytest.mark.parametrize("response", [y, np.zeros(len(y))], ids=["varied", "constant"])
def test_an_astronomical_query_is_flagged_and_gives_no_nan(response):
    fitted, Q = forest().fit(NUMBERS, response), [[1e300, 0], [0, -1.7e308]]
    with np.errstate(over="ignore"):
        assert fitted.localize(Q).outside.all()
        assert not np.isnan(fitted.predict_interval(Q)).any()


@pytest.mark.parametrize("groups", [None, np.arange(len(X)) % 40])
def test_rows_of_weight_zero_are_as_if_dropped(groups):
    weight = np.where((X.few == "c") | (X.smooth > 1), 0, X.tied + 1)
    kept = weight > 0
    zeroed = forest().fit(X, np.where(kept, y, 1e6), sample_weight=weight, groups=groups)
    dropped = forest().fit(
        X[kept], y[kept], sample_weight=weight[kept], groups=None if groups is None else groups[kept]
    )
    np.testing.assert_array_equal(zeroed.predict_interval(X), dropped.predict_interval(X))
    np.testing.assert_array_equal(zeroed.localize(X).outside, dropped.localize(X).outside)
    np.testing.assert_array_equal(zeroed.oob_prediction_[kept], dropped.oob_prediction_)
    np.testing.assert_array_equal(zeroed.oob_prediction_[~kept], dropped.predict(X[~kept]))


def test_equal_weights_and_lone_groups_change_nothing():
    fitted = forest().fit(X, y, sample_weight=np.full(len(X), 0.3), groups=-np.arange(len(X)))
    np.testing.assert_array_equal(fitted.predict_interval(X), forest().fit(X, y).predict_interval(X))


def test_a_warm_start_equals_one_fit():
    warm = forest(n_estimators=7, min_samples_leaf=3, warm_start=True).fit(X, y)
    warm.predict_interval()
    warm.set_params(n_estimators=20).fit(X, y)
    np.testing.assert_array_equal(warm.predict_interval(X), forest(min_samples_leaf=3).fit(X, y).predict_interval(X))
    with pytest.raises(ValueError, match="warm_start"):
        warm.fit(X, -y)
    with pytest.raises(ValueError, match="n_estimators"):
        warm.set_params(n_estimators=5).fit(X, y)


@pytest.mark.parametrize("change", [{"min_samples_leaf": 10}, {"max_samples": 0.2}, {"max_features": 1}], ids=str)
def test_a_warm_start_does_not_silently_ignore_a_new_setting(change):
    warm = forest(n_estimators=7, min_samples_leaf=3, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=next(iter(change))):
        warm.set_params(n_estimators=20, **change).fit(X, y)


def test_a_refit_on_an_array_forgets_the_names():
    fitted = forest().fit(pd.DataFrame(NUMBERS, columns=["a", "b"]), y)
    assert fitted.feature_names_in_.tolist() == ["a", "b"]
    assert not hasattr(fitted.fit(NUMBERS, y), "feature_names_in_")


STATED = {"smoothness": Holder(9), "noise": Noise(1), "partition": "median", "domain": (-9, 9), "max_diameter": 99}


@pytest.mark.parametrize(
    "change",
    [
        {"smoothness": Holder(1)},
        {"noise": Noise(1, "gaussian")},
        {"partition": "grid"},
        {"domain": (-9, 10)},
        {"max_diameter": 98},
        {"smoothness": None, "noise": None},
    ],
    ids=str,
)
def test_a_warm_start_never_certifies_under_old_statements(change):
    warm = forest(n_estimators=7, warm_start=True, **STATED).fit(NUMBERS, y)
    with pytest.raises(ValueError, match=f"{next(iter(change))} has changed"):
        warm.set_params(n_estimators=20, **change).fit(NUMBERS, y)


def test_a_warm_start_compares_domains_by_what_they_say():
    domain = {"x0": [-9, np.nan]}
    warm = forest(n_estimators=7, warm_start=True, domain=domain).fit(NUMBERS, y)
    domain["x0"][0] = -8
    with pytest.raises(ValueError, match="domain has changed"):
        warm.fit(NUMBERS, y)
    warm.set_params(n_estimators=9, domain={"x0": np.array([-9, np.nan])}).fit(NUMBERS, y)
    assert warm.apply(NUMBERS).shape[1] == 9


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize("kind", ESTIMATORS.values())
def test_an_estimator_can_be_listed_and_shown(kind, is_fitted):
    model = kind(8, random_state=0)
    pipeline = make_pipeline(StandardScaler(), model)
    if is_fitted:
        study = {"causalforest__treatment": np.arange(len(y)) % 2} if kind.__name__ == "CausalForest" else {}
        pipeline.fit(NUMBERS, 1 * (y > np.median(y)), **study)
    assert "predict_interval" in dir(model)
    assert kind.__name__ in model._repr_html_()
    assert kind.__name__ in pipeline._repr_html_()
    assert len(inspect.getmembers(model)) > 40  # This reads every property, and forgives only an AttributeError.


def test_without_a_seed_a_fit_follows_numpys():
    seeds = []
    for _ in range(2):
        np.random.seed(3)  # noqa: NPY002
        seeds += [forest(random_state=None).fit(X, y).model_.seed for _ in range(2)]
    assert seeds[0] == seeds[2] != seeds[1] == seeds[3]
