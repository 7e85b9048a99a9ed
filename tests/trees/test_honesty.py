import numpy as np
import pytest
from awkward import SETTINGS, case, table

from leafbound import HonestForestRegressor

pytestmark = pytest.mark.filterwarnings("ignore:No tree")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SETTINGS)
def test_every_leaf_holds_its_own_distinct_estimation_rows(name, seed):
    forest, oracle, *_ = case(name, seed)
    for tree in oracle.trees:
        recount = oracle.recount(tree)
        assert [oracle.members(tree, leaf) for leaf in range(len(recount))] == recount
        assert min(map(len, recount)) >= forest.min_samples_leaf


@pytest.mark.parametrize("name", SETTINGS)
def test_a_group_is_drawn_whole_and_has_one_role(name):
    forest, oracle, _, groups, *_ = case(name)
    labels = groups[forest.model_.sample.origin]
    for tree in oracle.trees:
        estimation = {row for leaf in range(oracle.leaf_count(tree)) for row in oracle.members(tree, leaf)}
        roles = {(labels[row], oracle.drew(tree, row), row in estimation) for row in oracle.rows}
        assert len(roles) == len(set(labels))
        drawn_groups = sum(drawn for _, drawn, _ in roles)
        assert abs(drawn_groups - forest.max_samples_ * len(roles)) <= 1


def test_all_rows_are_drawn_equally_often():
    X, y = table(np.random.default_rng(0), 41)
    forest = HonestForestRegressor(2000, min_samples_leaf=4, max_samples=0.5, random_state=0).fit(X, y).model_.forest
    frequency = np.unpackbits(forest.drawn, axis=1, bitorder="little")[:, :41].mean(axis=0)
    np.testing.assert_allclose(frequency, 0.51, atol=0.055)
