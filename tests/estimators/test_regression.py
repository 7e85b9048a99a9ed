import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest
from scipy.stats import norm, poisson

from leafbound import HonestForestRegressor

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
QUERIES = np.random.default_rng(99).random((1000, 3))


def fit(X, y, trees=100, sample_weight=None, groups=None, **options):
    return HonestForestRegressor(trees, random_state=0, **options).fit(X, y, sample_weight, groups)


def draw(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((rows, 3)), rng.normal(size=rows), rng


def chance(limits, mean, sd):
    return norm.cdf(limits[:, 1], mean, sd) - norm.cdf(limits[:, 0], mean, sd)


def answers(forest, X):
    return np.column_stack([forest.predict_interval(X, of="response"), forest.predict_quantiles(X, LEVELS)])


@pytest.fixture(scope="module")
def data():
    X, noise, _ = draw(2000)
    return X, 4 * X[:, 0] + (0.3 + X[:, 1]) * noise


@pytest.fixture(scope="module")
def forest(data):
    return fit(*data)


@pytest.mark.parametrize("side", ["both", "lower", "upper"])
def test_response_intervals_reach_their_level(forest, side):
    limits = forest.predict_interval(QUERIES, 0.9, side=side, of="response")
    assert chance(limits, 4 * QUERIES[:, 0], 0.3 + QUERIES[:, 1]).mean() == pytest.approx(0.9, abs=0.02)
    assert np.isinf(limits).all(axis=0).tolist() == [side == "upper", side == "lower"]


@pytest.mark.filterwarnings("ignore:No tree made a split")
@pytest.mark.parametrize("signal", [0, 5])
def test_width_follows_a_feature_that_moves_only_the_noise(signal):
    X, noise, _ = draw(3000)
    forest, sd = fit(X, signal * X[:, 0] + (0.2 + 2 * X[:, 1]) * noise), 0.2 + 2 * QUERIES[:, 1]
    covered = chance(forest.predict_interval(QUERIES, 0.9, of="response"), signal * QUERIES[:, 0], sd)
    assert all(0.85 < fifth.mean() < 0.96 for fifth in np.array_split(covered[np.argsort(sd)], 5))


def test_new_groups_are_covered():
    X, effect, rng = draw(300)
    groups = np.repeat(np.arange(300), 8)
    forest = fit(X[groups], (X[:, 0] + effect)[groups] + rng.normal(0, 0.1, 2400), groups=groups, min_samples_leaf=8)
    assert 0.87 < chance(forest.predict_interval(QUERIES, 0.9, of="response"), QUERIES[:, 0], 1).mean() < 0.95


@pytest.mark.filterwarnings("ignore:No tree made a split")
def test_sample_weights_choose_whom_to_cover():
    X, noise, rng = draw(3000)
    heavy = rng.random(3000) < 0.3
    forest = fit(X, X[:, 0] + np.where(heavy, 3, 0.3) * noise, sample_weight=np.where(heavy, 1000, 1))
    limits = forest.predict_interval(QUERIES, 0.9, of="response")
    assert chance(limits, QUERIES[:, 0], 3).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.filterwarnings("ignore:No tree made a split")
def test_with_more_rows_the_means_interval_shrinks_and_the_responses_stays():
    widths = []
    for rows in (500, 10_000):
        forests = [fit(*draw(rows, seed)[:2], 50) for seed in range(3)]
        widths.append(np.median([np.diff(forest.predict_interval(QUERIES)).mean() for forest in forests]))
        for forest in forests:
            limits = forest.predict_interval(QUERIES, of="response")
            np.testing.assert_allclose(limits.mean(axis=0), [-1.96, 1.96], atol=0.35)
    assert widths[1] < 0.5 * widths[0]


def test_answers_widen_past_the_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    forest = fit(X, X[:, 0].clip(min=0) + rng.normal(0, 0.5, 1000))
    queries = np.column_stack([[4, 5, 6], np.zeros(3)])
    limits = answers(forest, queries)
    assert (np.diff(limits[:, 1] - limits[:, 0]) > 0).all()
    assert (np.diff(limits[:, -1] - limits[:, 2]) > 0).all()
    assert (limits[:, 1] > queries[:, 0]).all()
    assert forest.predict_table(queries).outside.all()


def test_counts_have_nearly_the_true_quantiles_and_stay_above_zero():
    X, _, rng = draw(4000)
    forest = fit(X, rng.poisson(np.where(X[:, 0] > 0.5, 3, 0.3)), min_samples_leaf=100)
    rate = np.where(QUERIES[:, 0] > 0.5, 3, 0.3)
    assert np.abs(forest.predict_quantiles(QUERIES, LEVELS) - poisson.ppf(LEVELS, rate[:, None])).mean() < 0.15
    assert (answers(forest, QUERIES) % 1 == 0).all()
    assert answers(forest, np.vstack([QUERIES, [-3, 0, 0]])).min() == 0
    assert np.abs(forest.predict_exceedance(QUERIES, 0) - poisson.sf(0, rate)).mean() < 0.05
    assert (forest.predict_exceedance(QUERIES, -0.1) == 1).all()


def test_two_humps_are_told_from_one():
    X, noise, rng = draw(4000)
    forest = fit(X, np.where(rng.random(4000) < 0.1 + 0.8 * X[:, 0], 10, 0) + 0.3 * noise)
    assert (np.abs(forest.predict_quantiles(QUERIES, LEVELS) - 5) > 3).mean() > 0.97
    assert np.abs(forest.predict_exceedance(QUERIES, 5) - (0.1 + 0.8 * QUERIES[:, 0])).mean() < 0.05


def test_quantiles_are_accurate_and_never_cross(forest):
    truth = norm.ppf(LEVELS, 4 * QUERIES[:, :1], 0.3 + QUERIES[:, 1:2])
    assert np.abs(forest.predict_quantiles(QUERIES, LEVELS) - truth).mean() < 0.15
    levels = np.concatenate([[1e-300], np.linspace(0.001, 0.999, 200), [1 - 1e-16]])
    quantiles = forest.predict_quantiles(3 * QUERIES - 1, levels)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()


@pytest.mark.parametrize("level", [0.03, 0.5, 0.9])
def test_exceedance_inverts_the_quantiles(forest, level):
    for X in (2 * QUERIES - 0.5, None):
        exceedance = forest.predict_exceedance(X, forest.predict_quantiles(X, level)[:, 0])
        np.testing.assert_allclose(exceedance, 1 - level, atol=1e-6)


def test_without_queries_the_answer_is_out_of_bag(data):
    X, y = data
    forest = fit(X, y, min_samples_leaf=1)
    lower, upper = forest.predict_interval(level=0.8, of="response").T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.8, abs=0.005)
    np.testing.assert_allclose((y[:, None] <= forest.predict_quantiles(quantiles=LEVELS)).mean(0), LEVELS, atol=0.03)


