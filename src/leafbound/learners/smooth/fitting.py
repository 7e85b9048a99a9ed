"""From a sample to the smooth part: folds, working responses, and whether the part is worth keeping."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leafbound.constants import smooth as C
from leafbound.learners.links import Link
from leafbound.learners.smooth.basis import Basis, feature_bases
from leafbound.learners.smooth.folds import Fit, LeastSquares, fit_design
from leafbound.learners.smooth.model import SmoothFit
from leafbound.learners.smooth.search import search
from leafbound.learners.smooth.shapes import fit_shapes
from leafbound.learners.smooth.surface import Surface
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.blas import one_blas_thread
from leafbound.trees.sample import Sample

_FEWEST_ROWS, _FEWEST_UNITS = 12, 4
_MOST_ROWS, _MOST_CELLS = 1 << 18, 1 << 24
_MOST_OUTPUTS = 10
# A prediction may pass the responses by this part of their range.
_REACH = 0.25
# No margin is further than this from the log of the mean, or from even odds.
_LONGEST_ODDS = 12.0
# As a part of the variance of y. Sums of products cannot resolve less.
_LEAST_NOISE = 1e-9


class _Rows(NamedTuple):
    """The leading rows, on which the part is fitted."""

    X: Floats
    weight: Floats
    unit_starts: Ints
    fold_bounds: Ints


class _Step(NamedTuple):
    """The least squares problem of a Newton step. A margin is `centre` + `scale` × a value in that problem."""

    problem: LeastSquares
    centre: float
    scale: float


class _Output(NamedTuple):
    surface: Surface
    limits: tuple[float, float]
    metric_deviation: float
    held_out: Floats  # margins


def fit_smooth(sample: Sample, link: Link, importances: Floats, rival: Floats) -> list[SmoothFit]:
    """Up to two candidates for a blend with a rival, whose out-of-bag means are given: (rows, outputs).

    `importances` ranks the features, on any scale. The fit draws no random numbers.
    """
    classes = link is Link.SOFTMAX
    outputs = [1] if classes and sample.y.shape[1] == 2 else list(range(sample.y.shape[1]))
    if sample.size < _FEWEST_ROWS or sample.unit_count < _FEWEST_UNITS or len(outputs) > _MOST_OUTPUTS:
        return []
    rows, own_link = _leading_rows(sample), Link.LOGIT if classes and len(outputs) == 1 else link
    y, start = sample.y[: len(rows.X)], rival[: len(rows.X)]
    varies = np.ptp(y, axis=0) > 0
    if not (varies.any() if classes else varies.all()):
        return []
    with one_blas_thread:
        bases = feature_bases(rows.X, sample.level_counts, _favoured(rows.X, y, importances))
        if not bases:
            return []
        fits = _fit_outputs(rows, bases, importances, own_link, y[:, outputs], start[:, outputs])
        candidates = [_assemble(sample, link, fit) for fit in fits]
        return [fit for fit in candidates if _could_earn_share(sample, fit.out_of_bag, rival)]


def fit_few_shapes(sample: Sample, importances: Floats) -> SmoothFit:
    """Always on the scale of y, and flat where nothing shows."""
    rows = _leading_rows(sample, C.SHAPE_ROWS)
    y, outputs = sample.y[: len(rows.X)], []
    flat = np.broadcast_to(sample.mean(y), y.shape)
    with one_blas_thread:
        favoured = _favoured(rows.X, y, importances)
        for k in range(y.shape[1]):
            problem, centre, scale = _newton_step(rows, Link.IDENTITY, y, flat, k)
            surface, held_out = fit_shapes(problem, sample.level_counts, favoured)
            surface = replace(surface, intercept=centre + scale * surface.intercept, additive=scale * surface.additive)
            limits = _margin_limits(Link.IDENTITY, y[:, k], centre)
            outputs.append(_Output(surface, limits, 0.0, centre + scale * held_out))
    return _assemble(sample, Link.IDENTITY, outputs)


def _assemble(sample: Sample, link: Link, outputs: list[_Output]) -> SmoothFit:
    surfaces, limits, deviations, held_out = zip(*outputs, strict=True)
    fit = SmoothFit(link, surfaces, np.array(limits).T.copy(), np.array(deviations), np.empty(0))
    unused = sample.X[len(held_out[0]) :]
    return replace(fit, out_of_bag=np.concatenate([fit.mean(np.column_stack(held_out)), fit.predict(unused)]))


def _could_earn_share(sample: Sample, held_out: Floats, rival: Floats) -> bool:
    """Whether the fit beats the mean of y, and its least-squares share beside the rival might be worth having."""
    span = np.ptp(sample.y, axis=0).max()
    error, spread = ((sample.y - other) / span for other in (held_out, sample.mean(sample.y)))
    if sample.mean((error**2 * (1 + C.OPTIMISM / sample.unit_count) - spread**2).sum(axis=1)) >= 0:
        return False
    step = (held_out - rival) / span
    # The fall in squared error for each further unit of share, at the least share.
    slope = (step * (error + (1 - C.LEAST_SHARE) * step)).sum(axis=1, keepdims=True)
    return bool(sample.mean(slope)[0] + sample.standard_error(slope)[0] > 0)


def _leading_rows(sample: Sample, most: int = _MOST_ROWS) -> _Rows:
    most = min(most, _MOST_CELLS // sample.X.shape[1])
    units = min(max(int(np.searchsorted(sample.unit_bounds, most)), C.FOLDS), sample.unit_count)
    size, fold_bounds = sample.unit_bounds[units], sample.fold_bounds(C.FOLDS, units)
    return _Rows(sample.X[:size], sample.row_weights[:size], sample.unit_bounds[:units], fold_bounds)


def _favoured(X: Floats, y: Floats, importances: Floats) -> Ints:
    """The features that get terms of their own: by turns the trees' next best, and the next most correlated."""
    if X.shape[1] <= C.OWN_FEATURES:
        return np.arange(X.shape[1])
    filled = np.nan_to_num(X / 2 - np.fmin.reduce(X) / 2)
    filled /= np.maximum(filled.max(axis=0), np.finfo(float).tiny)
    filled -= filled.mean(axis=0)
    centred = (y - y.mean(axis=0)) / (np.ptp(y, axis=0).max() or 1)
    correlation = np.linalg.norm(centred.T @ filled, axis=0) / np.maximum(np.linalg.norm(filled, axis=0), 1e-100)
    ranks = [np.argsort(np.argsort(-score, kind="stable")) for score in (importances, correlation)]
    return np.argsort(np.minimum(*ranks), kind="stable")[: C.OWN_FEATURES]


