"""No array that an estimator hands out is one that it keeps."""

import copy

import numpy as np
import pandas as pd
import pytest

from leafbound import BoostedForestRegressor, Holder, HonestForestClassifier, HonestForestRegressor, Noise

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.random(200), "kind": RNG.choice(list("abc"), 200)})
Y = (3 * X.x + (X.kind == "a") + RNG.normal(0, 0.2, 200)).to_numpy()
ABOUT_ROWS = "predict predict_proba predict_interval predict_quantiles predict_table localize weights leaves apply"
ABOUT_ROWS += " average contributions neighbours"


def arrays_in(value, seen):
    """Every array that can be reached through containers and attributes."""
    if id(value) in seen:
        return []
    seen[id(value)] = value
    if isinstance(value, np.ndarray):
        return [value]
    if isinstance(value, dict):
        value = list(value.items())
    elif type(value).__module__.startswith(("leafbound", "scipy")) and hasattr(value, "__dict__"):
        value = [getattr(value, name) for name in vars(value)]
    return [array for item in value for array in arrays_in(item, seen)] if isinstance(value, list | tuple) else []


def handed_out(model, y):
    answers = [getattr(model, name)(X[:3]) for name in ABOUT_ROWS.split() if hasattr(model, name)]
    answers += [model.diagnose(), model.calibration(), model.evaluate(X, y), model.profile("kind")]
    if model.basis_ == "certified":
        answers += [model.sensitivity(X[:3]), model.breakdown(X[:3], above=0)]
    fitted = [name for name in dir(model) if name.endswith("_") and not name.startswith(("_", "model_"))]
    return arrays_in([answers, [getattr(model, name, None) for name in fitted]], {})


@pytest.mark.filterwarnings("ignore:.*wider than the range")
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (HonestForestRegressor(8, smoothness=Holder([3, 1]), noise=Noise(0.3)), Y),
        (HonestForestClassifier(8), Y > 2),
        (BoostedForestRegressor(8), Y),
    ],
)
def test_writing_into_answers_and_attributes_leaves_the_model_as_it_was(model, y):
    model = copy.deepcopy(model.fit(X, y))  # This would drop a read-only flag.
    arrays = handed_out(model, y)
    before = copy.deepcopy(arrays)
    for array in arrays:
        array[...] = 0
    np.testing.assert_equal(handed_out(model, y), before)
