from dataclasses import replace

import numpy as np
import pytest

from leafbound.constants import boosted as constants
from leafbound.learners.boosted.fitting import boost, race_links
from leafbound.learners.links import Link
from leafbound.runtime.threads import using_threads
from leafbound.trees.sample import shuffle_sample

pytestmark = pytest.mark.kernels


def sample_of(X, y, weight=None, groups=None, levels=None):
    levels = np.zeros(X.shape[1], int) if levels is None else np.array(levels)
    return shuffle_sample(X.astype(float), y.reshape(len(y), -1).astype(float), weight, groups, levels, 0)


def fit(X, y, link=Link.IDENTITY, **options):
    return boost(sample_of(X, y, **options), link, 0).model


def mixed_sample(link=Link.IDENTITY, outputs=1, rows=400):
    """Numbers, gaps, a category, weights and groups."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((rows, 3)), rng.integers(30, size=rows)])
    margin = (2 * X[:, 0] * X[:, 1] + X[:, 3] % 2 - 1)[:, None] * np.linspace(2, -2, outputs)
    X[rng.random(rows) < 0.2, 1] = np.nan
    y = {
        Link.IDENTITY: lambda: rng.normal(margin),
        Link.LOG: lambda: rng.poisson(np.exp(margin)),
        Link.LOGIT: lambda: rng.logistic(margin) > 0,
        Link.SOFTMAX: lambda: np.eye(outputs)[rng.gumbel(margin).argmax(axis=1)],
    }[link]()
    return sample_of(X, y, 0.5 + rng.random(rows), np.arange(rows) // 2, [0, 0, 0, 30])


KINDS = [(Link.IDENTITY, 1), (Link.IDENTITY, 2), (Link.LOG, 1), (Link.LOGIT, 1), (Link.SOFTMAX, 2), (Link.SOFTMAX, 9)]


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: f"{kind[0].name}-{kind[1]}")
def fitted(request):
    sample = mixed_sample(*request.param)
    return sample, *boost(sample, request.param[0], 0)


def walk(model, chain, x):
    """One chain's margin at one row, and each feature's share in it, straight from the arrays."""
    bins, levels, trees = model.bins, model.levels, model.trees
    codes = [
        (bins.edges[bins.edge_bounds[c] : bins.edge_bounds[c + 1]] < np.nan_to_num(x[f], nan=bins.stand_in[c])).sum()
        for c, f in enumerate(bins.feature)
    ] + [levels.tables[chain, levels.slot_bounds[c] + int(x[f])] for c, f in enumerate(levels.feature)]
    features = [*bins.feature, *levels.feature]
    total, moves, split, first = 0.0, np.zeros((len(x), trees.steps.shape[1])), 0, 0
    for depth in map(int, trees.depths):
        leaves = np.arange(2**depth)
        steps, masses = trees.steps[chain][:, first + leaves], trees.masses[chain, first + leaves] + 1e-20
        for level in range(depth):
            column, cut = trees.columns[chain, split + level], trees.cuts[chain, split + level]
            moves[features[column]] -= steps[:, leaves] @ masses[leaves] / masses[leaves].sum()
            leaves = leaves[(leaves >> level) % 2 == (codes[column] > cut)]
            moves[features[column]] += steps[:, leaves] @ masses[leaves] / masses[leaves].sum()
        total, split, first = total + steps[:, leaves[0]], split + depth, first + 2**depth
    margin = model.start[chain].copy()
    margin[-len(total) :] += model.scale[chain, -len(total) :] * total
    return margin, moves * model.scale[chain, -len(total) :]


def test_answers_match_a_walk_through_the_arrays(fitted):
    sample, model, _ = fitted
    for row in (0, 150, 399):
        chain = model.chain_of(row)
        margin, moves = walk(model, chain, sample.X[row])
        np.testing.assert_allclose(model.predict_chains(sample.X)[row, chain], model.link.mean(margin), atol=1e-4)
        if model.link is Link.IDENTITY:
            np.testing.assert_allclose(model.contributions(sample.X[[row]], np.array([row])).moves[0], moves, atol=1e-4)


def test_out_of_bag_predictions_are_reproducible_and_beat_the_mean(fitted):
    sample, model, out_of_bag = fitted
    np.testing.assert_array_equal(model.predict(sample.X, np.arange(sample.size)), out_of_bag)
    assert ((out_of_bag - sample.y) ** 2).mean() < 0.99 * sample.y.var(axis=0).mean()
    assert np.isin(model.fold_bounds, sample.unit_bounds).all()


def test_a_row_has_the_same_answer_alone_or_in_a_batch(fitted):
    sample, model, _ = fitted
    X = np.tile(sample.X, (3, 1))
    np.testing.assert_array_equal([model.predict(X[[row]])[0] for row in range(0, 1200, 97)], model.predict(X)[::97])
    assert model.predict(X[:0]).shape == (0, sample.y.shape[1])


def test_contributions_add_up(fitted):
    sample, model, _ = fitted
    rows = np.where(np.arange(sample.size) % 2, np.arange(sample.size), -1)
    baseline, moves = model.contributions(sample.X, rows)
    np.testing.assert_allclose(baseline + moves.sum(axis=1), model.predict(sample.X, rows), rtol=1e-4, atol=1e-4)
    assert np.ptp(baseline[rows < 0], axis=0).max() == 0


def test_strange_queries_have_finite_answers(fitted):
    _, model, _ = fitted
    X = np.repeat([[np.nan], [np.inf], [-np.inf], [30.0], [-1.0], [1e300]], 4, axis=1)
    assert np.isfinite(model.predict(X)).all()
    assert np.isfinite(model.contributions(X).moves).all()


def test_a_chain_learns_only_the_schedule_from_its_fold(monkeypatch):
    regime = constants.REGIMES[0][1]._replace(stages=((3, 2),))
    for name, value in {"REGIMES": ((np.inf, regime),), "RATE_BY_SIGNAL": 0}.items():
        monkeypatch.setattr(constants, name, value)
    sample = mixed_sample()
    model, y = boost(sample, Link.IDENTITY, 0).model, sample.y.copy()
    y[: model.fold_bounds[1]] *= -1
    before, after = (
        model.predict_chains(sample.X),
        boost(replace(sample, y=y), Link.IDENTITY, 0).model.predict_chains(sample.X),
    )
    np.testing.assert_array_equal(before[:, 0], after[:, 0])
    assert (before[:, 1] != after[:, 1]).any()


def test_threads_change_nothing():
    sample = mixed_sample(rows=2500)
    with using_threads(3):
        threaded = boost(sample, Link.IDENTITY, 0).model.predict(sample.X)
    np.testing.assert_array_equal(threaded, boost(sample, Link.IDENTITY, 0).model.predict(sample.X))


@pytest.mark.parametrize("link", [Link.IDENTITY, Link.LOG])
@pytest.mark.parametrize("factor", [2.0**-30, 2.0**30])
def test_the_units_of_y_do_not_matter(link, factor):
    sample = mixed_sample(link)
    scaled = boost(replace(sample, y=sample.y * factor), link, 0).out_of_bag
    np.testing.assert_allclose(scaled, boost(sample, link, 0).out_of_bag * factor, rtol=1e-12)


def test_an_offset_in_y_shifts_the_predictions():
    sample = mixed_sample()
    shifted = boost(replace(sample, y=sample.y + 1e9), Link.IDENTITY, 0).out_of_bag
    np.testing.assert_allclose(shifted - 1e9, boost(sample, Link.IDENTITY, 0).out_of_bag, atol=1e-4)


@pytest.mark.parametrize(("offset", "spacing"), [(0, 1), (1e15, 1), (0, 1e-300)])
def test_a_step_is_placed_sharply(offset, spacing):
    rng = np.random.default_rng(0)
    X = np.column_stack([offset + spacing * np.arange(5000), rng.random(5000)])
    step = np.arange(5000) > 1717
    error = fit(X, step + 0.2 * rng.normal(size=5000)).predict(X)[:, 0] - step
    assert (np.abs(error) > 0.2).sum() <= 3


def test_missingness_can_carry_the_signal():
    rng = np.random.default_rng(0)
    X, missing = rng.random((600, 2)), rng.random(600) < 0.1
    X[missing, 0] = np.nan
    assert np.abs(fit(X, missing + 0.1 * rng.normal(size=600)).predict(X)[:, 0] - missing).mean() < 0.02


@pytest.mark.parametrize(("link", "value"), [(Link.IDENTITY, 0.1), (Link.LOG, 0), (Link.LOG, 3), (Link.LOGIT, 1)])
def test_a_constant_response_needs_no_trees(link, value):
    X = np.random.default_rng(0).random((40, 2))
    model = fit(X, np.full(40, value), link)
    assert len(model.trees.depths) == 0
    np.testing.assert_allclose(model.predict(X), value, atol=1e-11)
    assert not model.contributions(X).moves.any()


def test_noise_stops_early():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((3000, 4)), rng.integers(1000, size=3000)])
    model = fit(X, rng.normal(size=3000), levels=[0, 0, 0, 0, 1000])
    assert len(model.trees.depths) <= 36
    assert model.predict(X).var() < 0.01


def test_a_group_does_not_predict_itself():
    rng = np.random.default_rng(0)
    groups = np.arange(1000) // 10
    X, y = np.column_stack([groups, rng.random(100)[groups]]), rng.normal(size=100)[groups]
    sample = sample_of(X, y, groups=groups, levels=[100, 0])
    assert ((boost(sample, Link.IDENTITY, 0).out_of_bag - sample.y) ** 2).mean() > 0.85 * y.var()


@pytest.mark.parametrize("link", [Link.IDENTITY, Link.LOG])
@pytest.mark.parametrize("rows", [3, 12, 500])
def test_heavy_tails_and_uneven_weights_give_finite_answers(link, rows):
    rng = np.random.default_rng(0)
    X = rng.random((rows, 3))
    y = X[:, 0] + rng.pareto(0.2, rows)
    for weight in (None, np.exp(40 * rng.normal(size=rows))):
        assert np.isfinite(fit(X, y, link, weight=weight).predict(X)).all()


def test_columns_without_information_are_never_cut():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2, size=300), np.full(300, np.nan), np.zeros(300), np.ones(300)])
    model = fit(X, X[:, 0] + 0.1 * rng.normal(size=300), levels=[0, 0, 1, 0])
    assert model.bins.edges.tolist() == [0.5]


def test_a_class_with_one_row_is_possible_out_of_bag():
    X = np.random.default_rng(0).random((200, 2))
    labels = np.append(2, X[1:, 0] > 0.5)
    sample = sample_of(X, np.eye(3)[labels])
    out_of_bag = boost(sample, Link.SOFTMAX, 0).out_of_bag
    assert (out_of_bag * sample.y).sum(axis=1).min() > 1e-6


def test_too_few_units_are_refused():
    with pytest.raises(ValueError, match="at least 3"):
        fit(np.eye(4), np.arange(4), groups=np.arange(4) // 2)


def test_rates_are_learned_from_counts_and_exposures():
    rng = np.random.default_rng(0)
    X, exposure = rng.random((4000, 3)), rng.exponential(size=4000)
    rate = np.exp(2 * X[:, 0] - X[:, 1])
    model = fit(X, rng.poisson(rate * exposure) / exposure, Link.LOG, weight=exposure)
    assert ((model.predict(X)[:, 0] - rate) ** 2).mean() < 0.02 * rate.var()


def test_the_race_picks_the_scale_on_which_effects_add():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 5))
    total = X.sum(axis=1) + 0.1 * rng.normal(size=2000)
    assert race_links(sample_of(X, np.exp(total)), 0) is Link.LOG
    assert race_links(sample_of(X, total - total.min()), 0) is Link.IDENTITY
    assert race_links(sample_of(X, np.exp(total) - 10), 0) is Link.IDENTITY