def _fit_outputs(
    rows: _Rows, bases: list[Basis], importances: Floats, link: Link, y: Floats, rival: Floats
) -> list[list[_Output]]:
    """Under a link the search runs on a Newton step from the rival. Then each output in turn takes further steps."""
    mean, outputs = np.average(y, axis=0, weights=rows.weight), range(y.shape[1])
    limits, curved = [_margin_limits(link, y[:, k], mean[k]) for k in outputs], link is not Link.IDENTITY
    start = link.margin(rival + C.START_SHRINK * (mean - rival)) if curved else rival
    if link is Link.SOFTMAX:
        start -= start.mean(axis=1, keepdims=True)
    start = np.clip(start, *np.transpose(limits)) if curved else start
    first = [_newton_step(rows, link, y, start, k) for k in outputs]

    def finish(fits: list[Fit]) -> list[_Output]:
        steps, taken_from = first.copy(), start.copy()

        def reached(k: int) -> Floats:
            return np.clip(steps[k].centre + steps[k].scale * fits[k].fitted, *limits[k])

        margins = np.column_stack([reached(k) for k in outputs])
        for taken in range(C.NEWTON_STEPS if curved else 0):
            moves = (np.average((margins - taken_from)[:, k] ** 2, weights=steps[k].problem.weight) for k in outputs)
            if taken and max(moves) < C.SHORT_STEP**2:
                break
            for k in outputs:
                steps[k], taken_from[:, k] = _newton_step(rows, link, y, margins, k), margins[:, k]
                fits[k] = fit_design(steps[k].problem, fits[k].design, fits[k].prior, C.NEWTON_ROUNDS)
                margins[:, k] = reached(k)
        return [_on_margin(rows, *each) for each in zip(fits, steps, limits, strict=True)]

    found = [
        search(step.problem, bases, importances, (start[:, k] - step.centre) / step.scale)
        for k, step in enumerate(first)
    ]
    # An output that has only one fit lends it to both candidates.
    return [finish([fits[k % len(fits)] for fits in found]) for k in range(max(map(len, found)))]


def _on_margin(rows: _Rows, fit: Fit, step: _Step, limits: tuple[float, float]) -> _Output:
    beta = step.scale * fit.beta
    beta[0] += step.centre
    deviation, held_out = step.scale * np.sqrt(fit.metric_variance), step.centre + step.scale * fit.held_out
    return _Output(fit.design.surface(beta, rows.X), limits, deviation, held_out)


def _margin_limits(link: Link, y: Floats, mean: float) -> tuple[float, float]:
    lowest, highest = y.min() - _REACH * np.ptp(y), y.max() + _REACH * np.ptp(y)
    if link is Link.LOG:
        return np.log(mean) - _LONGEST_ODDS, np.log(highest)
    return (lowest, highest) if link is Link.IDENTITY else (-_LONGEST_ODDS, _LONGEST_ODDS)


def _newton_step(rows: _Rows, link: Link, responses: Floats, margins: Floats, output: int) -> _Step:
    """For one output, with the others' margins held."""
    y, margin, is_share = responses[:, output], margins[:, output], link in (Link.LOGIT, Link.SOFTMAX)
    weight, working = rows.weight, y
    if link is not Link.IDENTITY:
        mean = link.mean(margins)[:, output]
        curvature = mean * (1 - mean) if is_share else mean
        curvature = np.maximum(curvature, C.LEAST_CURVATURE * np.average(curvature, weights=weight))
        weight, working = weight * curvature, margin + (y - mean) / curvature
    # A response of 0 or 1 has the binomial variance, however closely a fit follows it.
    dispersion = rows.weight.sum() / weight.sum() if is_share and np.isin(y, (0, 1)).all() else 0.0
    weight = weight / weight.mean()
    centre = float(np.average(working, weights=weight))
    span = float(np.ptp(working)) or 1.0
    scale = span * max(float(np.sqrt(np.average(((working - centre) / span) ** 2, weights=weight))), 1e-12)
    count = _effective_size((working - margin) / span, weight, rows.unit_starts)
    least_noise = max(dispersion / scale / scale, _LEAST_NOISE) * len(y) / count
    return _Step(
        LeastSquares(rows.X, (working - centre) / scale, weight, count, least_noise, rows.fold_bounds), centre, scale
    )


def _effective_size(residuals: Floats, weight: Floats, unit_starts: Ints) -> float:
    """How many independent rows would give the mean its sandwich variance. Groups and sampling weights cost rows."""
    sandwich = np.sum(np.add.reduceat(weight * residuals, unit_starts) ** 2)
    count = len(weight) * (weight @ residuals**2) / sandwich if sandwich > 0 else len(weight)
    return float(np.clip(count, _FEWEST_UNITS, len(weight)))
