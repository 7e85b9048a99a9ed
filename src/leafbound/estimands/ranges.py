"""The values that a response can take, and so those that its mean can."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from leafbound.runtime.arrays import Floats


class Range(NamedTuple):
    lower: Floats  # (outputs,)
    upper: Floats
    is_certain: bool = False  # whether it holds by definition, and not only in the rows that were seen

    @classmethod
    def of(cls, never_negative: object, at_most_one: object, is_certain: bool = False) -> Self:
        """From a truth value for each output, or one for all."""
        lower, upper = np.where(np.array(never_negative), 0, -np.inf), np.where(np.array(at_most_one), 1, np.inf)
        return cls(np.atleast_1d(lower), np.atleast_1d(upper), is_certain)

    def clip(self, values: Floats) -> Floats:
        """The outputs are the last axis."""
        return np.minimum(np.maximum(values, self.lower), self.upper)

    def of_sums(self, coefficients: sparse.csr_array) -> "Range":
        """The range of each row's Σ a·f(x): (rows, outputs)."""
        added, taken = ((sign * coefficients).maximum(0).sum(axis=1)[:, None] for sign in (1, -1))

        def times(factor: Floats, end: Floats) -> Floats:
            return factor * np.where(factor > 0, end, 0)

        lower = times(added, self.lower) - times(taken, self.upper)
        return Range(lower, times(added, self.upper) - times(taken, self.lower))


UNBOUNDED = Range.of(False, False)
