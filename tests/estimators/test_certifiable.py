import numpy as np
import pandas as pd
import pytest

from leafbound import Holder, HonestForestClassifier, HonestForestRegressor, Noise
from leafbound.trees.partitions import Grid

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.random(2000), "age": 50 * RNG.random(2000)})
Y = 4 * X["dose"].to_numpy() + RNG.normal(size=2000)
Q = pd.DataFrame({"dose": [0.1, 0.9], "age": [25.0, 25.0]})
STATED = {"smoothness": Holder({"dose": 4, "age": 0.01}), "noise": Noise(1, "gaussian"), "random_state": 0}


def fit(table=X, y=Y, **changes):
    return HonestForestRegressor(30, **STATED | changes).fit(table, y)


@pytest.fixture(scope="module")
def forest():
    return fit()


def test_sensitivity_is_the_interval_of_the_same_weights_under_each_multiple():
    table = fit(partition=Grid(6)).sensitivity(Q, multiples=[1, 3], level=0.9)
    tripled = fit(partition=Grid(6), smoothness=STATED["smoothness"].scaled(3))
    np.testing.assert_allclose(np.column_stack([table.lower, table.upper])[1::2], tripled.predict_interval(Q, 0.9))
    assert table.to_frame()["query"].tolist() == [0, 0, 1, 1]
    assert (table.lower[::2] > table.lower[1::2]).all()


@pytest.mark.parametrize(("claim", "side", "query"), [("above", "lower", 1), ("below", "upper", 0)])
def test_at_the_breakdown_point_the_limit_touches_the_claim(claim, side, query):
    found = fit(partition=Grid(6)).breakdown(Q, **{claim: 2})
    assert found.holds.tolist() == [query == 0, query == 1]
    assert np.isnan(found.multiple[1 - query])
    limits = fit(partition=Grid(6), smoothness=Holder(found.L[query])).predict_interval(Q, side=side)
    assert limits[query, 1 - query] == pytest.approx(2)


def test_the_classifier_answers_for_each_class():
    forest = HonestForestClassifier(20, smoothness=Holder([2, 0]), random_state=0).fit(X, Y > 2)
    assert forest.breakdown(Q, above=0.5).holds.tolist() == [[True, False], [False, True]]
    assert forest.sensitivity(Q, [100]).upper.max() == 1
    assert forest.diagnose().basis == "certified"


def test_the_statements_are_printed_beside_the_figures(forest):
    for answer in (forest.localize(Q), forest.diagnose(), forest.sensitivity(Q), forest.breakdown(Q, above=2)):
        assert "Gaussian with standard deviation at most 1" in " ".join(repr(answer).split())
    assert {"bias_share_dose", "bias_share_age"} <= set(forest.localize(Q).to_frame())


def test_diagnose_says_which_way_to_move_the_scale(forest):
    chosen, coarse = forest.diagnose(), fit(partition=Grid(2)).diagnose()
    assert chosen.certified_curve.multiple[chosen.certified_curve.risk.argmin()] == 1
    assert chosen.certified_curve.risk.min() == pytest.approx(chosen.approximation + chosen.sampling, rel=0.1)
    assert chosen.noise == pytest.approx(1, abs=0.1)
    assert not chosen.statement_check.refuted
    assert coarse.limited_by == "approximation"
    assert coarse.advice[0].startswith("Use cells of 0.")
    assert coarse.bias_shares["dose"] > 0.8


def test_an_interval_wider_than_the_range_of_y_warns():
    with pytest.warns(UserWarning, match="2 of 2 certified intervals are wider than the range of y"):
        fit(smoothness=Holder(1000)).predict_interval(Q)


def test_a_domain_may_be_stated_in_dates():
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=50).insert(0, pd.NaT)})
    forest = fit(table, Y[:51], smoothness=Holder(1), noise=Noise(3), domain=("2020-01-01", "2020-12-31"))
    assert np.ptp(forest.model_.plan.domain) == 365


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise": None}, r"Also state noise=Noise\(max_sd\)"),
        ({"smoothness": None}, r"Also state smoothness=Holder\(L\)"),
        ({"smoothness": 4}, "must be a Holder"),
        ({"noise": 1.0}, "must be a Noise"),
        ({"smoothness": Holder({"dose": 4})}, "leaves out 'age'"),
        ({"domain": (0, 1)}, "'age' is .* in row 0, outside the stated domain"),
        ({"table": X.assign(age=X["age"].shift())}, "'age' has missing values.*State both of its limits"),
        ({"partition": "oblique"}, "partition must be"),
        ({"max_diameter": 0}, "max_diameter must be above 0"),
    ],
)
def test_what_cannot_be_certified_is_refused(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(**changes)


def test_questions_about_L_need_one_claim_and_a_stated_L(forest):
    with pytest.raises(ValueError, match="one claim"):
        forest.breakdown(Q)
    with pytest.raises(ValueError, match="multiples"):
        forest.sensitivity(Q, [-1])
    with pytest.raises(ValueError, match="Fit with smoothness"):
        fit(smoothness=None, noise=None).sensitivity(Q)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("partition", ["auto", "cart", "median", "mondrian"])
@pytest.mark.parametrize(
    ("table", "smoothness", "sd"),
    [
        (RNG.random((2, 1)), Holder(1), 1),
        (RNG.random((17, 2)), Holder(1), 0),
        (np.ones((40, 2)), Holder(1), 1),
        (np.column_stack([RNG.random(40), np.full(40, np.nan)]), Holder([1, 0]), 1),
        (RNG.random((60, 150)), Holder(0.1), 1),
        (RNG.random((60, 2)), Holder([1, 1], [0.01, 1]), 1),
        (RNG.random((60, 2)), Holder([0, 0]), 1),
        (1.7e15 + RNG.integers(9, size=(60, 2)), Holder(1), 1),
    ],
)
def test_degenerate_tables_get_finite_certificates(partition, table, smoothness, sd):
    forest = fit(table, Y[: len(table)], partition=partition, smoothness=smoothness, noise=Noise(sd))
    found = forest.localize(table)
    assert np.isfinite(forest.predict_interval(table)).all()
    assert (found.risk <= found.tree_bound * (1 + 1e-9)).all()
    assert forest.diagnose().advice
