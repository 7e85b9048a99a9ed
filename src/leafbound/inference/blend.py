"""A blend of the plain forest, a local linear fit and boosted chains.

Each part estimates its own error, and the blend adds them up as if their correlation were one half. The
constants were fitted to simulations; docs/intervals.md says how.
"""

from dataclasses import dataclass

import numpy as np

from leafbound.inference.averages import Average
from leafbound.inference.chains import Chain, chain_contributions, chain_mean, compare_chains
from leafbound.inference.estimated import TYPICAL_ROWS, EstimatedFit, Influence
from leafbound.inference.fit import Errors, Fit
from leafbound.inference.local_linear import LocalLinear, LocalSlopes
from leafbound.inference.model import Model
from leafbound.inference.squares import unit_squares
from leafbound.inference.weights import Piece
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import cached_property
from leafbound.trees.sample import Queries

_CORRELATION = 0.5
_ROWS_COMPARED = 20_000


@dataclass(frozen=True, eq=False)
class BlendedModel(Model):
    slopes: LocalSlopes | None
    chains: tuple[Chain, ...]
    shares: Floats  # of the plain forest, the local linear fit and the chains

    def predict(self, queries: Queries) -> Floats:
        return self.fits[0].predict(queries)[:, None]

    @cached_property
    def fits(self) -> list[Fit]:
        plain = EstimatedFit(self.weights, self.sample.y[:, 0].copy())
        return [BlendedFit(plain, self) if self.slopes or self.chains else plain]


class BlendedFit(EstimatedFit):
    """Its weights remain the plain forest's: they say which rows are a query's neighbours."""

    def __init__(self, plain: EstimatedFit, model: BlendedModel) -> None:
        super().__init__(plain.weights, plain.y)
        self.plain, self.chains = plain, model.chains
        self.plain_share, self.linear_share, self.chain_share = map(float, model.shares)
        if self.plain_share:
            _ = plain.forest_mean  # Made once, here, and not by each thread that asks.
        self.linear = LocalLinear(model.slopes, self.sample, self.y) if model.slopes else None

    def predict(self, queries: Queries) -> Floats:
        return self.weights.by_block(queries, lambda block, _: self._predict_block(block))

    def _predict_block(self, queries: Queries) -> Floats:
        prediction = np.zeros(queries.size)
        if self.plain_share:
            prediction += self.plain_share * self.plain.predict(queries)
        if self.linear:
            prediction += self.linear_share * self.linear.predict(queries)
        if self.chains:
            prediction += self.chain_share * chain_mean(self.chains, self.sample, queries)
        return prediction

    def contributions(self, queries: Queries) -> Floats:
        moves = self.plain_share * self.plain.contributions(queries)
        if self.linear:
            moves += self.linear_share * self.linear.contributions(queries)
        if self.chains:
            moves += self.chain_share * chain_contributions(self.chains, self.sample, queries)
        return moves

    def errors_within(self, piece: Piece) -> Errors:
        size = 1 / unit_squares(piece, self.sample)
        shares, parts = [], []
        if self.plain_share:
            shares.append(self.plain_share)
            parts.append(self.plain.errors_within(piece))
        if self.linear:
            shares.append(self.linear_share)
            parts.append(self._linear_errors(self.linear, piece.queries, size))
        if self.chains:
            shares.append(self.chain_share)
            parts.append(self._chain_errors(piece, size))
        each, share = Errors(*np.stack(parts, axis=1)), np.array(shares)[:, None]

        def combined(squares: Floats) -> Floats:
            roots = share * np.sqrt(squares)
            return _CORRELATION * roots.sum(axis=0) ** 2 + (1 - _CORRELATION) * (roots**2).sum(axis=0)

        # Tuning keeps the simpler fit unless the data object, so a misfit of about this size goes unseen.
        misfit = (1 - self.plain_share) * self._variance_of_mean
        return Errors(
            prediction=(share * each.prediction).sum(axis=0),
            approximation=combined(each.approximation) + misfit,
            sampling=combined(each.sampling),
            effective_size=size,
            shift=(share * each.shift).sum(axis=0),
            margin=np.sqrt(combined(each.margin**2) + 2 * misfit),
        )

    @property
    def influences(self) -> list[Influence]:
        """The plain forest's weights stand in for those of the chains, which are not kept."""
        influences = [Influence(1 - self.linear_share, self.weights, lambda piece: piece)]
        if linear := self.linear:
            influences.append(Influence(self.linear_share, linear.weights, lambda piece: linear.fit_at(piece)[1]))
        return [influence for influence in influences if influence.share > 0]

    def prepare(self) -> None:
        _ = self._variance_of_mean, self._variance_per_unit
        if self.plain_share:
            self.plain.prepare()
        if self.linear:
            _ = self._typical_linear_lean
        if self.chains:
            _ = self._chain_surroundings

    def _linear_errors(self, linear: LocalLinear, queries: Queries, size: Floats) -> Errors:
        """The plain forest's s² and lean, under the local linear fit's own weights."""

        def sums(piece: Piece) -> Floats:
            prediction, tilted = linear.fit_at(piece)
            lean = self._linear_lean.at_leaves(piece.queries, piece.leaves)
            return np.column_stack([prediction, unit_squares(tilted, self.sample, self.residuals), lean])

        prediction, variance, lean = linear.weights.collect(queries, sums, self.budget).T
        margin = np.sqrt(variance + 0.7 * lean**2 + self._typical_linear_lean)
        return Errors(prediction, 3.5 * np.maximum(lean**2 - variance / 4, 0), variance, size, lean, margin)

    def _chain_errors(self, piece: Piece, size: Floats) -> Errors:
        """The variance between chains has few degrees of freedom, so it is pooled with the neighbours'."""
        prediction, own, apart = compare_chains(self.chains, self.sample, piece.queries)
        nearby, compared, lean = self._chain_surroundings.at_leaves(piece.queries, piece.leaves).T
        variance = (own + np.divide(nearby, compared, out=own.copy(), where=compared > 1e-6)) / 2
        margin = np.sqrt(2 * variance + 0.7 * lean**2 + 2 * apart)
        return Errors(prediction, 0.6 * variance + lean**2, 1.4 * variance + apart, size, lean, margin)

    @cached_property
    def oob_excess(self) -> float:
        excess = self.plain_share**2 * self.plain.oob_excess
        if self.chains:
            variance = compare_chains(self.chains, self.sample, self.sample.leading(TYPICAL_ROWS)).variance
            excess += self.chain_share**2 * float(self.sample.mean(variance)) * (1 - 1 / len(self.chains))
        return excess

    @cached_property
    def _variance_of_mean(self) -> float:
        return float(self.sample.standard_error(self.residuals[:, None])[0] ** 2)

    @cached_property
    def _linear_lean(self) -> Average:
        assert self.linear
        return Average(self.linear.weights, self.residuals[:, None])

    @cached_property
    def _typical_linear_lean(self) -> float:
        return float(self.sample.mean(self._linear_lean(self.sample.leading(TYPICAL_ROWS))[:, 0] ** 2))

    @cached_property
    def _chain_surroundings(self) -> Average:
        """The variance between chains at some of the rows, a mark on those rows, and the residuals."""
        rows = self.sample.leading(max(_ROWS_COMPARED, self.sample.size // 8))
        variance, compared = np.zeros((2, self.sample.size))
        variance[: rows.size], compared[: rows.size] = compare_chains(self.chains, self.sample, rows).variance, 1
        return Average(self.weights, np.column_stack([variance, compared, self.residuals]))
