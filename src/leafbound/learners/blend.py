"""A model's parts with their shares, which out-of-bag error chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NoReturn

import numpy as np

from leafbound.estimands.estimand import Estimand
from leafbound.estimands.ranges import Range
from leafbound.learners.boosted.part import BoostedChains
from leafbound.learners.forest import ForestPart, PlainForest
from leafbound.learners.honest_chains import HonestChains
from leafbound.learners.links import Link
from leafbound.learners.local_linear import LocalLinearForest
from leafbound.learners.part import Contest, Part
from leafbound.learners.shares import choose_shares
from leafbound.learners.smooth.part import SmoothPart
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.trees.sample import Queries

# Every kind of part, in the order in which they are fitted. A model file names them by their tags.
PARTS: list[type[Part]] = [BoostedChains, HonestChains, SmoothPart, LocalLinearForest, PlainForest]

_MOST_JUDGES = 200_000
_ROWS_FOR_GAINS, _MOVES_FOR_GAINS = 4096, 1 << 22


@dataclass(frozen=True, eq=False)
class Blend(Recomputes):
    plain: PlainForest  # kept even without a share, for its weights
    shares: dict[Part, float]  # positive, and summing to one
    kinds: Sequence[type[Part]]  # those that were tried
    link: Link = Link.IDENTITY  # the scale on which the parts that have a choice were fitted

    @property
    def had_rivals(self) -> bool:
        return len(self.kinds) > 1

    def predict(self, queries: Queries) -> Floats:
        """(queries, outputs)."""
        return self.plain.predict(queries) if self.is_plain else self.range.clip(self._unclipped(queries))

    def contributions(self, queries: Queries) -> Floats:
        """(queries, outputs, features). Where the range cuts a prediction, the moves that way share the cut."""
        moves = self._mix([part.contributions(queries) for part in self.shares])
        if not self.is_plain:
            unclipped = self._unclipped(queries)
            cut = (self.range.clip(unclipped) - unclipped)[..., None]
            to_blame = np.where(moves * np.sign(cut) < 0, moves, 0)
            total = to_blame.sum(axis=-1, keepdims=True)
            moves += cut * np.divide(to_blame, total, out=to_blame, where=total != 0)
        return moves

    @cached_property
    def range(self) -> Range:
        return self.plain.estimand.range if self.link is not Link.LOGIT else Range.of(True, True)

    @cached_property
    def gains(self) -> Floats:
        """The variance that each feature explains: (outputs, features). Without an effect it averages zero.

        For a feature's out-of-bag contribution c and the residual r, that is Cov(c, c + r). If c is real, r is
        unrelated to it. If c only fitted noise, r holds −c.
        """
        if self.is_plain:
            return self.plain.gains
        sample = self.plain.sample
        rows = sample.spaced_rows(min(_ROWS_FOR_GAINS, _MOVES_FOR_GAINS // (sample.X[0].size * sample.y[0].size) + 64))
        queries, weight = Queries(sample.X[rows], rows), sample.row_weights[rows]
        moves = self.contributions(queries)
        moves -= np.average(moves, axis=0, weights=weight)
        return np.average(moves * (moves + (sample.y[rows] - self.predict(queries))[..., None]), axis=0, weights=weight)

    @cached_property
    def is_plain(self) -> bool:
        return list(self.shares) == [self.plain]

    @cached_property
    def out_of_bag(self) -> Floats:
        """(rows of the sample, outputs)."""
        mixed = self._mix([part.out_of_bag for part in self.shares])
        return mixed if self.is_plain else self.range.clip(mixed)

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

    def _unclipped(self, queries: Queries) -> Floats:
        return self._mix([part.predict(queries) for part in self.shares])

    def _mix(self, answers: list[Floats]) -> Floats:
        return reduce(np.add, map(np.multiply, self.shares.values(), answers))


def fit_blend(plain: PlainForest, link: Link, seed: int, kinds: Sequence[type[Part]]) -> Blend:
    """The best blend of parts of these kinds, the plain forest last. A part that does not help is dropped."""
    if len(kinds) == 1:
        return Blend(plain, {plain: 1.0}, kinds)
    contest = Contest(plain, plain.sample, link, seed, plain.sample.leading(_MOST_JUDGES))
    for kind in kinds:
        contest.candidates += kind.fit(contest)
    fits = {each.part: each.out_of_bag for each in contest.candidates}
    return Blend(plain, winners(plain.estimand, fits, contest.judges), kinds, link)


def blend_without_forest(estimand: Estimand, link: Link, seed: int, kinds: Sequence[type[Part]]) -> Blend:
    """One that will only predict, from kinds of which at least one always enters."""
    return fit_blend(PlainForest(estimand, _no_forest), link, seed, kinds)


def _no_forest() -> NoReturn:
    raise AssertionError("This blend has no forest.")


def winners(estimand: Estimand, fits: dict[Part, Floats], judges: Queries) -> dict[Part, float]:
    """The parts whose out-of-bag fits earn them a share."""
    shares = choose_shares(estimand, [fit[: judges.size] for fit in fits.values()], list(map(type, fits)))
    return {part: share for part, share in zip(fits, shares.tolist(), strict=True) if share}
