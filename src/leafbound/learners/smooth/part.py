"""The smooth fit as a part of a blend, and in a model file."""

from dataclasses import replace
from typing import Self

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import ForestFormat
from leafbound.constants.models import SHAPES_ERROR, SMOOTH_ERROR
from leafbound.constants.smooth import OWN_FEATURES, SHAPE_HEAD_START
from leafbound.learners.forest import PlainForest
from leafbound.learners.links import Link
from leafbound.learners.part import Candidate, Contest, Gauge, Part, Record
from leafbound.learners.smooth.fitting import fit_few_shapes, fit_smooth
from leafbound.learners.smooth.model import SmoothFit
from leafbound.learners.smooth.surface import Surface
from leafbound.runtime.arrays import Floats, bounds_of
from leafbound.theory.arguments import whole
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.sums import LocalSums

_ROWS_FOR_RANKING = 512
_LARGEST_LOGARITHM = 300.0


class SmoothPart(Part):
    """A training row's prediction is the one that was made without its fold. Its contributions are the whole fit's."""

    tag = "smooth"
    coefficients = SMOOTH_ERROR

    def __init__(self, sample: Sample, fitted: SmoothFit, number: int) -> None:
        """`number` tells apart the smooth parts of one blend."""
        self.sample, self.fitted, self.number = sample, fitted, number

    @classmethod
    def fit(cls, contest: Contest) -> list[Candidate]:
        sample, leader = contest.sample, contest.leader()
        rival = leader.out_of_bag if leader else np.tile(sample.mean(sample.y), (sample.size, 1))
        fits = enumerate(fit_smooth(sample, contest.link, _ranking(sample, leader), rival))
        return [Candidate(cls(contest.plain.sample, fit, number), fit.out_of_bag) for number, fit in fits]

    def predict(self, queries: Queries) -> Floats:
        if queries.rows is None:
            return self.fitted.predict(queries.X)
        new = (queries.rows < 0) | (queries.rows >= len(self.fitted.out_of_bag))
        prediction = self.fitted.out_of_bag[np.where(new, 0, queries.rows)]
        prediction[new] = self.fitted.predict(queries.X[new])
        return prediction

    def contributions(self, queries: Queries) -> Floats:
        return self.fitted.contributions(queries.X).swapaxes(1, 2)

    def gauge(self) -> Gauge:
        def sums(queries: Queries) -> LocalSums:
            mean, variance = self.fitted.mean_and_variance(queries.X)
            if queries.rows is None:
                return LocalSums(mean, variance=variance)
            prediction = self.predict(queries)
            return LocalSums(prediction, variance=variance, apart=(prediction - mean) ** 2)

        return sums

    def without_rows(self) -> Self:
        return type(self)(self.sample, replace(self.fitted, out_of_bag=self.fitted.out_of_bag[:0]), self.number)

    def write(self, file: Writer, forests: ForestFormat) -> Record:
        fit, folder = self.fitted, f"smooth{self.number}"
        for name in ("limits", "metric_deviation", "out_of_bag"):
            file.floats(f"{folder}/{name}", getattr(fit, name).ravel())
        for k, surface in enumerate(fit.surfaces):
            file.integers(f"{folder}/{k}/features", surface.features)
            file.integers(f"{folder}/{k}/slot_counts", np.diff(surface.bounds))
            for name in ("knots", "intercept", "additive", "coordinates", "landmarks", "alpha"):
                file.floats(f"{folder}/{k}/{name}", getattr(surface, name).ravel())
        shapes = [[len(surface.intercept), *surface.landmarks.shape] for surface in fit.surfaces]
        return {"number": self.number, "link": fit.link.name.lower(), "surfaces": shapes, "rows": len(fit.out_of_bag)}

    @classmethod
    def read(cls, file: Reader, forests: ForestFormat, record: Record, plain: PlainForest) -> Self:
        sample, link, outputs = plain.sample, Link[record["link"].upper()], plain.sample.y.shape[1]
        require((link is Link.SOFTMAX) == plain.estimand.is_probability, "the link does not suit the response")
        number, shapes = whole("number", record["number"], smallest=0), record["surfaces"]
        folder, count = f"smooth{number}", 1 if link is Link.SOFTMAX and outputs == 2 else outputs
        require(len(shapes) == count and len({shape[0] for shape in shapes}) == 1, "the surfaces do not match")
        surfaces = tuple(_read_surface(file, f"{folder}/{k}", sample, *shape) for k, shape in enumerate(shapes))
        limits, deviation = file.finite(f"{folder}/limits", 2, count), file.finite(f"{folder}/metric_deviation", count)
        is_small = link is Link.IDENTITY or np.abs(limits).max() <= _LARGEST_LOGARITHM
        require(is_small and (limits[0] <= limits[1]).all(), "a surface's limits are out of range")
        require(whole("rows", record["rows"], smallest=0) <= sample.size, "a smooth fit has more rows than the sample")
        out_of_bag = file.finite(f"{folder}/out_of_bag", record["rows"], outputs)
        return cls(sample, SmoothFit(link, surfaces, limits, deviation, out_of_bag), number)


class FewShapes(SmoothPart):
    """A few simple shapes, for a faint signal. It always enters unless a rival has found an intricate pattern."""

    tag = "shapes"
    coefficients = SHAPES_ERROR
    head_start = SHAPE_HEAD_START

    @classmethod
    def fit(cls, contest: Contest) -> list[Candidate]:
        sample, rivals = contest.sample, contest.candidates
        if any(rival.is_intricate for rival in rivals):
            return []
        is_wide = sample.X.shape[1] > OWN_FEATURES
        fit = fit_few_shapes(sample, _ranking(sample, contest.leader() if is_wide else None))
        return [Candidate(cls(contest.plain.sample, fit, len(rivals)), fit.out_of_bag)]


def _ranking(sample: Sample, leader: Candidate | None) -> Floats:
    """How much each feature moves the leader's predictions."""
    if not leader:
        return np.zeros(sample.X.shape[1])
    return leader.part.contributions(Queries(sample.X[sample.spaced_rows(_ROWS_FOR_RANKING)])).var(axis=0).sum(axis=0)


def _read_surface(file: Reader, folder: str, sample: Sample, fits: int, rank: int, landmarks: int) -> Surface:
    whole("fits", fits, smallest=3), whole("rank", rank, smallest=0), whole("landmarks", landmarks, smallest=0)
    features = file.integers(f"{folder}/features", below=len(sample.level_counts))
    counts = file.integers(f"{folder}/slot_counts", len(features), below=1 << 32)
    bounds, slots = bounds_of(counts), int(counts.sum())
    knots = file.finite(f"{folder}/knots", slots)
    rising = all((np.diff(own[:-1]) > 0).all() for own in np.split(knots, bounds[1:-1]))
    require(rising and (counts >= 3).all(), "a term's knots do not rise")
    shapes = {
        "intercept": (fits,),
        "additive": (fits, slots),
        "coordinates": (slots, rank),
        "landmarks": (rank, landmarks),
        "alpha": (fits, landmarks),
    }
    return Surface(features, bounds, knots, **{name: file.finite(f"{folder}/{name}", *shapes[name]) for name in shapes})
