"""The test of heterogeneity, the gain from targeting, and policies."""

from itertools import product

import numpy as np
import pytest
from trials import causal, holds, observational

from leafbound.effects.tree_search import Search, leaf_of, paths


@pytest.fixture(scope="module")
def study():
    data = observational(rows=3000, effect=lambda X: 4 * X.a - 1)
    return causal(*data), *data


def test_the_test_holds_its_level():
    """grf 1287, 1526."""
    p_values = [causal(*observational(seed, 200, lambda X: 1)).heterogeneity().p_value for seed in range(40)]
    assert np.sum(np.less(p_values, 0.05)) <= 4
    assert 0.35 < np.mean(p_values) < 0.65


def test_the_curves_are_in_units_of_the_outcome(study):
    """causalml 119, 704. For a uniform effect of range 4, TOC(q) = 2(1 − q)."""
    found = study[0].heterogeneity()
    assert found.p_value < 1e-9
    assert np.abs(found.toc.estimate - 2 * (1 - found.share))[3:].max() < 0.25
    assert holds(found.toc_area, 1)
    assert holds(found.qini_area, 1 / 3)
    np.testing.assert_allclose(found.qini.upper, found.share * found.toc.upper)
    assert found.qini.estimate[-1] == found.qini.upper[-1] == 0
    assert holds(study[0].heterogeneity(lower_is_better=True).toc_area, 1)


@pytest.mark.parametrize(
    ("cost", "lower", "cut", "value"), [(0, False, 0.25, 9 / 8), (1, False, 0.5, 0.5), (0, True, 0.25, 1 / 8)]
)
def test_a_policy_treats_where_the_effect_passes_the_cost(study, cost, lower, cut, value):
    model, X, _, _ = study
    policy = model.policy(1, cost, lower_is_better=lower)
    assert np.mean(policy.predict(X) == ((X.a > cut) != lower)) > 0.93
    assert holds(policy.value, value)


def test_leaves_have_one_numbering():
    """policytree 148."""
    X, y, w = observational(rows=3000, effect=lambda X: 0)
    X = X.assign(site=np.array(list("nsew"))[np.arange(3000) % 4], a=X.a.where(X.c < 0.9))
    helped = (X.a > 0.5) & X.site.isin(["n", "e"])
    policy = causal(X, y + w * (6 * helped - 2), w).policy(3)
    leaf = policy.apply(X)
    assert np.mean(policy.predict(X) == helped) > 0.97
    np.testing.assert_allclose(np.bincount(leaf) / 3000, policy.shares)
    np.testing.assert_array_equal(policy.actions[leaf], policy.predict(X))
    assert all(f"- {k}. {rule}" in policy.text() for k, rule in enumerate(policy.rules))
    assert policy.predict(X[:5].assign(site="new")).shape == (5,)


@pytest.mark.parametrize("seed", range(4))
def test_depth_two_is_the_best_of_all_trees(seed):
    """policytree 46: the search is over bins, so its cost is bounded."""
    rng = np.random.default_rng(seed)
    bins, rewards = rng.integers(4, size=(3, 60)), rng.normal(size=(60, 3))
    cuts = [bins[j] > cut for j, cut in product(range(3), range(4))]

    def best(rows, depth):
        deeper = (best(rows & cut, depth - 1) + best(rows & ~cut, depth - 1) for cut in cuts * bool(depth))
        return max([rewards[rows].sum(axis=0).max(), *deeper])

    def earned(depth):
        tree = Search(bins, rewards, 1e-9, 1).best(depth)
        return rewards[np.arange(60), np.array([action for _, action in paths(tree)])[leaf_of(tree, bins)]].sum()

    everyone = np.full(60, True)
    assert [earned(1), earned(2)] == pytest.approx([best(everyone, 1), best(everyone, 2)])
    assert earned(3) >= earned(2)


def test_a_new_study_judges_the_model(study):
    model, *old = study
    same = model.evaluate(*observational(1, 1500, lambda X: 4 * X.a - 1))
    assert holds(same.slope, 1)
    assert holds(same.average, same.predicted)
    flat = model.evaluate(*observational(2, 1500, lambda X: 3))
    assert holds(flat.slope, 0)
    assert flat.heterogeneity.p_value > 0.05 > same.heterogeneity.p_value
    with pytest.raises(ValueError, match="training rows"):
        model.evaluate(*old)
