"""Whether the response rises one for one with the out-of-bag prediction g.

The test is the weighted least squares line y = a + b·g, with a sandwich standard error that takes units as
independent. A slope above 1 means that the predictions are pulled toward the mean.
"""

import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from leafbound.inference.tabular import figure
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Sample

_MOST_BINS, _UNITS_PER_BIN = 10, 10
_SIGNIFICANCE = 0.05
# Predictions that differ by less than this share of their size differ only by rounding.
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """With several outputs or classes, every figure has a first axis for them.

    Attributes
    ----------
    slope, std_error
        How much y rises when the prediction rises by 1. NaN if the predictions are all the same.
    p_value
        Of the two-sided test that the slope is 1.
    bias, bias_std_error
        The mean of prediction − y.
    bin_prediction, bin_response, bin_std_error
        For a plot: the rows in up to ten bins of equal size by prediction, with each bin's mean prediction,
        its mean response, and the standard error of their difference.
    verdict
        The findings, as sentences.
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

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(sentence, 96) for sentence in self.verdict)


class _Figures(NamedTuple):
    slope: float
    std_error: float
    p_value: float
    bias: float
    bias_std_error: float
    bin_prediction: Floats
    bin_response: Floats
    bin_std_error: Floats


def calibrate(sample: Sample, out_of_bag: Floats, titles: list[str] | None) -> Calibration:
    """`out_of_bag` is (rows of the sample, outputs). `titles` name the outputs, and are None for a single one."""
    outputs = [_measure(sample, y, fitted) for y, fitted in zip(sample.y.T, out_of_bag.T, strict=True)]
    verdicts = [_verdict(figures, sample.unit_count) for figures in outputs]
    if titles is None:
        return Calibration(*outputs[0], verdict=tuple(verdicts))
    stacked = _Figures._make(np.array(field) for field in zip(*outputs, strict=True))
    return Calibration(*stacked, verdict=tuple(map(": ".join, zip(titles, verdicts, strict=True))))


def _measure(sample: Sample, y: Floats, fitted: Floats) -> _Figures:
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
    bias_std_error = float(sample.standard_error(residuals[:, None])[0])
    return _Figures(slope, std_error, p_value, bias, bias_std_error, *_bins(sample, y, fitted))


def _bins(sample: Sample, y: Floats, fitted: Floats) -> Floats:
    """(3, bins)."""
    weight, count = sample.row_weights, min(max(sample.unit_count // _UNITS_PER_BIN, 1), _MOST_BINS)
    table = []
    for rows in np.array_split(np.argsort(fitted, kind="stable"), count):
        share, residuals = weight[rows] / weight[rows].sum(), y[rows] - fitted[rows]
        by_unit = np.bincount(sample.unit[rows], share * (residuals - (share * residuals).sum()))
        table.append([(share * fitted[rows]).sum(), (share * y[rows]).sum(), np.sqrt((by_unit**2).sum())])
    return np.array(table).T


def _verdict(figures: _Figures, units: int) -> str:
    if np.isnan(figures.slope):
        return "The predictions are all the same, so there is no slope to test."
    critical = stdtrit(units - 1, 1 - _SIGNIFICANCE / 2)
    lower, upper = figures.slope - critical * figures.std_error, figures.slope + critical * figures.std_error
    if lower <= 0:
        finding = "There is no evidence that higher predictions go with higher responses."
    elif figures.p_value >= _SIGNIFICANCE:
        finding = "That agrees with one for one."
    elif figures.slope > 1:
        finding = "That is more than one for one: high predictions tend to be too low, and low ones too high."
    else:
        finding = "That is less than one for one: high predictions tend to be too high, and low ones too low."
    sentences = [
        f"Out of bag, the response rises by an estimated {figures.slope:.3f} when the prediction rises by 1 "
        f"({1 - _SIGNIFICANCE:.0%} interval {lower:.3f} to {upper:.3f}).",
        finding,
    ]
    if abs(figures.bias) > critical * figures.bias_std_error > 0:
        direction = "high" if figures.bias > 0 else "low"
        sentences.append(f"On average the predictions are too {direction} by {figure(abs(figures.bias))}.")
    return " ".join(sentences)
