import numpy as np
import pytest
from awkward import case
from oracle import Oracle

from leafbound import HonestForestRegressor
from leafbound.estimands.mean import Mean
from leafbound.learners.tuning.curve import RiskCurve, measure_curve
from leafbound.trees.grower import Grower, Plan


class ShortPilot(Grower):
    """Grows only twelve trees, and keeps them for the oracle."""

    def grow(self, y, plan, trees, *rest):
        vars(self)["pilot"] = super().grow(y, plan, range(12), *rest)
        return self.pilot


@pytest.mark.parametrize("name", ["plain", "weighted", "grouped"])
def test_curve_is_the_oracles(name):
    sample = case(name).forest.model_.sample
    grower = ShortPilot(sample, 0)
    curve = measure_curve(grower, Mean(sample), Plan(occupancy=1, share=0.5), 200)
    errors = np.array(Oracle(grower.pilot, sample).errors_by_size(sample.y[:, 0].tolist(), curve.leaf_size, 200))
    errors = np.where(np.isnan(errors), np.nanmean(errors, axis=0), errors)
    np.testing.assert_allclose(curve.mse, np.average(errors, axis=0, weights=sample.weight))


def test_curve_foretells_the_error_of_forests_grown_at_each_size():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = np.sin(6 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.5, len(X))
    curve = HonestForestRegressor(random_state=0).fit(X, y).diagnose().curve
    for size in (4, 16, 64):
        grown = HonestForestRegressor(min_samples_leaf=size, random_state=0).fit(X, y).oob_mse_
        assert curve.mse[curve.leaf_size == size] == pytest.approx(grown, rel=0.08)


def test_best_size_is_the_largest_within_a_standard_error():
    curve = RiskCurve(np.array([1, 2, 4, 8]), np.array([3, 1, 1.5, 2]), np.array([0.1, 0, 0.6, 0.9]))
    assert curve.best_leaf_size == 4
