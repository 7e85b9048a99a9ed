import numpy as np
import pytest

from leafbound.learners.smooth.fitting import fit_few_shapes
from leafbound.trees.sample import shuffle_sample


def fit(X, y, levels=(0, 0, 0), groups=None):
    sample = shuffle_sample(X, y[:, None], None, groups, np.array(levels), 0)
    return sample, fit_few_shapes(sample, np.zeros(3))


@pytest.mark.parametrize(
    "shape", [lambda x: 0 * x, lambda x: x, lambda x: 0.6 * (x > 0.7), lambda x: 2 * np.abs(x - 0.5)]
)
def test_one_faint_shape_costs_a_few_degrees_of_freedom(shape):
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.random((2000, 3))
        errors.append(
            np.mean((fit(X, shape(X[:, 1]) + rng.normal(size=2000))[1].predict(X)[:, 0] - shape(X[:, 1])) ** 2)
        )
    assert 2000 * np.mean(errors) < (10 if shape(np.ones(1)) else 2.5)


def test_levels_and_gaps_are_shapes_too():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(5, size=900), rng.choice([1, np.nan], 900), np.full(900, np.nan)])
    truth = (X[:, 0] == 3) + 2 * np.isnan(X[:, 1])
    assert np.abs(fit(X, truth + 0.3 * rng.normal(size=900), (5, 0, 0))[1].predict(X)[:, 0] - truth).max() < 0.1


def test_a_row_is_held_out_by_the_fit_without_its_fold():
    rng = np.random.default_rng(0)
    X = rng.random((400, 3))
    sample, shapes = fit(X, X[:, 0] + 0.3 * rng.normal(size=400))
    each = shapes.surfaces[0](sample.X, 9)
    np.testing.assert_allclose(shapes.out_of_bag[:, 0], each[np.arange(400), 1 + np.arange(400) // 50])


def test_groups_do_not_pass_for_evidence():
    rng, groups = np.random.default_rng(0), np.arange(2000) // 50
    X, y = rng.random((40, 3))[groups], rng.normal(size=40)[groups] + 0.1 * rng.normal(size=2000)
    assert fit(X, y, groups=groups)[1].predict(X).var() < 0.05 < 0.2 < fit(X, y)[1].predict(X).var()
