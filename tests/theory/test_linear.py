import numpy as np
import pytest
from scipy.optimize import minimize

from leafbound.theory.linear import best_linear_risk


@pytest.mark.parametrize("variance", [0.01, 0.3, 20])
def test_matches_a_general_optimiser(variance):
    rho = np.random.default_rng(0).exponential(size=(5, 12)).round(1)
    found = [
        minimize(
            lambda w, r: (w @ r) ** 2 + variance * w @ w,
            np.full(12, 1 / 12),
            args=(row,),
            bounds=[(0, 1)] * 12,
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
            tol=1e-13,
        ).fun
        for row in rho
    ]
    assert best_linear_risk(rho, variance) == pytest.approx(found, rel=1e-6)


def test_closed_cases():
    assert best_linear_risk([0.5] * 16, 1) == 0.3125
    assert best_linear_risk([0, 0, 0, 0], 2) == 0.5
    assert best_linear_risk([3], 2) == 11
    assert best_linear_risk([3, 2, 5], 0) == 4


@pytest.mark.parametrize("rho", [[], 1, [1, -1], [np.nan]])
def test_bad_distances_are_refused(rho):
    with pytest.raises(ValueError, match="rho"):
        best_linear_risk(rho, 1)


def test_the_variance_formula_needs_one_split_for_the_whole_forest():
    """Two honest trees with swapped roles have Σw² = 1/2, yet a larger variance."""
    y1, y2, y3, y4 = np.random.default_rng(0).normal(size=(4, 1_000_000))
    forest = (np.where(y1 > y2, y3, y4) + np.where(y3 > y4, y1, y2)) / 2
    assert forest.var() == pytest.approx(0.659155, abs=0.003)
