"""The report's figures, one call each. All draw on `ax`, or on a new pyplot figure, and return the Axes.

With several outputs or classes, `output` is the position of the one to draw. By default it is the first output,
the second of two classes, or the commonest of more.
"""

from typing import Any

import numpy as np

from leafbound.docstrings import documented
from leafbound.plots import diagnostics
from leafbound.plots.canvas import Axes
from leafbound.plots.profile import draw_profile
from leafbound.report.spelling import percent, rounded
from leafbound.report.subject import Subject, subject_of
from leafbound.results.profile import Profile
from leafbound.runtime.arrays import Floats

MOST_BARS = 12


@documented
def plot_risk_curve(model: Any, ax: Axes | None = None) -> Axes:
    """The plain forest's out-of-bag error against leaf size, with this model as a point.

    Examples
    --------
    >>> ax = report.plot_risk_curve(forest)
    """
    with (subject := subject_of(model)).threads():
        curve, own = subject.model.curve, float(np.sqrt(subject.model.blend.oob_mse.sum()))
    together = "all classes together" if subject.classes else "all outputs together"
    quantity = f"{subject.name(0) if subject.output_count == 1 else together}:\ntypical miss (estimated)"
    return diagnostics.draw_risk_curve(
        curve.leaf_size, np.sqrt(curve.mse), subject.model.plan.occupancy, own, quantity, ax
    )


@documented
def plot_scale_curve(model: Any, ax: Axes | None = None) -> Axes:
    """The error that a refit of a certified model would certify, against the volume of its cells.

    Examples
    --------
    >>> ax = report.plot_scale_curve(certified)
    """
    if (curve := subject_of(model).diagnosis.certified_curve) is None:
        raise ValueError("Only a certified fit has this curve. Fit with smoothness and noise, or use plot_risk_curve.")
    return diagnostics.draw_scale_curve(curve.multiple, np.sqrt(curve.approximation), np.sqrt(curve.sampling), ax)


@documented
def plot_error_terms(model: Any, ax: Axes | None = None, *, output: int | None = None) -> Axes:
    """Approximation against sampling error for training rows, out of bag, in the units of y.

    Examples
    --------
    >>> ax = report.plot_error_terms(forest)
    """
    errors = (subject := subject_of(model, output)).errors
    return diagnostics.draw_error_terms(np.sqrt(errors.approximation), np.sqrt(errors.sampling), subject.basis, ax)


@documented
def plot_leaves(model: Any, ax: Axes | None = None) -> Axes:
    """The occupancy and diameter of training rows' leaves, each averaged over the trees.

    Examples
    --------
    >>> ax = report.plot_leaves(forest)
    """
    occupancy, diameter = subject_of(model).leaves
    return diagnostics.draw_leaves(occupancy.mean(axis=1), diameter.mean(axis=1), ax)


@documented
def plot_uncertainty(model: Any, ax: Axes | None = None, *, output: int | None = None) -> Axes:
    """The error about E[Y | x], by ranges of the feature on which it depends most.

    Examples
    --------
    >>> ax = report.plot_uncertainty(forest)
    """
    j, labels, means, telling = (subject := subject_of(model, output)).ranges
    quantity, stressed = f"mean uncertainty ({subject.basis})", (means == means.max()) & telling
    return diagnostics.draw_bars(labels, means, stressed, rounded, quantity, subject.model.schema.names[j], ax)


@documented
def plot_calibration(model: Any, ax: Axes | None = None, *, output: int | None = None) -> Axes:
    """The mean response against the mean out-of-bag prediction, in up to ten bins.

    Examples
    --------
    >>> ax = report.plot_calibration(forest)
    """
    subject = subject_of(model, output)
    bins, name = subject.calibration, subject.name(output := subject.output if output is None else output)
    x, y, std_error = (
        np.atleast_2d(field)[output] for field in (bins.bin_prediction, bins.bin_response, bins.bin_std_error)
    )
    observed = "observed share" if subject.classes else f"observed {name}"
    return diagnostics.draw_calibration(x, y, std_error, f"predicted {name}", observed, ax)


@documented
def plot_importances(model: Any, ax: Axes | None = None) -> Axes:
    """The largest of `feature_importances_`.

    Examples
    --------
    >>> ax = report.plot_importances(forest)
    """
    names = (subject := subject_of(model)).model.schema.names
    named, rest = np.split(subject.ranking, [MOST_BARS if len(names) <= MOST_BARS else MOST_BARS - 1])
    labels, shares = [names[j] for j in named], subject.importances[named]
    if len(rest):
        labels, shares = [*labels, f"({len(rest):,} others)"], np.append(shares, subject.importances[rest].sum())
    stressed = np.arange(len(shares)) < len(named)
    return diagnostics.draw_bars(labels, shares, stressed, percent, "importance (estimated)", "", ax)


@documented
def plot_profile(
    model: Any, ax: Axes | None = None, *, feature: str | int | None = None, output: int | None = None
) -> Axes:
    """E[Y | x] along one feature, by default the most important, with a simultaneous 95% band.

    Examples
    --------
    >>> ax = report.plot_profile(forest, feature=0)
    """
    subject = subject_of(model, output)
    return draw_answer(
        subject, model.profile(int(subject.ranking[0]) if feature is None else feature), subject.output, ax
    )


def draw_answer(subject: Subject, answer: Profile, output: int, ax: Axes | None) -> Axes:
    estimate, lower, upper = band(answer, output)
    name = subject.name(output) if subject.classes else f"mean {subject.name(output)}"
    return draw_profile(answer.feature, answer.value, answer.curve, estimate, lower, upper, subject.basis, ax, name)


def band(answer: Profile, output: int) -> Floats:
    """One output's estimate, lower limit and upper limit: (3, points)."""
    return np.array([answer.estimate, answer.lower, answer.upper]).reshape(3, len(answer.value), -1)[..., output]
