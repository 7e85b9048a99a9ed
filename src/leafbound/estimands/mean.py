"""The mean of the response, and the probabilities of classes."""

from leafbound.estimands.estimand import Estimand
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


class Probabilities(Mean):
    """The mean of class indicators."""

    is_probability = True
    noise = Noise(0.5, "subgaussian")
