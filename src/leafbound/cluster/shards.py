"""A model's shards on disk, how they are asked, and how the answers of whole models pool."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import call
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from leafbound.constants.models import MOST_FADING
from leafbound.runtime.arrays import Floats
from leafbound.runtime.caching import Recomputes
from leafbound.runtime.threads import tracked
from leafbound.runtime.workers import active_client, run_on, send
from leafbound.storage.folders import ShardFile, read_shard
from leafbound.trees.sample import Queries
from leafbound.uncertainty.errors import Errors
from leafbound.uncertainty.risk import ratio

Answer = TypeVar("Answer")


class ErrorSums(NamedTuple):
    """The errors of models that were fitted apart. Their mean keeps their bias, and divides their variance."""

    prediction: Floats
    approximation: Floats
    lasting: Floats  # the part of the squared margin that no number of shards removes
    sampling: Floats
    fading: Floats  # the rest of it

    @classmethod
    def of(cls, errors: Errors) -> "ErrorSums":
        share = np.minimum(ratio(errors.sampling, errors.sampling + errors.approximation), MOST_FADING)
        squared = errors.margin**2
        return cls(errors.prediction, errors.approximation, (1 - share) * squared, errors.sampling, share * squared)

    def pooled(self, other: "ErrorSums", share: Floats) -> "ErrorSums":
        linear = (mine + share * (theirs - mine) for mine, theirs in zip(self[:3], other[:3], strict=True))
        quadratic = ((1 - share) ** 2 * a + share**2 * b for a, b in zip(self[3:], other[3:], strict=True))
        return ErrorSums(*linear, *quadratic)

    def errors(self) -> Errors:
        margin = np.sqrt(self.lasting + self.fading)
        return Errors(self.prediction, self.approximation, self.sampling, np.zeros_like(margin), margin)


Sums = TypeVar("Sums", bound=Any)  # `LocalSums` or `ErrorSums`


class ShardSums(NamedTuple, Generic[Sums]):
    mass: Floats  # (queries, 1), proportional to the shard's share of each answer
    sums: Sums

    def add(self, other: "ShardSums[Sums]") -> "ShardSums[Sums]":
        return ShardSums(self.mass + other.mass, self.sums.pooled(other.sums, other.mass / (self.mass + other.mass)))


def pooled(shards: Iterable[ShardSums[Sums]]) -> Sums:
    """Holds two shards' sums at a time."""
    return reduce(ShardSums.add, shards).sums


@dataclass(frozen=True, eq=False)
class Shards(Recomputes):
    """A process holds one shard at a time for each of its tasks."""

    folder: Path
    files: list[ShardFile]
    weight_scales: list[float]  # the sample weight that is 1 in each shard's model

    def first(self) -> Any:
        """Its rows are a random sample of the table."""
        return read_shard(self.folder, self.files[0])

    def ask(self, question: Callable[[Any, float, Any], Answer], asked: Any) -> Iterator[Answer]:
        """`question(model, weight scale, asked)` for each shard, always in one order, so that sums round alike.

        Queries may name rows of the first shard, to which alone they are not new.
        """
        heaviest, shards = max(self.weight_scales), enumerate(zip(self.files, self.weight_scales, strict=True))
        askers = [partial(_answer, question, self.folder, file, scale / heaviest, not k) for k, (file, scale) in shards]
        if client := active_client():
            sent = send(client, asked)
            answers = run_on(client, call, [(asker, sent) for asker in askers])
        else:
            answers = (asker(asked) for asker in askers)
        return iter(tracked(answers, len(askers), "Asking the shards"))


def _answer(
    question: Callable[[Any, float, Any], Answer],
    folder: Path,
    file: ShardFile,
    scale: float,
    is_first: bool,
    asked: Any,
) -> Answer:
    is_new = isinstance(asked, Queries) and not is_first
    return question(read_shard(folder, file), scale, Queries(asked.X) if is_new else asked)
