"""Inputs on which users of other forests have reported wrong results."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracle import Oracle

from leafbound import HonestForestRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, sample_weight=None, groups=None, **settings):
    forest = HonestForestRegressor(**{"n_estimators": 50, "random_state": 0} | settings)
    return forest.fit(X, y, sample_weight=sample_weight, groups=groups)


def wave(rng, rows):
    X = rng.random((rows, 3))
    return X, np.sin(6 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.3, rows)


def widths(forest, Q):
    return np.diff(forest.predict_interval(Q))[:, 0]


def cuts(model, tree):
    return model.forest.splits[model.forest.split_bounds[tree] : model.forest.split_bounds[tree + 1]][
        ["threshold", "column"]
    ].tolist()


def test_leaves_are_as_full_as_asked_on_skewed_and_tied_features(rng):
    X = np.column_stack([rng.lognormal(0, 4, 1000), rng.poisson(0.2, 1000), rng.random(1000) < 0.03])
    model = fit(X, np.log(X[:, 0]) + 5 * X[:, 1] + 20 * X[:, 2], min_samples_leaf=10, n_estimators=10).model_
    oracle = Oracle(model.forest, model.sample)
    assert min(len(leaf) for tree in oracle.trees for leaf in oracle.recount(tree)) == 10


@pytest.mark.parametrize("change", [lambda y: y + 1000, lambda y: y[::-1]], ids=["shifted", "replaced"])
def test_a_trees_splits_ignore_its_estimation_responses(rng, change):
    X, y = wave(rng, 400)
    X = pd.DataFrame(X).assign(label=rng.integers(20, size=400).astype(str))
    before = fit(X, y, min_samples_leaf=5).model_
    odd = before.sample.origin[1::2]
    y[odd] = change(y[odd])
    after = fit(X, y, min_samples_leaf=5).model_
    for tree in np.flatnonzero(before.forest.structure_half == 0):
        assert cuts(before, tree) == cuts(after, tree)
        np.testing.assert_array_equal(before.forest.positions[tree], after.forest.positions[tree])


@pytest.mark.parametrize("trees", [1, 2, 10, 2000])
def test_intervals_are_finite_and_hold_the_prediction_for_any_number_of_trees(rng, trees):
    X, y = wave(rng, 200)
    forest, Q = fit(X, y, n_estimators=trees), rng.random((50, 3))
    for prediction, limits in [
        (forest.predict(Q), forest.predict_interval(Q)),
        (forest.oob_prediction_, forest.predict_interval()),
    ]:
        assert np.isfinite(limits).all()
        assert (limits[:, 0] <= prediction + 1e-12).all()
        assert (prediction - 1e-12 <= limits[:, 1]).all()
        assert (limits[:, 0] < limits[:, 1]).all()


@pytest.mark.filterwarnings("ignore:No tree")
def test_a_nearly_flat_response_gives_no_nan(rng):
    X = rng.random((100, 3))
    forest = fit(X, [10] * 98 + [20] * 2)
    assert np.isfinite(forest.predict_interval(X)).all()
    assert np.isfinite(forest.localize().risk).all()
    assert "nan" not in repr(forest.diagnose())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("constant", [10, 0.1])
def test_a_constant_response_is_predicted_exactly(rng, constant, weighted):
    X = rng.random((100, 3))
    forest = fit(X, np.full(100, constant), rng.random(100) if weighted else None)
    assert set(forest.predict(X)) == set(forest.oob_prediction_) == {constant}
    assert set(forest.predict_interval(X).ravel()) == {constant}
    assert forest.oob_score_ == 1
    assert "constant" in repr(forest.diagnose())


@pytest.mark.parametrize(("scale", "shift"), [(2.0**30, 0), (2.0**-30, 0), (2.0**300, 0), (2.0**-300, 0), (1, 2.0**30)])
def test_every_result_follows_the_units_of_y(rng, scale, shift):
    X, y = wave(rng, 500)
    y, Q = np.round(y * 1024) / 1024, rng.uniform(-0.1, 1.1, (50, 3))
    plain, moved = fit(X, y), fit(X, scale * y + shift)
    np.testing.assert_array_equal(moved.apply(Q), plain.apply(Q))
    np.testing.assert_allclose((moved.predict(Q) - shift) / scale, plain.predict(Q), atol=1e-5)
    np.testing.assert_allclose((moved.predict_interval(Q) - shift) / scale, plain.predict_interval(Q), atol=1e-4)
    np.testing.assert_allclose(moved.localize(Q).risk / scale**2, plain.localize(Q).risk, rtol=1e-3)
    np.testing.assert_allclose(moved.feature_importances_, plain.feature_importances_, atol=1e-6)
    np.testing.assert_allclose(moved.diagnose().curve.std_error / scale**2, plain.diagnose().curve.std_error, rtol=1e-4)
    assert moved.oob_score_ == pytest.approx(plain.oob_score_, abs=1e-5)


@pytest.mark.parametrize(
    ("spacing", "offset"), [(1e-12, 0), (5e-324, 0), (2.0**-52, 1), (1, 1.7e15), (1e297, 0), (1, 2**62)]
)
def test_a_step_is_found_in_any_units_of_x(rng, spacing, offset):
    position = rng.permutation(600)
    X, y = (offset + spacing * position)[:, None], (position >= 250) * 1.0
    assert np.mean(abs(fit(X, y).predict(X) - y) > 0.5) < 0.01


def test_a_rows_answer_does_not_depend_on_its_batch(rng):
    X, y = wave(rng, 5000)
    forest, Q = fit(X, y, min_samples_leaf=100), rng.uniform(-0.1, 1.1, (1000, 3))
    Q[5, 0] = np.nan
    for answer in (forest.predict, forest.predict_interval, lambda Q: forest.localize(Q).risk):
        together = answer(Q)
        for row in (0, 5, 617, 999):
            np.testing.assert_array_equal(answer(Q[[row]])[0], together[row])


def test_beyond_the_data_queries_are_flagged_and_intervals_widen(rng):
    X = rng.normal(size=(2000, 3))
    forest = fit(X, np.maximum(X[:, 0], 0) + rng.normal(0, 0.3, 2000))
    Q = np.outer([1, 4.5, 5, 6], [1, 0, 0])
    assert forest.localize(Q).outside.tolist() == [False, True, True, True]
    assert (np.diff(widths(forest, Q)) > 0).all()
    assert (forest.predict_interval(Q)[:, 1] > Q[:, 0]).all()


def test_alternating_level_means_are_recovered_and_an_unseen_level_is_flagged(rng):
    level = rng.integers(30, size=1500)
    names = np.array([f"level {k:02}" for k in range(31)])
    forest = fit(pd.DataFrame({"level": names[level]}), level % 2 + rng.normal(0, 0.3, 1500))
    local = forest.localize(pd.DataFrame({"level": names}))
    np.testing.assert_allclose(local.prediction[:30], np.arange(30) % 2, atol=0.15)
    assert local.outside.tolist() == [False] * 30 + [True]
    assert local.risk[30] > 10 * local.risk[:30].max()


def test_a_shift_that_missingness_alone_causes_is_recovered(rng):
    X = rng.random((1000, 2))
    X[rng.random(1000) < 0.2, 0] = np.nan
    forest = fit(X, 3 * np.isnan(X[:, 0]) + rng.normal(0, 0.5, 1000))
    np.testing.assert_allclose(forest.predict([[np.nan, 0.5], [0.01, 0.5], [0.99, 0.5]]), [3, 0, 0], atol=0.2)


def test_a_first_missing_value_is_answered_as_the_training_median(rng):
    X, y = wave(rng, 300)
    local = fit(X, y).localize([[np.nan, 0.5, 0.5], [np.median(X[:, 0]), 0.5, 0.5]])
    assert local.prediction[0] == local.prediction[1]
    assert local.outside.tolist() == [True, False]
    assert np.inf > local.risk[0] > local.risk[1]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("where", ["y", "sample_weight"])
def test_a_missing_or_infinite_response_or_weight_names_its_row(rng, where, bad):
    given = {"y": np.ones(50), "sample_weight": np.ones(50)}
    given[where][37] = bad
    with pytest.raises(ValueError, match=rf"{where}.*\b37\b"):
        fit(rng.random((50, 2)), **given)


def test_reordered_columns_are_matched_by_name(rng):
    X, y = wave(rng, 200)
    frame = pd.DataFrame(X, columns=list("abc"))
    forest = fit(frame, y)
    np.testing.assert_array_equal(forest.predict(frame[list("cab")]), forest.predict(frame))


@pytest.mark.filterwarnings("ignore:No tree")
@pytest.mark.parametrize("leaf", ["auto", 5])
def test_rare_heavy_rows_count_in_full(rng, leaf):
    y = rng.random(5000) < 0.05
    weight = np.where(y, 19.0, 1.0)
    forest = fit(rng.random((5000, 5)), y, weight, min_samples_leaf=leaf, n_estimators=200)
    assert forest.predict(rng.random((500, 5))).mean() == pytest.approx(np.average(y, weights=weight), abs=0.05)


@pytest.mark.parametrize("leaf", ["auto", 50])
def test_repeating_each_row_in_its_group_does_not_narrow_the_intervals(rng, leaf):
    X, y = wave(rng, 400)
    Q, group = rng.random((200, 3)), np.repeat(np.arange(400), 10)
    repeated = fit(X[group], y[group], groups=group, min_samples_leaf=leaf)
    once = fit(X, y, min_samples_leaf=-(-repeated.min_samples_leaf_ // 10), max_samples=repeated.max_samples_)
    assert widths(repeated, Q).mean() == pytest.approx(widths(once, Q).mean(), rel=0.15)


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_a_rows_response_never_moves_its_own_out_of_bag_prediction(rng, share):
    X, y = wave(rng, 200)
    before = fit(X, y, min_samples_leaf=3, max_samples=share).oob_prediction_
    for row in range(4):
        after = fit(X, y + 50 * (np.arange(200) == row), min_samples_leaf=3, max_samples=share).oob_prediction_
        assert after[row] == pytest.approx(before[row], abs=1e-12)
        assert abs(after - before).max() > 1


@pytest.mark.filterwarnings("ignore:No tree")
def test_the_interval_for_a_constant_mean_shrinks_with_more_rows(rng):
    Q = rng.random((100, 3))
    sizes = [
        np.median([widths(fit(rng.random((n, 3)), rng.normal(size=n)), Q).mean() for _ in range(3)])
        for n in (200, 2000, 20_000)
    ]
    assert sizes[0] > 2 * sizes[1] > 4 * sizes[2]


@pytest.mark.filterwarnings("ignore:No tree")
@pytest.mark.parametrize(("rows", "most"), [(20, 1.0), (50, 0.6), (200, 0.2)])
def test_on_small_data_a_step_is_fitted_no_worse_than_by_the_mean(rng, rows, most):
    Q, ratios = rng.random((200, 3)), []
    for _ in range(8):
        X = rng.random((rows, 3))
        y = (X[:, 0] > 0.5) + rng.normal(0, 0.3, rows)
        truth = Q[:, 0] > 0.5
        ratios.append(np.mean((fit(X, y).predict(Q) - truth) ** 2) / np.mean((y.mean() - truth) ** 2))
    assert np.mean(ratios) < most
    assert max(ratios) < 1.2


def test_a_forest_that_could_not_split_says_so(rng):
    with pytest.warns(UserWarning, match="No tree made a split"):
        forest = fit(*wave(rng, 20), min_samples_leaf=5)
    assert "No tree made a split" in " ".join(forest.diagnose().verdict)


def test_threads_change_no_bit(rng):
    X, y = wave(rng, 6000)
    one, two = (fit(X, y, n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.predict(X), two.predict(X))
    np.testing.assert_array_equal(one.predict_interval(), two.predict_interval())
    np.testing.assert_array_equal(one.diagnose().curve.mse, two.diagnose().curve.mse)
    np.testing.assert_array_equal(one.feature_importances_, two.feature_importances_)


def test_neighbouring_seeds_share_no_tree(rng):
    X, y = wave(rng, 300)
    models = [fit(X, y, random_state=seed).model_ for seed in (1, 2)]
    assert len({tuple(cuts(model, tree)) for model in models for tree in range(50)}) == 100
    assert len({drawn.tobytes() for model in models for drawn in model.forest.drawn}) == 100


def test_a_model_with_one_huge_leaf_stays_linear_in_rows_and_trees(rng):
    X = np.where(rng.random((80_000, 1)) < 0.95, 0, rng.random((80_000, 2)))
    forest = fit(X, X[:, 0] + rng.normal(size=80_000), n_estimators=20, min_samples_leaf=5)
    forest.predict_interval(X[:10])
    assert len(pickle.dumps(forest)) < 80_000 * (48 + 2 * 20)


def test_the_working_memory_of_intervals_does_not_grow_with_the_queries(rng):
    forest = fit(*wave(rng, 300), n_estimators=4, n_jobs=1)
    forest.predict_interval()

    def working_memory(count):
        Q = rng.random((count, 3))
        tracemalloc.start()
        output = forest.predict_interval(Q).nbytes
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak - output

    working_memory(2000)  # Compiling a kernel, or loading one, is not working memory.
    assert working_memory(1_000_000) < working_memory(1000) + 2 * 2**20
