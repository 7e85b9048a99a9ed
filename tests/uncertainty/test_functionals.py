"""Contrasts, averages and profiles."""

import numpy as np
import pandas as pd
import pytest

from leafbound import Holder, HonestForestClassifier, HonestForestRegressor, LocalLinearForestRegressor, Noise

pytestmark = pytest.mark.once

GROUPS, SIZE = 150, 4


def plane(X):
    return 2 * X[:, 0] + X[:, 1] + 0.3 * X[:, 2]


def grouped_trial(seed):
    """The treatment, feature 2, is given to whole groups, which also share half of the noise."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(GROUPS), SIZE)
    X = rng.random((len(groups), 3))
    X[:, 2] = (rng.random(GROUPS) < 0.5)[groups]
    return X, plane(X) + 0.7 * rng.normal(size=GROUPS)[groups] + 0.7 * rng.normal(size=len(X)), groups


def least_squares_covariance(X, y):
    design = np.column_stack([np.ones(len(X)), X])
    inverse = np.linalg.inv(design.T @ design)
    scores = (design * (y - design @ inverse @ design.T @ y)[:, None]).reshape(GROUPS, SIZE, -1).sum(axis=1)
    return inverse @ scores.T @ scores @ inverse


def with_value(X, j, value):
    X = X.copy()
    X[:, j] = value
    return X


def holds(answer, truth):
    return (answer.lower <= truth) & (truth <= answer.upper)


@pytest.mark.parametrize(("cls", "band_limit"), [(HonestForestRegressor, 3.5), (LocalLinearForestRegressor, 2)])
def test_level_and_width_with_grouped_rows(cls, band_limit):
    grid, covered, widths = np.linspace(0.05, 0.95, 7), [], []
    for seed in range(40):
        X, y, groups = grouped_trial(seed)
        model = cls(60, random_state=seed, n_jobs=1).fit(X, y, groups=groups)
        effect = model.contrast(with_value(X[::4], 2, 1), with_value(X[::4], 2, 0), average=True)
        mean, band = model.average(X[::4]), model.profile(0, values=grid)
        curve = np.array([plane(with_value(X, 0, value)).mean() for value in grid])
        covered.append([holds(effect, 0.3), holds(mean, plane(X[::4]).mean()), holds(band, curve).all()])

        covariance = least_squares_covariance(X, y)
        points = np.array([[1, value, *X[:, 1:].mean(axis=0)] for value in grid])
        scheffe = 2 * 2.448 * np.sqrt(np.diag(points @ covariance @ points.T))
        t_test = 2 * 1.96 * np.sqrt(covariance[3, 3])
        widths.append([(effect.upper - effect.lower) / t_test, np.mean((band.upper - band.lower) / scheffe)])
    assert (np.mean(covered, axis=0) >= 0.875).all()  # 0.95 less two simulation errors
    assert (np.mean(widths, axis=0) < [2, band_limit]).all()


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 60, 600), "grade": rng.integers(10, 18, 600)})
    X["town"] = rng.choice(["east", "north", "west"], 600)
    return X, (X.age / 10 + X.grade / 2 + 2 * (X.town == "west") + rng.normal(size=600)).to_numpy()


@pytest.fixture(scope="module")
def forest(frame):
    return HonestForestRegressor(50, random_state=0).fit(*frame)


def test_certified_estimates_are_the_same_sums_of_predictions(frame):
    forest = HonestForestRegressor(50, smoothness=Holder(1), noise=Noise(1), random_state=0).fit(*frame)
    X = frame[0][:300]
    older = X.assign(age=X.age + 5)
    difference = forest.predict(older) - forest.predict(X)
    np.testing.assert_allclose(forest.contrast(older, X).estimate, difference, atol=1e-12)
    assert forest.contrast(older, X, average=True).estimate == pytest.approx(difference.mean())
    weighted = forest.average(X, sample_weight=X.grade)
    assert weighted.estimate == pytest.approx(np.average(forest.predict(X), weights=X.grade))
    along = forest.profile("age", values=[30, 50], at=X[:3]).estimate
    np.testing.assert_allclose(along, [forest.predict(X[:3].assign(age=age)).mean() for age in (30, 50)])


def test_intervals_are_centred_on_their_estimates(forest, frame):
    X = frame[0][:300]
    for answer in forest.contrast(X.assign(age=X.age + 5), X), forest.average(X), forest.profile("age"):
        np.testing.assert_allclose((answer.lower + answer.upper) / 2, answer.estimate)
        assert answer.basis == "estimated"
        assert "estimated" in str(answer)


def test_a_small_randomised_effect_is_not_shrunk_beside_large_ones():
    rng = np.random.default_rng(0)
    site, treated = rng.integers(30, size=6000), rng.integers(2, size=6000)
    X = pd.DataFrame({"site": site.astype(str), "treated": treated, "age": rng.random(6000)})
    y = 3 * rng.normal(size=30)[site] + np.sin(5 * X.age) + 0.2 * treated + rng.normal(size=6000)
    forest = HonestForestRegressor(50, random_state=0).fit(X, y)
    effect = forest.contrast(X[:500].assign(treated=1), X[:500].assign(treated=0), average=True)
    assert effect.estimate == pytest.approx(0.2, abs=0.06)


def test_equal_points_differ_by_exactly_zero(forest, frame):
    same = forest.contrast(frame[0].iloc[[0, 1, 2, 3]], frame[0].iloc[[0, 1, 2, 4]])
    assert not np.any([same.estimate[:3], same.lower[:3], same.upper[:3]])


def test_nearby_points_have_a_small_error_of_difference(forest, frame):
    X = frame[0][:50]
    near, far = (forest.contrast(X.assign(age=40 + step), X.assign(age=40)).std_error.mean() for step in (0.1, 15))
    assert near < far / 2


def test_a_feature_that_no_tree_split_on_still_gets_an_honest_interval():
    X, y, _ = grouped_trial(0)
    with pytest.warns(UserWarning, match="No tree made a split"):
        stump = HonestForestRegressor(20, min_samples_leaf=150, random_state=0).fit(X, y)
    effect = stump.contrast(with_value(X, 0, 1), with_value(X, 0, 0), average=True)
    assert effect.estimate == pytest.approx(2, abs=0.5)
    assert holds(effect, 2)


def test_profile_by_other_features(forest):
    profile = forest.profile("age", by={"grade": [12, 16], "town": ["west"]})
    assert list(dict.fromkeys(profile.curve)) == ["grade = 12, town = west", "grade = 16, town = west"]
    low, high = profile.estimate.reshape(2, -1)
    assert (high > low).all()
    assert list(profile.to_frame().columns) == ["curve", "value", "estimate", "std_error", "lower", "upper", "basis"]
    assert list(forest.profile("town").value) == ["east", "north", "west"]


def test_classes_get_one_column_each(frame):
    X, y = frame
    mean = HonestForestClassifier(30, random_state=0).fit(X, y > 12).average(X)
    assert mean.estimate.sum() == pytest.approx(1)
    assert holds(mean, np.array([np.mean(y <= 12), np.mean(y > 12)])).all()


def test_certified_answers_match_the_formula_and_cover():
    rng = np.random.default_rng(0)
    X, groups = rng.random((400, 2)), np.arange(400) // 2
    A, B = rng.random((2, 5, 2))
    statements = {"smoothness": Holder(2**0.5), "noise": Noise(1, tails="gaussian")}
    y = X.sum(axis=1) + rng.normal(size=200)[groups]
    forest = HonestForestRegressor(20, random_state=0, **statements).fit(X, y, groups=groups)
    answer = forest.contrast(A, B)

    signed = (forest.weights(A) - forest.weights(B)).toarray()
    np.testing.assert_allclose(answer.std_error**2, (np.abs(signed).reshape(5, 200, 2).sum(axis=2) ** 2).sum(axis=1))
    bias = np.sqrt(forest.localize(A).approximation) + np.sqrt(forest.localize(B).approximation)
    assert (answer.upper - answer.estimate > bias + 1.64 * answer.std_error).all()
    assert (answer.upper - answer.estimate < bias + 1.97 * answer.std_error).all()
    assert answer.basis == forest.profile(0).basis == "certified"
    assert holds(answer, A.sum(axis=1) - B.sum(axis=1)).all()


def test_bad_questions_name_their_cause(forest, frame):
    X = frame[0]
    with pytest.raises(ValueError, match="have 2 and 3"):
        forest.contrast(X[:2], X[:3])
    with pytest.raises(ValueError, match="no feature 'height'"):
        forest.profile("height")
    with pytest.raises(ValueError, match="both the profile's feature and in `by`"):
        forest.profile("age", by={"age": [30]})
    with pytest.raises(ValueError, match="level must be between"):
        forest.average(X, level=95)
