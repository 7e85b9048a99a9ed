"""The certified figures against sums written out from the weights."""

import numpy as np
import pytest

from leafbound import Holder, HonestForestRegressor, Noise
from leafbound.trees.partitions import Grid
from leafbound.uncertainty.certified import CertifiedErrors

pytestmark = pytest.mark.filterwarnings("ignore:No tree made a split")

ROWS, SD = 400, 1.5
STATEMENTS = [Holder(2.0, 0.7), Holder([3.0, 1.0, 0.5, 0.0], [1.0, 0.5, 0.8, 1.0])]
DOMAIN = {"x0": (0, 1), "x1": (-1, 2)}
# Inside; missing for the first time; missing as in training; an unseen level; outside the domain.
QUERIES = np.array(
    [[0.5, 0.5, "a", 0], [np.nan, 0.1, "b", 1], [0, np.nan, "c", 0], [0.9, 0.9, "new", 0.5], [-2, 5, "a", 9]], object
)


def fit(smoothness, weighted, grouped, **settings):
    rng = np.random.default_rng(0)
    X = np.empty((ROWS, 4), object)
    X[:, 0], X[:, 3] = rng.random((2, ROWS))
    X[:, 1], X[:, 2] = np.where(rng.random(ROWS) < 0.2, np.nan, rng.random(ROWS)), rng.choice(list("abc"), ROWS)
    weight = rng.exponential(size=ROWS) * (rng.random(ROWS) > 0.1) if weighted else None
    groups = rng.integers(100, size=ROWS) if grouped else np.arange(ROWS)
    forest = HonestForestRegressor(
        12, smoothness=smoothness, noise=Noise(SD), domain=DOMAIN, random_state=0, **settings
    ).fit(X, rng.normal(size=(ROWS, 2)), weight, groups)
    return forest, X, groups


def gaps(X, x):
    columns = []
    for j, (lower, upper) in [(0, DOMAIN["x0"]), (1, DOMAIN["x1"]), (3, (0, 1))]:
        values, width = X[:, j].astype(float), np.fmax(upper, x[j]) - np.fmin(lower, x[j])
        columns.append(np.where(np.isnan(values) != np.isnan(x[j]), width, np.nan_to_num(np.abs(values - x[j]))))
    return np.column_stack([columns[0], columns[1], X[:, 2] != x[2], columns[2]]).astype(float)


def written_out(forest, X, groups, queries):
    """Each feature's part of the bias, and the variance."""
    L, beta, parts, variances = np.array(forest.smoothness.L), np.array(forest.smoothness.beta), [], []
    for x, w in zip(X if queries is None else queries, forest.weights(queries).toarray(), strict=True):
        gap = gaps(X, x)
        distance = np.maximum(np.linalg.norm(gap, axis=1, keepdims=True), 1e-100)
        parts.append(w @ (L * gap**beta if L.ndim else L * distance**beta * (gap / distance) ** 2))
        variances.append(SD**2 * np.sum(np.bincount(groups, w) ** 2))
    return np.array(parts), np.array(variances)


def assert_ordered(*bounds):
    assert np.isfinite(bounds).all()
    assert (np.diff(bounds, axis=0) >= -1e-9).all()


@pytest.mark.parametrize("partition", ["cart", "median", "mondrian", "grid"])
@pytest.mark.parametrize("smoothness", STATEMENTS)
@pytest.mark.parametrize(("weighted", "grouped"), [(False, False), (True, True)])
def test_the_three_bounds(partition, smoothness, weighted, grouped):
    forest, X, groups = fit(smoothness, weighted, grouped, partition=partition, min_samples_leaf=6)
    for queries in (QUERIES, None):
        found, (parts, variance) = forest.localize(queries), written_out(forest, X, groups, queries)
        bias = parts.sum(axis=1)
        np.testing.assert_allclose(found.approximation, np.column_stack([bias**2] * 2))
        np.testing.assert_allclose(found.sampling[:, 1], variance)
        np.testing.assert_allclose(found.bias_shares * bias[:, None], parts, atol=1e-12)
        assert_ordered(found.risk[:, 0], found.tree_bound, found.leaf_bound)


@pytest.mark.parametrize("partition", [Grid(2), "median"])
@pytest.mark.parametrize("smoothness", STATEMENTS)
@pytest.mark.parametrize(("weighted", "grouped"), [(False, False), (True, False), (True, True)])
def test_past_the_budget_the_bound_is_looser_but_holds(monkeypatch, partition, smoothness, weighted, grouped):
    monkeypatch.setattr(CertifiedErrors, "budget", 16)
    size = 70 if partition == "median" else 5
    forest, X, groups = fit(smoothness, weighted, grouped, partition=partition, min_samples_leaf=size)
    for queries in (QUERIES, None):
        found, (parts, variance) = forest.localize(queries), written_out(forest, X, groups, queries)
        assert_ordered(parts.sum(axis=1) ** 2, found.approximation[:, 0])
        assert_ordered(variance, found.sampling[:, 0])
        assert_ordered(found.risk[:, 0], found.tree_bound, found.leaf_bound)
        assert 1 < np.median(np.sqrt(found.approximation[:, 0]) / parts.sum(axis=1)) < 1.5


def test_a_row_alone_in_its_leaves_has_no_leaf_bound():
    X = np.arange(8.0)[:, None]
    forest = HonestForestRegressor(3, partition=Grid(8, shift=False), smoothness=Holder(1), noise=Noise(1))
    found = forest.fit(X, X[:, 0]).localize()
    assert np.isinf(found.leaf_bound).all()
    assert (found.approximation >= (found.prediction - X[:, 0]) ** 2 - 1e-9).all()
