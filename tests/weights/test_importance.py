import numpy as np
import pandas as pd
import pytest

from leafbound import HonestForestRegressor


@pytest.mark.parametrize("weighted", [False, True])
def test_importance_is_the_share_of_variance_whatever_the_number_of_values(weighted):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "strong": rng.choice([-1.0, 1.0], 4000),
            "weak": rng.choice([-1.0, 1.0], 4000),
            "idle number": rng.random(4000),
            "idle label": rng.integers(300, size=4000).astype(str),
        }
    )
    y, weight = 2 * X.strong + X.weak + rng.normal(size=4000), rng.exponential(size=4000) if weighted else None
    forest = HonestForestRegressor(40, min_samples_leaf=3, random_state=0).fit(X, y, sample_weight=weight)
    np.testing.assert_allclose(forest.feature_importances_, [0.8, 0.2, 0, 0], atol=0.03)
