import numpy as np
import pytest

from leafbound import rates


@pytest.mark.parametrize("q", [2, 4, 7])
def test_grid_examples(q):
    square = rates.risk_bound(L=2**0.5, beta=1, diameter=2**0.5 / q, noise_variance=1, occupancy=q**2)
    rough = rates.risk_bound(L=1, beta=0.5, diameter=2 / q, noise_variance=4, occupancy=q)
    assert (square.approximation, square.total) == pytest.approx((4 / q**2, 5 / q**2))
    assert (rough.approximation, rough.total) == pytest.approx((2 / q, 6 / q))
    assert (square.limited_by, rough.limited_by) == ("approximation", "sampling")


@pytest.mark.parametrize(("n", "total"), [(64, 1.1875), (10**6, 0.0403)])
def test_approximation_as_the_bottleneck(n, total):
    assert rates.risk_bound(2, 1, n ** (-1 / 6), 3, n ** (2 / 3)).total == pytest.approx(total)


def test_a_cone_attains_the_bound():
    responses = 2 * 0.3**0.5 + np.random.default_rng(0).normal(scale=3, size=(200_000, 5))
    assert np.mean(responses.mean(axis=1) ** 2) == pytest.approx(rates.risk_bound(2, 0.5, 0.3, 9, 5).total, rel=0.01)


def test_random_diameter():
    bound = rates.random_diameter_bound(L=2, diameter_moment=0.25, noise_variance=3, occupancy=16)
    assert str(bound) == "risk ≤ 1.1875 (approximation 1 + sampling 0.1875)"


@pytest.mark.parametrize(
    ("a", "b", "exponent", "term"),
    [
        (1 / 4, 1 / 2, 1 / 4, "approximation"),
        (1 / 3, 2 / 3, 1 / 3, "approximation"),
        (1, 0, 0, "sampling"),
        (0.3, 0.1 + 0.2, 0.3, "both"),
    ],
)
def test_the_slower_term_sets_the_rate(a, b, exponent, term):
    assert (rates.risk_exponent(a, b), rates.limiting_term(a, b)) == (exponent, term)


def test_minimax_exponent():
    assert rates.minimax_exponent(beta=1, d=2) == 0.5
    assert rates.minimax_exponent(0.5, 4) == rates.minimax_exponent([0.5] * 4) == 0.2
    assert rates.minimax_exponent(np.array([1, 0.5]), d=2) == 0.4
    with pytest.raises(ValueError, match="length 2 but d is 3"):
        rates.minimax_exponent([1, 1], 3)
    with pytest.raises(TypeError, match=r"^d must"):
        rates.minimax_exponent(1)


@pytest.mark.parametrize(
    "bad", [{"L": -1}, {"beta": 2}, {"diameter": np.nan}, {"noise_variance": "3"}, {"occupancy": 0}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(bad))} must"):
        rates.risk_bound(**{"L": 1, "beta": 1, "diameter": 1, "noise_variance": 1, "occupancy": 1} | bad)
