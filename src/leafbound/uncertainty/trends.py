"""How the residuals change along one column: a feature, or the prediction itself.

A forest dilutes a level that has few rows, and is flat at the ends of its range. A trend is a short table of values at
knots, and suffers from neither. It is kept only if it passes a test that allows for the number of columns tried.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from leafbound.constants.models import (
    CAUTION,
    CLEAR_LEVEL,
    KNOT_GAP,
    MOST_CARRIED,
    MOST_TAIL,
    QUIETEST,
    TAIL,
    TREND_CHANCE,
    UNITS_PER_KNOT,
)
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.sample import Sample

PREDICTION = -1
_KNOT_LEVELS = np.array([0.002, 0.01, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 0.998])
_FEW_VALUES, _MOST_TRENDS, _MOST_TRIED = 12, 8, 24
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2048, 32_768, 2_000_000
_LEAST_RISE = 0.2
_STIFFNESS = 10.0 ** np.arange(-2, 4)
# Larger residuals count as this quantile, so that no trend rests on a handful of rows.
_CAP, _PASSES = 0.995, 2


class Trend(NamedTuple):
    """Linear between the knots, and level past them. A category has a knot at each code."""

    column: int  # a feature, or PREDICTION
    knots: Floats  # quartered, so that no distance between two overflows
    values: Floats  # at each knot, and then for a missing number

    def __call__(self, X: Floats, prediction: Floats) -> Floats:
        x = prediction if self.column == PREDICTION else X[:, self.column]
        # The slope between two knots that all but coincide can overflow.
        between = np.interp(x / 4, self.knots, self.values[:-1]).clip(self.values.min(), self.values.max())
        return np.where(np.isnan(x), self.values[-1], between)


def sum_of(trends: list[Trend], X: Floats, prediction: Floats) -> Floats:
    return sum((trend(X, prediction) for trend in trends), np.zeros(len(X)))


class _Column(NamedTuple):
    feature: int
    knots: Floats
    nearest: Ints  # each row's knot, or one past the last if its number is missing
    is_smooth: bool


class TrendFinder:
    """Its methods take one value for each row of the sample, and look at a bounded number of them."""

    def __init__(self, sample: Sample, prediction: Floats, errors: Floats) -> None:
        self.rows = rows = sample.spaced_rows(int(np.clip(_MOST_CELLS // sample.X.shape[1], _FEWEST_ROWS, _MOST_ROWS)))
        self.X, self.prediction, self.unit = sample.X[rows], prediction[rows], sample.unit[rows]
        self.weight = sample.row_weights[rows] / sample.row_weights[rows].sum()
        self.columns = [_prediction_column(self.prediction / 4, np.abs(errors[rows]) / 4)]
        self.columns += [_feature_column(j, self.X[:, j] / 4, count) for j, count in enumerate(sample.level_counts)]

    def of_size(self, sizes: Floats) -> list[Trend]:
        """Trends in the logarithm of the mean size, each fitted to what the earlier ones left."""
        sizes, trends = sizes[self.rows], list[Trend]()
        ratios = self._ratios(sizes)
        if not np.ptp(ratios):
            return trends
        precision = self._precision(ratios)
        evidence = np.array([self._evidence(column, ratios, precision) for column in self.columns])
        for k in np.argsort(-evidence, kind="stable")[: min(np.count_nonzero(evidence > 0), _MOST_TRIED)]:
            column = self.columns[k]
            if len(trends) < _MOST_TRENDS and self._evidence(column, ratios, precision) > 0:
                trends.append(self._fit_size(column, sizes))
                sizes = sizes / np.exp(trends[-1](self.X, self.prediction))
                ratios = self._ratios(sizes)
                precision = self._precision(ratios)
        return trends

    def of_centre(self, scores: Floats) -> list[Trend]:
        """A trend in the mean score along the prediction, if there is one: a learner falls short at both ends."""
        column, scores = self.columns[0], scores[self.rows]
        scores = scores.clip(*np.quantile(scores, [1 - _CAP, _CAP]))
        scores -= self.weight @ scores
        (share, means), precision = self._means(column, scores), self._precision(scores)
        is_clear = precision * share @ means**2 > _critical(share, TREND_CHANCE)
        return [self._shrunk(column, means, share * precision, caution=0)] if is_clear else []

    def of_tail(self, scores: Floats) -> list[Trend]:
        """A trend along the prediction in the logarithm of the scores' upper quantile, if there is one.

        One scale cannot serve both tails where the skew changes, as it does near an end of y's range.
        """
        column, scores = self.columns[0], scores[self.rows]
        inner, pooled, outer = _quantile(scores, self.weight, 1 - TAIL * np.array([2, 1, 0.5]))
        past = (scores > pooled) - self.weight @ (scores > pooled)
        (share, means), precision = self._means(column, past), self._precision(past)
        if pooled <= 0 or precision * share @ means**2 <= _critical(share, TREND_CHANCE):
            return []
        rows = np.bincount(column.nearest, minlength=len(share))
        ratios, is_known = np.ones(len(share)), rows * TAIL >= 1
        for k in np.flatnonzero(is_known):
            own, level = column.nearest == k, (1 - TAIL) * (1 + 1 / rows[k])
            ratios[k] = _quantile(scores[own], self.weight[own], np.array([level]))[0] / pooled
        # A quantile's error is that of the share past it, times the slope of the quantile function.
        slope = max((outer - inner) / pooled, _LEAST_RISE) / (1.5 * TAIL)
        logs = np.log(ratios.clip(1 / MOST_TAIL, MOST_TAIL))
        return [self._shrunk(column, logs, is_known * share * precision / slope**2)]

    def _fit_size(self, column: _Column, sizes: Floats) -> Trend:
        """The cap falls hardest on a noisy level, so each pass sets it anew on what the last one left."""
        factors = np.ones(len(column.knots) + 1)
        for _ in range(_PASSES):
            ratios = self._ratios(sizes / factors[column.nearest])
            share, means = self._means(column, ratios)
            factors = np.maximum(factors * means / (share @ (factors * means)), QUIETEST)
        return self._shrunk(column, np.log(factors), share * self._precision(ratios))

    def _ratios(self, sizes: Floats) -> Floats:
        capped = np.minimum(sizes, np.quantile(sizes, _CAP))
        return capped / (self.weight @ capped or 1)

    def _precision(self, values: Floats) -> float:
        """One over the variance of their mean, with the units independent. Zero if they do not vary."""
        terms = self.weight * (values - self.weight @ values)
        variance = max((np.bincount(self.unit, terms) ** 2).sum(), terms @ terms)
        return 1 / variance if variance > 1e-20 else 0.0

    def _means(self, column: _Column, values: Floats) -> tuple[Floats, Floats]:
        """The share of the weight at each knot, and the mean there."""
        share, total = (np.bincount(column.nearest, self.weight * z, len(column.knots) + 1) for z in (1, values))
        return share.astype(float), total / np.where(share > 0, share, 1)

    def _evidence(self, column: _Column, ratios: Floats, precision: float) -> float:
        """By how much the gamma deviance of the knots' means exceeds its critical value."""
        share, means = self._means(column, ratios)
        means = np.maximum(means, QUIETEST)
        chance = TREND_CHANCE / (1 if column.feature == PREDICTION else len(self.columns))
        return 2 * precision * float(share @ (means - 1 - np.log(means))) - _critical(share, chance)

    def _shrunk(self, column: _Column, values: Floats, precision: Floats, caution: float = CAUTION) -> Trend:
        """A level is pulled to the median one unless it stands clear of it, and a curve is pulled towards a line.

        Each value is then raised by `caution` standard errors.
        """
        usual = np.quantile(values, 0.5, weights=precision, method="inverted_cdf") if precision.any() else 0.0
        cells = np.unique(self.unit * len(values) + column.nearest) % len(values)
        precision = np.where(np.bincount(cells, minlength=len(values)) >= UNITS_PER_KNOT, precision, 0)
        values = values - usual * (not column.is_smooth)
        kept = 1 - CLEAR_LEVEL / np.maximum(precision * values**2, CLEAR_LEVEL)
        shrunk, errors = kept * values, kept / np.sqrt(np.where(kept > 0, precision, 1))
        if column.is_smooth and np.count_nonzero(precision[:-1]) > 2:
            shrunk[:-1], errors[:-1] = _smoothed(values[:-1], precision[:-1])
        return Trend(column.feature, column.knots, shrunk + caution * errors)


