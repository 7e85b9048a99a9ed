"""The mean of the response, its rate, and the probabilities of classes."""

from leafbound.estimands.estimand import Estimand
from leafbound.estimands.ranges import Range
from leafbound.runtime.arrays import Floats
from leafbound.theory.statements import Noise


class Mean(Estimand):
    """E[Y | x] = Σ wᵢyᵢ."""

    def labels(self) -> Floats:
        return self.sample.y

    def moments(self) -> Floats:
        return self.sample.y

    def solve(self, means: Floats, X: Floats) -> Floats:
        return means

    @property
    def range(self) -> Range:
        y = self.sample.y
        return Range.of(self.sample.y_range[0] >= 0, ((y == 0) | (y == 1)).all(axis=0) & (not self.is_rate))


class Rate(Mean):
    """The mean of y for each unit of exposure: Σ wᵢyᵢ / Σ wᵢeᵢ, which is the mean of y/e under the weights w·e."""

    is_rate = True


class Probabilities(Mean):
    """The mean of class indicators."""

    is_probability = True
    noise = Noise(0.5, "subgaussian")

    @property
    def range(self) -> Range:
        return Range.of(True, True, is_certain=True)
