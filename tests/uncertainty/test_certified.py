"""The guarantees, by worked example and by simulation."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from leafbound import Holder, HonestForestClassifier, HonestForestRegressor, Noise
from leafbound.estimators import sampling
from leafbound.trees.partitions import Grid

pytestmark = pytest.mark.filterwarnings("ignore:No tree made", "ignore:The data refute", "ignore:.*wider than")

PARTITIONS = ["cart", "median", "mondrian", "grid"]


@pytest.mark.parametrize(
    ("d", "q", "rows_in_cell", "smoothness", "sd", "bound"),
    [
        (2, 4, 16, Holder(2**0.5), 1, 0.3125),
        (2, 6, 36, Holder(2**0.5), 1, 5 / 36),
        (4, 4, 4, Holder(1, 0.5), 2, 1.5),
        (4, 3, 3, Holder(1, 0.5), 2, 2.0),
    ],
)
def test_the_worked_examples_come_out_of_a_grid_forest(d, q, rows_in_cell, smoothness, sd, bound):
    rng = np.random.default_rng(0)
    corners = np.repeat(list(product(range(q), repeat=d)), rows_in_cell, axis=0)
    X = (corners + rng.random(corners.shape)) / q
    forest = HonestForestRegressor(
        5, partition=Grid(q, shift=False), smoothness=smoothness, noise=Noise(sd), domain=(0, 1)
    ).fit(X, X[:, 0] + rng.normal(0, sd, len(X)))
    found = forest.localize(rng.random((20, d)))
    np.testing.assert_allclose([found.leaf_bound, found.tree_bound], bound)
    assert (found.occupancy == rows_in_cell).all()


def test_the_leaf_bound_is_reached_by_rows_at_the_far_end_of_the_cell():
    forest = HonestForestRegressor(2, partition=Grid(1), smoothness=Holder(2, 0.5), noise=Noise(3), domain=(0, 4))
    found = forest.fit(np.full((9, 1), 4.0), np.full(9, 4.0)).localize([[0.0]])
    np.testing.assert_allclose([found.risk, found.leaf_bound], 4**2 + 3**2 / 9)


def skewed_and_uneven(rng, X, runs):
    return (rng.exponential(size=(runs, len(X))) - 1) * (0.5 + 0.5 * (X[:, 0] > 0.2))


NOISES = {
    "gaussian": lambda rng, X, runs: rng.normal(size=(runs, len(X))),
    "subgaussian": lambda rng, X, runs: rng.choice([-1.0, 1.0], (runs, len(X))),
    "any": skewed_and_uneven,
}


def assert_guarantees(errors, risk, reach, level):
    """Each run's squared error over its bound has mean at most 1, and few runs pass their interval."""
    ratio, runs = errors**2 / risk, len(errors)
    assert ratio.mean() <= 1 + 3.5 * ratio.std() / runs**0.5
    assert np.mean(np.abs(errors) <= reach) >= level - 3.5 * np.sqrt(level * (1 - level) / runs)


@pytest.mark.parametrize("partition", PARTITIONS)
@pytest.mark.parametrize("tails", NOISES)
@pytest.mark.parametrize(("tip", "beta"), [((0.5, 0.5), 1.0), ((0.0, 1.0), 0.5), ((1.3, -0.2), 1.0)])
def test_risk_and_coverage_on_a_cone_given_the_weights(partition, tails, tip, beta):
    rng = np.random.default_rng(0)
    X = rng.random((300, 2))
    f = 3 * np.linalg.norm(X - tip, axis=1) ** beta
    Y = f + NOISES[tails](rng, X, 4000)
    forest = HonestForestRegressor(
        20, partition=partition, smoothness=Holder(3, beta), noise=Noise(1, tails), random_state=0
    ).fit(X, Y[0])
    w, found = forest.weights([tip]).toarray()[0], forest.localize([tip])
    assert (w @ f) ** 2 == pytest.approx(found.approximation[0])  # No function of the class is worse.
    assert_guarantees(Y @ w, found.risk, np.ptp(forest.predict_interval([tip], 0.9)) / 2, 0.9)


