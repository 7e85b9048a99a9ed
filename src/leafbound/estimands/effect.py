"""A treatment's effect τ(x), as the weighted mean of a working response.

With W̃ and Ỹ the treatment and the outcome less their means at x, τ solves Σ αᵢW̃ᵢ(Ỹᵢ − τW̃ᵢ) = 0. That is the mean of
Ỹ/W̃ under the weights α·W̃², so every part that takes sample weights can estimate it.
"""

import numpy as np

from leafbound.constants import effects as constants
from leafbound.estimands.mean import Mean
from leafbound.estimands.ranges import Range
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Sample


class Effect(Mean):
    """`reach` is the largest size that the outcome's range allows an effect."""

    widening = constants.WIDENING

    def __init__(self, sample: Sample, reach: float = np.inf) -> None:
        super().__init__(sample)
        self.reach = reach

    def solve(self, means: Floats, X: Floats) -> Floats:
        return self.range.clip(means)

    @property
    def range(self) -> Range:
        return Range(np.array([-self.reach]), np.array([self.reach]), is_certain=True)

    @property
    def fewest_rows(self) -> float:
        weight = self.sample.row_weights
        return float(constants.ROWS_WORTH * np.mean(weight**2) / np.mean(weight) ** 2)
