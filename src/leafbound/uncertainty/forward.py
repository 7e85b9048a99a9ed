"""How a model does on rows later than those that it learned from, and what follows for such a query.

Out of bag, a row is judged by its neighbours on both sides in time. A later row has none after it. So the model is
refitted to the rows before each of a few origins, and judged on those that came next.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from leafbound.constants import models as C
from leafbound.features.timeline import Timeline
from leafbound.learners.blend import Blend
from leafbound.learners.links import Link
from leafbound.learners.rivals import affordable_rows
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.trees.sample import Queries, Sample

_FEWEST_UNITS, _FEWEST_ORIGINS, _MOST_JUDGES = 20, 2, 2000
_STAND_INS, _RECENT = 12, 6


class Forward(NamedTuple):
    """A later query is predicted as the mean over `stand_ins` for its time, or as it is if there are none.

    It may have drifted, with a standard deviation of `drift` × (how far ahead it lies ÷ `horizon`)^`growth`. Under the
    log link that is a share of the prediction.
    """

    mse: Floats  # for each output, on the next tenth of the rows
    stand_ins: Floats
    recent: Floats  # times across the judged rows, whose local errors the drift was added to
    drift: Floats  # for each output
    growth: float
    horizon: float  # how far ahead the judged rows typically lay


class _Trial(NamedTuple):
    """One origin."""

    judges: Ints
    ahead: Floats
    fits: list[Floats]  # for each of the windows


def origins(sample: Sample, times: Floats) -> list[tuple[Ints, Ints]]:
    """For each origin, rows from before it and from the tenth after it. Empty if too few times differ."""
    known, found = np.sort(times[~np.isnan(times)]), {}
    for share in C.ORIGINS if len(known) else ():
        # Rows of one time stay on one side.
        start, end = (known[min(int(each * len(known)), len(known) - 1)] for each in (share, share + C.NEXT_SHARE))
        before, after = np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times <= end))
        before = _affordable(before, times, affordable_rows(sample))
        if len(np.unique(sample.unit[before])) >= _FEWEST_UNITS:
            found[start] = before, after[:: len(after) // _MOST_JUDGES + 1]
    return list(found.values()) if len(found) >= _FEWEST_ORIGINS else []


def _affordable(rows: Ints, times: Floats, most: int) -> Ints:
    """Half are the latest, so that a refit knows the recent past as closely as the model does. The rest are random."""
    is_recent = np.zeros(len(rows), bool)
    is_recent[np.argsort(-times[rows], kind="stable")[: most // 2]] = True
    return rows[is_recent | (np.cumsum(~is_recent) <= most - most // 2)]


def check_forward(blend: Blend, timeline: Timeline, refit: Callable[[Sample], Blend]) -> Forward:
    sample, (times, column) = blend.plain.sample, timeline
    windows = (*C.WINDOWS, None) if column is not None else (None,)

    def attempt(before: Ints, after: Ints) -> _Trial:
        earlier, queries, past = refit(sample.take(before)), Queries(sample.X[after]), times[times < times[after].min()]
        fits = [as_if_at(earlier.predict, queries, column, _stand_ins(past, window)) for window in windows]
        return _Trial(after, times[after] - past.max(), fits)

    trials = [attempt(*rows) for rows in origins(sample, times)]
    chosen = _choose_window(sample, trials)
    rows, ahead = np.concatenate([each.judges for each in trials]), np.concatenate([each.ahead for each in trials])
    fit, weight = np.concatenate([trial.fits[chosen] for trial in trials]), sample.row_weights[rows]
    horizon, squares = float(np.median(ahead)), (sample.y[rows] - fit) ** 2
    drift, growth = _fit_drift(blend, rows, squares, ahead / horizon, _drift_unit(blend, fit))
    known = times[~np.isnan(times)]
    stand_ins, recent = _stand_ins(known, windows[chosen]), _stand_ins(known, 1 - C.ORIGINS[0], _RECENT)
    return Forward(np.average(squares, axis=0, weights=weight), stand_ins, recent, drift, growth, horizon)


def as_if_at(answer: Callable[[Queries], Floats], queries: Queries, column: int | None, times: Floats) -> Floats:
    """The mean answer with the column set to each of `times`. A date's hour, weekday and season stay the query's."""
    if not len(times):
        return answer(queries)

    def at(time: float) -> Floats:
        X = queries.X.copy()
        X[:, column] = time
        return answer(Queries(X))

    return sum(map(at, times[1:]), at(times[0])) / len(times)


class Clock:
    """Treats queries that are later than the training rows as the forward check advises, which is run on first need."""

    def __init__(self, blend: Blend, timeline: Timeline, forward: Callable[[], Forward]) -> None:
        self._blend, self._forward, self.column = blend, forward, timeline.column
        self.last = np.nanmax(timeline.times)

    def is_later(self, X: Floats) -> Bools:
        return np.zeros(len(X), bool) if self.column is None else X[:, self.column] > self.last

    def steadied(self, answer: Callable[[Queries], Floats], queries: Queries) -> Floats:
        """For an answer that is linear in the model, with one row for each query."""
        later = self.is_later(queries.X)
        if not (later.any() and len(times := self._forward().stand_ins)):
            return answer(queries)
        ahead = as_if_at(answer, Queries(queries.X[later]), self.column, times)
        answers = np.empty((queries.size, *ahead.shape[1:]))
        answers[later] = ahead
        if not later.all():
            answers[~later] = answer(queries.take(np.flatnonzero(~later)))
        return answers

    def as_recently(self, answer: Callable[[Queries], Floats], X: Floats) -> Floats:
        """The last few rows may have been quiet by chance, so the size of a later error is read from many times."""
        return as_if_at(answer, Queries(X), self.column, self._forward().recent)

    def drift(self, X: Floats) -> Floats:
        """Its standard deviation at these later queries, or at a typical horizon if they do not say when they are."""
        forward = self._forward()
        ahead = np.ones(len(X)) if self.column is None else (X[:, self.column] - self.last) / forward.horizon
        unit = _drift_unit(self._blend, self._blend.predict(Queries(X))) if self._blend.link is Link.LOG else 1.0
        return forward.drift * _reach(ahead, forward.growth) * unit


def _stand_ins(times: Floats, window: float | None, count: int = _STAND_INS) -> Floats:
    """Times that are evenly spread over the latest share of the rows: for a share of 0, the last alone."""
    if window is None:
        return np.empty(0)
    shares = 1 - window * (np.arange(count if window else 1) + 0.5) / count
    return np.quantile(times, shares, method="inverted_cdf")


def _choose_window(sample: Sample, trials: list[_Trial]) -> int:
    """The first, which holds the time at its last value, stands unless another has clearly less error."""
    scale = np.where(sample.y_variance > 0, sample.y_variance, 1)

    def error(rows: Ints, fit: Floats) -> float:
        return float(np.average(((sample.y[rows] - fit) ** 2 / scale).sum(axis=1), weights=sample.row_weights[rows]))

    errors = np.log([[error(trial.judges, fit) + np.finfo(float).tiny for fit in trial.fits] for trial in trials])
    changes = errors - errors[:, :1]
    return int(np.argmin(changes.mean(axis=0) + C.WINDOW_DOUBT * changes.std(axis=0, ddof=1) / np.sqrt(len(trials))))


def _fit_drift(blend: Blend, rows: Ints, squares: Floats, ahead: Floats, unit: Floats) -> tuple[Floats, float]:
    """The drift that, added to the out-of-bag error of the same rows, gives their forward error.

    A probability's is matched in the mean square. Otherwise it must suffice in the tail, where an interval ends, and in
    the middle, where quiet rows show it. It grows at the rate that gives intervals the best score.
    """
    weight, within = blend.plain.sample.row_weights[rows], blend.residuals[rows] ** 2
    if np.isfinite(blend.range.upper).all():
        return np.sqrt(np.maximum(np.average(squares - within, axis=0, weights=weight), 0)), C.DRIFT_GROWTHS[0]

    def quantiles(values: Floats, levels: Floats) -> Floats:
        return np.quantile(values, levels, axis=0, weights=weight, method="inverted_cdf")

    def attempt(growth: float) -> tuple[float, Floats, float]:
        reach = _reach(ahead, growth) * unit
        needed = (np.sqrt(np.maximum(squares - each, 0)) / reach for each in usual)
        size = np.max([quantiles(*each) for each in zip(needed, levels, strict=True)] / normal[:, None], axis=0)
        limit = np.sqrt(usual[-1] + (normal[-1] * size * reach) ** 2)
        scores = limit + np.maximum(np.sqrt(squares) - limit, 0) / (1 - levels[-1])
        return float(np.log(np.average(scores, axis=0, weights=weight) + np.finfo(float).tiny).sum()), size, growth

    levels = np.array(C.DRIFT_LEVELS)
    usual, normal = quantiles(within, levels), ndtri((1 + levels) / 2)
    _, size, growth = min(map(attempt, C.DRIFT_GROWTHS), key=lambda each: each[0])
    return C.DRIFT_INFLATION * size, growth


def _reach(ahead: Floats, growth: float) -> Floats:
    return (np.minimum(ahead, C.FARTHEST_AHEAD)[:, None] + C.SOONEST) ** growth


def _drift_unit(blend: Blend, fit: Floats) -> Floats:
    """Under the log link, the prediction. A small one counts as a tenth of the mean, since counts near 0 stay noisy."""
    sample = blend.plain.sample
    return fit + (sample.mean(sample.y) / 10 + np.finfo(float).tiny) if blend.link is Link.LOG else np.ones(fit.shape)
