"""The HTML report, and each of its figures as a call that draws on a Matplotlib Axes."""

from leafbound.report.page import write_report
from leafbound.report.plotting import (
    plot_calibration,
    plot_error_terms,
    plot_importances,
    plot_leaves,
    plot_profile,
    plot_risk_curve,
    plot_scale_curve,
    plot_uncertainty,
)

__all__ = [
    "plot_calibration",
    "plot_error_terms",
    "plot_importances",
    "plot_leaves",
    "plot_profile",
    "plot_risk_curve",
    "plot_scale_curve",
    "plot_uncertainty",
    "write_report",
]
