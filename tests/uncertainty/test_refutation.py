import numpy as np
import pytest

from leafbound import Holder, HonestForestRegressor, Noise
from leafbound.trees.partitions import Grid

pytestmark = pytest.mark.filterwarnings("ignore:No tree made")


def check(L, noise, true_sd=1.0, seed=0, rows=2048, repeats=1):
    """The truth is a slope of 5."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 2))
    y, groups = 3 * X[:, 0] + 4 * X[:, 1] + rng.normal(0, true_sd, rows), np.arange(rows).repeat(repeats)
    forest = HonestForestRegressor(1, partition=Grid(2), smoothness=Holder(L), noise=noise, random_state=seed)
    return forest.fit(X[groups], y[groups], groups=groups).statement_check_


@pytest.mark.filterwarnings("ignore:The data refute")
@pytest.mark.parametrize(("tails", "repeats"), [("gaussian", 1), ("gaussian", 8), ("subgaussian", 1), ("any", 1)])
def test_true_statements_are_seldom_refuted(tails, repeats):
    assert sum(check(5, Noise(1, tails), seed=seed, rows=256, repeats=repeats).refuted for seed in range(60)) <= 2


def test_exact_statements_about_noiseless_data_stand():
    assert not check(5, Noise(0), true_sd=0).refuted


def test_a_slope_stated_too_low_is_refuted_with_a_lower_limit():
    with pytest.warns(UserWarning, match="refute.*L must be at least"):
        found = check(0.5, Noise(1, "gaussian"))
    assert 2.5 < found.least_L <= 5


def test_noise_stated_too_low_is_refuted_with_a_lower_limit():
    with pytest.warns(UserWarning, match="refute"):
        found = check(5, Noise(0.5, "gaussian"))
    assert 0.8 < found.least_sd <= 1


def test_no_multiple_of_zero_is_enough():
    X = np.linspace(0, 1, 64)[:, None]
    with pytest.warns(UserWarning, match="no multiple of L"):
        HonestForestRegressor(2, smoothness=Holder(0), noise=Noise(0)).fit(X, X[:, 0])
