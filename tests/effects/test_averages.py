"""Averages, subgroups, projections, overlap and confounding."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from trials import causal, covered, holds, observational


@pytest.fixture(scope="module")
def study():
    X, y, w = observational(rows=3000, effect=lambda X: 4 * X.b)
    return causal(X, y, w), X, y, w


def test_there_is_one_average(study):
    """EconML 479, 753; grf 638, 1032."""
    model = study[0]
    average, line = model.average_effect(), model.projection(["b", "c"])
    assert average.estimate == model.average_effect().estimate == line.estimate[0] == model.diagnose().average.estimate
    assert average.estimate == pytest.approx(model.scores_.mean())
    assert average.std_error == pytest.approx(model.scores_.std() / np.sqrt(3000), rel=0.1)
    assert holds(line, np.array([2, 4, 0]))
    np.testing.assert_allclose(
        line.estimate[1:], np.linalg.lstsq(study[1][["b", "c"]].assign(one=1), model.scores_)[0][:2]
    )


def test_each_population_has_its_own_average(study):
    model, X, _, w = study
    chance = expit(3 * X.b - 1.5)
    for over, weight in {"treated": w, "untreated": 1 - w, "overlap": chance * (1 - chance)}.items():
        answer = model.average_effect(over)
        assert holds(answer, np.average(4 * X.b, weights=weight))
        assert answer.std_error < 0.07


def test_subgroups_are_means_of_scores_and_their_differences_are_tested(study):
    model, X, _, _ = study
    half = np.where(X.b > 0.5, "upper", "lower")
    answer = model.average_effect(by=half)
    np.testing.assert_allclose(answer.estimate, pd.Series(model.scores_).groupby(half).mean())
    assert answer.differences.term.tolist() == ["upper less lower"]
    assert holds(answer.differences, 2)
    assert answer.equality_p_value < 1e-9
    lots = np.random.default_rng(1).integers(5, size=(200, len(X)))
    assert 0.01 < np.mean([model.average_effect(by=each).equality_p_value < 0.05 for each in lots]) < 0.08


def test_averages_within_each_arm_are_refused(study):
    """grf 1314."""
    model, _, y, w = study
    for by in (w, y > 3):
        with pytest.raises(ValueError, match="over='treated'"):
            model.average_effect(by=by)


def test_the_interval_of_the_average_covers():
    """causalml 1006."""
    answers = [causal(*observational(seed, 250, lambda X: 1), seed=seed).average_effect() for seed in range(60)]
    errors = np.array([(each.estimate - 1) / each.std_error for each in answers])
    assert sum(holds(each, 1) for each in answers) >= 54
    assert 0.75 < errors.std() < 1.2
    assert abs(errors.mean()) < 0.4


def test_groups_and_weights_reach_every_figure():
    """grf pull request 1103; grf 628, 1088."""
    rng, (X, y, _) = np.random.default_rng(1), observational(rows=1200, effect=lambda X: 0)
    school = np.arange(1200) // 30
    w, effect = school % 2, 4.0 * (X.a > 0.5)
    y = y + 2 * rng.normal(size=40)[school] + w * effect
    alone, grouped = (causal(X, y, w, groups=groups, propensity=0.5) for groups in (None, school))
    assert grouped.average_effect().std_error > 3 * alone.average_effect().std_error
    assert grouped.average_effect(by="a").std_error.min() > 1.5 * alone.average_effect(by="a").std_error.max()
    assert grouped.policy().value.std_error > 2 * alone.policy().value.std_error
    assert grouped.overlap().effective_sizes == pytest.approx({"0": 20, "1": 20})
    with pytest.raises(ValueError, match="2 groups of each arm"):
        grouped.average_effect(by=school.astype(str))
    with pytest.raises(ValueError, match="'1' of the treatment has only 1 group"):
        causal(X, y, 1 * (school == 0), groups=school)

    averages = []
    for seed in range(8):
        X, y, w = observational(seed, rows=1200, effect=lambda X: 4.0 * (X.a > 0.5))
        weighted = causal(X, y, w, sample_weight=(weight := np.where(X.a > 0.5, 9, 1)))
        averages.append(weighted.average_effect())
    assert sum(holds(each, 3.6) for each in averages) >= 7
    assert np.mean([each.estimate for each in averages]) == pytest.approx(3.6, abs=0.08)
    assert weighted.average_effect().estimate == pytest.approx(np.average(weighted.scores_, weights=weight))
    assert holds(weighted.profile("c", values=[0.5]), 3.6)


def test_the_arm_that_lacks_overlap_is_named_with_the_averages_that_can_be_had():
    """grf 406, 482; DoubleML 109."""
    X, y, w = observational(rows=1500, effect=lambda X: 1 + (X.b > 0.6), chance=lambda X: 0.5 * (X.b < 0.6))
    model = causal(X, y, np.where(w, "drug", "none"))
    with pytest.warns(UserWarning, match="'drug' lacks overlap.*'treated', 'overlap'"):
        assert holds(model.average_effect(), 1.4)
    assert holds(model.average_effect("treated"), 1)
    overlap = model.overlap()
    assert overlap.trimmed > 300
    assert 0 < overlap.propensity.min() < 0.02
    assert f"trimmed for {overlap.trimmed} of the 1,500" in overlap.text()


@pytest.mark.filterwarnings("ignore:The arm")
def test_few_treated_rows_or_many_arms_with_a_rare_outcome_give_no_nan():
    """grf 406, 1487."""
    rng, (X, y, _) = np.random.default_rng(1), observational(rows=400, effect=lambda X: 0)
    few = causal(X, y, np.arange(400) < 3)
    assert holds(few.average_effect(), 0)
    assert "'True' is worth only 3 rows" in repr(few.average_effect()).replace("\n", " ")
    many = causal(X, rng.random(400) < 0.01, rng.integers(6, size=400), control=0)
    assert holds(many.average_effect(), 0)
    assert np.isfinite([few.predict_interval(X), many.predict_interval(X)[:, 0]]).all()


@pytest.mark.filterwarnings("error")
def test_a_known_propensity_is_used_as_given_and_judged_against_its_share():
    """grf 1332."""
    model = causal(*observational(rows=4000, effect=lambda X: 1, chance=lambda X: 0.02), propensity=0.02)
    overlap = model.overlap()
    assert (overlap.propensity == 0.02).all()
    assert (overlap.trimmed, overlap.findings[0].kind) == (0, "good_overlap")
    assert holds(model.average_effect(), 1)
    assert "Collect more rows of the arm '1'" in model.diagnose().advice[0]


def test_weighting_restores_balance(study):
    model, X, _, w = study
    balance = model.overlap().balance
    assert balance.term[0] == "b"
    assert balance.before[0] == pytest.approx((X.b[w == 1].mean() - X.b[w == 0].mean()) / X.b.std(), rel=1e-3)
    assert abs(balance.after[0]) < 0.08


def test_the_bound_on_confounding_is_the_bias_of_a_known_confounder():
    rng, (X, y, _) = np.random.default_rng(1), observational(rows=4000, effect=lambda X: 0)
    hidden, noise = rng.normal(size=(2, 4000))
    model = causal(X, y + 0.5 * hidden, 0.5 * hidden + noise)
    found = model.confounding()
    # The confounder has a fifth of the dose, and 0.2 of the 1.2 that the dose leaves of the outcome.
    assert found.bias(1 / 6, 1 / 5) == pytest.approx(found.estimate, rel=0.15)
    assert found.bias(found.robustness_value, found.robustness_value) == pytest.approx(found.estimate)
    assert 0 < found.robustness_limit < found.robustness_value


def _hard_to_fit(seed):
    """A dose and an outcome share a ripple that 500 rows show only in part. Each has a clear trend of its own."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (500, 5))
    ripple = np.cos(4 * np.linalg.norm(X[:, :3], axis=1))
    dose = ripple + X[:, 3] + 0.5 * rng.normal(size=500)
    return X, dose + ripple + 3 * X[:, 4] + rng.normal(size=500), dose


def test_intervals_allow_for_confounding_that_both_fits_miss():
    studies = [(causal(*data, seed=seed), data[0]) for seed in range(8) for data in [_hard_to_fit(seed)]]
    averages = [model.average_effect() for model, _ in studies]
    assert np.mean([each.estimate for each in averages]) > 1.05
    assert all(holds(each, 1) for each in averages)
    assert all("leftover" in [finding.kind for finding in each.findings] for each in averages)
    assert covered(np.vstack([model.predict_interval(X) for model, X in studies]), 1) > 0.9


@pytest.mark.parametrize(("propensity", "most"), [(None, 1.05), (0.5, 1.01)])
def test_a_trial_pays_little_for_an_outcome_that_is_hard_to_fit(propensity, most):
    def widening(seed):
        X, y, _ = _hard_to_fit(seed)
        model = causal(X, y, np.random.default_rng(100 + seed).integers(2, size=500), propensity=propensity)
        return model.average_effect().std_error / (model.scores_.std() / np.sqrt(500))

    assert np.mean([widening(seed) for seed in range(4)]) < most
