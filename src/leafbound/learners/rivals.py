"""The best that can be learned from a sample, against which a weaker model is judged.

A learner's residuals, smoothed by its own weights, show only the bias that it could have fitted. A better one shows the
rest.
"""

from leafbound.constants.models import OUTSIDE_ROWS
from leafbound.learners.blend import PARTS, Blend, winners
from leafbound.learners.boosted.fitting import FEWEST_UNITS
from leafbound.learners.boosted.part import BoostedChains
from leafbound.learners.part import Candidate, Contest, Part
from leafbound.learners.smooth.part import SmoothPart
from leafbound.learners.tuning.link import settle_link
from leafbound.trees.sample import Sample

RIVALS: tuple[type[Part], ...] = (BoostedChains, SmoothPart)
# An output costs a fit about as much as this many features.
_MOST_CELLS, _CELLS_PER_OUTPUT = 5_000_000, 10


def affordable_rows(sample: Sample) -> int:
    """The most rows of any fit that is made only to judge another."""
    return min(OUTSIDE_ROWS, _MOST_CELLS // (sample.X.shape[1] + _CELLS_PER_OUTPUT * sample.y.shape[1]))


def rivals_sample(sample: Sample) -> Sample:
    return sample.head(affordable_rows(sample), FEWEST_UNITS)


def best_blend(blend: Blend, seed: int) -> Blend:
    """Of the blend's own parts and the rivals. If it has met them already, that is the blend itself."""
    if {*RIVALS} <= {*blend.kinds}:
        return blend
    plain, sample = blend.plain, rivals_sample(blend.plain.sample)
    link = settle_link(type(plain.estimand)(sample), "auto", seed)
    contest = Contest(plain, sample, link, seed, sample.leading())
    for kind in RIVALS:
        contest.candidates += kind.fit(contest)
    contest.candidates += [Candidate(part, part.out_of_bag) for part in blend.shares]
    return Blend(plain, winners(contest), PARTS)
