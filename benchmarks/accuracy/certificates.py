"""How tight the certificates are: against the best linear estimator, against the leaf bound, and in their rate."""

import warnings
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.accuracy.trial import Trial
from benchmarks.markdown import print_table
from leafbound import Holder, HonestForestRegressor, Noise, rates
from leafbound.theory.linear import best_linear_risk

L = 4.0
SIZES = (4_000, 16_000, 64_000)


def certificates(trial: Trial) -> None:
    print_table(
        f"Default certified risk on a uniform design, with L = {L:g} and σ = 1",
        (_tightness(*case) for case in product((1_000, 10_000), (1, 2, 3, 4), (0.5, 0.75, 1.0))),
    )
    print_table(
        f"Exponent of the certified risk over n = {SIZES[0]:,} to {SIZES[-1]:,}, in the middle half of each side",
        (
            {"d": d, "β": beta, "Theory": rates.minimax_exponent(beta, d)}
            | {partition: _exponent(partition, d, beta) for partition in ("grid", "mondrian", "median", "cart")}
            for d, beta in ((1, 1.0), (2, 0.5), (2, 1.0), (4, 1.0))
        ),
    )


def _tightness(n: int, d: int, beta: float) -> dict[str, object]:
    X, queries, forest = _fit(n, d, beta)
    risk = forest.localize(queries).risk.mean()
    floor = best_linear_risk(L * cdist(queries, X) ** beta, 1.0).mean()
    leaf_bound = rates.optimal_scale(A=L**2 * d**beta, B=1, n=n, d=d, beta=beta).risk
    return {
        "n": n,
        "d": d,
        "β": beta,
        "Partition": forest.partition_,
        "Risk": risk,
        "× best linear": risk / floor,
        "Best leaf bound ÷ risk": leaf_bound / risk,
    }


def _exponent(partition: str, d: int, beta: float) -> float:
    """Queries keep away from the faces, whose share of the risk falls with n and so would inflate the exponent."""
    risks = []
    for n in SIZES:
        # The guard and the occupancy follow the theory's cell side, for the 30% of rows that fill a CART tree.
        side = 2 * rates.optimal_scale(A=L**2 * d**beta, B=1, n=n, d=d, beta=beta).scale
        guard = {"max_diameter": 2 * side * d**0.5, "min_samples_leaf": max(round(0.3 * n * side**d / 2), 1)}
        _, queries, forest = _fit(
            n, d, beta, n_estimators=60, partition=partition, **guard if partition == "cart" else {}
        )
        risks.append(forest.localize(0.25 + queries / 2).risk.mean())
    return -np.polyfit(np.log(SIZES), np.log(risks), 1)[0]


def _fit(n: int, d: int, beta: float, **settings: object) -> tuple[np.ndarray, np.ndarray, HonestForestRegressor]:
    generator = np.random.default_rng(0)
    X, queries = generator.random((n, d)), generator.random((300, d))
    y = L * X[:, 0] ** beta + generator.normal(size=n)
    forest = HonestForestRegressor(smoothness=Holder(L, beta), noise=Noise(1.0), random_state=0, **settings)
    with warnings.catch_warnings(action="ignore"):
        return X, queries, forest.fit(X, y)
