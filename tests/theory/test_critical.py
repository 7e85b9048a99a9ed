import numpy as np
import pytest
from scipy.optimize import brentq, linprog
from scipy.special import ndtr

from leafbound.theory.critical import TAILS, critical_value, half_width

MISS = {
    "gaussian": lambda c, t: ndtr(t - c) + ndtr(-t - c),
    "subgaussian": lambda c, t: np.exp(-((c - t) ** 2) / 2) + np.exp(-((c + t) ** 2) / 2),
}


@pytest.mark.parametrize(
    ("tails", "two_sided", "one_sided"),
    [
        ("gaussian", [1.959964, 2.181477, 2.646146, 3.644854], 1.644854),
        ("subgaussian", [2.716203, 2.968139, 3.448160, 4.447747], 2.447747),
        ("any", [4.472136, 4.858899, 5.358899, 6.358899], 4.358899),
    ],
)
def test_tabled_values(tails, two_sided, one_sided):
    t = np.array([0, 0.5, 1, 2])
    assert critical_value(0.05, t, tails) == pytest.approx(two_sided, abs=6e-7)
    assert critical_value(0.05, t, tails, sides=1) == pytest.approx(t + one_sided, abs=6e-7)
    assert critical_value(0.05, 4, tails) == pytest.approx(4 + one_sided, abs=6e-7)


@pytest.mark.parametrize("tails", MISS)
@pytest.mark.parametrize("alpha", [1e-100, 1e-12, 1e-3, 0.05, 0.5, 0.9, 0.999])
def test_just_on_the_safe_side_of_the_root(tails, alpha):
    t = np.r_[0, np.geomspace(1e-9, 1e3, 300)]
    roots = [
        brentq(
            lambda c, t: MISS[tails](c, t) - alpha,
            max(x - 9 * (tails == "gaussian"), 0),
            x + 40,
            (x,),
            xtol=1e-14,
        )
        for x in t
    ]
    c = critical_value(alpha, t, tails)
    assert (MISS[tails](c, t) <= alpha).all()
    assert c == pytest.approx(np.maximum(roots, t), rel=1e-7)


@pytest.mark.parametrize("t", [0, 0.1, 0.3, 2])
@pytest.mark.parametrize("sides", [1, 2])
def test_the_worst_noise_of_unit_variance_misses_at_alpha(t, sides):
    c = critical_value(0.05, t, "any", sides)
    noise = np.r_[np.linspace(-8, 8, 801), c - t, -c - t]
    missed = (noise >= c - t) | ((noise <= -c - t) & (sides == 2))
    worst = linprog(-1.0 * missed, A_eq=[noise**0, noise, noise**2], b_eq=[1, 0, 1])
    assert -worst.fun == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize("tails", TAILS)
@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize("alpha", [1e-6, 0.05, 0.7, 0.99])
def test_width_grows_with_bias_and_sd(tails, sides, alpha):
    sizes = np.r_[0, np.geomspace(1e-3, 1e3, 150)]
    widths = half_width(sizes[:, None], sizes, alpha, tails, sides)
    assert (widths >= sizes[:, None]).all()
    assert (np.diff(widths, axis=0) >= 0).all()
    assert (np.diff(widths, axis=1) >= 0).all()


@pytest.mark.parametrize("tails", TAILS)
@pytest.mark.filterwarnings("error")
def test_extremes(tails):
    assert half_width([0, 3], 0, 0.05, tails).tolist() == [0, 3]
    assert 1e300 < half_width(1e300, 1e-300, 0.05, tails) < 1.000001e300
    assert np.isposinf(half_width([np.inf, 1, np.inf], [1, np.inf, np.inf], 0.05, tails)).all()
    assert np.isnan(half_width([np.nan, 1], [1, np.nan], 0.05, tails)).all()
    assert half_width([], [], 0.05, tails).shape == (0,)
    assert half_width(2.0**-600, 2.0**-599, 0.05, tails) == 2.0**-600 * half_width(1, 2, 0.05, tails)


@pytest.mark.parametrize("tails", TAILS)
def test_an_entry_ignores_its_batch(tails):
    bias, sd = np.random.default_rng(0).exponential(size=(2, 20_000))
    alone = [half_width(b, s, 0.05, tails) for b, s in zip(bias[:300], sd[:300], strict=True)]
    assert half_width(bias, sd, 0.05, tails)[:300].tolist() == alone


@pytest.mark.parametrize(
    "bad", [{"bias": -1}, {"sd": [1, -1]}, {"alpha": 0}, {"alpha": 95}, {"tails": "t"}, {"sides": 3}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must"):
        half_width(**{"bias": 1, "sd": 1, "alpha": 0.05, "tails": "any"} | bad)
