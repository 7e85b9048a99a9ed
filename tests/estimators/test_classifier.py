import numpy as np
import pytest

from leafbound import HonestForestClassifier

LABELS = np.array(["ash", "beech", "cedar"])


def probabilities(X):
    odds = np.exp(3 * np.column_stack([X[:, 0], X[:, 1], 1 - X[:, 0]]))
    return odds / odds.sum(axis=1, keepdims=True)


def simulate(rng, rows=1500):
    X = rng.random((rows, 3))
    return X, LABELS[rng.multinomial(1, probabilities(X)).argmax(axis=1)]


def test_probabilities_are_weighted_class_frequencies():
    rng = np.random.default_rng(0)
    (X, y), weight = simulate(rng), rng.integers(4, size=1500)
    forest = HonestForestClassifier(50, random_state=0).fit(X, y, sample_weight=weight)
    assert forest.classes_.tolist() == LABELS.tolist()
    np.testing.assert_allclose(forest.predict_proba(X), forest.weights(X) @ (y[:, None] == LABELS))
    np.testing.assert_array_equal(forest.predict(X), LABELS[forest.predict_proba(X).argmax(axis=1)])
    right = LABELS[forest.oob_prediction_.argmax(axis=1)] == y
    assert forest.oob_score_ == pytest.approx(np.average(right, weights=weight))


def test_intervals_cover_the_true_probabilities():
    rng, covered, widths, errors = np.random.default_rng(0), [], [], []
    for seed in range(6):
        Q, forest = rng.random((200, 3)), HonestForestClassifier(100, random_state=seed).fit(*simulate(rng))
        limits = forest.predict_interval(Q)
        assert 0 <= limits.min() <= limits.max() <= 1
        covered.append((limits[..., 0] <= probabilities(Q)) & (probabilities(Q) <= limits[..., 1]))
        widths.append(np.diff(limits))
        errors.append(forest.predict_proba(Q) - probabilities(Q))
    assert np.mean(covered) > 0.94
    # One who knew the size of the errors would need 3.92 times it.
    assert np.mean(widths) < 5.5 * np.mean(np.square(errors)) ** 0.5


@pytest.mark.filterwarnings("ignore:No tree")
def test_intervals_cover_the_probability_of_a_rare_class():
    rng, covered = np.random.default_rng(0), []
    for seed in range(12):
        X, Q = rng.random((1000, 3)), rng.random((200, 3))
        y = rng.random(1000) < np.where(X[:, 0] < 0.5, 0.005, 0.3)
        lower, upper = HonestForestClassifier(50, random_state=seed).fit(X, y).predict_interval(Q)[:, 1].T
        covered.extend(((lower <= 0.005) & (upper >= 0.005))[Q[:, 0] < 0.5])
    assert np.mean(covered) > 0.88


def test_one_class_is_always_predicted():
    X = np.random.default_rng(0).random((30, 2))
    forest = HonestForestClassifier(10).fit(X, ["only"] * 30)
    assert set(forest.predict(X)) == {"only"}
    assert forest.predict_proba(X).tolist() == [[1.0]] * 30
    assert forest.predict_interval(X).shape == (30, 1, 2)


@pytest.mark.parametrize(("classes", "accuracy"), [(2, 0.97), (12, 0.97), (60, 0.9)])
def test_separate_classes_are_told_apart(classes, accuracy):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=2000)
    X = np.column_stack([y + rng.random(2000) / 2, rng.random(2000)])
    assert HonestForestClassifier(30, random_state=0).fit(X, y).oob_score_ > accuracy
