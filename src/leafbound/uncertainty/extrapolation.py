"""The bias of leaving the data, where a forest is flat and no residual can show it."""

import numpy as np

from leafbound.constants import STEEPER
from leafbound.learners.blend import Blend
from leafbound.runtime.arrays import Floats

_FARTHEST = 1e50  # keeps the squares finite


class Extrapolation:
    """Each feature adds the variance it explains, times the squared distance past its range in standard deviations.

    An unseen level, or a first missing value, counts as one standard deviation.
    """

    def __init__(self, blend: Blend) -> None:
        sample = blend.plain.sample
        self._columns, self._box, self._deviation = sample.columns, sample.columns.box, sample.columns.deviation
        # A slope too slight for the sample to show is still a slope.
        self._variances = np.maximum(blend.gains, 0) + blend.oob_mse[:, None] / sample.unit_count

    def __call__(self, X: Floats) -> Floats:
        """(queries, outputs), in the units of y."""
        past = STEEPER * np.fmax(np.maximum(self._box[0] - X, X - self._box[1]), 0) / self._deviation
        squares = np.where(self._columns.is_unseen(X), 1.0, np.minimum(past, _FARTHEST)) ** 2
        return np.sqrt(np.column_stack([(squares * variance).sum(axis=1) for variance in self._variances]))
