import numpy as np
import pytest
from awkward import ROWS, SETTINGS, case

from leafbound import HonestForestRegressor
from leafbound.trees.sample import Queries
from leafbound.weights.averages import leaf_means
from leafbound.weights.squares import unit_squares

pytestmark = pytest.mark.filterwarnings("ignore:No tree")
every_case = pytest.mark.parametrize("name", SETTINGS)


def in_table_order(forest, weights):
    matrix = np.zeros((len(weights), ROWS))
    matrix[:, forest.model_.sample.origin] = weights
    return matrix


@every_case
def test_weights_are_the_oracles_and_give_the_prediction(name):
    forest, oracle, y, _, queries, points = case(name)
    weights, naive = forest.weights(queries), [oracle.weights(x) for x in points]
    np.testing.assert_allclose(weights.toarray(), in_table_order(forest, naive))
    assert weights.data.min() > 0
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(forest.predict(queries), weights @ y)
    local = forest.localize(queries)
    np.testing.assert_allclose(local.prediction, weights @ y)
    np.testing.assert_allclose(local.effective_size, [1 / oracle.unit_squares(w) for w in naive])


@every_case
def test_out_of_bag_weights_are_the_oracles_and_never_touch_the_own_group(name):
    forest, oracle, y, groups, *_ = case(name)
    sample, weights = forest.model_.sample, forest.weights().toarray()
    naive = [oracle.weights(oracle.X[row], row) for row in oracle.rows]
    np.testing.assert_allclose(weights[sample.origin], in_table_order(forest, naive))
    assert not weights[sample.origin][groups[sample.origin, None] == groups].any()
    np.testing.assert_allclose(forest.oob_prediction_, weights @ y)
    np.testing.assert_allclose(forest.localize().prediction, weights @ y)
    squares = (weights @ y - y)[sample.origin] ** 2
    assert forest.oob_mse_ == pytest.approx(np.average(squares, weights=oracle.weight))


@every_case
def test_leaf_means_are_the_oracles(name):
    model, oracle = case(name).forest.model_, case(name).oracle
    values = np.random.default_rng(0).normal(size=(len(oracle.rows), 3))
    naive = [values[rows].mean(axis=0) for tree in oracle.trees for rows in oracle.recount(tree)]
    np.testing.assert_allclose(leaf_means(model.forest, values), naive)


@pytest.mark.parametrize("grouped", [False, True])
def test_thinned_sums_of_squares_are_near_the_exact_ones(grouped):
    rng = np.random.default_rng(0)
    X, groups = rng.random((20_000, 2)), rng.integers(8000, size=20_000) if grouped else None
    forest = HonestForestRegressor(40, min_samples_leaf=400, random_state=0)
    model = forest.fit(X, X[:, 0] + rng.normal(size=len(X)), groups=groups).model_
    queries = Queries(rng.random((50, 2)))
    exact = model.weights.collect(queries, lambda block: unit_squares(block, model.sample))
    thinned = model.weights.collect(queries, lambda block: unit_squares(block, model.sample), 4096)
    assert model.weights.collect(queries, lambda block: block.kept, 4096).max() < 0.3
    np.testing.assert_allclose(thinned, exact, rtol=0.25)
    assert np.mean(thinned / exact) == pytest.approx(1, abs=0.06)