def refit_many_times(partition, L, runs=150):
    rng, tip, results = np.random.default_rng(1), np.array([[0.5, 0.5]]), []
    for seed in range(runs):
        X = rng.random((128, 2))
        y = L * np.linalg.norm(X - tip, axis=1) + rng.normal(size=len(X))
        forest = HonestForestRegressor(
            24, partition=partition, min_samples_leaf=4, smoothness=Holder(L), noise=Noise(1, "gaussian"), n_jobs=1
        )
        error, rmse = forest.set_params(random_state=seed).fit(X, y).predict(tip, return_std=True)
        results.append([error[0], rmse[0] ** 2, np.ptp(forest.predict_interval(tip, 0.9)) / 2])
    return np.transpose(results)


@pytest.mark.parametrize(("partition", "L"), [("cart", 0.01), ("cart", 3), ("median", 3), (Grid(3), 3)])
def test_risk_and_coverage_over_refits(partition, L):
    assert_guarantees(*refit_many_times(partition, L), 0.9)


def test_the_simulation_fails_when_estimation_responses_choose_the_splits(monkeypatch):
    shuffle = sampling.shuffle_sample

    def with_both_halves_alike(*arguments):
        sample = shuffle(*arguments)
        return replace(sample, X=sample.X[::2].repeat(2, axis=0), y=sample.y[::2].repeat(2, axis=0))

    monkeypatch.setattr(sampling, "shuffle_sample", with_both_halves_alike)
    errors, risk, reach = refit_many_times("cart", 0.01, runs=500)
    with pytest.raises(AssertionError):
        assert_guarantees(errors, risk, np.inf, 0.9)
    with pytest.raises(AssertionError):
        assert_guarantees(errors, np.inf, reach, 0.9)


def test_trees_that_swap_halves_break_the_variance_formula():
    """Why a certified forest has one split: here Σw² is 1/2, and the variance 1/2 + 1/(2π)."""
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 400_000))
    assert np.var((np.where(a > b, c, d) + np.where(c > d, a, b)) / 2) == pytest.approx(0.659155, abs=0.005)


@pytest.mark.parametrize("partition", ["auto", *PARTITIONS])
@pytest.mark.parametrize("kind", ["regressor", "classifier"])
def test_estimation_responses_change_no_weight(partition, kind):
    rng = np.random.default_rng(2)
    X = np.empty((300, 3), object)
    X[:, :2], X[:, 2] = rng.random((300, 2)), rng.choice(list("abcd"), 300)
    settings = {"n_estimators": 10, "partition": partition, "smoothness": Holder([2, 2, 0.5]), "random_state": 0}
    if kind == "regressor":
        forest, y = HonestForestRegressor(noise=Noise(1), **settings), rng.normal(size=(300, 2))
    else:
        forest, y = HonestForestClassifier(**settings), 2 * rng.integers(3, size=300)
    before = forest.fit(X, y).weights(X).toarray()
    origin = forest.model_.sample.origin
    estimation = origin[1::2] if partition == "cart" else origin
    assert not np.delete(before, estimation, axis=1).any()
    y[estimation] = 1000 * rng.integers(-3, 9, size=y[estimation].shape) + 1
    np.testing.assert_array_equal(forest.fit(X, y).weights(X).toarray(), before)


def test_class_probabilities_are_covered():
    rng = np.random.default_rng(3)
    X = rng.random((3000, 1))
    forest = HonestForestClassifier(50, smoothness=Holder(1), random_state=0).fit(X, rng.random(3000) < X[:, 0])
    limits = forest.predict_interval(X[:200])[:, 1]
    assert forest.model_.settings.noise == Noise(0.5, "subgaussian")
    assert ((limits[:, 0] <= X[:200, 0]) & (X[:200, 0] <= limits[:, 1])).all()
    assert np.ptp(limits, axis=1).max() < 0.3


def test_a_certified_forest_survives_pickling_threads_and_warm_start():
    rng = np.random.default_rng(4)
    X, y = rng.random((3000, 2)), rng.normal(size=3000)
    settings = {"partition": Grid(5), "smoothness": Holder(1), "noise": Noise(1), "random_state": 0}
    whole = HonestForestRegressor(30, n_jobs=2, **settings).fit(X, y)
    grown = HonestForestRegressor(10, n_jobs=1, warm_start=True, **settings).fit(X, y)
    grown = pickle.loads(pickle.dumps(grown)).set_params(n_estimators=30).fit(X, y)
    np.testing.assert_array_equal(grown.predict_interval(X[:100]), whole.predict_interval(X[:100]))
    assert grown.basis_ == "certified"
