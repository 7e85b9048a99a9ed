"""An estimand is a local quantity θ(x), defined by moments that a forest's weights average."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from leafbound.constants.models import WIDENING
from leafbound.estimands.ranges import UNBOUNDED, Range
from leafbound.runtime.arrays import Floats
from leafbound.theory.statements import Noise
from leafbound.trees.sample import Sample
from leafbound.weights.weights import WeightBlock


class Estimand(ABC):
    is_probability: ClassVar[bool] = False  # whether the outputs share their units, and lie in [0, 1]
    is_rate: ClassVar[bool] = False  # whether y was divided by an exposure, and the weights multiplied by it
    noise: ClassVar[Noise | None] = None  # a statement about the noise that holds whatever the data
    widening: ClassVar[float] = WIDENING  # an estimated interval's variance, as a multiple of the risk

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @abstractmethod
    def labels(self) -> Floats:
        """The values whose squared error the trees' cuts reduce: (rows, k)."""

    @abstractmethod
    def moments(self) -> Floats:
        """The values that each leaf sums: (rows, k)."""

    @abstractmethod
    def solve(self, means: Floats, X: Floats) -> Floats:
        """θ at the queries X, from the weighted means of the moments around each: (queries, outputs)."""

    def influence(self, block: WeightBlock, means: Floats) -> WeightBlock:
        """The forest's weights, changed into those by which θ depends on the responses."""
        return block

    @property
    def range(self) -> Range:
        """The values that θ can take, as far as the sample shows."""
        return UNBOUNDED

    @property
    def fewest_rows(self) -> float:
        """No smaller leaf size is worth trying."""
        return 1

    @property
    def is_count(self) -> bool:
        """Whether the Poisson deviance suits y: it is never negative, and is a rate or a whole number."""
        y, (lowest, highest) = self.sample.y, self.sample.y_range
        return bool(lowest.min() >= 0 and (self.is_rate or (highest.max() > 1 and (y == np.floor(y)).all())))

    def residuals(self, estimates: Floats) -> Floats:
        """What the estimates at the leading rows leave of their responses. Tuning minimises the mean square."""
        return self.sample.y[: len(estimates)] - estimates
