import numpy as np
import pandas as pd
import pytest

from leafbound.features.schema import learn_schema
from leafbound.report.ranges import most_telling_ranges


def ranges(table, values, weight=None):
    weight = np.ones(len(values)) if weight is None else weight
    return most_telling_ranges(*learn_schema(table), np.asarray(values, float), weight, default=0)


def test_the_feature_that_matters_is_found_among_many_and_none_is_found_by_chance():
    generator = np.random.default_rng(0)
    X, noise = generator.random((300, 500)), generator.lognormal(size=300)
    found = ranges(X, noise + 20 * np.abs(X[:, 77] - 0.5))
    assert (found.feature, found.telling, found.means.argmin()) == (77, True, 3)
    by_chance = ranges(X, noise)
    assert (by_chance.feature, by_chance.telling) == (0, False)


def test_means_are_weighted_and_missing_values_have_their_own_range():
    found = ranges(np.repeat([1.0, 2.0, np.nan], 20)[:, None], np.tile([0, 4], 30), np.tile([1.0, 3.0], 30))
    assert found.labels == ["1", "2", "(missing)"]
    assert found.means == pytest.approx([3, 3, 3])


def test_rare_levels_share_a_range():
    levels = ["common"] * 30 + [f"rare {k}" for k in range(30)]
    found = ranges(pd.DataFrame({"kind": levels}), [1] * 30 + [2] * 29 + [np.inf])
    assert (found.labels, found.means.tolist()) == (["common", "(a rarer level)"], [1, 2])


@pytest.mark.parametrize(
    ("column", "first"),
    [
        (pd.date_range("2020-01-01", periods=20), "up to 2020-01-09"),
        (pd.to_timedelta(np.arange(2, 22), "D"), "up to 10 days"),
        (5000 + np.arange(20) / 100, "up to 5,000.1"),
    ],
)
def test_ranges_are_named_in_the_users_terms(column, first):
    assert ranges(pd.DataFrame({"x": column}), np.arange(20)).labels[0] == first
