import numpy as np
import pytest

from leafbound.rates import minimax_exponent, optimal_scale, rows_needed

CONSTRAINTS = [
    {},
    {"feasible": (0.1, 0.3)},
    {"whole_cells": True},
    {"feasible": (0.1, 0.3), "whole_cells": True},
]


def random_problems():
    rng = np.random.default_rng(0)
    for _ in range(50):
        yield (
            {
                "A": rng.uniform(1, 9),
                "B": rng.uniform(1, 9),
                "d": rng.integers(1, 5),
                "beta": rng.uniform(0.3, 1),
            },
            int(10 ** rng.uniform(0.5, 6)),
        )


@pytest.mark.parametrize(
    ("A", "B", "n", "d", "beta", "scale", "risk"),
    [(4, 1, 256, 2, 1, 0.176777, 0.25), (2, 4, 1024, 4, 0.5, 0.378929, 0.947323)],
)
def test_known_optima(A, B, n, d, beta, scale, risk):
    best = optimal_scale(A, B, n, d, beta)
    assert (best.scale, best.risk) == pytest.approx((scale, risk), abs=5e-7)
    assert best.sampling / best.approximation == pytest.approx(2 * beta / d)
    assert optimal_scale(A, B, 2 * n, d, beta).risk / best.risk == pytest.approx(2 ** -minimax_exponent(beta, d))
    assert rows_needed(best.risk, A, B, d, beta) == best


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_matches_a_search(constraint):
    smallest, largest = constraint.get("feasible", (1e-4, 100))
    h = 1 / np.arange(1, 10_000) if "whole_cells" in constraint else np.geomspace(smallest, largest, 20_000)
    h = h[(smallest <= h) & (h <= largest)]
    for p, n in random_problems():
        risks = p["A"] * h ** (2 * p["beta"]) + p["B"] / (n * h ** p["d"])
        best = optimal_scale(n=n, **p, **constraint)
        assert best.risk == pytest.approx(risks.min(), rel=1e-6)
        assert best.scale == pytest.approx(h[risks.argmin()], rel=1e-3)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_rows_needed_is_the_fewest(constraint):
    for p, n in random_problems():
        target = np.mean([optimal_scale(n=rows, **p, **constraint).risk for rows in (n - 1, n)])
        assert rows_needed(target, **p, **constraint).rows == n


def test_many_dimensions_do_not_overflow():
    assert optimal_scale(1, 1, 1000, 5000, 1, whole_cells=True).cells == 1
    with pytest.raises(ValueError, match="more than 1e308 rows"):
        rows_needed(0.01, 1, 1, 5000, 1)


def test_a_target_below_the_approximation_floor():
    with pytest.raises(ValueError, match="approximation alone is 1 "):
        rows_needed(0.5, A=4, B=1, d=2, beta=1, feasible=(0.5, None))


@pytest.mark.parametrize(
    "bad",
    [
        {"A": 0},
        {"B": -1},
        {"n": 0},
        {"d": 1.5},
        {"beta": 0},
        {"feasible": 1},
        {"feasible": (2, 1)},
        {"feasible": (0.6, 0.9), "whole_cells": True},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))}"):
        optimal_scale(**{"A": 4, "B": 1, "n": 256, "d": 2, "beta": 1} | bad)
