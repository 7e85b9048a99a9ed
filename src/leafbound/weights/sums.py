"""The sums that describe a query's surroundings, and how those of disjoint samples add up.

Sample k has weights w⁽ᵏ⁾ on its own rows, and a share πₖ of the whole forest's weights. A sum that is linear in the
weights adds by πₖ. No unit is in two samples, so one that is quadratic adds by πₖ², and shrinks with more of them.
"""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats

_NONE: Floats = np.zeros((1, 1))
_QUADRATIC = ("variance", "cut_spread", "apart", "squares")


class LocalSums(NamedTuple):
    """Each broadcasts to (queries, outputs). The fits gᵢ and the residuals rᵢ are out of bag."""

    prediction: Floats
    residual: Floats = _NONE  # Σ wᵢrᵢ: how far the fit falls short around the query, which is part of its bias
    spread: Floats = _NONE  # Σ wᵢ(gᵢ − Σ wⱼgⱼ)²: how much f varies over the neighbours, the data's L²δ^(2β)
    bias: Floats = _NONE  # what no residual shows: a certificate's b, or the bias of leaving the data
    variance: Floats = _NONE  # s²: what the noise gives the prediction
    cut_spread: Floats = _NONE  # `spread` again, for the variance of the cuts, which samples make independently
    apart: Floats = _NONE  # the squared distance of an out-of-bag prediction from what a new query would get
    squares: Floats = _NONE  # Σ_units (Σ wᵢ)²

    def pooled(self, other: "LocalSums", share: Floats) -> "LocalSums":
        """The sums of both samples, where the other has `share` of the weights."""

        def add(name: str, mine: Floats, theirs: Floats) -> Floats:
            if name in _QUADRATIC:
                return (1 - share) ** 2 * mine + share**2 * theirs
            # As a step from one mean toward the other, this moves neither a constant nor an infinite bias.
            return mine + share * np.subtract(theirs, mine, out=np.zeros_like(mine), where=mine != theirs)

        return LocalSums(*map(add, self._fields, self, other))
