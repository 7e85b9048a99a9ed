import numpy as np
import pytest

from leafbound import HonestForestRegressor


def walk(forest, tree, x, y, weight):
    """One tree's moves for x, its root's mean, and its leaf's mean weight, from the rows themselves."""
    splits = forest.splits[forest.split_bounds[tree] : forest.split_bounds[tree + 1]]

    def rows(node):
        if node >= 0:
            return np.concatenate([rows(child) for child in splits[node]["child"]])
        leaf = forest.leaf_bounds[tree] + ~node
        return forest.members[forest.member_bounds[leaf] : forest.member_bounds[leaf + 1]]

    def mean(node):
        return np.average(y[rows(node)], weights=weight[rows(node)])

    moves, node = np.zeros(len(x)), 0
    while node >= 0:
        column = splits[node]["column"]
        child = splits[node]["child"][int(x[column] > splits[node]["threshold"])]
        moves[column] += mean(child) - mean(node)
        node = child
    return moves, mean(0), weight[rows(node)].mean()


@pytest.mark.parametrize("weighted", [False, True])
def test_contributions_match_a_walk_down_each_tree(weighted):
    rng = np.random.default_rng(0)
    X, queries, weight = rng.random((200, 3)), rng.random((6, 3)), rng.uniform(0.1, 5, 200) ** weighted
    y = 3 * X[:, 0] * X[:, 1] + rng.normal(0, 0.2, 200)
    forest = HonestForestRegressor(6, min_samples_leaf=4, random_state=0).fit(X, y, sample_weight=weight)
    result, origin = forest.contributions(queries), forest.model_.sample.origin
    for query, x in enumerate(queries):
        walks = [walk(forest.model_.forest, tree, x, y[origin], weight[origin]) for tree in range(6)]
        moves, roots, votes = zip(*walks, strict=True)
        np.testing.assert_allclose(result.values[query], np.average(moves, axis=0, weights=votes), atol=1e-12)
        assert result.baseline[query] == pytest.approx(np.average(roots, weights=votes), abs=1e-12)
