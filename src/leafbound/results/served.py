"""A model for serving, which has no training rows. It answers single new queries from tables of leaves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from leafbound.features.schema import Schema
from leafbound.model import Model
from leafbound.results.localization import Surroundings
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.sample import Queries
from leafbound.uncertainty.errors import ErrorModel
from leafbound.uncertainty.gauges import Gauges
from leafbound.uncertainty.novelty import range_faults
from leafbound.uncertainty.response import NewResponse
from leafbound.uncertainty.risk import EstimatedFormula
from leafbound.weights.sums import LocalSums


class NeedsRows(ValueError, AttributeError):
    """An AttributeError too, as a property's must be."""


def _refuse(*_: object) -> NoReturn:
    raise NeedsRows(
        "This model was saved without its training rows, and this needs them. It gives predictions, intervals, "
        "quantiles and `outside` for new rows. For all else, use a file that was saved with its rows."
    )


class ServedErrors(ErrorModel):
    sums: Any = _refuse
    _answer: Any = _refuse
    _band: Any = _refuse

    def __init__(self, gauges: Gauges, formula: EstimatedFormula) -> None:
        self._gauges, self.formula = gauges, formula

    def collect(self, queries: Queries, function: Callable[[list[LocalSums]], Any]) -> Any:
        return self._gauges.collect(queries, function)


@dataclass(frozen=True, eq=False)
class ServedModel:
    """It has only those attributes of a `Model` that it can supply, and the rest say why not."""

    schema: Schema
    seed: int
    outputs: int
    error_model: ServedErrors
    response: NewResponse | None  # None for classes
    timed: list[int]
    outline: Model  # Its sample only stands for the rows, so most of its answers would be wrong.
    content: bytes  # the file, which is what a copy or a pickle is made from
    reopen: Callable[[bytes], "ServedModel"]
    basis, statements, certified = "estimated", "", None

    def __getattr__(self, name: str) -> NoReturn:
        _refuse()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.reopen, (self.content,)

    @property
    def new_response(self) -> NewResponse:
        return self.response or _refuse()

    def predict(self, queries: Queries) -> Floats:
        return self.outline.predict(queries)

    def survey(self, queries: Queries) -> tuple[Surroundings, list[Floats]]:
        """As `localization.survey`, with what only rows can show left as NaN, or 0 for the occupancy."""
        unknown, none = np.full(queries.size, np.nan), np.zeros((queries.size, 0))
        around = Surroundings(
            np.zeros(queries.size, np.int64),
            unknown,
            unknown,
            self.novelty(queries),
            unknown.copy(),
            unknown.copy(),
            none,
        )
        return around, list(self.error_model.errors(queries))

    def novelty(self, queries: Queries) -> Ints:
        return range_faults(self.outline.sample.columns, self.timed, queries.X)
