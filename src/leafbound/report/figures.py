"""Hands findings to the drawings in `leafbound.plots`, with their labels."""

from typing import TYPE_CHECKING

import numpy as np

from leafbound.inference.profile import Profile
from leafbound.plots.bars import draw_bars
from leafbound.plots.calibration import draw_calibration
from leafbound.plots.profile import draw_profile
from leafbound.plots.risk import draw_risk_curve, draw_scale_curve
from leafbound.plots.rows import draw_error_terms, draw_leaves
from leafbound.report.findings import Findings
from leafbound.report.spelling import percent, rounded
from leafbound.runtime.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BARS = 12


def risk_curve(found: Findings, ax: "Axes | None") -> "Axes":
    with found.threads():
        curve, own = found.model.curve, float(np.sqrt(found.model.oob_mse.sum()))
    together = "all classes together" if found.classes else "all outputs together"
    quantity = f"{found.name(0) if found.output_count == 1 else together}:\ntypical miss (estimated)"
    return draw_risk_curve(curve.leaf_size, np.sqrt(curve.mse), found.model.plan.occupancy, own, quantity, ax)


def scale_curve(found: Findings, ax: "Axes | None") -> "Axes":
    if not found.certified or (curve := found.diagnosis.certified_curve) is None:
        raise ValueError("Only a certified fit has this curve. Fit with smoothness and noise, or use plot_risk_curve.")
    return draw_scale_curve(curve.multiple, np.sqrt(curve.approximation), np.sqrt(curve.sampling), ax)


def error_terms(found: Findings, ax: "Axes | None") -> "Axes":
    return draw_error_terms(np.sqrt(found.errors.approximation), np.sqrt(found.errors.sampling), found.basis, ax)


def leaves(found: Findings, ax: "Axes | None") -> "Axes":
    return draw_leaves(found.leaves.occupancy.mean(axis=1), found.leaves.diameter.mean(axis=1), ax)


def uncertainty(found: Findings, ax: "Axes | None") -> "Axes":
    j, labels, means, telling = found.ranges
    quantity = f"mean uncertainty ({found.basis})"
    stressed = (means == means.max()) & telling
    return draw_bars(labels, means, stressed, rounded, quantity, found.model.schema.names[j], ax)


def calibration(found: Findings, output: int, ax: "Axes | None") -> "Axes":
    bins, name = found.calibration, found.name(output)
    prediction, response, std_error = (
        np.atleast_2d(field)[output] for field in (bins.bin_prediction, bins.bin_response, bins.bin_std_error)
    )
    observed = "observed share" if found.classes else f"observed {name}"
    return draw_calibration(prediction, response, std_error, f"predicted {name}", observed, ax)


def importances(found: Findings, ax: "Axes | None") -> "Axes":
    names = found.model.schema.names
    named, rest = np.split(found.ranking, [MOST_BARS if len(names) <= MOST_BARS else MOST_BARS - 1])
    labels, shares = [names[j] for j in named], found.importances[named]
    if len(rest):
        labels, shares = [*labels, f"({len(rest):,} others)"], np.append(shares, found.importances[rest].sum())
    return draw_bars(labels, shares, np.arange(len(shares)) < len(named), percent, "importance (estimated)", "", ax)


def profile(found: Findings, answer: Profile, output: int, ax: "Axes | None") -> "Axes":
    estimate, lower, upper = band(found, answer, output)
    name = found.name(output) if found.classes else f"mean {found.name(output)}"
    return draw_profile(answer.feature, answer.value, answer.curve, estimate, lower, upper, found.basis, ax, name)


def band(found: Findings, answer: Profile, output: int) -> Floats:
    """One output's estimate, lower limit and upper limit: (3, points)."""
    figures = np.array([answer.estimate, answer.lower, answer.upper]).reshape(3, len(answer.value), -1)[..., output]
    return figures.clip(0, 1) if found.classes else figures
