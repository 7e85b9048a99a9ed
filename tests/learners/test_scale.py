import numpy as np
import pytest
from scipy.spatial.distance import cdist

from leafbound import Holder, HonestForestRegressor, Noise, rates
from leafbound.theory.linear import best_linear_risk

L = 4.0


def certified_risk(X, queries, beta, **settings):
    y = np.random.default_rng(1).normal(size=len(X))
    forest = HonestForestRegressor(smoothness=Holder(L, beta), noise=Noise(1), random_state=0, **settings)
    return forest.fit(X, y).localize(queries).risk.mean()


@pytest.mark.parametrize("d", [1, 2, 3, 4])
@pytest.mark.parametrize("beta", [0.5, 1.0])
def test_the_default_is_near_the_best_linear_estimator_and_far_below_the_leaf_bound(d, beta):
    rng = np.random.default_rng(0)
    X, queries = rng.random((3000, d)), rng.random((200, d))
    risk = certified_risk(X, queries, beta)
    assert 1 <= risk / best_linear_risk(L * cdist(queries, X) ** beta, 1.0).mean() <= 1.2
    assert 2 * risk <= rates.optimal_scale(A=L**2 * d**beta, B=1, n=len(X), d=d, beta=beta).risk


@pytest.mark.parametrize("design", ["skewed", "clustered"])
def test_the_default_adapts_to_an_uneven_design(design):
    rng = np.random.default_rng(0)
    points = rng.lognormal(size=(2200, 2))
    if design == "clustered":
        points = rng.random((2200, 2)) + 1e6 * rng.integers(2, size=(2200, 2))
    X, queries = points[:2000], points[2000:]
    assert certified_risk(X, queries, 1.0) <= 1.5 * best_linear_risk(L * cdist(queries, X), 1.0).mean()


@pytest.mark.filterwarnings("ignore:max_diameter")
@pytest.mark.parametrize("partition", ["grid", "mondrian", "median", "cart"])
def test_the_certified_risk_falls_at_the_minimax_rate(partition):
    rng, sizes, risks = np.random.default_rng(0), np.array([1000, 16000]), []
    queries = rng.random((200, 2))
    for n in sizes:
        guard = {"max_diameter": 2.5 * n**-0.25, "min_samples_leaf": round(n**0.5 / 8)} if partition == "cart" else {}
        risks.append(certified_risk(rng.random((n, 2)), queries, 1.0, n_estimators=60, partition=partition, **guard))
    assert -np.polyfit(np.log(sizes), np.log(risks), 1)[0] == pytest.approx(0.5, abs=0.05)
