"""Where the out-of-bag residuals r lie around a query, and how widely.

    shift(x) = β·Σ wᵢrᵢ + scale(x)·c(x)                   the shortfall that the neighbours share
    scale(x) ∝ exp(t(x)) · (Σ wᵢ|eᵢ|)^γ₁ · (Σ uᵢ|eᵢ|)^γ₂    with e = (r − β·Σ wᵢrᵢ) / exp(t)

The trends t and c are those of `trends.py`, and the forests describe what t leaves. The weights w are the model's own.
They follow the mean of y, and may ignore a feature that moves only the noise, so u are those of a small forest grown on
|e|. β and γ are chosen out of bag. Last, each tail is stretched by a trend of its own.
"""

from itertools import product

import numpy as np

from leafbound.constants.models import MOST_RESIDUAL_SLOPE, QUIETEST
from leafbound.runtime.arrays import Floats
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.randomness import FIXED_SEED
from leafbound.trees.sample import Queries, Sample
from leafbound.uncertainty.trends import TrendFinder, sum_of
from leafbound.weights.averages import Average
from leafbound.weights.weights import Weights

_POWERS = np.array(list(product(np.arange(7) / 4, repeat=2)))
_NOISE_TREES = 32
_ROWS_PER_NOISE_TREE = 20_000
_ROWS_FOR_POWERS = 16_384


class LocalScale:
    """`scores` are the training rows' (r − shift) / scale, and `scale` is theirs, stretched for their side."""

    def __init__(self, weights: Weights, prediction: Floats, residuals: Floats) -> None:
        sample, rows = weights.sample, weights.sample.leading()
        local = Average(weights, residuals[:, None])(rows)[:, 0]
        power = sample.mean(local**2)
        self.slope = np.clip(sample.mean(local * residuals) / power, 0, MOST_RESIDUAL_SLOPE) if power > 0 else 0.0
        errors = residuals - self.slope * local
        finder = TrendFinder(sample, prediction, errors)
        self.trends = finder.of_size(np.abs(errors))
        sizes = np.abs(errors) / np.exp(sum_of(self.trends, sample.X, prediction))
        typical = sample.mean(sizes)
        sizes /= typical or 1

        self.near = Average(weights, np.column_stack([residuals, sizes]))
        self.noise = Average(small_forest(sample, sizes), sizes[:, None])
        logs = np.log(QUIETEST + np.column_stack([self.near(rows)[:, 1], self.noise(rows)]))
        self.powers = _choose_powers(sample, sizes, logs) if typical else np.zeros(2)
        by_forests = (logs * self.powers).sum(axis=1)
        self.trends += finder.of_size(sizes / np.exp(by_forests))
        relative = np.exp(by_forests + sum_of(self.trends, sample.X, prediction))
        self.unit = sample.mean(np.abs(errors) / relative)
        self.scale = relative * (self.unit or 1)
        self.centre = finder.of_centre(errors / self.scale)
        errors -= self.scale * sum_of(self.centre, sample.X, prediction)
        self.tails = [finder.of_tail(sign * errors / self.scale) for sign in (-1, 1)]
        self.scale *= np.where(errors < 0, *self.stretches(sample.X, prediction))
        self.scores = errors / self.scale

    def __call__(self, queries: Queries, prediction: Floats) -> tuple[Floats, Floats]:
        """The shift and the scale."""
        local, size = self.near(queries).T if self.slope or self.powers[0] else (0.0, 1.0)
        scale = self.unit * (QUIETEST + size) ** self.powers[0] * np.exp(sum_of(self.trends, queries.X, prediction))
        if self.powers[1]:
            scale *= (QUIETEST + self.noise(queries)[:, 0]) ** self.powers[1]
        return self.slope * local + scale * sum_of(self.centre, queries.X, prediction), scale

    def stretches(self, X: Floats, prediction: Floats) -> list[Floats]:
        """The factors on the scale below the centre, and above it."""
        return [np.exp(sum_of(trends, X, prediction)) for trends in self.tails]


def small_forest(sample: Sample, values: Floats) -> Weights:
    """A quick one, whose cuts follow these values."""
    share = min(0.5, _ROWS_PER_NOISE_TREE / sample.size)
    plan = Plan(occupancy=max(int(np.sqrt(share * sample.size)), 5), share=share)
    return Weights(Grower(sample, FIXED_SEED).grow(values[:, None], plan, range(_NOISE_TREES)), sample)


def _choose_powers(sample: Sample, sizes: Floats, logs: Floats) -> Floats:
    """The γ with the best Laplace likelihood, which is −log mean(|e|/s) − mean(log s) at the best multiple of s.

    As in Akaike's criterion, each power in use must earn its place.
    """
    rows = sample.spaced_rows(_ROWS_FOR_POWERS)
    weight, log_scales = sample.row_weights[rows], _POWERS @ logs[rows].T
    with np.errstate(divide="ignore"):
        loss = np.log(np.average(sizes[rows] * np.exp(-log_scales), axis=1, weights=weight))
    loss += np.average(log_scales, axis=1, weights=weight) + np.count_nonzero(_POWERS, axis=1) / sample.unit_count
    return _POWERS[loss.argmin()]
