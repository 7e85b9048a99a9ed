import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from leafbound import HonestForestClassifier, HonestForestRegressor
from leafbound.results.calibration import calibrate
from leafbound.trees.sample import shuffle_sample
from leafbound.weights.weights import Weights


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.random(rows), "kind": rng.choice(list("pqr"), rows), "baseline": rng.random(rows)})
    y = 4 * X["a"] + 2 * (X["kind"] == "q") + rng.normal(0, 0.5, rows)
    X.loc[rng.random(rows) < 0.05, "a"] = np.nan
    return X, y.to_numpy()


def labels(y):
    return np.array(["low", "middle", "high"])[np.digitize(y, [2, 3.5])]


TRAIN, NEW = draw(1000, 0), draw(600, 1)


@pytest.fixture(scope="module")
def forest():
    return HonestForestRegressor(60, random_state=0).fit(*TRAIN)


@pytest.fixture(scope="module")
def classifier():
    return HonestForestClassifier(60, random_state=0).fit(TRAIN[0], labels(TRAIN[1]))


def test_contributions_go_to_the_users_columns_and_add_up(forest):
    X, _ = NEW
    result = forest.contributions(X)
    assert np.ptp(result.baseline) < 1e-12
    np.testing.assert_allclose(result.baseline + result.values.sum(axis=1), forest.predict(X), atol=1e-12)
    assert np.abs(result.values[:, 1] - 2 * ((X["kind"] == "q") - 1 / 3)).mean() < 0.15
    assert np.abs(result.values[:, 2]).mean() < 0.05
    assert list(result.to_frame().columns) == ["(baseline)", "a", "kind", "baseline", "prediction"]
    np.testing.assert_allclose(forest.contributions().prediction, forest.oob_prediction_)
    np.testing.assert_array_equal(forest.contributions(X.iloc[5:6]).values[0], result.values[5])


def test_contributions_move_probability_between_classes(classifier):
    result = classifier.contributions(NEW[0])
    assert result.values.shape == (600, 3, 3)
    np.testing.assert_allclose(result.values.sum(axis=1), 0, atol=1e-12)
    np.testing.assert_allclose(
        result.baseline + result.values.sum(axis=2), classifier.predict_proba(NEW[0]), atol=1e-12
    )
    assert "kind_2" in result.to_frame()


@pytest.mark.parametrize("X", [None, NEW[0]])
def test_neighbours_are_the_heaviest_rows_of_the_users_table(X):
    forest = HonestForestRegressor(30, random_state=0).fit(*TRAIN, sample_weight=np.arange(1000) % 3)
    found, matrix = forest.neighbours(X, k=4), forest.weights(X).toarray()
    np.testing.assert_array_equal(found.rows, np.argsort(-matrix, axis=1, kind="stable")[:, :4])
    np.testing.assert_array_equal(found.weights, np.take_along_axis(matrix, found.rows, axis=1))
    np.testing.assert_array_equal(found.responses, TRAIN[1][found.rows])


def test_too_few_neighbours_are_padded(forest, classifier):
    found = forest.neighbours(NEW[0][:3], k=1000)
    np.testing.assert_allclose(np.nansum(found.weights * found.responses, axis=1), forest.predict(NEW[0][:3]))
    np.testing.assert_array_equal(np.isnan(found.responses), found.rows == -1)
    table = classifier.neighbours(NEW[0][:3], k=1000).to_frame()
    assert table["response"].tolist() == labels(TRAIN[1])[table["row"]].tolist()


def test_the_calibration_line_is_least_squares(forest):
    result = forest.calibration()
    assert result.slope == pytest.approx(np.polyfit(forest.oob_prediction_, TRAIN[1], 1)[0])
    assert result.bin_response.mean() == pytest.approx(TRAIN[1].mean())
    assert (np.abs(result.bin_response - result.bin_prediction) < 4 * result.bin_std_error).all()


def test_the_calibration_test_keeps_its_size_with_groups():
    rng, groups, rejected = np.random.default_rng(0), np.repeat(np.arange(100), 10), []
    for _ in range(300):
        fitted, noise = rng.normal(size=(2, 100, 1))[:, groups]
        sample = shuffle_sample(fitted, fitted + noise, rng.uniform(1, 2, 1000), groups, np.zeros(1, np.int64), 0)
        rejected.append(calibrate(sample, sample.X, None).p_value < 0.05)
    assert 0.02 < np.mean(rejected) < 0.1


