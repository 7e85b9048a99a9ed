from dataclasses import replace

import numpy as np
import pytest

from leafbound import Holder, HonestForestRegressor
from leafbound.studies import PROBLEMS, rate_study


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_each_problem_keeps_its_statements(problem):
    X, y = problem.sample(20_000, random_state=0)
    L, beta, euclidean = problem.modulus
    gaps = np.abs(np.diff(X, axis=0))
    most = L[0] * np.linalg.norm(gaps, axis=1) ** beta[0] if euclidean else gaps**beta @ L
    assert (np.abs(np.diff(problem.f(X))) <= most + 1e-12).all()
    assert 0 <= X.min() < X.max() <= 1
    assert np.std(y - problem.f(X)) == pytest.approx(problem.noise.max_sd, rel=0.03)


def test_exponents():
    expected = {"plane": 1 / 2, "root": 1 / 5, "line": 2 / 3, "sparse": 2 / 3, "uneven": 2 / 5}
    assert {name: PROBLEMS[name].exponent for name in expected} == pytest.approx(expected)
    assert replace(PROBLEMS["line"], smoothness=Holder(0)).exponent == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": lambda X: X}, "f must return an array of shape"),
        ({"f": lambda X: X[:, 0] * np.nan}, "f returned NaN"),
        ({"design": lambda rng, shape: rng.random(3)}, "design must return"),
        ({"smoothness": 2}, "smoothness must be a Holder"),
        ({"f": 2}, "f must be a Callable"),
        ({"d": 0}, "d must be at least 1"),
    ],
)
def test_a_bad_problem_is_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        replace(PROBLEMS["plane"], **change).sample(10)


def test_without_a_seed_samples_and_studies_follow_numpys():
    draws = []
    for seed in (3, 3, 4):
        np.random.seed(seed)  # noqa: NPY002
        study = rate_study(PROBLEMS["plane"], HonestForestRegressor(2, min_samples_leaf=2), sizes=(50, 100), repeats=3)
        draws.append((PROBLEMS["plane"].sample(1)[1][0], study.risk[0]))
    assert draws[0] == draws[1]
    assert (np.array(draws[0]) != draws[2]).all()
