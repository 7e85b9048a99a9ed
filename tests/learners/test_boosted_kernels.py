"""The kernels against slow, direct versions of their formulas."""

import numpy as np
import pytest

from leafbound.constants import boosted as constants
from leafbound.constants.boosted import RoundPlan
from leafbound.learners.boosted.coding import NO_CUT, choose_bins, code_sample
from leafbound.learners.boosted.descent import descend
from leafbound.learners.boosted.levels import rank_levels
from leafbound.learners.boosted.oblivious import empty_trees
from leafbound.learners.boosted.workspace import allocate, lay_out
from leafbound.learners.links import Link
from leafbound.trees.sample import shuffle_sample

pytestmark = pytest.mark.kernels


def test_codes_are_ranks_with_missing_values_at_either_end():
    rng = np.random.default_rng(0)
    gaps = np.where(rng.random(700) < 0.2, np.nan, rng.normal(size=700))
    X = np.column_stack([rng.integers(5, size=700), 1 + rng.integers(90, size=700) * 2.0**-52, np.ones(700), gaps])
    sample = shuffle_sample(X, np.zeros((700, 1)), None, None, np.zeros(4, int), 0)
    columns = [*sample.X.T[:3], *(np.nan_to_num(sample.X[:, 3], nan=end) for end in (-99, 99))]
    ranks = [np.unique(column, return_inverse=True)[1] for column in columns]
    np.testing.assert_array_equal(code_sample(choose_bins(sample), sample.X), ranks)


def test_a_rare_level_is_coded_by_earlier_units_only(monkeypatch):
    monkeypatch.setattr(constants, "RARE_LEVEL", (5, 5))
    monkeypatch.setattr(constants, "LEVEL_PRIOR", (2, 2))
    rng = np.random.default_rng(0)
    unit = np.sort(rng.integers(60, size=150))
    level, weight, score = rng.zipf(1.3, 180) % 40, rng.random(150), rng.normal(size=150)

    def mean(rows):
        return (weight * score)[rows].sum() / (weight[rows].sum() + 2)

    expected = []
    for row, own in enumerate(level):
        rows = level[:150] == own
        if row < 150 and len(set(unit[rows])) < 5:
            rows &= unit < unit[row]
        expected.append(mean(rows))
    codes = rank_levels(0, level, 40, unit, weight, score[None])[0].codes
    assert np.diff(np.array(expected)[np.argsort(codes)]).min() > -1e-12
    assert len(set(codes)) == len(set(np.round(expected, 12)))


def grow_one_tree(link, outputs):
    rng = np.random.default_rng(1)
    codes = rng.integers(5, size=(11, 400)).astype(np.uint16)  # So few values that every cut is a candidate.
    margin = (0.3 * rng.normal(size=(outputs, 400))).astype(np.float32)
    y = rng.random((300, outputs)) ** (1 + codes[2, :300, None] * (codes[9, :300, None] > 1))
    y = y / y.sum(axis=1, keepdims=True) if link is Link.SOFTMAX else y
    weight, moved = 0.5 + rng.random(300), margin.copy()
    table, trees = lay_out(codes, y, weight, np.zeros(outputs)), empty_trees(1, 4, outputs)
    plan = RoundPlan(int(link), 4, 0.25, window=300, share=1.0, jitter=0.0, least_ridge=2.0, ridge=0.0, clear=np.inf)
    descend(table, allocate(table, 4, np.ones(1, np.uint64), np.zeros(11)), plan, moved, trees)
    mean = link.mean(margin.T[:300].astype(float))
    variance = {Link.IDENTITY: np.ones_like(mean), Link.LOG: mean}.get(link, mean * (1 - mean))
    return codes, weight[:, None] * (y - mean), weight[:, None] * variance, trees, (moved - margin).T


@pytest.mark.parametrize("link", [Link.IDENTITY, Link.LOG, Link.LOGIT])
def test_each_level_takes_the_cut_with_the_largest_gain(link):
    codes, residual, curvature, trees, _ = grow_one_tree(link, 1)
    node = np.zeros(300, int)

    def gain(column, cut):
        total = 0.0
        for rows in (node == number for number in set(node)):
            centred = residual - curvature * residual[rows].sum() / curvature[rows].sum()
            for side in (codes[column, :300] <= cut, codes[column, :300] > cut):
                total += centred[rows & side].sum() ** 2 / (curvature[rows & side].sum() + 2)
        return total

    for column, cut in zip(trees.columns[0], trees.cuts[0], strict=True):
        assert cut != NO_CUT
        assert gain(column, cut) == pytest.approx(max(gain(c, t) for c in range(11) for t in range(4)), rel=1e-4)
        node = 2 * node + (codes[column, :300] > cut)


@pytest.mark.parametrize(("link", "outputs"), [(Link.IDENTITY, 2), (Link.LOG, 1), (Link.LOGIT, 1), (Link.SOFTMAX, 3)])
def test_steps_are_newton_steps_shrunk_towards_the_parent(link, outputs):
    codes, residual, curvature, trees, moved = grow_one_tree(link, outputs)
    for row in range(0, 400, 7):
        rows = np.ones(300, bool)
        step = residual.sum(axis=0) / (curvature.sum(axis=0) + 2)
        for column, cut in zip(trees.columns[0], trees.cuts[0], strict=True):
            rows &= (codes[column, :300] > cut) == (codes[column, row] > cut)
            step = (residual[rows].sum(axis=0) + 2 * step) / (curvature[rows].sum(axis=0) + 2)
        np.testing.assert_allclose(moved[row], 0.25 * step, atol=1e-5)