def test_the_table_agrees_with_each_method(forest):
    X = 1.1 * QUERIES
    table, local = forest.predict_table(X, 0.8, "lower", quantiles=[0.1, 0.9], exceed=[2]), forest.localize(X)
    columns = table.columns()
    expected = {"prediction": forest.predict(X)}
    for of in ("mean", "response"):
        expected[f"{of}_lower"], expected[f"{of}_upper"] = forest.predict_interval(X, 0.8, side="lower", of=of).T
    expected["quantile_0.1"], expected["quantile_0.9"] = forest.predict_quantiles(X, [0.1, 0.9]).T
    expected["exceed_2"] = forest.predict_exceedance(X, 2)
    for name, values in expected.items():
        np.testing.assert_allclose(columns[name], values, atol=1e-9)
    np.testing.assert_array_equal(table.outside, local.outside)
    np.testing.assert_array_equal(table.limited_by, local.limited_by)
    assert list(table.to_frame().columns) == [*expected, "limited_by", "outside", "basis"]
    assert "estimated" in repr(table)


def test_each_output_has_its_own_answers(data):
    X, y = data
    forest, queries = fit(X, np.column_stack([y, 1024 * y]), 30), QUERIES[:7]
    for answer in (forest.predict_interval(queries, of="response"), forest.predict_quantiles(queries, LEVELS)):
        np.testing.assert_allclose(answer[:, 1], 1024 * answer[:, 0])
    exceedance = forest.predict_exceedance(queries, [[2, 2048]])
    np.testing.assert_allclose(exceedance[:, 0], exceedance[:, 1])
    table = forest.predict_table(queries, quantiles=0.5)
    np.testing.assert_allclose(table.columns()["quantile_0.5_1"], forest.predict_quantiles(queries, 0.5)[:, 1, 0])


