"""Errors and diagnoses where a learner's own residuals cannot show its bias."""

import pickle

import numpy as np
import pandas as pd
import pytest

import leafbound as lb
from leafbound import model as models
from leafbound.cluster import ShardedForestRegressor
from leafbound.constants.models import OUTSIDE_ROWS
from leafbound.learners import rivals
from leafbound.trees.sample import Queries
from leafbound.weights.averages import Average
from leafbound.weights.squares import variance_terms

pytestmark = pytest.mark.once

SD = 0.3
REGRESSORS = [lb.HonestForestRegressor, lb.LocalLinearForestRegressor, lb.BoostedForestRegressor]


def slanted(X):
    return np.sin(X[:, :6].sum(axis=1) / 1.5)


def draw(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 8))
    return X, slanted(X) + SD * rng.normal(size=rows)


Q = draw(1500, 99)[0]


def coverage(limits, truth):
    return np.mean((limits[:, 0] <= truth) & (truth <= limits[:, 1]))


@pytest.fixture(scope="module", params=REGRESSORS)
def fitted(request):
    return request.param(60, random_state=0).fit(*draw(1500))


def test_intervals_and_risk_hold_for_a_slanted_response(fitted):
    limits, found = fitted.predict_interval(Q), fitted.localize(Q)
    assert coverage(limits, slanted(Q)) > 0.93
    assert coverage(limits, found.prediction) == 1
    assert 0.5 < found.risk.mean() / np.mean((found.prediction - slanted(Q)) ** 2) < 2.5


def test_the_noise_is_not_blamed_for_bias(fitted):
    told = fitted.diagnose()
    low, high = told.noise_range
    assert low <= SD**2 <= high
    assert low <= told.noise <= high
    assert high - low < told.oob_mse / 2
    assert told.noise + told.approximation + told.sampling == pytest.approx(told.oob_mse)
    if not isinstance(fitted, lb.BoostedForestRegressor):
        assert told.limited_by == "approximation"
        assert told.steps[0].kind == "use_boosted"


def test_the_doubling_gain_holds_the_real_one(fitted):
    now, twice = (
        np.mean((model.predict(Q) - slanted(Q)) ** 2) + SD**2
        for model in (fitted, type(fitted)(60, random_state=0).fit(*draw(3000)))
    )
    gain = fitted.diagnose().doubling_gain
    assert gain.lower <= 1 - twice / now <= gain.upper
    assert gain.upper - gain.lower < 0.3


def test_a_saved_or_pickled_model_fits_nothing_more(fitted, tmp_path, monkeypatch):
    lb.save(fitted, tmp_path / "model")
    copies, limits, told = [pickle.loads(pickle.dumps(fitted))], fitted.predict_interval(Q), fitted.diagnose()
    for name in ("best_blend", "measure_fall"):
        monkeypatch.delattr(models, name)
    for copy in [*copies, lb.load(tmp_path / "model")]:
        np.testing.assert_array_equal(copy.predict_interval(Q), limits)
        assert copy.diagnose().doubling_gain == told.doubling_gain


def test_the_outside_view_learns_from_a_bounded_number_of_rows(monkeypatch):
    forest, sizes = lb.HonestForestRegressor(10, random_state=0).fit(*draw(30_000)), []
    contest, fit_blend = rivals.Contest, models.fit_blend
    monkeypatch.setattr(rivals, "Contest", lambda *a: sizes.append(a[1].size) or contest(*a))
    monkeypatch.setattr(models, "fit_blend", lambda *a: sizes.append(a[0].sample.size) or fit_blend(*a))
    low, high = forest.diagnose().noise_range
    assert sizes == [OUTSIDE_ROWS, OUTSIDE_ROWS]
    assert low <= SD**2 <= high
    assert coverage(forest.predict_interval(Q), slanted(Q)) > 0.93


