"""Whether the response rises one for one with the out-of-bag prediction g.

The test is the weighted least squares line y = a + b·g, with a sandwich standard error that takes units as
independent. A slope above 1 means that the predictions are pulled toward the mean.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from leafbound.docstrings import documented
from leafbound.plots.canvas import Axes
from leafbound.plots.diagnostics import draw_calibration
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.tabular import Columns, Prose
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Sample

_MOST_BINS, _UNITS_PER_BIN = 10, 10
_SIGNIFICANCE = 0.05
# Predictions that differ by less than this share of their size differ only by rounding.
_ROUNDING = 1e-14


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Prose):
    """With several outputs or classes, every figure has a first axis for them.

    Attributes
    ----------
    slope, std_error
        How much y rises when the prediction rises by 1. Above 1, predictions are pulled toward the mean. NaN if they
        are all the same.
    p_value
        Of the two-sided test that the slope is 1.
    bias, bias_std_error
        The mean of prediction − y.
    bin_prediction, bin_response, bin_std_error
        For a plot: the rows in up to ten bins of equal size by prediction, with each bin's mean prediction,
        its mean response, and the standard error of their difference.
    verdict
        The findings, as sentences.

    Examples
    --------
    >>> forest.calibration().bin_response.shape
    (10,)
    """

    slope: Any
    std_error: Any
    p_value: Any
    bias: Any
    bias_std_error: Any
    bin_prediction: Floats
    bin_response: Floats
    bin_std_error: Floats
    verdict: tuple[str, ...]
    basis: str = "estimated"

    def plot(self, ax: Axes | None = None, output: int = -1) -> Axes:
        """Draw each bin's mean response against its mean prediction, with two standard errors.

        Examples
        --------
        >>> ax = forest.calibration().plot()
        """
        x, y, error = (
            np.atleast_2d(each)[output] for each in (self.bin_prediction, self.bin_response, self.bin_std_error)
        )
        return draw_calibration(x, y, error, "predicted, out of bag", "observed", ax)

    def _blocks(self) -> Iterable[str | Columns]:
        yield "\n".join(self.verdict)


def calibrate(sample: Sample, out_of_bag: Floats, titles: list[str] | None) -> Calibration:
    """`out_of_bag` is (rows of the sample, outputs). `titles` name the outputs, and are None for a single one."""
    outputs = [_measure(sample, y, fitted) for y, fitted in zip(sample.y.T, out_of_bag.T, strict=True)]
    if titles is None:
        return outputs[0]
    stacked: dict[str, Any] = {name: np.array([vars(each)[name] for each in outputs]) for name in vars(outputs[0])}
    verdict = tuple(f"{title}: {each.text()}" for title, each in zip(titles, outputs, strict=True))
    return replace(Calibration(**stacked), verdict=verdict, basis=outputs[0].basis)


def _measure(sample: Sample, y: Floats, fitted: Floats) -> Calibration:
    units, residuals = sample.unit_count, y - fitted
    bias, centred = -float(sample.mean(residuals)), fitted - sample.mean(fitted)
    slope = std_error = p_value = np.nan
    if np.ptp(fitted) > _ROUNDING * np.abs(fitted).max():
        leverage = centred / sample.mean(centred**2)
        excess = float(sample.mean(leverage * (residuals + bias)))
        influence = leverage * (residuals + bias - excess * centred)
        std_error = float(sample.standard_error(influence[:, None])[0] * np.sqrt(units / (units - 1)))
        slope = 1 + excess
        p_value = float(2 * stdtr(units - 1, -abs(excess) / std_error)) if std_error else float(excess == 0)
    bias_std_error, bins = float(sample.standard_error(residuals[:, None])[0]), _bins(sample, y, fitted)
    figures = Calibration(slope, std_error, p_value, bias, bias_std_error, bins[0], bins[1], bins[2], verdict=())
    return replace(figures, verdict=(" ".join(sentences(_findings(figures, units))),))


def _bins(sample: Sample, y: Floats, fitted: Floats) -> Floats:
    """(3, bins)."""
    weight, count = sample.row_weights, min(max(sample.unit_count // _UNITS_PER_BIN, 1), _MOST_BINS)
    table = []
    for rows in np.array_split(np.argsort(fitted, kind="stable"), count):
        share, residuals = weight[rows] / weight[rows].sum(), y[rows] - fitted[rows]
        by_unit = np.bincount(sample.unit[rows], share * (residuals - (share * residuals).sum()))
        table.append([(share * fitted[rows]).sum(), (share * y[rows]).sum(), np.sqrt((by_unit**2).sum())])
    return np.array(table).T


def _findings(figures: Calibration, units: int) -> Iterator[Finding]:
    if np.isnan(slope := figures.slope):
        yield found("no_slope")
        return
    critical = stdtrit(units - 1, 1 - _SIGNIFICANCE / 2)
    lower, upper = slope - critical * figures.std_error, slope + critical * figures.std_error
    yield found("slope", slope=slope, level=1 - _SIGNIFICANCE, lower=lower, upper=upper)
    departure = "calibrated" if figures.p_value >= _SIGNIFICANCE else "shrunken" if slope > 1 else "stretched"
    yield found("no_signal" if lower <= 0 else departure)
    if abs(figures.bias) > critical * figures.bias_std_error > 0:
        yield found("too_high" if figures.bias > 0 else "too_low", bias=abs(figures.bias))
