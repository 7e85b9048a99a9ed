import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from leafbound import Holder, HonestForestClassifier, HonestForestRegressor, Noise, report

generator = np.random.default_rng(0)
X = generator.random((300, 3))
y = 3 * X[:, 1] + X[:, 0] + 0.1 * generator.normal(size=300)
CALLS = [getattr(report, name) for name in report.__all__ if name.startswith("plot_")]


@pytest.fixture(scope="module")
def model():
    return HonestForestRegressor(n_estimators=30, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def certified():
    return HonestForestRegressor(n_estimators=30, smoothness=Holder(4), noise=Noise(0.1), random_state=0).fit(X, y)


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("plot", CALLS)
def test_each_call_draws_on_the_axes_given(plot, certified, ax):
    assert plot(certified, ax) is ax
    assert ax.has_data()


def test_without_axes_each_call_has_its_own_figure(model):
    first, second = report.plot_importances(model), report.plot_leaves(model)
    assert first.figure is not second.figure
    plt.close(first.figure)
    plt.close(second.figure)


def test_the_risk_curve_is_the_diagnosis(model, ax):
    curve, dot = report.plot_risk_curve(model, ax).lines
    assert curve.get_ydata() ** 2 == pytest.approx(model.diagnose().curve.mse)
    assert dot.get_xydata()[0] == pytest.approx([model.min_samples_leaf_, model.oob_mse_**0.5])


def test_the_error_terms_are_those_of_localize(certified, ax):
    local, dots = certified.localize(), report.plot_error_terms(certified, ax).lines[0]
    assert np.sort(dots.get_xdata() ** 2) == pytest.approx(np.sort(local.sampling))
    assert np.sort(dots.get_ydata() ** 2) == pytest.approx(np.sort(local.approximation))
    assert "certified" in ax.get_xlabel()


def test_the_leaves_are_averaged_over_the_trees(model, ax):
    leaves, dots = model.leaves(X), report.plot_leaves(model, ax).lines[0]
    assert np.sort(dots.get_xdata()) == pytest.approx(np.sort(leaves.diameter.mean(axis=1)))
    assert np.sort(dots.get_ydata()) == pytest.approx(np.sort(leaves.occupancy.mean(axis=1)))


def test_uncertainty_follows_the_feature_that_sets_the_noise(ax):
    noisy = y + (X[:, 0] > 0.7) * (1 + np.random.default_rng(1).normal(size=300))
    report.plot_uncertainty(HonestForestRegressor(n_estimators=50, random_state=0).fit(X, noisy), ax)
    widths = [bar.get_width() for bar in ax.patches]
    assert ax.get_ylabel() == "x0"
    assert widths[-1] > widths[0]


def test_importances_are_sorted_and_the_least_are_pooled(ax):
    wide = np.hstack([X, np.random.default_rng(1).random((300, 27))])
    report.plot_importances(HonestForestRegressor(n_estimators=30, random_state=0).fit(wide, y), ax)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert (labels[0], labels[-1]) == ("x1", "(19 others)")
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(1)


def test_the_profile_is_of_the_most_important_feature(model, ax):
    assert report.plot_profile(model, ax).lines[0].get_ydata() == pytest.approx(model.profile(1).estimate)


def test_output_chooses_the_class(ax):
    classifier = HonestForestClassifier(n_estimators=30, random_state=0).fit(X, np.where(y > 2, "high", "low"))
    dots = report.plot_calibration(classifier, ax, output=0).lines[0]
    assert np.array(dots.get_ydata(), float) == pytest.approx(classifier.calibration().bin_response[0])
    assert "high" in ax.get_xlabel()


def test_mistakes_are_named(model, ax):
    with pytest.raises(NotFittedError):
        report.plot_leaves(HonestForestRegressor(), ax)
    with pytest.raises(TypeError, match="leafbound regressor or classifier, got Ridge"):
        report.plot_leaves(Ridge().fit(X, y), ax)
    with pytest.raises(ValueError, match="output must be"):
        report.plot_calibration(model, ax, output=1)
    with pytest.raises(ValueError, match="Only a certified fit"):
        report.plot_scale_curve(model, ax)
