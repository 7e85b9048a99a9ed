"""The report's figures, one call each. All draw on `ax`, or on a new pyplot figure, and return the Axes.

With several outputs or classes, `output` is the position of the one to draw. By default it is the first output,
the second of two classes, or the commonest of more.
"""

from typing import TYPE_CHECKING, Any

from leafbound.report import figures
from leafbound.report.findings import Findings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_risk_curve(model: Any, ax: "Axes | None" = None) -> "Axes":
    """The plain forest's out-of-bag error against leaf size, with this model as a point."""
    return figures.risk_curve(Findings(model), ax)


def plot_scale_curve(model: Any, ax: "Axes | None" = None) -> "Axes":
    """The error that a refit of a certified model would certify, against the volume of its cells."""
    return figures.scale_curve(Findings(model), ax)


def plot_error_terms(model: Any, ax: "Axes | None" = None, *, output: int | None = None) -> "Axes":
    """Approximation against sampling error for training rows, out of bag, in the units of y."""
    return figures.error_terms(Findings(model, output), ax)


def plot_leaves(model: Any, ax: "Axes | None" = None) -> "Axes":
    """The occupancy and diameter of training rows' leaves, each averaged over the trees."""
    return figures.leaves(Findings(model), ax)


def plot_uncertainty(model: Any, ax: "Axes | None" = None, *, output: int | None = None) -> "Axes":
    """The error about E[Y | x], by ranges of the feature on which it depends most."""
    return figures.uncertainty(Findings(model, output), ax)


def plot_calibration(model: Any, ax: "Axes | None" = None, *, output: int | None = None) -> "Axes":
    """The mean response against the mean out-of-bag prediction, in up to ten bins."""
    found = Findings(model, output)
    return figures.calibration(found, found.output, ax)


def plot_importances(model: Any, ax: "Axes | None" = None) -> "Axes":
    """The largest of `feature_importances_`."""
    return figures.importances(Findings(model), ax)


def plot_profile(
    model: Any, ax: "Axes | None" = None, *, feature: str | int | None = None, output: int | None = None
) -> "Axes":
    """E[Y | x] along one feature, by default the most important, with a simultaneous 95% band."""
    found = Findings(model, output)
    answer = model.profile(int(found.ranking[0]) if feature is None else feature)
    return figures.profile(found, answer, found.output, ax)
