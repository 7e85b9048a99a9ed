"""A fit whose errors are theorems under the user's statements."""

import warnings
from dataclasses import dataclass

import numpy as np

from leafbound.inference.certificate import EXACT_BUDGET, Certificate
from leafbound.inference.fit import Errors, Fit
from leafbound.inference.model import Model
from leafbound.inference.refutation import StatementCheck, check_statements
from leafbound.inference.tabular import figure
from leafbound.inference.weights import Piece
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import cached_property
from leafbound.theory.critical import half_width
from leafbound.theory.statements import Holder, Noise
from leafbound.trees.honesty import Honesty
from leafbound.trees.sample import Queries


def certified_errors(prediction: Floats, bias: Floats, squares: Floats, noise: Noise) -> Errors:
    """b² and σ²Σw², from the worst bias b and Σw²."""
    sampling = noise.max_sd**2 * squares
    return Errors(prediction, bias**2, sampling, 1 / squares, np.zeros_like(bias), np.sqrt(bias**2 + sampling))


def certified_width(errors: Errors, noise: Noise, alpha: float, sides: int) -> Floats:
    return half_width(np.sqrt(errors.approximation), np.sqrt(errors.sampling), alpha, noise.tails, sides)


class CertifiedFit(Fit):
    basis = "certified"
    budget = EXACT_BUDGET

    def __init__(self, certificate: Certificate, y: Floats, noise: Noise, honesty: Honesty) -> None:
        super().__init__(certificate.weights, y)
        self.certificate, self.noise, self.honesty = certificate, noise, honesty

    def errors_at(self, piece: Piece) -> Errors:
        exposure = self.certificate.exposure(piece)
        bias = exposure.bias
        if self.honesty is Honesty.SINGLE and piece.queries.rows is not None:
            # A row alone in all its leaves falls back on other rows, and some of those chose the splits.
            bias = np.where(self.sample.unit[piece.rows[piece.bounds[:-1]]] % 2 == 0, np.inf, bias)
        prediction = self.forest_mean.at_leaves(piece.queries, piece.leaves)[:, 0]
        return certified_errors(prediction, bias, exposure.squares, self.noise)

    def half_width(self, errors: Errors, alpha: float, sides: int) -> Floats:
        return certified_width(errors, self.noise, alpha, sides)

    def prepare(self) -> None:
        _ = self.forest_mean

    def interval(self, queries: Queries, level: float, side: str) -> Floats:
        limits, spread = super().interval(queries, level, side), np.ptp(self.y)
        if side == "both" and spread > 0 and (wide := int((limits[:, 1] - limits[:, 0] > spread).sum())):
            warnings.warn(
                f"{wide:,} of {len(limits):,} certified intervals are wider than the range of y, {figure(spread)}. "
                "They hold, but say little. diagnose() shows which statement or feature costs most.",
                stacklevel=4,
            )
        return limits


@dataclass(frozen=True, eq=False)
class CertifiedModel(Model):
    """The statements hold for each output. `plan.modulus` is `smoothness`, laid out by column."""

    smoothness: Holder
    noise: Noise

    @cached_property
    def certificate(self) -> Certificate:
        return Certificate(self.weights, self.metric, self.smoothness.resolve(self.schema.names))

    @cached_property
    def fits(self) -> list[Fit]:
        outputs = self.sample.y.T
        return [CertifiedFit(self.certificate, np.ascontiguousarray(y), self.noise, self.plan.honesty) for y in outputs]

    @cached_property
    def check(self) -> StatementCheck:
        return check_statements(self.certificate, self.plan, self.smoothness, self.noise)

    @property
    def statements(self) -> str:
        """What every certified figure assumes, as sentences."""
        return f"{self.smoothness} {self.noise}"
