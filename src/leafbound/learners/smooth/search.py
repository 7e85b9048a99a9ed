"""Fits one response: additive terms first, and then two kernels beside them, each a candidate for the blend.

The focused kernel has a learned metric, and finds a sharp interaction of a few features or directions. The broad
kernel has a fixed metric on all the features, and finds many slight interactions that no search could afford.
"""

from typing import NamedTuple

import numpy as np

from leafbound.constants import smooth as C
from leafbound.learners.smooth.basis import Basis
from leafbound.learners.smooth.design import FirstLook, Kernel, additive_design, choose_landmarks
from leafbound.learners.smooth.folds import Fit, LeastSquares, fit_design
from leafbound.learners.smooth.metric import Evidence, learn_metric
from leafbound.learners.smooth.terms import Curve, Expansion
from leafbound.runtime.arrays import Floats, Ints


class _Focus(NamedTuple):
    kernel: Kernel
    variance: float
    fitted: Floats  # by the small fit that learned the metric, on its own rows


def search(problem: LeastSquares, bases: list[Basis], importances: Floats, rival: Floats) -> list[Fit]:
    """The focused fit and the broad one, or only the first where a kernel would not repay its time."""
    design = additive_design(bases, problem.X)
    price = max(C.TERM_PRICE, 2 * np.log(len(bases) / C.CHANCE_FEATURES))
    additive = fit_design(problem, design, design.prior(price), C.ROUNDS)
    design, prior = design.keeping(additive.prior)

    rows = _spaced(len(problem.y), max(C.METRIC_ROWS, len(problem.y) // C.ROWS_PER_METRIC_ROW))
    terms = additive.design.additive_terms(additive.beta[:, :1])
    effects = np.zeros((len(rows), len(importances)))
    effects[:, [term.feature for term in terms]] = Expansion(terms)(problem.X[rows])
    relevance = (_shares(importances) + _shares(effects.var(axis=0))) / 2
    focus = _focus(problem, _relevant_inputs(bases, relevance), rows, effects, relevance)
    hope = focus.fitted if focus else additive.fitted[rows]
    if problem.effective_size > C.ROWS_TO_GIVE_UP and _is_hopeless(
        problem.weight[rows], problem.y[rows], hope, rival[rows]
    ):
        return [additive]

    focused = additive
    if focus:
        joint = fit_design(problem, *design.with_kernel(focus.kernel, prior, focus.variance), C.KERNEL_ROUNDS)
        focused = min(additive, joint, key=lambda fit: problem.error(fit.held_out))
    sharp = problem.error(focused.held_out) < (1 - C.SHARP_GAIN) * problem.error(additive.held_out)
    if sharp and problem.effective_size > C.ROWS_FOR_ONE_KERNEL:
        return [focused]
    if len(bases) > C.OWN_FEATURES:
        # Among many features some are relevant by chance, and a metric that knew them would flatter the fit.
        relevance = relevance * np.isin(np.arange(len(relevance)), [term.feature for term in design.own.terms])
    broad = design.with_kernel(_broad_kernel(problem, bases, relevance), prior, C.BROAD_VARIANCE)
    return [focused, fit_design(problem, *broad, C.KERNEL_ROUNDS)]


def _focus(problem: LeastSquares, inputs: Expansion, rows: Ints, effects: Floats, relevance: Floats) -> _Focus | None:
    # The kernel may take over from the additive effects of its own inputs, so each of those is a column.
    apart = np.isin(np.arange(len(relevance)), [term.feature for term in inputs.terms]) & effects.any(axis=0)
    given = C.EFFECT_SCALE * np.column_stack([np.ones(len(rows)), effects[:, apart], effects[:, ~apart].sum(axis=1)])
    count = problem.effective_size * len(rows) / len(problem.y)
    evidence = Evidence(
        inputs(problem.X[rows]), given, problem.y[rows], problem.weight[rows], count, problem.least_noise
    )
    metric = learn_metric(evidence, _scales(inputs, relevance, np.ones(inputs.width)))
    if metric is None:
        return None
    variance, (alpha, fitted) = np.exp(metric.log_variance), evidence.fit(metric)
    points = inputs(problem.X[_spaced(len(problem.y), C.LANDMARKS)]) @ metric.projection
    pilot = FirstLook(metric.free, evidence.landmarks @ metric.projection, alpha)
    landmarks = choose_landmarks(points, variance * problem.effective_size)
    return _Focus(Kernel(inputs, metric.projection, landmarks, pilot), variance, fitted)


def _broad_kernel(problem: LeastSquares, bases: list[Basis], relevance: Floats) -> Kernel:
    inputs = Expansion([basis.scores for basis in bases])
    columns = inputs(problem.X[_spaced(len(problem.y), C.BROAD_LANDMARKS)])
    scales = _scales(inputs, relevance, columns.var(axis=0))
    if inputs.width > C.BROAD_RANK:
        axes = np.linalg.svd((columns - columns.mean(axis=0)) * scales, full_matrices=False)[2]
        projection = scales[:, None] * axes[: C.BROAD_RANK].T
    else:
        projection = np.diag(scales)
    return Kernel(inputs, projection, choose_landmarks(columns @ projection, C.BROAD_VARIANCE * problem.effective_size))


def _scales(inputs: Expansion, relevance: Floats, variances: Floats) -> Floats:
    """A diagonal metric that leans towards the relevant features, for columns with these variances."""
    features = [term.feature for term in inputs.terms]
    share = _shares((relevance[features] + C.RELEVANCE_FLOOR / len(features)) ** C.RELEVANCE_POWER)
    spread = np.maximum(np.add.reduceat(variances, inputs.column_bounds[:-1]), C.LEAST_SPREAD)
    return C.RADIUS * np.repeat(np.sqrt(share / spread), np.diff(inputs.column_bounds))


def _relevant_inputs(bases: list[Basis], relevance: Floats) -> Expansion:
    chosen: list[Curve] = []
    for basis in sorted(bases, key=lambda basis: -relevance[basis.shared.feature]):
        if sum(term.values.shape[1] for term in chosen) >= C.INPUTS:
            break
        chosen.append(basis.shared)
    return Expansion(chosen)


def _is_hopeless(weight: Floats, y: Floats, prediction: Floats, rival: Floats) -> bool:
    """Whether the prediction is clearly worse than the rival's, and the best step towards it gains next to nothing."""
    residual, step = y - rival, prediction - rival
    error, along = weight @ residual**2, (weight @ (residual * step)).clip(0)
    behind = weight @ (y - prediction) ** 2 > (1 + C.FAR_BEHIND) * error
    return bool(behind and along**2 <= C.LEAST_GAIN * error * (weight @ step**2))


def _shares(values: Floats) -> Floats:
    positive = np.maximum(values, 0)
    return positive / (positive.sum() or 1.0)


def _spaced(size: int, most: int) -> Ints:
    """Evenly spaced rows, which reach into as many groups as they can."""
    count = min(size, most)
    return np.arange(count) * size // count