def test_a_classifier_and_several_outputs_have_rivals_too():
    X, y = draw(2500)
    chance = np.random.default_rng(1).random(len(X)) < 0.5 + 0.45 * slanted(X)
    limits = lb.HonestForestClassifier(60, random_state=0).fit(X, chance).predict_interval(Q)
    assert coverage(limits[:, 1], 0.5 + 0.45 * slanted(Q)) > 0.93
    forest = lb.HonestForestRegressor(60, random_state=0).fit(X, np.column_stack([y / 1000, X[:, 7] + y - slanted(X)]))
    limits = forest.predict_interval(Q)
    assert coverage(limits[:, 0], slanted(Q) / 1000) > 0.93
    assert coverage(limits[:, 1], Q[:, 7]) > 0.93


def test_a_sharded_forest_has_rivals_too(tmp_path):
    X, y = draw(4000)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(tmp_path / "rows.parquet")
    forest = ShardedForestRegressor(30, n_shards=3, random_state=0).fit(tmp_path / "rows.parquet", "y")
    lb.save(forest, tmp_path / "model")
    limits = lb.load(tmp_path / "model").predict_interval(pd.DataFrame(Q).add_prefix("x"))
    assert coverage(limits, slanted(Q)) > 0.93


@pytest.mark.parametrize("kind", [lb.HonestForestRegressor, lb.BoostedForestRegressor])
def test_row_contrasts_hold_an_effect_that_steps(kind):
    covered = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.random((2000, 3)), rng.random(2000) < 0.5])
        effect = 1.0 * (X[:, 0] > 0.5)
        forest = kind(60, random_state=seed).fit(X, np.sin(5 * X[:, 1]) + effect * X[:, 3] + rng.normal(size=2000))
        answer = forest.contrast(*(np.column_stack([X[:200, :3], np.full(200, arm)]) for arm in (1, 0)))
        covered.append(coverage(np.column_stack([answer.lower, answer.upper]), effect[:200]))
    assert np.mean(covered) > 0.92


@pytest.mark.filterwarnings("ignore::leafbound.model.FitWarning")
@pytest.mark.parametrize("seed", range(12))
def test_any_diagnosis_agrees_with_itself(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([3, 9, 40, 300]))
    X = rng.normal(size=(rows, 3))
    y = rng.choice([0, 1]) * X[:, 0] * X[:, 1] + rng.choice([0.001, 0.3, 5]) * rng.standard_t(3, rows)
    told = REGRESSORS[seed % 3](20, random_state=seed).fit(X, y).diagnose()
    (low, high), gain = told.noise_range, told.doubling_gain
    assert 0 <= low <= told.noise <= min(high, told.oob_mse)
    assert gain.lower <= gain.estimate <= gain.upper <= 1 - low / told.oob_mse + 1e-12
    gains = [step.figures["gain"] for step in told.steps if "gain" in step.figures]
    assert told.steps
    assert gains == sorted(gains, reverse=True)


@pytest.mark.parametrize("design", ["plain", "weights", "groups"])
def test_leaf_totals_stand_for_the_variance_from_the_rows(design):
    rng = np.random.default_rng(0)
    X, groups = rng.random((2000, 2)), np.arange(2000) // (5 if design == "groups" else 1)
    X, weight = X[groups], rng.lognormal(0, 0.7, 2000) if design == "weights" else None
    y = np.sin(5 * X[:, 0]) + (0.1 + X[:, 1]) * (rng.normal(size=2000) + rng.normal(size=2000)[groups])
    forest = lb.HonestForestRegressor(100, random_state=0).fit(X, y, weight, groups)
    queries, model = rng.random((300, 2)), forest.model_
    scores = forest.weights(queries).toarray() * (y - forest.oob_prediction_)
    exact = (scores.reshape(300, groups.max() + 1, -1).sum(axis=2) ** 2).sum(axis=1)
    terms = variance_terms(model.weights, model.blend.residuals, lambda block: block)
    quick = Average(model.weights, terms)(Queries(queries))[:, 0]
    assert quick.mean() == pytest.approx(exact.mean(), rel=0.2)
    assert np.corrcoef(np.log(quick), np.log(exact))[0, 1] > 0.8
