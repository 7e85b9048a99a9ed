"""Numbers at the ends of the float range. These tests also run with bounds checks."""

import numpy as np
import pandas as pd
import pytest

from leafbound import BoostedForestRegressor, Holder, HonestForestRegressor, LocalLinearForestRegressor, Noise
from leafbound.trees.cells import diameters
from leafbound.trees.routing import find_leaves
from leafbound.trees.sample import Queries

LARGEST = np.finfo(float).max
RNG = np.random.default_rng(0)
U, KIND = RNG.uniform(-1, 1, 200), RNG.choice(list("abc"), 200)
Y = 2 * U + (KIND == "a") + RNG.normal(0, 0.2, 200)


def fit(kind, x):
    return kind(8, random_state=0).fit(pd.DataFrame({"x": x, "kind": KIND}), Y)


@pytest.mark.parametrize("kind", [HonestForestRegressor, LocalLinearForestRegressor, BoostedForestRegressor])
@pytest.mark.parametrize("x", [U * LARGEST, (0.8 + 0.2 * U) * LARGEST], ids=["range overflows", "sum overflows"])
def test_a_feature_near_the_largest_float_has_a_profile(kind, x):
    profile = fit(kind, x).profile("x")
    assert x.min() <= profile.value[0] < profile.value[-1] <= x.max()
    assert np.isfinite([profile.lower, profile.upper]).all()
    assert profile.estimate[-1] - profile.estimate[0] == pytest.approx(4, abs=1)


def test_no_infinity_or_nan_becomes_an_index():
    model = fit(HonestForestRegressor, U).model_
    forest, columns = model.forest, model.sample.columns

    def leaves(*rows):
        return find_leaves(forest, columns, Queries(np.array(rows)))

    np.testing.assert_array_equal(leaves([np.inf, 0], [-np.inf, 1]), leaves([9.0, 0], [-9.0, 1]))
    X = np.array([[x, code] for x in (np.inf, -np.inf, np.nan) for code in (np.inf, -np.inf, np.nan, 1e300, -7, 7)])
    found = leaves(*X)
    assert ((forest.leaf_bounds[:-1] <= found) & (found < forest.leaf_bounds[1:])).all()
    assert (diameters(forest, columns, model.metric, X) >= 0).all()
    assert np.isfinite([model.blend.predict(Queries(row[None])) for row in X]).all()


def test_a_certified_interval_is_infinite_where_the_distance_overflows():
    X = np.random.default_rng(0).random((100, 2))
    forest = HonestForestRegressor(5, smoothness=Holder(1.0), noise=Noise(1.0), random_state=0).fit(X, X[:, 0])
    with pytest.warns(UserWarning, match="wider than the range"):
        assert forest.predict_interval([[1.7e308, 0], [1e200, 0]]).tolist() == [[-np.inf, np.inf]] * 2
