"""The smooth part's steps, each against a naive formula."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from leafbound.learners.smooth.metric import NUGGET, Evidence, LearnedMetric, learn_metric
from leafbound.learners.smooth.ridge import Moments, Prior, learn_variances, posterior
from leafbound.learners.smooth.similarity import gradients, similarities
from leafbound.learners.smooth.surface import Surface
from leafbound.learners.smooth.terms import Curve, Expansion, grid_of

pytestmark = pytest.mark.kernels


def cauchy(points, landmarks):
    return 1 / (1 + ((points[:, None] - landmarks) ** 2).sum(axis=2))


def interpolate(term, X):
    x = X[:, term.feature]
    return np.column_stack([np.where(np.isnan(x), v[-1], np.interp(x, term.knots, v[:-1])) for v in term.values.T])


def random_terms(rng, widths):
    sizes = (2, 3, 17)
    return [
        Curve(feature, np.sort(rng.normal(size=size)), rng.normal(size=(size + 1, width)))
        for feature, size, width in zip((0, 2, 3), sizes, widths, strict=True)
    ]


def random_rows(rng):
    return np.where(rng.random((60, 4)) < 0.1, np.nan, 2 * rng.normal(size=(60, 4)))


def test_terms_are_piecewise_linear():
    rng = np.random.default_rng(0)
    terms, X = random_terms(rng, (1, 9, 4)), random_rows(rng)
    X[:17, 3] = terms[2].knots
    assert np.allclose(Expansion(terms)(X), np.hstack([interpolate(term, X) for term in terms]))


@pytest.mark.parametrize("rank", [1, 4, 11])
def test_similarities_and_their_gradients(rank):
    rng = np.random.default_rng(rank)
    points, landmarks, alpha = rng.normal(size=(9, rank)), rng.normal(size=(37, rank)), rng.normal(size=37)
    assert np.allclose(similarities(points, landmarks), cauchy(points, landmarks))
    slopes = [(cauchy(points + h, landmarks) - cauchy(points - h, landmarks)) @ alpha for h in 1e-6 * np.eye(rank)]
    assert np.allclose(gradients(points, landmarks, alpha), np.transpose(slopes) / 2e-6, atol=1e-6)


@pytest.mark.parametrize(("rank", "count"), [(0, 0), (2, 5), (5, 43)])
def test_a_surface_is_its_formula(rank, count):
    rng = np.random.default_rng(count)
    terms, X = random_terms(rng, [3 + rank] * 3), random_rows(rng)
    values = np.concatenate([term.values for term in terms])
    intercept, landmarks, alpha = rng.normal(size=3), rng.normal(size=(rank, count)), rng.normal(size=(3, count))
    surface = Surface(*grid_of(terms), intercept, values[:, :3].T, values[:, 3:], landmarks, alpha)
    sums = sum(interpolate(term, X) for term in terms)
    expected = intercept + sums[:, :3] + cauchy(sums[:, 3:], landmarks.T) @ alpha.T
    assert np.allclose(surface(X, 3), expected)
    assert np.allclose(surface.contributions(X).sum(axis=1), expected[:, 0] - surface.baseline)


def ridge_problem(rng, n):
    """A constant, a column with an effect, one without, and a group of three with a structure."""
    design = np.column_stack([np.ones(n), rng.normal(size=(n, 5))])
    y = design @ [1, 1, 0, 0.3, -0.3, 0.2] + rng.normal(size=n)
    both = np.column_stack([design, y])
    prior = Prior(np.array([0, 1, 2, 3, 3, 3]), np.array([np.inf, 1, 2, 3]), np.array([1, 1, 9, 1]), np.eye(3) + 0.5)
    return design, y, Moments(both.T @ both, n, 1e-9), prior


def test_the_posterior_solves_the_normal_equations():
    design, y, moments, prior = ridge_problem(np.random.default_rng(0), 30)
    prior = Prior(prior.group[:5], prior.variance, prior.price, prior.structure[:2, :2])
    penalty = np.diag([0, 1, 1 / 2, 0, 0, 7])
    penalty[3:5, 3:5] = prior.structure / 3
    found, precision = posterior(moments, prior, 7.0), design.T @ design + penalty
    assert np.allclose(found.with_extras, np.linalg.solve(precision, y @ design))
    assert np.allclose(found.beta, np.linalg.solve(precision[:5, :5], y @ design[:, :5]))


def test_variances_maximise_the_evidence_and_an_idle_group_leaves():
    design, y, moments, prior = ridge_problem(np.random.default_rng(1), 80)
    tau = learn_variances(moments, prior, 50).variance
    assert tau[2] == 0
    contrasts = np.linalg.svd(design[:, :1])[0][:, 1:]
    line, group, z = contrasts.T @ design[:, 1], contrasts.T @ design[:, 3:], y @ contrasts

    def evidence(first, second):
        shape = np.eye(79) + first * np.outer(line, line) + second * group @ np.linalg.solve(prior.structure, group.T)
        return multivariate_normal(cov=shape * (z @ np.linalg.solve(shape, z) / 79)).logpdf(z)

    for factors in [(0.9, 1), (1.1, 1), (1, 0.9), (1, 1.1)]:
        assert evidence(*tau[[1, 3]] * factors) < evidence(*tau[[1, 3]])


def test_the_metrics_evidence_and_its_gradient():
    rng = np.random.default_rng(2)
    inputs, given, y, weight = (
        rng.normal(size=(100, 3)),
        rng.normal(size=(100, 2)),
        rng.normal(size=100),
        rng.random(100),
    )
    evidence = Evidence(inputs, given, y, weight, 100, 1e-9)

    def naive(projection, log_variance):
        centres = evidence.landmarks @ projection
        across, among = cauchy(inputs @ projection, centres), cauchy(centres, centres) + NUGGET * np.eye(len(centres))
        signal = given @ given.T + np.exp(log_variance) * across @ np.linalg.solve(among, across.T)
        shape, z = np.eye(100) + signal * np.sqrt(np.outer(weight, weight)), y * np.sqrt(weight)
        return 50 * np.log(z @ np.linalg.solve(shape, z) / 100) + 50 + np.linalg.slogdet(shape)[1] / 2

    projection, turn = rng.normal(size=(2, 3, 2))
    loss, by_projection, by_variance = evidence.loss_and_gradient(LearnedMetric(projection, np.ones((3, 2), bool), 0.5))
    assert loss == pytest.approx(naive(projection, 0.5))
    change = naive(projection + 1e-5 * turn, 0.5 + 1e-5) - naive(projection - 1e-5 * turn, 0.5 - 1e-5)
    assert np.vdot(by_projection, turn) + by_variance == pytest.approx(change / 2e-5, rel=1e-3)


def test_the_metric_finds_a_direction_and_none_in_noise():
    rng = np.random.default_rng(3)
    inputs, noise, direction = rng.normal(size=(600, 5)), rng.normal(size=600), np.array([1, -1, 1, 1, 0]) / 2

    def learn(y):
        return learn_metric(Evidence(inputs, np.ones((600, 1)), y, np.ones(600), 600, 1e-9), np.full(5, 0.2))

    assert learn(noise) is None
    projection = learn(np.cos(2 * inputs @ direction) + 0.2 * noise).projection
    assert np.linalg.norm(direction @ projection) > 0.98 * np.linalg.norm(projection)
