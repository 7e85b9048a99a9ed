import numpy as np
import pytest

from leafbound import HonestForestRegressor


def truth(X):
    return np.sin(5 * X[:, 0]) + X[:, 1] ** 2


def simulate(design, rng, rows=1000):
    X, noise = rng.random((rows, 4)), rng.normal(0, 0.5, rows)
    if design == "group effects":
        groups = np.arange(rows) // 10
        return X[groups] + rng.normal(0, 0.01, X.shape), noise + rng.normal(0, 0.5, rows)[groups], {"groups": groups}
    if design == "weights":
        return X, noise, {"sample_weight": rng.lognormal(0, 1, rows)}
    if design == "uneven noise":
        return X, noise * 3 * X[:, 2], {}
    return X, rng.standard_t(3, rows) / 3 if design == "heavy tails" else noise, {}


@pytest.mark.parametrize("design", ["plain", "group effects", "weights", "uneven noise", "heavy tails"])
def test_intervals_cover_the_true_function(design):
    rng, covered, widths, errors = np.random.default_rng(0), [], [], []
    for seed in range(10):
        X, noise, metadata = simulate(design, rng)
        forest = HonestForestRegressor(100, random_state=seed).fit(X, truth(X) + noise, **metadata)
        Q = rng.random((200, 4))
        lower, upper = forest.predict_interval(Q).T
        covered.append((lower <= truth(Q)) & (truth(Q) <= upper))
        widths.append(upper - lower)
        errors.append(forest.predict(Q) - truth(Q))
    assert np.mean(covered) > 0.94
    # One who knew the size of the errors would need 3.92 times it.
    assert np.mean(widths) < 4.3 * np.mean(np.square(errors)) ** 0.5


def test_intervals_nest_and_a_one_sided_limit_spends_all_its_error_on_that_side():
    X, noise, _ = simulate("plain", np.random.default_rng(0), 300)
    forest = HonestForestRegressor(30, random_state=0).fit(X, truth(X) + noise)
    narrow, wide = forest.predict_interval(X, 0.9), forest.predict_interval(X, 0.99)
    assert ((wide - narrow) * [-1, 1] > 0).all()
    np.testing.assert_allclose(forest.predict_interval(X, 0.95, side="lower"), narrow + np.array([0, np.inf]))
    np.testing.assert_allclose(forest.predict_interval(X, 0.95, side="upper"), narrow - np.array([np.inf, 0]))


@pytest.fixture(scope="module")
def two_outputs():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 3))
    return X, np.sin(5 * X[:, :2]) + rng.normal(0, 0.3, (1000, 2))


def test_several_outputs_share_one_set_of_weights(two_outputs):
    X, Y = two_outputs
    forest = HonestForestRegressor(50, random_state=0).fit(X, Y)
    prediction, std = forest.predict(X, return_std=True)
    np.testing.assert_allclose(prediction, forest.weights(X) @ Y)
    np.testing.assert_allclose(std**2, forest.localize(X).risk)
    limits, expected = forest.predict_interval(), np.sin(5 * X[:, :2])
    assert (((limits[..., 0] <= expected) & (expected <= limits[..., 1])).mean(axis=0) > 0.9).all()


def test_the_units_of_one_output_do_not_change_the_fit_of_another(two_outputs):
    X, Y = two_outputs
    plain, scaled = (HonestForestRegressor(50, random_state=0).fit(X, y) for y in (Y, Y * [1, 2.0**30]))
    np.testing.assert_array_equal(scaled.predict(X), plain.predict(X) * [1, 2.0**30])


def test_a_constant_output_does_not_stop_the_others_from_splitting(two_outputs):
    X, Y = two_outputs
    alone = HonestForestRegressor(50, random_state=0).fit(X, Y[:, 0])
    beside = HonestForestRegressor(50, random_state=0).fit(X, np.column_stack([np.full(len(X), 0.1), Y[:, 0]]))
    assert np.mean((beside.oob_prediction_[:, 1] - Y[:, 0]) ** 2) == pytest.approx(alone.oob_mse_, rel=0.05)


def test_many_outputs_are_all_fitted():
    rng = np.random.default_rng(0)
    X = rng.random((600, 2))
    expected = np.repeat(X, 10, axis=1)
    forest = HonestForestRegressor(50, random_state=0).fit(X, expected + rng.normal(0, 0.1, expected.shape))
    assert np.mean((forest.predict(X) - expected) ** 2, axis=0).max() < 0.005
