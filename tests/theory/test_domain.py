from datetime import date

import numpy as np
import pytest

from leafbound.theory.domain import resolve_domain

NAN = np.nan


@pytest.mark.parametrize(
    ("domain", "lower", "upper"),
    [
        (None, [NAN, NAN], [NAN, NAN]),
        ((0, 1), [0, 0], [1, 1]),
        (([0, None], np.array([1, np.inf])), [0, NAN], [1, NAN]),
        ([{"b": 2}, 5], [NAN, 2], [5, 5]),
        ({"b": (2, None), "a": [0, 0]}, [0, 2], [0, NAN]),
    ],
)
def test_forms(domain, lower, upper):
    np.testing.assert_array_equal(resolve_domain(domain, ["a", "b"]), [lower, upper])


def test_the_caller_converts_dates():
    limits = resolve_domain({"b": (date(1, 1, 5), None)}, ["a", "b"], lambda j, day: 100 * j + day.toordinal())
    np.testing.assert_array_equal(limits, [[NAN, 105], [NAN, NAN]])


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        (3, "pair"),
        ((0, 1, 2), "pair"),
        ({"a": 1}, r"domain\['a'\]"),
        ({"c": (0, 1)}, "names 'c'"),
        (([0], 1), "'a', 'b'"),
        (([0, 2], 1), "'b' is empty"),
        ((np.inf, None), "'a' is empty"),
        ((0, [1, "high"]), "upper limit for column 'b'"),
    ],
)
def test_errors(domain, message):
    with pytest.raises(ValueError, match=message):
        resolve_domain(domain, ["a", "b"])
