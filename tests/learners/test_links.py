import numpy as np
import pytest

from leafbound.learners.links import Link


def responses(link, rng):
    if link is Link.SOFTMAX:
        return np.eye(3)[rng.integers(3, size=50)]
    return rng.random((50, 3)).round(1) * (1 if link is Link.LOGIT else 7)


@pytest.mark.parametrize("link", Link)
def test_the_margin_inverts_the_mean(link):
    mean = np.random.default_rng(0).dirichlet(np.ones(3), 20)
    np.testing.assert_allclose(link.mean(link.margin(mean)), mean)


@pytest.mark.parametrize("link", Link)
def test_a_perfect_fit_has_a_finite_margin_and_no_deviance(link):
    y = responses(link, np.random.default_rng(0))
    assert np.isfinite(link.margin(y)).all()
    np.testing.assert_allclose(link.deviance(y, link.margin(y)), 0, atol=1e-9)


@pytest.mark.parametrize("link", Link)
def test_the_deviance_falls_along_the_residual(link):
    rng = np.random.default_rng(0)
    y, margin, nudge = responses(link, rng), rng.normal(size=(50, 3)), 1e-6 * rng.normal(size=(50, 3))
    change = link.deviance(y, margin + nudge) - link.deviance(y, margin - nudge)
    np.testing.assert_allclose(change, -4 * ((y - link.mean(margin)) * nudge).sum(axis=1), atol=1e-12)


@pytest.mark.parametrize("link", Link)
@pytest.mark.parametrize("size", [0, 1e-9, 1, 10])
def test_moves_add_up_on_the_scale_of_the_mean(link, size):
    rng = np.random.default_rng(0)
    start, moves = rng.normal(size=(50, 1, 3)), size * rng.normal(size=(50, 4, 3))
    moves[:, 0] = 0
    moved = link.moves_of_mean(start, moves)
    change = link.mean(start[:, 0] + moves.sum(axis=1)) - link.mean(start[:, 0])
    np.testing.assert_allclose(moved.sum(axis=1), change, atol=1e-12)
    assert not moved[:, 0].any()
