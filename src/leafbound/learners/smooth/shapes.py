"""A sum of a few simple shapes, each averaged over its posterior. It suits a signal that is faint beside the noise.

Each term is one line, step, bend or level of one feature, and which one is unknown. Given the other terms, every
candidate has a Bayes factor in closed form, so the term's posterior mean is exact (Wang, Sarkar, Carbonetto and
Stephens, 2020). Terms are added until one is more likely absent than present, so without a signal the fit is flat.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from leafbound.constants import smooth as C
from leafbound.learners.smooth.basis import observed_values, quantile_knots
from leafbound.learners.smooth.folds import LeastSquares
from leafbound.learners.smooth.surface import Surface
from leafbound.learners.smooth.terms import Curve, grid_of
from leafbound.runtime.arrays import Floats, Ints

_LEAST_PRECISION = 1e-9


class _Shapes(NamedTuple):
    """What one feature offers."""

    curve: Curve
    prior: Floats  # (shapes,), summing to one


class _Dictionary:
    """Every shape is its values at one feature's knots, so sums over the rows are taken once for each knot."""

    def __init__(self, X: Floats, offers: list[_Shapes]) -> None:
        self.curves = [offer.curve for offer in offers]
        self.prior = np.concatenate([offer.prior for offer in offers]) / X.shape[1]
        self.hats = sparse.hstack([_hats(X[:, curve.feature], curve.knots) for curve in self.curves], format="csr")
        self._slots, self._shapes = np.cumsum([curve.values.shape for curve in self.curves], axis=0)[:-1].T

    def sums(self, by_row: Floats, power: int = 1) -> Floats:
        """Σ shape^power × each column of `by_row`: (shapes, fits)."""
        by_slot = zip(self.curves, np.split(self.hats.T @ by_row, self._slots), strict=True)
        return np.concatenate([(curve.values**2 if power == 2 else curve.values).T @ own for curve, own in by_slot])

    def at_knots(self, coefficients: Floats) -> Floats:
        """(slots, fits)."""
        by_shape = zip(self.curves, np.split(coefficients, self._shapes), strict=True)
        return np.concatenate([curve.values @ own for curve, own in by_shape])


def fit_shapes(problem: LeastSquares, level_counts: Ints, favoured: Ints) -> tuple[Surface, Floats]:
    """The fit to all rows and without each fold, and each row's value in the one that left it out."""
    offers = [_offer(j, problem.X[:, j], level_counts[j] > 0) for j in favoured]
    words, sizes = _Dictionary(problem.X, offers), np.diff(problem.fold_bounds)
    own_fit = np.repeat(1 + np.arange(len(sizes)), sizes)
    weight = problem.weight[:, None] * (own_fit[:, None] != np.arange(len(sizes) + 1))
    values = _sum_of_terms(problem, words, weight)
    fitted = words.hats @ values
    intercept = (weight * (problem.y[:, None] - fitted)).sum(axis=0) / weight.sum(axis=0)
    held_out = (intercept + fitted)[np.arange(len(own_fit)), own_fit]

    bounds, mass = grid_of(words.curves).bounds, words.hats.T @ problem.weight / problem.weight.sum()
    means = np.add.reduceat(mass[:, None] * values, bounds[:-1])
    additive, none = (values - means.repeat(np.diff(bounds), axis=0)).T.copy(), np.empty((len(intercept), 0))
    parts = intercept + means.sum(axis=0), additive, np.empty((len(values), 0)), np.empty((0, 0)), none
    return Surface(*grid_of(words.curves), *parts), held_out


def _sum_of_terms(problem: LeastSquares, words: _Dictionary, weight: Floats) -> Floats:
    """Its values at the knots, for each column of weights: (slots, fits)."""
    total, first = weight.sum(axis=0), words.sums(weight)
    precision, centre = words.sums(weight, 2) - first**2 / total, first / total
    precision = np.where(precision > _LEAST_PRECISION * total, precision, np.inf)
    terms, residuals = list[Floats](), np.tile(problem.y[:, None], weight.shape[1])

    def centred() -> Floats:
        return residuals - np.einsum("rf,rf->f", weight, residuals) / total

    def variances() -> Floats:
        """Of each shape's coefficient: the larger of the model's own and the sandwich, which heeds uneven noise."""
        squares = (weight * centred()) ** 2
        sandwich = words.sums(squares, 2) - centre * (2 * words.sums(squares) - centre * squares.sum(axis=0))
        noise = np.maximum(squares.sum(axis=0) / total, problem.least_noise)
        by_groups = max(len(weight) / problem.effective_size / _by_weights(problem, centred()[:, 0]), 1)
        return by_groups * np.maximum(noise, sandwich / precision) / precision + np.finfo(float).tiny

    def refit(k: int) -> Floats:
        """Returns the chance that term k is present."""
        residuals[:] += words.hats @ terms[k]
        estimates = words.sums(weight * centred()) / precision
        present, coefficients = _posterior(estimates, variance, words.prior)
        terms[k] = words.at_knots(coefficients) * is_open[k]
        residuals[:] -= words.hats @ terms[k]
        return present

    is_open = [np.full(weight.shape[1], True)]
    while is_open[-1].any() and len(terms) < C.MOST_SHAPES:
        variance = variances()
        terms.append(np.zeros((words.hats.shape[1], weight.shape[1])))
        is_open.append(is_open[-1] & (refit(len(terms) - 1) > 0.5))
    for k in range(len(terms) if len(terms) > 2 else 0):
        refit(k)
    return np.sum(terms, axis=0)


