import warnings

import numpy as np
import pytest

from leafbound import Holder, HonestForestRegressor, Noise
from leafbound.trees.partitions import Grid, Mondrian

pytestmark = pytest.mark.filterwarnings("ignore:No tree made a split")


def fit(X, y=None, trees=20, **settings):
    y = np.random.default_rng(1).normal(size=len(X)) if y is None else y
    return HonestForestRegressor(trees, random_state=0, **settings).fit(X, y)


def uniform(rows, d):
    return np.random.default_rng(0).random((rows, d))


def leaves_per_tree(forest):
    return np.diff(forest.model_.forest.leaf_bounds)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_shifted_grid_has_small_cells_and_few_of_them(d):
    X = uniform(4000, d)
    forest = fit(X, partition=Grid(3), domain=(0, 1))
    assert leaves_per_tree(forest).max() <= 4**d
    # A sliver without rows joins its neighbour, which widens that by the sliver.
    assert np.quantile(forest.leaves(X[:300]).diameter, 0.95) <= np.sqrt(d) / 3 + 1e-9
    assert len(np.unique(forest.model_.forest.splits["threshold"])) > 20


def test_an_unshifted_grid_is_the_histogram():
    X = uniform(2000, 2)
    y = np.random.default_rng(2).normal(size=len(X))
    cell = (X * 5).astype(int) @ [5, 1]
    expected = (np.bincount(cell, y) / np.bincount(cell))[cell]
    np.testing.assert_allclose(fit(X, y, partition=Grid(5, shift=False), domain=(0, 1)).predict(X), expected)


@pytest.mark.parametrize(("lifetime", "scaled_square"), [(5, 4.5359), (10, 5.8114)])
def test_mondrian_cells_follow_the_process(lifetime, scaled_square):
    forest = fit(uniform(8000, 2), trees=600, partition=Mondrian(lifetime), domain=(0, 1))
    squares = lifetime**2 * forest.leaves([[0.5, 0.5]]).diameter[0] ** 2 / 2
    assert squares.mean() == pytest.approx(scaled_square, abs=3.5 * squares.std() / 600**0.5)
    # Cells too small to hold a row are not made.
    assert 0.87 < leaves_per_tree(forest).mean() / (1 + lifetime) ** 2 < 1.05


def test_median_trees_halve_the_rows_along_each_feature_in_turn():
    X = uniform(1024, 2)
    forest = fit(X, partition="median", min_samples_leaf=16, domain=(0, 1))
    assert (forest.leaves(X).occupancy == 16).all()
    for leaf in forest.apply(X).T[:3]:
        sides = np.sum([np.ptp(X[leaf == k], axis=0) for k in range(64)], axis=0)
        # Three of the six levels cut each feature, and 16 rows span about 15/17 of a side.
        assert (sides <= 2 ** (6 - 3)).all()
        assert (sides > 0.8 * 2 ** (6 - 3)).all()


@pytest.mark.parametrize("partition", ["cart", "median", "mondrian", "grid", Grid(50), Mondrian(50)])
def test_every_leaf_holds_its_rows_on_tied_skewed_and_missing_features(partition):
    rng = np.random.default_rng(3)
    X = np.empty((600, 5), object)
    X[:, 0], X[:, 1] = rng.lognormal(0, 4, 600), rng.poisson(0.3, 600)
    X[:, 2], X[:, 3] = np.where(rng.random(600) < 0.3, np.nan, 1.7e9 + rng.random(600)), 7.0
    X[:, 4] = rng.choice(list("abcdefg"), 600)
    with pytest.warns(UserWarning, match="max_diameter"):
        forest = fit(X, partition=partition, min_samples_leaf=7, max_diameter=0.01)
    trees, sample = forest.model_.forest, forest.model_.sample
    found = (forest.apply(X) + trees.leaf_bounds[:-1])[sample.origin]
    leaf = np.repeat(np.arange(len(trees.occupancy)), trees.occupancy)
    tree = np.searchsorted(trees.leaf_bounds, leaf, side="right") - 1
    assert (found[trees.members, tree] == leaf).all()
    assert trees.occupancy.min() >= 7
    assert leaves_per_tree(forest).min() > 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("partition", ["cart", "median", "mondrian", Grid(1)])
def test_max_diameter_is_met_where_occupancy_allows(partition):
    X = uniform(4000, 2)
    y = 10.0 * (X[:, 0] > 0.97)  # Left alone, CART would cut once, near an end.
    forest = fit(X, y, partition=partition, max_diameter=0.4)
    assert forest.leaves(uniform(500, 2) * 0.99 + 0.005).diameter.max() <= 0.4 + 1e-9


@pytest.mark.parametrize("partition", ["median", "mondrian", "grid"])
def test_blind_partitions_learn_categories_and_missingness_without_statements(partition):
    rng = np.random.default_rng(4)
    X = np.empty((3000, 2), object)
    x, level = np.where(rng.random(3000) < 0.3, np.nan, rng.random(3000)), rng.integers(4, size=3000)
    X[:, 0], X[:, 1] = x, np.array(list("abcd"))[level]
    f = np.where(np.isnan(x), 3, x) + level % 2
    forest = fit(X, f + rng.normal(size=3000), trees=50, partition=partition)
    assert forest.basis_ == "estimated"
    assert np.mean((forest.predict(X) - f) ** 2) < 0.08


@pytest.mark.parametrize("partition", ["median", "mondrian", "grid"])
def test_a_feature_stated_to_have_no_effect_is_never_cut(partition):
    forest = fit(uniform(500, 3), partition=partition, smoothness=Holder([3, 0, 3]), noise=Noise(1))
    assert set(forest.model_.forest.splits["column"]) == {0, 2}


@pytest.mark.parametrize("make", [lambda: Grid(0), lambda: Grid(2.5), lambda: Grid(shift=2), lambda: Mondrian(-1)])
def test_bad_settings_are_refused(make):
    with pytest.raises((ValueError, TypeError), match=r"cells|shift|lifetime"):
        make()


def test_one_wide_leaf_in_a_late_tree_is_enough_for_the_warning():
    X = uniform(2000, 2)
    widest = []
    for size in range(8, 40, 4):
        with warnings.catch_warnings(record=True, action="always") as caught:
            forest = fit(X, trees=60, min_samples_leaf=size, max_diameter=0.5)
        widest.append(forest.leaves(X).diameter.max())
        assert bool(caught) == (widest[-1] > 0.5)
    assert min(widest) <= 0.5 < max(widest)
