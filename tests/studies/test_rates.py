from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from leafbound import BoostedForestRegressor, Grid, Holder, HonestForestClassifier, HonestForestRegressor, Noise
from leafbound.studies import PROBLEMS, rate_study

LINE = PROBLEMS["line"]


def histograms(**statements):
    return lambda n: HonestForestRegressor(1, partition=Grid(round(n ** (1 / 3)), shift=False), **statements)


@pytest.mark.parametrize("statements", [LINE.statements, {"domain": (0, 1)}], ids=["certified", "estimated"])
def test_a_histogram_has_its_textbook_bias_and_variance(statements):
    study = rate_study(LINE, histograms(**statements), sizes=(216, 1728), repeats=60, random_state=0)
    cells = np.array([6, 12])
    assert study.risk == pytest.approx(4 / (12 * cells**2) + 3 * cells / study.rows, rel=0.2)
    assert study.squared_bias == pytest.approx(4 / (12 * cells**2), rel=0.3)
    assert study.risk == pytest.approx(study.squared_bias + study.variance)
    assert study.diameter == pytest.approx(1 / cells)
    assert study.occupancy == pytest.approx(study.rows / cells, rel=0.03)
    assert study.exponents["risk"] == pytest.approx(2 / 3, abs=0.12)
    assert study.exponents.theory[:5] == pytest.approx([2 / 3, 2 / 3, 2 / 3, 1 / 3, -2 / 3])


def test_the_default_forest_keeps_its_bounds_in_order_at_the_theorys_rate():
    study = rate_study(PROBLEMS["cone"], sizes=(300, 2400), repeats=3, random_state=0)
    assert (np.diff([study.risk, study.weight_bound, study.tree_bound, study.leaf_bound], axis=0) > 0).all()
    assert study.exponents["weight_bound"] == pytest.approx(0.5, abs=0.06)
    assert study.to_frame()["leaf_bound"].tolist() == study.leaf_bound.tolist()
    ax = study.plot(Figure().subplots())
    assert (ax.get_xscale(), ax.get_yscale(), len(ax.get_legend().get_texts())) == ("log", "log", 7)


def test_standard_errors_match_the_spread_between_studies():
    forest = histograms(domain=(0, 1))
    studies = [rate_study(LINE, forest, sizes=(64, 512), repeats=5, random_state=seed) for seed in range(25)]
    exponent, std_error = np.transpose([(s.exponents["risk"], s.exponents.std_error[0]) for s in studies])
    assert std_error.mean() == pytest.approx(exponent.std(), rel=0.4)


def test_an_estimated_forest_shows_no_bounds_and_a_seed_repeats_it():
    forest = BoostedForestRegressor(10)
    first, again = (rate_study(LINE, forest, sizes=(100, 200), repeats=3, random_state=1) for _ in range(2))
    assert np.isnan(first.leaf_bound).all()
    assert "bound" not in str(first)
    assert str(first) == str(again)
    assert not hasattr(forest, "model_")


def test_false_statements_get_one_warning():
    problem = replace(LINE, smoothness=Holder(0), noise=Noise(0.1, "gaussian"))
    with pytest.warns(UserWarning, match="in 6 of 6 fits") as caught:
        rate_study(problem, histograms(**problem.statements), sizes=(100, 200), repeats=3, random_state=0)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"problem": "plane"}, "problem must be a Problem"),
        ({"forest": HonestForestClassifier()}, "forest must be a regressor"),
        ({"forest": HonestForestRegressor}, "forest must be a regressor"),
        ({"sizes": (100, 100)}, "two or more different sizes"),
        ({"sizes": (100, 1e12)}, "past the limit"),
        ({"repeats": 2}, "repeats must be at least 3"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rate_study(**{"problem": LINE} | arguments)
