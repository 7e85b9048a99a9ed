import numpy as np
import pytest
from awkward import SETTINGS, case

from leafbound.trees.routing import NO_LEAF, find_leaves

pytestmark = [pytest.mark.parametrize("name", SETTINGS), pytest.mark.filterwarnings("ignore:No tree")]


def test_queries_reach_the_oracles_leaves(name):
    forest, oracle, _, _, queries, points = case(name)
    assert forest.apply(queries).tolist() == [[oracle.leaf(tree, x) for tree in oracle.trees] for x in points]


def test_training_rows_skip_exactly_the_trees_that_drew_them(name):
    model, oracle = case(name).forest.model_, case(name).oracle
    leaves = find_leaves(model.forest, model.sample.columns, model.sample.leading())
    assert (leaves == NO_LEAF).tolist() == [[oracle.drew(tree, row) for tree in oracle.trees] for row in oracle.rows]


def test_occupancy_and_diameter_are_the_oracles(name):
    forest, oracle, _, _, queries, points = case(name)
    leaves, recounts = forest.leaves(queries), [oracle.recount(tree) for tree in oracle.trees]
    occupancy = [[len(recounts[tree][oracle.leaf(tree, x)]) for tree in oracle.trees] for x in points]
    assert leaves.occupancy.tolist() == occupancy
    np.testing.assert_allclose(leaves.diameter, [[oracle.diameter(tree, x) for tree in oracle.trees] for x in points])
    local = forest.localize(queries)
    np.testing.assert_array_equal(local.occupancy, leaves.occupancy.min(axis=1))
    np.testing.assert_array_equal(local.diameter, leaves.diameter.max(axis=1))
