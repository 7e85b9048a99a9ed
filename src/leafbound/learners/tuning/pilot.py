"""A forest's risk at other scales, projected from a few pilot trees at each."""

from dataclasses import dataclass, replace

import numpy as np

from leafbound.estimands.estimand import Estimand
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import cached_property
from leafbound.theory.statements import Modulus
from leafbound.trees.grower import Grower, Plan
from leafbound.trees.randomness import Stream
from leafbound.weights.averages import Average
from leafbound.weights.certificate import EXACT_BUDGET, Certificate
from leafbound.weights.weights import WeightBlock, Weights

_CERTIFIED_PROBES = 512
_ESTIMATED_PROBES = 8192


@dataclass(frozen=True, eq=False)
class CertifiedCurve:
    """The mean certified risk that a refit would have, against the volume of its cells as a multiple of this fit's.

    It is projected from pilot trees, so it guides the choice of scale and is not itself a bound.
    """

    multiple: Floats
    approximation: Floats
    sampling: Floats

    @property
    def risk(self) -> Floats:
        return self.approximation + self.sampling


@dataclass(frozen=True, eq=False)
class Pilot:
    """Judges plans for a forest of `trees`, at a random choice of the training rows, out of bag."""

    grower: Grower
    estimand: Estimand
    trees: int

    def certified_risk(self, plan: Plan, modulus: Modulus, variance: float) -> tuple[float, float]:
        """The mean approximation and sampling terms. No estimation response is read."""
        sample, grown = self.grower.sample, min(self.size, self.trees)
        # Cells are cut to fit the rows in them, so only held-out rows meet the forest as a new query would.
        # An even number of units leaves the rest in their own halves.
        held_out = 2 * min(sample.unit_count // 16, _CERTIFIED_PROBES // 2)
        probes = sample.leading(min(int(sample.unit_bounds[held_out]) or sample.size, 4 * _CERTIFIED_PROBES))
        weights = self._weights(replace(plan, held_out=(0, held_out)), range(grown))
        certificate = Certificate(weights, plan.metric(sample.columns), modulus)

        def terms(block: WeightBlock) -> Floats:
            worst = certificate.worst_case(block)
            share, inverse_size = certificate.leaf_sums.by_tree(block.queries, block.leaves)
            # B trees have Σw² = V + (V₁ − V)/B, where V₁ is one tree's, and V that of infinitely many.
            used, alone = np.maximum((share > 0).sum(axis=1), 2), (share * inverse_size).sum(axis=1)
            excess = np.maximum(alone - worst.squares, 0) / (used - 1)
            squares = worst.squares - excess * (1 - grown / self.trees)
            return np.column_stack([worst.bias**2, variance * np.maximum(squares, 0)])

        budget = EXACT_BUDGET * grown // self.trees
        approximation, sampling = sample.mean(weights.collect(probes, terms, budget))
        return float(approximation), float(sampling)

    def certified_curve(self, plan: Plan, modulus: Modulus, variance: float) -> CertifiedCurve:
        multiples: Floats = np.exp2(np.linspace(-4, 4, 9))
        if plan.cell_sides is None:
            sizes = plan.occupancy * multiples
            multiples = multiples[(multiples == 1) | ((sizes >= 1) & (sizes <= self.grower.estimation_rows(plan)))]
        terms = [self.certified_risk(self.enlarged(plan, multiple), modulus, variance) for multiple in multiples]
        return CertifiedCurve(multiples, *np.transpose(terms))

    def oob_error(self, plan: Plan) -> float:
        """The mean squared error, summed over the outputs, from the errors a and b of two half pilots.

        ab has the mean of infinitely many trees' squared error, and (a − b)²/4 that of what the pilot's fewness adds.
        """
        sample, half = self.grower.sample, self.size // 2
        probes, estimand = sample.leading(_ESTIMATED_PROBES), self.estimand
        a, b = (
            estimand.residuals(Average(self._weights(plan, trees), estimand.moments())(probes, estimand.solve))
            for trees in (range(half), range(half, 2 * half))
        )
        errors = sample.mean(a * b + (a - b) ** 2 / 4 * (2 * half / self.trees))
        spread = sample.y.var(axis=0) if plan.standardise else np.ones(len(errors))
        return float((errors / np.where(spread > 0, spread, 1)).sum())

    def enlarged(self, plan: Plan, multiple: float) -> Plan:
        """The plan whose cells hold about `multiple` times as many rows."""
        plan = replace(plan, occupancy=max(round(plan.occupancy * multiple), 1))
        if plan.cell_sides is None:
            return plan
        cuts = np.expm1(min(np.log1p(self._widths / plan.cell_sides).sum(), 500))
        return replace(plan, cell_sides=self.sides_for(plan, cuts / multiple))

    def sides_for(self, plan: Plan, cuts: float) -> Floats:
        """The sides of a shifted grid that parts the bulk of the rows into about `cuts` + 1 cells.

        Among boxes of one volume, the extent Σⱼ cⱼ·sideⱼ^eⱼ is least when cⱼ·eⱼ·sideⱼ^eⱼ is the same for every j.
        """
        metric = plan.metric(self.grower.sample.columns)
        low, high = -700.0, 700.0  # The logarithm of that common value, found by bisection.
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            for _ in range(48):
                middle = (low + high) / 2
                sides = metric.unit * np.exp((middle - np.log(metric.constant * metric.exponent)) / metric.exponent)
                too_fine = np.nansum(np.log1p(self._widths / sides)) > np.log1p(cuts)
                low, high = (middle, high) if too_fine else (low, middle)
        return np.where(self._widths > 0, sides, np.inf)

    @property
    def size(self) -> int:
        """The number of pilot trees: an even one."""
        return 2 * int(np.clip(100_000 // self.grower.sample.size, 2, 16))

    @cached_property
    def _widths(self) -> Floats:
        """Each feature's range, were its sixteenths all of the median length: gaps and outliers add nothing."""
        sample = self.grower.sample
        lower, upper = sample.columns.box
        X = sample.X[:_ESTIMATED_PROBES]
        ends = np.quantile(np.where(np.isnan(X), lower, X), np.linspace(0, 1, 17), axis=0)
        bulk = 16 * np.median(np.diff(ends, axis=0), axis=0)
        widths = np.where(bulk > 0, bulk, upper - lower)
        widths[sample.columns.twinned] += widths[sample.columns.twinned] == 0
        return np.where(sample.level_counts > 0, np.minimum(upper - lower, 1), widths)

    def _weights(self, plan: Plan, trees: range) -> Weights:
        return Weights(self.grower.grow(self.estimand.labels(), plan, trees, Stream.TRIALS), self.grower.sample)
