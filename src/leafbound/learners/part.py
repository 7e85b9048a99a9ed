"""A part is one way to predict. A model blends several, and asks the same of each."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from leafbound.archive.container import Reader, Writer
from leafbound.archive.forests import ForestFormat
from leafbound.constants.models import Coefficients
from leafbound.learners.links import Link
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.trees.grower import Grower
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.sums import LocalSums

if TYPE_CHECKING:
    from leafbound.learners.forest import ForestPart, PlainForest

Record = dict[str, Any]
Gauge = Callable[[Queries], LocalSums]


class Candidate(NamedTuple):
    """A part that asks for a share of a blend."""

    part: "Part"
    out_of_bag: Floats  # its predictions for the leading rows, which include those that judge it
    is_intricate: bool = False  # whether it found more pattern than a single forest could match


@dataclass(eq=False)
class Contest:
    """What a part is fitted from. Parts enter in turn, so one that cannot win a share may see that, and stay out."""

    plain: "PlainForest"
    sample: Sample  # the rows to learn from: the plain forest's, or the leading ones
    link: Link
    seed: int
    judges: Queries  # the sample's leading rows
    candidates: list[Candidate] = field(default_factory=list)

    @cached_property
    def grower(self) -> Grower:
        return Grower(self.sample, self.seed)

    def errors(self, candidate: Candidate) -> Floats:
        return self.plain.estimand.residuals(candidate.out_of_bag[: self.judges.size])

    def leader(self) -> Candidate | None:
        """The one with the least error so far."""
        return min(self.candidates, key=lambda each: self.sample.mean(self.errors(each) ** 2).sum(), default=None)


class Part(Recomputes, ABC):
    """A training row among the queries is always answered without its unit."""

    tag: ClassVar[str]  # its name in a model file
    coefficients: ClassVar[Coefficients]
    head_start: ClassVar[float] = 0.0  # in noise variances, if its out-of-bag error flatters it less than others' do
    sample: Sample

    @classmethod
    @abstractmethod
    def fit(cls, contest: Contest) -> list[Candidate]:
        """The part, or several that differ. None at all if it has nothing to add."""

    @classmethod
    def family(cls) -> str:
        """Its name in `blend_`."""
        return cls.tag

    @abstractmethod
    def predict(self, queries: Queries) -> Floats:
        """(queries, outputs)."""

    @abstractmethod
    def contributions(self, queries: Queries) -> Floats:
        """How far each feature moved `predict` from a baseline: (queries, outputs, features)."""

    @abstractmethod
    def gauge(self) -> Gauge:
        """Its predictions with the sums that say how far off they are. What queries share is worked out here, once."""

    @abstractmethod
    def write(self, file: Writer, forests: ForestFormat) -> Record:
        """Write the arrays, and return the rest as JSON values."""

    @classmethod
    @abstractmethod
    def read(cls, file: Reader, forests: ForestFormat, record: Record, plain: "PlainForest") -> Self:
        """The inverse of `write`. It checks all that the kernels will take on trust."""

    @property
    def smoother(self) -> "ForestPart | None":
        """The forest whose influence says how the part depends on y. Without one, the plain forest's stands in."""
        return None

    def without_rows(self) -> "Part":
        """The part, less whatever it keeps for each training row."""
        return self

    def oob_excess(self) -> Floats:
        """The part of each output's out-of-bag squared error that a new query does not suffer."""
        return np.zeros(self.sample.y.shape[1])

    @cached_property
    def out_of_bag(self) -> Floats:
        """(rows of the sample, outputs)."""
        return self.predict(self.sample.leading())