@pytest.mark.filterwarnings("ignore:No tree made a split")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_calibration_says_what_it_finds(classifier):
    X, y = TRAIN

    def verdict(y, **options):
        return " ".join(HonestForestRegressor(60, random_state=0, **options).fit(X, y).calibration().verdict)

    assert "more than one for one" in verdict(y, min_samples_leaf=80)
    assert "no evidence" in verdict(np.random.default_rng(5).normal(size=1000), min_samples_leaf=5)
    assert "no slope" in verdict(np.full(1000, 0.1))
    assert classifier.calibration().bin_response.shape == (3, 10)
    assert repr(classifier.calibration()).startswith("Class 'high': Out of bag")


def test_evaluate_gives_the_plain_figures(forest):
    (X, y), weight = NEW, np.arange(600) % 4
    result = forest.evaluate(X, y, 0.9, weight)
    lower, upper = forest.predict_interval(X, 0.9, of="response").T
    by_row = [(y - forest.predict(X)) ** 2, (lower <= y) & (y <= upper), upper - lower, forest.localize(X).outside]
    figures = [result.mse, result.coverage, result.width, result.outside]
    np.testing.assert_allclose(figures, np.average(by_row, axis=1, weights=weight))
    assert result.oob_mse == pytest.approx(forest.oob_mse_)
    assert result.oob_coverage == pytest.approx(0.9, abs=0.005)
    assert not result.worse


def test_evaluate_notices_drift(forest):
    X, y = NEW
    result = forest.evaluate(X, y + 0.7)
    assert result.worse
    assert "error is clearly worse" in repr(result)
    assert forest.evaluate(X.assign(kind="new"), y).outside == 1


def test_evaluate_a_classifier(classifier):
    X, y = NEW[0], labels(NEW[1])
    result = classifier.evaluate(X, y)
    errors = classifier.predict_proba(X) - (y[:, None] == classifier.classes_)
    assert result.brier == pytest.approx((errors**2).sum(axis=1).mean())
    assert (result.accuracy, result.oob_accuracy) == pytest.approx((classifier.score(X, y), classifier.oob_score_))
    assert not result.worse
    renamed = classifier.evaluate(X, np.where(y == "low", "new", y))
    assert renamed.worse
    assert "did not have" in " ".join(renamed.verdict)


def test_bad_arguments_are_named(forest, classifier):
    X, y = NEW
    with pytest.raises(ValueError, match="k must be at least 1"):
        forest.neighbours(X, 0)
    with pytest.raises(ValueError, match="y has 2 columns"):
        forest.evaluate(X, np.column_stack([y, y]))
    with pytest.raises(ValueError, match="No label in y"):
        classifier.evaluate(X, np.arange(600) % 2)
    with pytest.raises(NotFittedError):
        HonestForestRegressor().calibration()


@pytest.mark.parametrize("rows_per_group", [1, 6])
@pytest.mark.parametrize("leaf", [1, 12])
def test_importances_do_not_favour_features_with_many_values(rows_per_group, leaf):
    importances = []
    for seed in range(5):
        rng, groups = np.random.default_rng(seed), np.repeat(np.arange(600), rows_per_group)
        X = pd.DataFrame({"signal": rng.integers(2, size=600), "coin": rng.integers(2, size=600)})
        X = X.assign(number=rng.random(600), code=pd.Categorical(rng.integers(60, size=600)))
        y = (X["signal"] + rng.normal(size=600)).to_numpy()
        forest = HonestForestRegressor(50, min_samples_leaf=leaf, random_state=seed)
        importances.append(forest.fit(X.iloc[groups], y[groups], groups=groups).feature_importances_)
    signal, *idle = np.mean(importances, axis=0)
    assert signal > 0.8
    assert max(idle) < 0.1


def test_equal_queries_are_weighed_once_however_many_there_are(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((600, 2)) < 0.1, np.nan, rng.integers(2, size=(600, 2)))
    forest = HonestForestRegressor(10, random_state=0).fit(X, np.nansum(X, axis=1) + rng.normal(size=600))
    matrix, weighed, reduce = forest.weights(X).toarray(), [], Weights.reduce

    def counting(weights, queries, function):
        weighed.append(queries.size)
        return reduce(weights, queries, function)

    monkeypatch.setattr(Weights, "reduce", counting)
    found = forest.neighbours(X, k=4)
    assert weighed == [9]
    np.testing.assert_array_equal(found.rows, np.argsort(-matrix, axis=1, kind="stable")[:, :4])
    np.testing.assert_array_equal(found.weights, np.take_along_axis(matrix, found.rows, axis=1))
