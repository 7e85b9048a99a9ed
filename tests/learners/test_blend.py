"""The boosted and local linear regressors."""

import numpy as np
import pytest

from leafbound import BoostedForestRegressor, Holder, HonestForestRegressor, LocalLinearForestRegressor, Noise
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.sample import Queries, shuffle_sample

pytestmark = pytest.mark.once

BLENDED = [LocalLinearForestRegressor, BoostedForestRegressor]


def curved(X):
    return 4 * np.sin(3 * X[:, 0] * X[:, 1]) + 3 * (X[:, 2] > 0.6) + 2 * X[:, 3]


def draw(f, rows=800, seed=0):
    rng = np.random.default_rng(seed)
    X, queries = rng.random((rows, 5)), rng.random((300, 5))
    return X, f(X) + 0.5 * rng.normal(size=rows), queries


@pytest.fixture(scope="module")
def boosted():
    X, y, _ = draw(curved)
    return BoostedForestRegressor(50, random_state=0).fit(X, y)


@pytest.mark.parametrize("weighted", [False, True])
def test_local_linear_is_the_ridge_fit_under_the_weights(weighted):
    X, y, queries = draw(lambda X: np.sin(5 * X[:, 0]) + X[:, 1])
    weight = np.random.default_rng(1).uniform(0.2, 3, len(y)) if weighted else None
    model = LocalLinearForestRegressor(30, random_state=0).fit(X, y, sample_weight=weight).model_
    (linear,) = (part for part in model.blend.shares if part.tag == "local_linear")
    sample, standardise, asked = model.sample, linear.estimand.standardise, Queries(queries[:10])

    expected = []
    for w, point in zip(linear.weights.matrix(asked).toarray(), standardise(asked.X), strict=True):
        design = np.column_stack([np.ones(len(X)), standardise(X) - point])
        penalty = linear.estimand.ridge * np.diag([0] + [1] * len(point))
        expected.append(np.linalg.solve(design.T * w @ design + penalty, design.T * w @ y)[0])
    np.testing.assert_allclose(linear.predict(asked)[:, 0], expected, atol=1e-9)
    by_weights = linear.weights.collect(asked, lambda block: linear.influence(block).as_matrix() @ sample.y[:, 0])
    np.testing.assert_allclose(by_weights, expected, atol=1e-9)


def test_each_cure_beats_the_one_before_on_a_curved_response(boosted):
    X, y, queries = draw(curved)
    models = [cls(50, random_state=0).fit(X, y) for cls in (HonestForestRegressor, LocalLinearForestRegressor)]
    plain, linear, best = (np.mean((m.predict(queries) - curved(queries)) ** 2) for m in [*models, boosted])
    assert best < linear < plain
    assert best < 0.7 * plain
    assert boosted.oob_mse_ < models[0].oob_mse_


def test_local_linear_recovers_a_plane():
    errors = []
    for seed in range(5):
        X, y, queries = draw(lambda X: X[:, :3] @ [3.0, -2.0, 1.0], seed=seed)
        prediction = LocalLinearForestRegressor(50, random_state=0).fit(X, y).predict(queries)
        errors.append(np.mean((prediction - queries[:, :3] @ [3.0, -2.0, 1.0]) ** 2))
    assert np.mean(errors) < 3 * (4 * 0.25 / len(y))  # three times the risk of least squares


@pytest.mark.filterwarnings("ignore:No tree made a split")
@pytest.mark.parametrize("cls", BLENDED)
@pytest.mark.parametrize("f", [lambda X: 0 * X[:, 0], lambda X: 2.0 * (X[:, 0] > 0.4)], ids=["flat", "step"])
def test_no_worse_than_the_plain_forest_where_that_is_best(cls, f):
    X, y, queries = draw(f)
    plain, blended = (c(50, random_state=0).fit(X, y).predict(queries) for c in (HonestForestRegressor, cls))
    assert np.mean((blended - f(queries)) ** 2) < 1.1 * np.mean((plain - f(queries)) ** 2) + 0.002


