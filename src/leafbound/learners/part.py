"""A part is one way to predict. A model blends several, and asks the same of each."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from leafbound.archive.container import Reader, Writer
from leafbound.archive.forests import ForestFormat
from leafbound.constants import Coefficients
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import Recomputes, cached_property
from leafbound.trees.grower import Grower
from leafbound.trees.sample import Queries, Sample
from leafbound.weights.sums import LocalSums
from leafbound.weights.weights import WeightBlock

if TYPE_CHECKING:
    from leafbound.learners.forest import ForestPart, PlainForest

Record = dict[str, Any]


class Candidate(NamedTuple):
    """A part that asks for a share of a blend."""

    part: "Part"
    out_of_bag: Floats  # its predictions for the rows that judge it
    excess: float = 0.0  # how much of their squared error a new query would not suffer


class Part(Recomputes, ABC):
    """A training row among the queries is always answered without its unit."""

    tag: ClassVar[str]  # its name in `blend_` and in a model file
    coefficients: ClassVar[Coefficients]
    sample: Sample

    @classmethod
    @abstractmethod
    def fit(cls, plain: "PlainForest", grower: Grower, judges: Queries) -> Candidate | None:
        """The part, judged on the sample's leading rows. None if it has nothing to add to the plain forest."""

    @abstractmethod
    def predict(self, queries: Queries) -> Floats:
        """(queries, outputs)."""

    @abstractmethod
    def contributions(self, queries: Queries) -> Floats:
        """How far each feature moved `predict` from a baseline: (queries, outputs, features)."""

    @abstractmethod
    def local_sums(self, plain: "PlainForest", residuals: Floats) -> tuple[Callable[[WeightBlock], LocalSums], Floats]:
        """The part's sums as a function of the plain forest's weights, and the mean square of its local residual.

        `residuals` are those of the whole blend, out of bag. Whatever queries share is worked out here, once.
        """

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

    def oob_excess(self) -> Floats:
        """The part of each output's out-of-bag squared error that a new query does not suffer."""
        return np.zeros(self.sample.y.shape[1])

    @cached_property
    def out_of_bag(self) -> Floats:
        """(rows of the sample, outputs)."""
        return self.predict(self.sample.leading())
