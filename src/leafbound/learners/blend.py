"""A model's parts with their shares, which out-of-bag error chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from leafbound.constants import PART_PRICE
from leafbound.learners.chains import BoostedChains
from leafbound.learners.forest import ForestPart, PlainForest
from leafbound.learners.local_linear import LocalLinearForest
from leafbound.learners.part import Part
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.trees.grower import Grower
from leafbound.trees.sample import Queries

# Every kind of part. The boosted regressor tries them all, and a model file names them by their tags.
PARTS: list[type[Part]] = [PlainForest, LocalLinearForest, BoostedChains]

_MOST_JUDGES = 50_000


@dataclass(frozen=True, eq=False)
class Blend(Recomputes):
    plain: PlainForest  # kept even without a share, for its weights
    shares: dict[Part, float]  # positive, and summing to one
    had_rivals: bool  # whether other kinds of part were tried

    def predict(self, queries: Queries) -> Floats:
        """(queries, outputs)."""
        if self.is_plain:
            return self.plain.predict(queries)
        return self._mix([part.predict(queries) for part in self.shares])

    def contributions(self, queries: Queries) -> Floats:
        """(queries, outputs, features)."""
        return self._mix([part.contributions(queries) for part in self.shares])

    @cached_property
    def is_plain(self) -> bool:
        return list(self.shares) == [self.plain]

    @cached_property
    def out_of_bag(self) -> Floats:
        """(rows of the sample, outputs)."""
        return self._mix([part.out_of_bag for part in self.shares])

    @cached_property
    def residuals(self) -> Floats:
        return self.plain.estimand.residuals(self.out_of_bag)

    @cached_property
    def oob_mse(self) -> Floats:
        """(outputs,)."""
        return self.plain.sample.mean(self.residuals**2)

    def oob_excess(self) -> Floats:
        """The part of `oob_mse` that a new query does not suffer."""
        return self._mix([share * part.oob_excess() for part, share in self.shares.items()])

    def smoothers(self) -> dict[ForestPart, float]:
        """The forests whose influences, in these shares, say how the blend depends on the responses."""
        found: dict[ForestPart, float] = {}
        for part, share in self.shares.items():
            smoother = part.smoother or self.plain
            found[smoother] = found.get(smoother, 0) + share
        return found

    def _mix(self, answers: list[Floats]) -> Floats:
        return reduce(np.add, map(np.multiply, self.shares.values(), answers))


def fit_blend(plain: PlainForest, grower: Grower, kinds: Sequence[type[Part]]) -> Blend:
    """The best blend of parts of these kinds, the plain forest first. A part that does not help is dropped."""
    if len(kinds) == 1:
        return Blend(plain, {plain: 1.0}, had_rivals=False)
    sample, judges = plain.sample, plain.sample.leading(_MOST_JUDGES)
    candidates = [candidate for kind in kinds if (candidate := kind.fit(plain, grower, judges))]
    errors = np.stack([plain.estimand.residuals(candidate.out_of_bag) for candidate in candidates], axis=1)
    gram = sample.mean(np.einsum("rao,rbo->rab", errors, errors))
    gram -= np.diag(np.minimum([candidate.excess for candidate in candidates], gram.diagonal() / 2))
    shares = _best_shares(gram, PART_PRICE / min(sample.unit_count, judges.size))
    kept = {each.part: share for each, share in zip(candidates, shares.tolist(), strict=True) if share}
    return Blend(plain, kept, had_rivals=True)


def _best_shares(gram: Floats, price: float) -> Floats:
    """The shares a ≥ 0, summing to one, that minimise aᵀ·gram·a × (1 + price × the number of parts)."""
    best, lowest = np.eye(len(gram))[0], gram[0, 0] * (1 + price)
    for count in range(1, len(gram) + 1):
        for chosen in map(list, combinations(range(len(gram)), count)):
            solution = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], np.ones(count))[0]
            if solution.min() > 0:
                shares = np.zeros(len(gram))
                shares[chosen] = solution / solution.sum()
                if (error := shares @ gram @ shares * (1 + price * count)) < lowest:
                    best, lowest = shares, error
    return best