def _quantile(values: Floats, weight: Floats, levels: Floats) -> Floats:
    return np.quantile(values, levels, weights=weight, method="inverted_cdf")


def _critical(share: Floats, chance: float) -> float:
    return chdtri(max(np.count_nonzero(share) - 1, 1), chance)


def _smoothed(values: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The fit and its standard errors, under a penalty on second differences that Akaike's criterion chooses."""
    bends, weights = np.diff(np.eye(len(values)), 2, axis=0), np.diag(precision / precision.mean())
    hats = np.linalg.pinv(weights + _STIFFNESS[:, None, None] * (bends.T @ bends), hermitian=True) @ weights
    fits = hats @ values
    best = ((fits - values) ** 2 @ precision + 2 * np.trace(hats, axis1=1, axis2=2)).argmin()
    seen, variances = values[precision > 0], 1 / np.where(precision > 0, precision, np.inf)
    fit = fits[best].clip(seen.min() - MOST_CARRIED, seen.max() + MOST_CARRIED)
    return fit, np.minimum(np.sqrt(hats[best] ** 2 @ variances), MOST_CARRIED)


def _feature_column(j: int, x: Floats, level_count: int) -> _Column:
    if level_count:  # The last knot is for an unseen level.
        return _Column(j, np.arange(level_count + 1) / 4, (4 * x).astype(np.int64), False)
    known = x[~np.isnan(x)]
    distinct = np.unique(known) if len(known) else np.zeros(1)
    is_smooth = len(distinct) > _FEW_VALUES
    return _column(j, x, _knots(known) if is_smooth else distinct, is_smooth)


def _prediction_column(x: Floats, sizes: Floats) -> _Column:
    """Among rows that are alike, an out-of-bag prediction falls as the row's own y rises. Knots that are far closer
    together than the residuals are large would mistake that for a trend, so they are left out.
    """
    column = _column(PREDICTION, x, _knots(x), True)
    rows, total = (np.bincount(column.nearest, z, len(column.knots)) for z in (None, sizes))
    gaps, kept = KNOT_GAP * total / np.maximum(rows, 1), [0]
    for k in range(1, len(column.knots)):
        if column.knots[k] - column.knots[kept[-1]] >= max(gaps[k], gaps[kept[-1]]):
            kept.append(k)
    return _column(PREDICTION, x, column.knots[kept], True)


def _knots(x: Floats) -> Floats:
    return np.unique(np.quantile(x, _KNOT_LEVELS, method="nearest"))


def _column(feature: int, x: Floats, knots: Floats, is_smooth: bool) -> _Column:
    nearest = np.searchsorted((knots[1:] + knots[:-1]) / 2, x)
    return _Column(feature, knots, np.where(np.isnan(x), len(knots), nearest), is_smooth)
