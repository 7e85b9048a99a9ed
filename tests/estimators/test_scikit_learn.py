import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from awkward import table
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from leafbound import (
    BoostedForestClassifier,
    BoostedForestRegressor,
    HonestForestClassifier,
    HonestForestRegressor,
    LocalLinearForestRegressor,
)

# An estimator added here gets every test in this file.
ESTIMATORS = [
    HonestForestRegressor(n_estimators=10, random_state=0),
    HonestForestClassifier(n_estimators=10, random_state=0),
    LocalLinearForestRegressor(n_estimators=10, random_state=0),
    BoostedForestRegressor(n_estimators=10, random_state=0),
    BoostedForestClassifier(n_estimators=10, random_state=0),
]
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": "Copies of a row may be drawn apart; a weighted row is one row."
    for form in ("dense", "sparse")
}

pytestmark = pytest.mark.filterwarnings("ignore:No tree")


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def estimator(request):
    return clone(request.param)


def data(estimator, mixed=False):
    X, y = table(np.random.default_rng(0))
    return X if mixed else X[["smooth", "tied"]].to_numpy(), y > np.median(y) if is_classifier(estimator) else y


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_passes_on_return_std(estimator):
    X, y = data(estimator)
    pipeline = make_pipeline(StandardScaler(), estimator).fit(X, y)
    if is_classifier(estimator):
        np.testing.assert_allclose(pipeline.predict_proba(X).sum(axis=1), 1)
    else:
        prediction, std = pipeline.predict(X, return_std=True)
        np.testing.assert_array_equal(prediction, pipeline.predict(X))
        np.testing.assert_allclose(std**2, estimator.localize(pipeline[0].transform(X)).risk)


def test_grid_search_sets_the_leaf_size_and_prefers_one_that_can_split(estimator):
    search = GridSearchCV(estimator, {"min_samples_leaf": [28, 3]}, cv=3).fit(*data(estimator, mixed=True))
    assert search.best_estimator_.min_samples_leaf_ == search.best_params_["min_samples_leaf"]
    assert search.best_score_ > 0.5
    if not hasattr(search.best_estimator_, "blend_"):  # A blend's other parts make up for a poor plain one.
        assert search.best_params_ == {"min_samples_leaf": 3}


def test_a_pickle_and_a_refitted_clone_give_the_same_answers(estimator):
    X, y = data(estimator, mixed=True)
    limits = estimator.fit(X, y).predict_interval(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict_interval(X), limits)
    np.testing.assert_array_equal(clone(estimator).fit(X, y).predict_interval(X), limits)


def test_weights_and_groups_are_routed_to_fit(estimator):
    X, y = data(estimator)
    metadata = {"sample_weight": 1.0 + np.arange(len(X)) % 4, "groups": np.arange(len(X)) // 3}
    with sklearn.config_context(enable_metadata_routing=True):
        estimator.set_fit_request(sample_weight=True, groups=True).set_score_request(sample_weight=True)
        result = cross_validate(
            estimator, X, y, cv=GroupKFold(2), params=metadata, return_estimator=True, return_indices=True
        )
    train = result["indices"]["train"][0]
    direct = clone(estimator).fit(X[train], y[train], **{name: values[train] for name, values in metadata.items()})
    np.testing.assert_array_equal(result["estimator"][0].predict_interval(X), direct.predict_interval(X))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_every_kind_of_frame_gives_the_same_forest(estimator, convert):
    X, y = data(estimator, mixed=True)
    X = X.assign(few=X.few.astype("category"), day=pd.date_range("2020-01-01", periods=len(X)).where(X.flag))
    limits = estimator.fit(X, y).predict_interval(X)
    np.testing.assert_array_equal(estimator.predict_interval(convert(X)), limits)
    np.testing.assert_array_equal(clone(estimator).fit(convert(X), y).predict_interval(X), limits)


def test_changing_the_input_afterwards_does_not_change_the_model(estimator):
    X, y = (np.array(values, order="C") for values in data(estimator))
    expected = clone(estimator).fit(X, y).predict_interval()
    estimator.fit(X, y)
    X[:], y[:] = 0, 0
    np.testing.assert_array_equal(estimator.predict_interval(), expected)


def test_changing_an_answer_does_not_change_the_model(estimator):
    estimator.fit(*data(estimator))
    expected = estimator.oob_prediction_.copy()
    if (answer := estimator.oob_prediction_).flags.writeable:
        answer[:] = 0
    np.testing.assert_array_equal(estimator.oob_prediction_, expected)
