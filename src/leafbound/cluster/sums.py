"""A query's sums in one shard, and how they add up over the shards.

Shard k has weights w⁽ᵏ⁾ on its own rows, and a share πₖ(x) ∝ nₖ·Σᵢ vᵢαᵢ: its rows, times the mean sample weight
around x. The whole forest's weights are πₖ·w⁽ᵏ⁾ ∝ nₖvᵢαᵢ, so sample weights count as they do in one forest.

A sum that is linear in the weights (the prediction, the bias b, the lean) adds by πₖ, and does not shrink with
more shards. No unit is in two shards, so one that is quadratic (Σw², s²) adds by πₖ², and does. πₖ reads no
response that w⁽ᵏ⁾ does not, so certified b and s² are the whole forest's own, and remain a theorem.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, cast

import numpy as np

from leafbound.inference.averages import Average
from leafbound.inference.certified import CertifiedModel, certified_errors
from leafbound.inference.estimated import STRUCTURE, EstimatedFit, LocalSums, forest_errors, with_bias
from leafbound.inference.fit import Errors
from leafbound.inference.model import Model
from leafbound.inference.squares import unit_squares
from leafbound.inference.weights import Piece, Weights
from leafbound.runtime.arrays import Floats
from leafbound.theory.statements import Noise
from leafbound.trees.sample import Queries


class Shard(NamedTuple):
    model: Model
    weight_scale: float  # the sample weight that is 1 in this shard's model


class Sums(NamedTuple):
    """One row for each query. The first linear sum is the prediction."""

    mass: Floats  # (queries, 1), proportional to πₖ
    linear: Floats
    quadratic: Floats

    def add(self, other: "Sums") -> "Sums":
        mass = self.mass + other.mass
        mine, theirs = self.mass / mass, other.mass / mass
        # As a step from one mean toward the other, rounding cannot move the mean of a constant.
        linear = self.linear + theirs * (other.linear - self.linear)
        return Sums(mass, linear, mine**2 * self.quadratic + theirs**2 * other.quadratic)


def pooled(shards: Iterable[Sums]) -> Sums:
    """Holds two shards' sums at a time."""
    return reduce(Sums.add, shards)


def mean_sums(shard: Shard, queries: Queries) -> Sums:
    return Sums(mass(shard, queries), shard.model.predict(queries), np.empty((queries.size, 0)))


def error_sums(shard: Shard, queries: Queries) -> Sums:
    """What `pooled_errors` needs."""
    model, fit = shard.model, shard.model.fits[0]
    if isinstance(model, CertifiedModel):
        errors = fit.errors(queries)
        linear, quadratic = [errors.prediction, np.sqrt(errors.approximation)], [1 / errors.effective_size]
        return Sums(mass(shard, queries), np.column_stack(linear), np.column_stack(quadratic))
    estimated = cast(EstimatedFit, fit)
    estimated.prepare()

    def sums(piece: Piece) -> Floats:
        variance, spread, lean = estimated.local_sums(piece)
        prediction = fit.forest_mean.at_leaves(piece.queries, piece.leaves)
        beyond = np.sqrt(estimated.extrapolation(piece.queries.X))
        return np.column_stack([prediction, lean, beyond, spread, unit_squares(piece, model.sample), variance, spread])

    return Sums(mass(shard, queries), *np.hsplit(model.weights.collect(queries, sums, fit.budget), [4]))


def pooled_errors(sums: Sums, noise: Noise | None, typical_lean: float) -> Errors:
    """One forest's formula, on the pooled sums. `typical_lean` is the mean of the pooled lean² over the table.

    In one forest the term in spread² stands for the variance of the cuts, and covers some bias that the lean
    misses. Shards cut independently, so only its part by πₖ² is variance. The rest is kept, as bias.
    """
    if noise:
        (prediction, bias), (squares,) = sums.linear.T, sums.quadratic.T
        return certified_errors(prediction, bias, squares, noise)
    (prediction, lean, beyond, spread), (squares, variance, independent_spread) = sums.linear.T, sums.quadratic.T
    errors = forest_errors(prediction, LocalSums(variance, independent_spread, lean), squares, typical_lean)
    return with_bias(errors, STRUCTURE * np.maximum(spread - independent_spread, 0) + beyond**2)


def mass(shard: Shard, queries: Queries) -> Floats:
    sample = shard.model.sample
    if sample.weight is None:
        return np.full((queries.size, 1), sample.size * shard.weight_scale)
    unweighted = Weights(shard.model.forest, replace(sample, weight=None))
    nearby = Average(unweighted, sample.weight[:, None])(queries)
    return sample.size * shard.weight_scale * np.maximum(nearby, sample.weight.min())
