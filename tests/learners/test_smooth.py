"""The smooth part as a whole: accuracy and honesty by seeded simulation, and its invariants."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit, softmax
from threadpoolctl import threadpool_info

from leafbound.learners.links import Link
from leafbound.learners.smooth.fitting import fit_smooth
from leafbound.runtime.threads import using_threads
from leafbound.trees.sample import shuffle_sample

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("error")]


def sample_of(X, y, weight=None, groups=None, levels=None):
    levels = np.zeros(X.shape[1], np.int64) if levels is None else np.array(levels)
    return shuffle_sample(X, y.reshape(len(X), -1).astype(float), weight, groups, levels, 0)


def fit(X, y, link=Link.IDENTITY, **options):
    """The candidates, beside a rival that predicts the mean."""
    sample = sample_of(X, y, **options)
    return fit_smooth(sample, link, np.zeros(X.shape[1]), np.tile(sample.mean(sample.y), (sample.size, 1)))


def wave(X):
    return np.sin(X[:, 0] + X[:, 1]) + X[:, 2]


def draw(seed, n=200, d=4, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, wave(X) + noise * rng.normal(size=n), rng.normal(size=(300, d))


def mse(a, b):
    return np.mean((np.ravel(a) - np.ravel(b)) ** 2)


def test_it_finds_an_interaction_among_many_features():
    X, y, Q = draw(0, 500, 100)
    assert mse(fit(X, y)[0].predict(Q), wave(Q)) < 0.05


def test_a_line_in_skewed_features_is_exact_and_stops_a_quarter_past_the_data():
    X = np.random.default_rng(0).lognormal(size=(200, 2))
    model = fit(X, X @ [2, -1])[0]
    assert np.allclose(model.predict(X)[:, 0], X @ [2, -1], atol=1e-3)
    edge = X[:, 0].min() - np.ptp(X[:, 0]) / 4
    assert np.allclose(model.predict(np.array([[edge, 0.5], [-1e300, 0.5]])), 2 * edge - 0.5, atol=1e-3)


def test_more_features_than_rows():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(260, 5))
    X, f = factors @ rng.normal(size=(5, 300)) + rng.normal(size=(260, 300)), factors.sum(axis=1)
    assert mse(fit(X[:60], f[:60] + 0.3 * rng.normal(size=60))[0].predict(X[60:]), f[60:]) < 0.05 * f.var()


def test_levels_and_missing_cells_have_effects_and_an_unseen_level_an_average_one():
    rng = np.random.default_rng(0)
    code, x = rng.integers(5, size=300), np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300))
    f = np.array([3, -1, 0, 2, -4])[code] + np.nan_to_num(x, nan=5)
    model = fit(np.column_stack([code, x]), f + 0.1 * rng.normal(size=300), levels=[5, 0])[0]
    assert np.allclose(model.predict(np.array([[0, 1], [4, np.nan], [5, 0]]))[:, 0], [4, 1, 0], atol=0.4)


def test_out_of_bag_error_and_variance_are_about_right():
    figures = []
    for seed in range(8):
        X, y, Q = draw(seed, 250)
        sample, model = sample_of(X, y), fit(X, y)[0]
        excess = mse(model.out_of_bag, sample.y) - mse(wave(sample.X), sample.y)
        figures.append([mse(model.predict(Q), wave(Q)), excess, model.mean_and_variance(Q)[1].mean()])
    error, excess, variance = np.mean(figures, axis=0)
    assert 0.7 < excess / error < 2
    assert 0.5 < variance / error < 2


def test_whole_groups_are_left_out():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 8)
    X, effect = rng.normal(size=(40, 4))[groups], rng.normal(size=40)[groups]
    y = 3 * X[:, 0] + effect
    for model in fit(X, y, groups=groups):
        assert mse(model.out_of_bag, sample_of(X, y, groups=groups).y) > 0.8 * effect.var()


def test_weights_choose_the_rows_that_count():
    X, y, Q = draw(0, 400)
    spoiled = np.arange(400) % 2 == 0
    assert mse(fit(X, y + 5 * spoiled, weight=np.where(spoiled, 1e-9, 1))[0].predict(Q), wave(Q)) < 0.05


@pytest.mark.parametrize(("link", "classes"), [(Link.LOG, 0), (Link.LOGIT, 0), (Link.SOFTMAX, 2), (Link.SOFTMAX, 3)])
def test_links_predict_the_mean_and_contributions_add_up(link, classes):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(800, 3)), None
    if link is Link.LOG:
        mean, weight = np.exp(X[:, :1] / 2), rng.uniform(0.5, 3, 800)
        y = rng.poisson(mean[:, 0] * weight) / weight
    elif link is Link.LOGIT:
        mean = expit(X[:, :1] - X[:, 1:2])
        y = rng.binomial(1, mean)
    else:
        mean = softmax(X[:, :classes], axis=1)
        y = rng.multinomial(1, mean)
    Q = 30 * X[:50]
    for model in fit(X, y, link, weight=weight):
        assert mse(model.predict(X), mean) < 0.1 * mean.var()
        assert model.predict(Q).min() >= 0
        assert link is Link.LOG or model.predict(Q).max() <= 1
        assert model.out_of_bag.shape == model.mean_and_variance(X)[1].shape == mean.shape
        assert np.allclose(model.contributions(Q).sum(axis=1), model.predict(Q) - model.baseline)


def test_threads_and_batches_change_nothing():
    X, y, Q = draw(0)
    Q, limits = np.tile(Q, (15, 1)), [library["num_threads"] for library in threadpool_info()]

    def answers(threads):
        with using_threads(threads):
            return [
                np.vstack([model.out_of_bag, model.predict(Q), model.mean_and_variance(Q)[1]]) for model in fit(X, y)
            ]

    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(*pool.map(answers, (1, 3)))
    assert [library["num_threads"] for library in threadpool_info()] == limits
    for model in fit(X, y):
        assert np.array_equal(model.predict(Q[:9]), [model.predict(row[None])[0] for row in Q[:9]])
        assert model.predict(Q[:0]).shape == (0, 1)


def test_units_and_offsets_change_nothing():
    X, y, Q = draw(1)

    def predictions(X, y, Q):
        return np.array([model.predict(Q) for model in fit(X, y)])

    plain, units = predictions(X, y, Q), np.array([1e-100, 1e100, 3, 1])
    for scale in (2.0**30, 2.0**-30):
        assert np.array_equal(predictions(X, y * scale, Q), plain * scale)
    assert np.allclose(predictions(X, y + 1e6, Q) - 1e6, plain, atol=1e-3)
    assert np.allclose(predictions((X + 1e4) * units, y, (Q + 1e4) * units), plain, atol=1e-3)


def test_it_declines_where_it_has_nothing_to_add():
    X, y, _ = draw(0)
    assert not fit(X, np.full(200, 0.1))
    assert not fit(np.ones((200, 2)), y)
    assert not fit(X[:5], y[:5])
    assert not fit(X, np.eye(40)[np.arange(200) % 40], Link.SOFTMAX)
    sample = sample_of(X, np.sign(X[:, 0]))
    assert not fit_smooth(sample, Link.IDENTITY, np.ones(4), sample.y)


@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables_give_finite_answers(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([12, 20, 90])
    x, rare = rng.normal(size=n), np.arange(n) == 0
    columns = [rng.integers(3000, size=n), x, x, np.ones(n), np.full(n, np.nan), np.where(x > 0, np.nan, 1), rare]
    columns += [np.where(rare, 1.7e308, -x), 1e16 + 2 * (x > 1), 5e-324 * (x < -1), np.exp(20 * rng.normal(size=n))]
    X, link = np.column_stack(columns), Link(seed % 4)
    y = [x + rng.choice([0, 1]) * rng.standard_cauchy(n), np.exp(5 * x), x > 0, np.eye(4)[np.digitize(x, [0, 1])]][link]
    weight = [None, np.exp(40 * rng.normal(size=n)), rng.random(n)][seed % 3]
    groups = rng.integers(5, size=n) if seed % 5 == 0 else None
    Q = np.vstack([X, np.repeat([[np.nan], [1.7e308], [-1.7e308]], X.shape[1], axis=1)])
    Q[n:, 0] = 3000
    for model in fit(X, y, link, weight=weight, groups=groups, levels=[3000] + [0] * 10):
        for answer in (model.out_of_bag, model.predict(Q), model.mean_and_variance(Q)[1], model.contributions(Q)):
            assert np.isfinite(answer).all()
