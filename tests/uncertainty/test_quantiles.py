import numpy as np
import pytest

from leafbound import HonestForestRegressor
from leafbound.trees.sample import Queries
from leafbound.uncertainty.quantiles import QueryTerms, order_responses, quantile_function, residual_shape

LEVELS = np.array([0.0137, 0.2113, 0.5011, 0.7717, 0.9613])


def weighted_answers(model, queries, thresholds):
    """Quantiles and exceedances with λ = 1."""
    sample, weights = model.sample, model.weights
    shape = residual_shape(np.zeros(3), np.ones(3), 3)._replace(local_share=1.0)
    places = QueryTerms(np.zeros((queries.size, 5)), weights.leaves(queries), weights.own_rows(queries))
    return quantile_function(weights, order_responses(sample.y[:, 0], sample.weight), shape, places, LEVELS, thresholds)


@pytest.mark.parametrize("decimals", [0, 8])
@pytest.mark.parametrize("share", [0.6, 1.0])
@pytest.mark.parametrize("weighted", [False, True])
def test_weighted_quantiles_match_the_weight_matrix(decimals, share, weighted):
    rng = np.random.default_rng(0)
    X = rng.random((700, 3))
    y = (4 * X[:, 0] + rng.normal(size=700)).round(decimals)
    forest = HonestForestRegressor(20, min_samples_leaf=4, max_samples=share, random_state=0)
    forest.fit(X, y, sample_weight=rng.uniform(0.1, 3, 700) if weighted else None, groups=np.arange(700) // 2)
    order, thresholds = np.argsort(y), rng.uniform(0, 4, (700, 1))
    for given in (None, rng.random((700, 3))):
        queries = forest.model_.sample.as_given() if given is None else Queries(given)
        answers, matrix = weighted_answers(forest.model_, queries, thresholds), forest.weights(given).toarray()
        places = (matrix[:, order].cumsum(axis=1)[:, :, None] < LEVELS).sum(axis=1)
        np.testing.assert_array_equal(answers[:, :-1], y[order][places])
        np.testing.assert_allclose(answers[:, -1], (matrix * (y > thresholds)).sum(axis=1), atol=1e-8)


def test_huge_leaves_are_thinned_without_losing_the_tails():
    rng = np.random.default_rng(1)
    X, y = rng.random((20_000, 1)), rng.random(20_000)
    forest = HonestForestRegressor(100, min_samples_leaf=1500, random_state=0).fit(X, y + (X[:, 0] > 0.5))
    answers = weighted_answers(forest.model_, Queries(np.array([[0.1], [0.9]])), np.empty((2, 0)))
    np.testing.assert_allclose(answers, [LEVELS, LEVELS + 1], atol=0.03)


def test_the_ith_of_n_scores_stands_at_i_over_n_plus_one():
    shape = residual_shape(np.array([3.0, 1.0, 2.0, 4.0]), np.ones(4), 4)
    np.testing.assert_allclose(np.interp([0.2, 0.4, 0.6, 0.8], shape.knots, shape.scores), [1, 2, 3, 4])
    assert 4 < np.interp(0.9, shape.knots, shape.scores) < np.interp(0.99, shape.knots, shape.scores) < np.inf
