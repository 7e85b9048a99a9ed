import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from leafbound import BoostedForestRegressor, HonestForestClassifier, HonestForestRegressor
from leafbound.studies import PROBLEMS, Problem, learning_curve

pytestmark = pytest.mark.filterwarnings("ignore:No tree made a split")
CONE = PROBLEMS["cone"]


def forest(seed=0):
    return HonestForestRegressor(20, random_state=seed, n_jobs=1)


@pytest.mark.parametrize(
    "f", [lambda X: 0 * X[:, 0], lambda X: 20 * X[:, 0] * X[:, 1] + 8 * X[:, 2]], ids=["flat", "steep"]
)
def test_the_range_holds_what_more_rows_really_gain(f):
    problem, rng = Problem(f, 4, CONE.smoothness, CONE.noise), np.random.default_rng(0)
    Q = rng.random((2000, 4))

    def mse(rows):
        fits = (forest(seed).fit(*problem.sample(rows, rng)) for seed in range(8))
        return 1 + np.mean([(fit.predict(Q) - f(Q)) ** 2 for fit in fits])

    truth = 1 - np.array([mse(800), mse(4000)]) / mse(400)
    gains = [learning_curve(forest(seed), *problem.sample(400, rng)).gains for seed in range(6)]
    assert np.mean([(each.lower - 0.003 <= truth) & (truth <= each.upper) for each in gains]) >= 0.8
    estimate = np.mean([each.gain for each in gains], axis=0)
    assert (truth / 2 - 0.02 <= estimate).all()
    assert (estimate <= 2 * truth + 0.02).all()


def test_copies_of_a_row_do_not_leak_across_a_group():
    X, y = (np.repeat(values, 8, axis=0) for values in CONE.sample(100, 0))
    grouped = learning_curve(forest(), X, y, groups=np.arange(800) // 8)
    assert grouped.rows.tolist() == [40, 80, 160, 320, 640]
    assert grouped.mse[-1] > 0.8 > 2 * learning_curve(forest(), X, y, groups=np.arange(800)).mse[-1]
    np.testing.assert_array_equal(learning_curve(forest(), X, y).mse, grouped.mse)


def test_weights_decide_which_rows_count():
    X, y = CONE.sample(400, 0)
    y[:200] *= 100
    weight = np.r_[np.zeros(100), np.full(100, 1e-9), np.ones(200)]
    curve = learning_curve(forest(), X, y, sample_weight=weight)
    assert curve.table_rows == 300
    assert curve.mse[-1] < 3


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_gains_are_free_of_units(scale):
    X, y = CONE.sample(200, 0)
    plain, scaled = (learning_curve(forest(), X, response).gains for response in (y, scale * y))
    assert np.r_[scaled.gain, scaled.upper] == pytest.approx(np.r_[plain.gain, plain.upper])


def test_subsets_may_lack_a_class_a_level_or_a_column():
    X, y = CONE.sample(100, 0)
    frame = pd.DataFrame({"x": X[:, 0], "rare": ["a", "b"] + [None] * 98, "sparse": [1.0, 2.0] + [np.nan] * 98})
    labels = np.where(X[:, 0] > 0.5, "high", "low").astype(object)
    labels[5] = "once"
    curve = learning_curve(HonestForestClassifier(20, random_state=0), frame, labels)
    assert curve.mse[-1] < curve.mse[0] / 2
    assert np.isfinite(learning_curve(BoostedForestRegressor(10, random_state=0), frame, y).gains.upper).all()


def test_a_constant_response_gains_nothing():
    curve = learning_curve(forest(), CONE.sample(40, 0)[0], np.full(40, 3.0))
    assert not np.r_[curve.mse, curve.gains.upper].any()


def test_every_form_says_estimated():
    curve = learning_curve(HonestForestRegressor(10, random_state=0, **CONE.statements), *CONE.sample(200, 0))
    assert "estimated" in str(curve)
    assert set(curve.gains.to_frame()["basis"]) == {"estimated"}
    assert "estimated" in curve.plot(Figure().subplots()).get_legend_handles_labels()[1]


def test_bad_input_is_named():
    X, y = CONE.sample(100, 0)
    with pytest.raises(ValueError, match="at least 40 groups, and there are 10"):
        learning_curve(forest(), X, y, groups=np.arange(100) % 10)
    with pytest.raises(TypeError, match="must be a leafbound forest"):
        learning_curve("forest", X, y)
    y[77] = np.nan
    with pytest.raises(ValueError, match="row 77"):
        learning_curve(forest(), X, y)
