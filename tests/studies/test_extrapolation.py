import numpy as np
import pytest

from leafbound.studies.extrapolation import extrapolate

SIZES, MULTIPLES = 2.0 ** np.arange(-4, 1), np.array([2, 10])


def gains(error, std_error):
    return extrapolate(np.array(error, float), np.full(4, std_error), std_error, 1.25, MULTIPLES)


@pytest.mark.parametrize(("floor", "exponent"), [(0, 0.3), (0, 1.5), (1, 0.5), (10, 1)])
def test_an_exact_power_law_is_continued(floor, exponent):
    truth = 1 - (floor + (1.25 * MULTIPLES) ** -exponent) / (floor + 1.25**-exponent)
    estimate, lower, upper = gains(floor + SIZES**-exponent, 1e-3)
    assert estimate == pytest.approx(truth, rel=0.1)
    assert (lower <= truth).all()
    assert (truth <= upper).all()


@pytest.mark.parametrize("error", [[0] * 5, [1] * 5, [1, 2, 3, 4, 5], [5, 1, 1, 1, 1]])
def test_a_curve_that_has_stopped_falling_promises_nothing(error):
    assert not np.any(gains(error, 0.0))


def test_any_curve_gives_ordered_shares():
    rng = np.random.default_rng(0)
    for _ in range(300):
        estimate, lower, upper = gains(rng.lognormal(0, rng.choice([0.01, 1, 5]), 5), rng.choice([0, 0.01, 10]))
        assert (np.diff([[0, 0], lower, estimate, upper, [1, 1]], axis=0) >= -1e-12).all()
        assert estimate[0] <= estimate[1]
