"""Bad input names its cause."""

import numpy as np
import pandas as pd
import pytest
from trials import causal, observational

from leafbound import CausalForest, Holder

X, y, w = observational(rows=120)
ARMS = np.array(["x", "y", "z"] * 40)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"treatment": None}, "treatment must hold one value for each row"),
        ({"treatment": "w"}, "treatment must hold one value for each row"),
        ({"treatment": 0 * w}, "treatment is '0' in every row"),
        ({"treatment": w[1:]}, "120 rows and treatment has 119"),
        ({"treatment": np.where(np.arange(120) == 7, np.nan, w)}, "treatment holds a missing value.* row 7"),
        ({"treatment": np.arange(120) == 7}, "'True' of the treatment has only 1 row"),
        ({"treatment": ARMS}, "Name the control"),
        ({"treatment": ARMS, "control": "q"}, "'q' is no arm"),
        ({"treatment": np.arange(120), "control": 0}, "past the limit of 100"),
        ({"treatment": pd.Series(w)[::-1]}, "same index labels in another order"),
        ({"sample_weight": w}, "treatment is '1' in every row"),
        ({"X": X.assign(copy=w)}, "'copy' is the treatment"),
        ({"X": X.assign(copy=np.where(w, "yes", "no"))}, "'copy' is the treatment"),
        ({"X": X.assign(copy=np.where(w, X.a, np.nan))}, "'copy' is the treatment"),
        ({"X": X.assign(copy=ARMS == "z"), "treatment": ARMS, "control": "x"}, "'copy' is the treatment"),
        ({"treatment": X.a > 0.5}, "'a' is the treatment, or decides it"),
        ({"treatment": np.exp(-X.c)}, "'c' is the treatment"),
        ({"X": X.assign(copy=y)}, "'copy' is the outcome"),
        ({"instrument": X.a}, "'a' is the instrument"),
        ({"treatment": ARMS, "control": "x", "instrument": w}, "serves one comparison"),
        ({"propensity": 1.0}, "strictly between 0 and 1"),
        ({"propensity": {"0": 0.5, "2": 0.5}}, "propensity names '0', '2'"),
        ({"treatment": ARMS, "control": "x", "propensity": 0.3}, "the chance of each arm"),
        ({"groups": 2 * w + np.arange(120) % 2}, "at least 6 groups"),
    ],
)
def test_a_fit_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        CausalForest().fit(**{"X": X, "y": y, "treatment": w} | changes)


@pytest.mark.parametrize(
    ("statements", "propensity", "message"),
    [
        ({"smoothness": Holder(1)}, 0.5, "Also state outcome_bounds"),
        ({"smoothness": Holder(1), "outcome_bounds": (-9, 9)}, None, "assigned at random"),
        ({"smoothness": Holder(1), "outcome_bounds": (0, 1)}, 0.5, "outside the stated bounds"),
    ],
)
def test_a_certificate_is_refused(statements, propensity, message):
    with pytest.raises(ValueError, match=message):
        CausalForest(**statements).fit(X, y, w, propensity=propensity)


def test_questions_are_refused():
    model = causal(X.assign(twice=2 * X.a), y, w)
    for ask, message in [
        (lambda: model.average_effect("compliers"), "over must be one of 'all', 'treated'"),
        (lambda: model.average_effect(by="d"), "no feature 'd'"),
        (lambda: model.projection(["a", "twice"]), "'twice' is constant, or follows"),
        (lambda: model.policy(4), "depth must be 1, 2 or 3"),
        (lambda: model.policy(cost={"other": 1}), "cost must be a number, or a dict"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask()


def test_the_chances_of_arms_go_by_name():
    chances = {"z": 0.3, "x": 0.3, "y": 0.4}
    for given in (chances, pd.DataFrame(chances, X.index), [0.4, 0.3, 0.3]):
        propensity = causal(X, y, ARMS, control="y", propensity=given).overlap().propensity
        np.testing.assert_allclose(propensity[0], [0.4, 0.3, 0.3])


def test_a_propensity_that_the_data_contradict_is_warned_of():
    with pytest.warns(UserWarning, match="'1' has .* gives it 80.0%"):
        causal(*observational(rows=400, chance=lambda X: 0.2), propensity=0.8)
