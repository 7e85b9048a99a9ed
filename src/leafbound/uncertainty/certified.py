"""Errors that are theorems under the user's statements, which hold for each output."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from leafbound.estimands.ranges import UNBOUNDED, Range
from leafbound.learners.forest import PlainForest
from leafbound.runtime.arrays import Floats
from leafbound.theory.critical import half_width
from leafbound.theory.statements import Noise
from leafbound.trees.grower import median_cells
from leafbound.trees.honesty import Honesty
from leafbound.trees.sample import Queries, Sample
from leafbound.uncertainty.errors import ErrorModel, Errors, Formula
from leafbound.uncertainty.functionals import BACKGROUND_ROWS, Functionals, by_unit, partial_means, signed_weights
from leafbound.weights.certificate import EXACT_BUDGET, Certificate
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import WeightBlock


@dataclass(frozen=True)
class CertifiedFormula(Formula):
    noise: Noise
    range: Range = UNBOUNDED  # only one that is certain

    def errors(self, parts: list[LocalSums]) -> Errors:
        """b² and σ²Σw², from the worst bias b and Σw²."""
        prediction, bias, squares = np.broadcast_arrays(parts[0].prediction, parts[0].bias, parts[0].squares)
        sampling = self.noise.max_sd**2 * squares
        # Moving a prediction into the range only brings it nearer to the truth.
        return Errors(self.range.clip(prediction), bias**2, sampling, np.zeros_like(bias), np.sqrt(bias**2 + sampling))

    def half_width(self, errors: Errors, alpha: float, sides: int) -> Floats:
        return half_width(np.sqrt(errors.approximation), np.sqrt(errors.sampling), alpha, self.noise.tails, sides)


class CertifiedErrors(ErrorModel):
    budget = EXACT_BUDGET

    def __init__(self, plain: PlainForest, certificate: Certificate, noise: Noise) -> None:
        possible = plain.estimand.range
        self.certificate, self.noise = certificate, noise
        self.formula = CertifiedFormula(noise, possible if possible.is_certain else UNBOUNDED)
        self.weights, self.sample, self.plan, self.means = plain.weights, plain.sample, plain.plan, plain.means

    def sums(self, block: WeightBlock) -> list[LocalSums]:
        worst = self.certificate.worst_case(block)
        bias = worst.bias
        if self.plan.honesty is Honesty.SINGLE and block.queries.rows is not None:
            # A row alone in all its leaves falls back on other rows, and some of those chose the splits.
            bias = np.where(self.sample.unit[block.rows[block.bounds[:-1]]] % 2 == 0, np.inf, bias)
        prediction = self.means.at_leaves(block.queries, block.leaves)
        return [LocalSums(prediction, bias=bias[:, None], squares=worst.squares[:, None])]

    def collect(self, queries: Queries, function: Callable[[list[LocalSums]], Any]) -> Any:
        return self.weights.collect(queries, lambda block: function(self.sums(block)), self.budget)

    def _answer(self, functionals: Functionals, level: float, more_bias: float = 0.0) -> Floats:
        estimate, bias, sd = functionals.by_block(lambda which: self._terms(functionals.take(which)[0]))
        return self.formula.answer(Errors(estimate, (bias + more_bias) ** 2, sd**2, np.zeros_like(estimate), sd), level)

    def _band(self, features: list[int], points: Floats, at: Floats | Sample, level: float) -> Floats:
        rows, weight, gap = self._background(at, features) if isinstance(at, Sample) else (at, None, 0.0)
        return self._answer(partial_means(rows, weight, features, points), 1 - (1 - level) / len(points), gap)

    def _terms(self, functionals: Functionals) -> tuple[Floats, ...]:
        """The estimate, the worst bias Σ|a_q| b(x_q), and the root of the largest variance σ² Σ_units (Σ|cᵢ|)²."""

        def visit(block: WeightBlock) -> tuple[WeightBlock, Floats]:
            """A query whose weights were thinned is left out of c, and adds its own standard deviation instead."""
            (sums,), exact = self.sums(block), block.kept == 1
            figures = np.hstack([sums.bias, np.sqrt(sums.squares) * ~exact[:, None], sums.prediction])
            return block._replace(weights=block.weights * np.repeat(exact, np.diff(block.bounds))), figures

        signed, figures = signed_weights(self.weights, functionals, visit, self.budget)
        bias, loose = (abs(functionals.coefficients) @ figures[:, :2]).T
        totals = abs(signed) @ by_unit(self.sample, np.ones(self.sample.size))
        sd = self.noise.max_sd * (np.sqrt((totals**2).sum(axis=1)) + loose)
        return np.broadcast_arrays(functionals.coefficients @ figures[:, 2:], bias[:, None], sd[:, None])

    def _background(self, sample: Sample, features: list[int]) -> tuple[Floats, Floats, float]:
        """Points that stand for the training rows, their weights, and the most that this moves a mean of f.

        Each is the median of a cell of similar rows, so a row's f is within ρ of that at its cell's point.
        """
        X, weight = sample.X.copy(), sample.row_weights
        if len(X) <= BACKGROUND_ROWS:
            return X, weight, 0.0
        X[:, features] = X[0, features]
        tree = median_cells(X, sample, self.plan, len(X) // BACKGROUND_ROWS)
        cells = np.split(tree.members, tree.member_bounds[1:-1])
        points = np.array([np.sort(X[cell], axis=0)[len(cell) // 2] for cell in cells])
        changes = self.certificate.change(X[tree.members], points.repeat(tree.occupancy, axis=0))
        gap = float(np.average(changes, weights=weight[tree.members]))
        return points, np.array([weight[cell].sum() for cell in cells]), gap
