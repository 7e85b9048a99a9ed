"""The best that can be learned from a sample, against which a weaker model is judged.

A learner's residuals, smoothed by its own weights, show only the bias that it could have fitted. A better one shows the
rest.
"""

from leafbound.constants.models import OUTSIDE_ROWS
from leafbound.learners.blend import PARTS, Blend, winners
from leafbound.learners.boosted.fitting import FEWEST_UNITS
from leafbound.learners.boosted.part import BoostedChains
from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Contest, Part
from leafbound.learners.smooth.part import SmoothPart
from leafbound.learners.tuning.link import settle_link
from leafbound.trees.sample import Sample

RIVALS: tuple[type[Part], ...] = (BoostedChains, SmoothPart)
# An output costs a fit about as much as this many features.
_MOST_CELLS, _CELLS_PER_OUTPUT = 5_000_000, 10
_JUDGES_PER_ROW = 8


def affordable_rows(sample: Sample) -> int:
    """The most rows of any fit that is made only to judge another."""
    return min(OUTSIDE_ROWS, _MOST_CELLS // (sample.X.shape[1] + _CELLS_PER_OUTPUT * sample.y.shape[1]))


def rivals_sample(sample: Sample) -> Sample:
    return sample.head(affordable_rows(sample), FEWEST_UNITS)


def fit_rivals(plain: PlainForest, seed: int) -> list[Part]:
    sample = rivals_sample(plain.sample)
    contest = Contest(plain, sample, settle_link(type(plain.estimand)(sample), "auto", seed), seed, sample.leading())
    for kind in RIVALS:
        contest.candidates += kind.fit(contest)
    return [each.part for each in contest.candidates]


def best_blend(blend: Blend, seed: int) -> Blend:
    """Of the rivals and the blend's own parts."""
    plain = blend.plain
    # The more rows a model has beyond its rivals', the more it takes to show what those rows were worth.
    judges = plain.sample.leading(_JUDGES_PER_ROW * affordable_rows(plain.sample))
    fits = {part: part.predict(judges) for part in fit_rivals(plain, seed)}
    return Blend(plain, winners(plain.estimand, fits | {part: part.out_of_bag for part in blend.shares}, judges), PARTS)