def test_no_tree_draws_the_units_that_its_plan_holds_out():
    X, y, _ = draw(curved, rows=103)
    sample = shuffle_sample(X, y[:, None], None, np.arange(103) // 3, np.zeros(5, np.int64), seed=0)
    held_out = 11, 17
    forest = Grower(sample, 0).grow(sample.y, Plan(1, 1.0, held_out=held_out), range(4))
    drawn = np.unpackbits(forest.drawn, axis=1, bitorder="little")[:, :103]
    assert (drawn == ((sample.unit < held_out[0]) | (sample.unit >= held_out[1]))).all()


@pytest.mark.parametrize("cls", BLENDED)
def test_intervals_cover_and_the_risk_is_near_the_true_error(cls):
    covered, risk, error = [], [], []
    for seed in range(4):
        X, y, queries = draw(curved, seed=seed)
        model = cls(60, random_state=seed).fit(X, y)
        lower, upper = model.predict_interval(queries).T
        prediction, std = model.predict(queries, return_std=True)
        assert ((lower <= prediction) & (prediction <= upper)).all()
        covered.append((lower <= curved(queries)) & (curved(queries) <= upper))
        risk.append(std**2)
        error.append((prediction - curved(queries)) ** 2)
    assert 0.9 < np.mean(covered) < 0.995
    assert 0.5 < np.mean(risk) / np.mean(error) < 2


def test_every_route_gives_the_same_prediction(boosted):
    X, y, queries = draw(curved)
    np.testing.assert_allclose(boosted.localize(queries).prediction, boosted.predict(queries))
    np.testing.assert_allclose(boosted.localize().prediction, boosted.oob_prediction_)
    np.testing.assert_array_equal(boosted.predict_interval(queries[:1]), boosted.predict_interval(queries)[:1])
    one_thread = BoostedForestRegressor(50, random_state=0, n_jobs=1).fit(X, y)
    np.testing.assert_array_equal(one_thread.predict(queries), boosted.predict(queries))
    assert sum(boosted.blend_.values()) == pytest.approx(1)


@pytest.mark.parametrize(("cls", "part"), list(zip(BLENDED, ["local_linear", "boosted"], strict=True)))
def test_contributions_leave_a_constant_baseline(cls, part):
    X, y, queries = draw(curved)
    model = cls(50, random_state=0).fit(X, y)
    assert model.blend_[part] > 0
    parts = model.contributions(queries)
    assert np.ptp(parts.baseline) < 1e-9
    assert parts.baseline[0] == pytest.approx(y.mean(), abs=0.1)
    assert np.corrcoef(parts.values[:, 3], queries[:, 3])[0, 1] > 0.9


def test_results_follow_the_units_of_y(boosted):
    X, y, queries = draw(curved)
    scaled = BoostedForestRegressor(50, random_state=0).fit(X, y * 2.0**-30)
    np.testing.assert_allclose(scaled.predict_interval(queries) * 2.0**30, boosted.predict_interval(queries))


def test_rare_heavy_rows_keep_their_weight():
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 3)), (rng.random(3000) < 0.02).astype(float)
    weight = np.where(y > 0, 45.0, 1.0)
    model = BoostedForestRegressor(50, min_samples_leaf=5, random_state=0).fit(X, y, sample_weight=weight)
    assert model.predict(rng.random((500, 3))).mean() == pytest.approx(np.average(y, weights=weight), abs=0.12)


@pytest.mark.parametrize("cls", BLENDED)
def test_statements_and_several_outputs_are_refused(cls):
    X, y, _ = draw(curved, rows=50)
    with pytest.raises(ValueError, match="cannot certify"):
        cls(smoothness=Holder(1), noise=Noise(1)).fit(X, y)
    with pytest.raises(ValueError, match="y has 2 columns"):
        cls().fit(X, np.column_stack([y, y]))