def _by_weights(problem: LeastSquares, residuals: Floats) -> float:
    """The factor by which uneven weights alone raise the variance of the mean."""
    plain = problem.weight @ residuals**2
    return float(((problem.weight * residuals) ** 2).sum() / plain) if plain > 0 else 1.0


def _posterior(estimates: Floats, variance: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The chance that a term is present, and each shape's mean coefficient. Its prior is g × `variance`."""
    g = np.array(C.SHAPE_SIZES)[:, None, None]
    shrinkage = g / (1 + g)
    logs = (np.log(prior / len(g))[:, None] - np.log1p(g) / 2) + shrinkage * (estimates**2 / variance / 2)
    top = logs.max(axis=(0, 1))
    odds = np.exp(logs - top)
    total = odds.sum(axis=(0, 1))
    present = expit(top + np.log(total * C.SHAPE_ODDS))
    return present, (odds * shrinkage).sum(axis=0) * estimates * (present / total)


def _offer(feature: int, x: Floats, is_category: bool) -> _Shapes:
    """A missing cell stands in the middle of each shape, and has a mark of its own."""
    ordered, knots, kinds = observed_values(x), np.array([0.0, 1.0]), list[tuple[float, Floats]]()
    if is_category:
        common = np.argsort(-np.bincount(ordered.astype(np.int64)), kind="stable")[: C.SHAPE_KNOTS // 3]
        knots = np.unique(common[:, None] + np.array([-1.0, 0.0, 1.0]))
        kinds = [(1.0, (knots[:, None] == common).astype(float))]
    elif len(ordered) and ordered[0] < ordered[-1]:
        knots, mass = quantile_knots(ordered, C.SHAPE_KNOTS)
        kinds = list(zip(C.SHAPE_PRIOR, _shapes_of_number(knots, mass), strict=True))
    tables = [(chance, np.vstack([values, values[len(knots) // 2]])) for chance, values in kinds]
    if len(ordered) < len(x) or not tables:
        tables.append((C.SHAPE_PRIOR[-1], np.append(np.zeros(len(knots)), 1.0)[:, None]))
    prior = np.concatenate([np.full(values.shape[1], chance / values.shape[1]) for chance, values in tables])
    return _Shapes(Curve(feature, knots, np.hstack([values for _, values in tables])), prior / prior.sum())


def _shapes_of_number(knots: Floats, mass: Floats) -> list[Floats]:
    """Lines in the values and in their ranks; sharp steps; soft steps; hinges; and dips."""
    rank = (np.cumsum(mass) - mass / 2)[:, None]
    line, places = ((knots - knots[0]) / (knots[-1] - knots[0]))[:, None], np.linspace(0.1, 0.9, 9)
    bends = line - np.interp(places, rank[:, 0], line[:, 0])
    return [
        np.hstack([line, rank]),
        np.tri(len(knots), len(knots) - 1, -1),
        np.hstack([expit((rank - places) / width) for width in (0.04, 0.1)]),
        np.hstack([bends.clip(min=0), bends.clip(max=0)]),
        np.hstack([np.abs(bends), (rank - places) ** 2]),
    ]


def _hats(x: Floats, knots: Floats) -> sparse.csr_array:
    """The matrix that interpolates a curve's values at these cells: (rows, knots + 1)."""
    low = np.searchsorted(knots[1:-1], x, "right")
    fraction = np.nan_to_num((x.clip(knots[0], knots[-1]) - knots[low]) / (knots[low + 1] - knots[low]), nan=1.0)
    low[np.isnan(x)] = len(knots) - 1
    entries, columns = np.column_stack([1 - fraction, fraction]), np.column_stack([low, low + 1])
    return sparse.csr_array((entries.ravel(), columns.ravel(), 2 * np.arange(len(x) + 1)), (len(x), len(knots) + 1))