@pytest.mark.parametrize(("scale", "shift"), [(2.0**30, 0), (2.0**-30, 0), (1, 1e6)])
def test_answers_follow_the_units_of_y(data, forest, scale, shift):
    moved = fit(data[0], scale * data[1] + shift)
    np.testing.assert_allclose((answers(moved, QUERIES) - shift) / scale, answers(forest, QUERIES), atol=1e-6)


def test_answers_ignore_the_batch_the_threads_and_pickling(data, forest):
    together = answers(forest, QUERIES)
    np.testing.assert_array_equal(answers(forest, QUERIES[17:18])[0], together[17])
    np.testing.assert_array_equal(answers(fit(*data, n_jobs=1), QUERIES), together)
    np.testing.assert_array_equal(answers(pickle.loads(pickle.dumps(forest)), QUERIES), together)


@pytest.mark.filterwarnings("ignore:No tree made a split")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("rows", "trees", "share"), [(2, 5, None), (20, 50, 1.0), (200, 2, None), (200, 10, None)])
def test_few_rows_or_trees_give_finite_answers(rows, trees, share):
    X, noise, _ = draw(rows)
    forest = fit(X, X[:, 0] + noise, trees, max_samples=share)
    for queries in (QUERIES, None):
        limits = answers(forest, queries)
        assert np.isfinite(limits).all()
        assert (limits[:, 0] < limits[:, 1]).all()


@pytest.mark.filterwarnings("ignore:No tree made a split")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_flat_responses():
    X, y = draw(100)[0], np.full(100, 10.0)
    forest = fit(X, y)
    assert (answers(forest, QUERIES) == 10).all()
    assert forest.predict_exceedance(QUERIES[:2], [9.9, 10]).tolist() == [1, 0]
    y[:2] = 20
    assert answers(fit(X, y), QUERIES).min() == 10


def test_working_memory_does_not_grow_with_the_queries(data):
    forest, peaks = fit(*data, 10, n_jobs=1), []
    for count in (10, 10, 100):  # The first pass compiles and calibrates.
        queries = np.tile(QUERIES, (count, 1))
        tracemalloc.start()
        size = forest.predict_quantiles(queries, LEVELS).nbytes
        peaks.append(tracemalloc.get_traced_memory()[1] - 2 * size - queries.nbytes)
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000


def test_the_calibration_does_not_keep_a_model_alive(data):
    forest = fit(*data, 10)
    answers(forest, QUERIES)
    reference = weakref.ref(forest.model_.new_response)
    del forest
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("predict_interval", {"of": "y"}, "of must be"),
        ("predict_interval", {"of": "response", "level": 90}, "level must be"),
        ("predict_table", {"side": "left"}, "side must be"),
        ("predict_quantiles", {"quantiles": [0.5, 1]}, "strictly between"),
        ("predict_quantiles", {"quantiles": [[0.5]]}, "flat list"),
        ("predict_quantiles", {"quantiles": "median"}, "quantiles must be a number"),
        ("predict_exceedance", {}, "threshold must be a number"),
        ("predict_exceedance", {"threshold": [1, 2]}, "each of the 1,000 queries"),
        ("predict_table", {"exceed": [1, np.nan]}, "exceed must be finite.*position 1"),
    ],
)
def test_bad_arguments_are_named(forest, method, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(forest, method)(QUERIES, **options)
