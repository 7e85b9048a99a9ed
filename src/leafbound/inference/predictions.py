"""Everything that is usually asked of a query, from one pass over its weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leafbound.inference.fit import limited_by
from leafbound.inference.model import Model
from leafbound.inference.response import response_of
from leafbound.inference.tabular import Tabular, text_table
from leafbound.inference.weights import Piece
from leafbound.runtime.arrays import Bools, Floats
from leafbound.trees.sample import Queries


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Tabular):
    """One entry for each query. With several outputs, every array but `outside` has a second axis.

    Attributes
    ----------
    prediction
        As `predict`.
    mean_lower, mean_upper
        The interval for E[Y | x].
    response_lower, response_upper
        The interval for a new Y.
    quantiles, exceedances
        For each level its quantiles, and for each threshold the probabilities of exceeding it. As columns
        they are named like `quantile_0.9` and `exceed_50`.
    limited_by, outside
        As in `localize`.
    basis
        Whether the interval for the mean is "certified" or "estimated". Figures about a new Y are estimated.
    """

    prediction: Floats
    mean_lower: Floats
    mean_upper: Floats
    response_lower: Floats
    response_upper: Floats
    quantiles: dict[float, Floats]
    exceedances: dict[float, Floats]
    limited_by: NDArray[np.str_]
    outside: Bools
    basis: str

    def columns(self) -> dict[str, np.ndarray]:
        columns = super().columns()
        last = {name: columns.pop(name) for name in list(columns) if name.startswith(("limited_by", "outside"))}
        for stem, answers in (("quantile", self.quantiles), ("exceed", self.exceedances)):
            for at, values in answers.items():
                name = f"{stem}_{at}".removesuffix(".0")
                columns |= {name: values} if values.ndim == 1 else {f"{name}_{k}": v for k, v in enumerate(values.T)}
        return columns | last

    def __repr__(self) -> str:
        return f"{text_table(self.columns())}\nThe mean's limits are {self.basis}. Figures about a new Y are estimated."


def tabulate(model: Model, queries: Queries, level: float, side: str, levels: Floats, exceed: Floats) -> Predictions:
    for fit in model.fits:
        fit.prepare()
    novelty, responses = model.novelty, [response_of(fit) for fit in model.fits]
    shapes = [response.blended if len(levels) + len(exceed) else response.conformal for response in responses]

    def describe(piece: Piece) -> tuple[np.ndarray, ...]:
        outputs, thresholds = [], np.tile(exceed, (piece.queries.size, 1))
        for fit, response, shape in zip(model.fits, responses, shapes, strict=True):
            errors = fit.errors_at(piece)
            places = response.places(piece.queries, errors.prediction, piece.leaves)
            limits = fit.limits(errors, level, side), response.limits(places, level, side)
            extras = response.solve(shape, places, levels, thresholds)
            outputs.append(np.column_stack([errors.approximation, errors.sampling, errors.prediction, *limits, extras]))
        return np.stack(outputs, axis=-1), novelty.codes(piece) != 0

    table, outside = model.weights.collect_several(queries, describe, model.fits[0].budget)
    columns = np.moveaxis(table[:, :, 0] if len(model.fits) == 1 else table, 1, 0)
    approximation, sampling, prediction, mean_lower, mean_upper, response_lower, response_upper, *extras = columns
    return Predictions(
        prediction=prediction,
        mean_lower=mean_lower,
        mean_upper=mean_upper,
        response_lower=response_lower,
        response_upper=response_upper,
        quantiles=dict(zip(levels.tolist(), extras[: len(levels)], strict=True)),
        exceedances=dict(zip(exceed.tolist(), extras[len(levels) :], strict=True)),
        limited_by=limited_by(approximation, sampling),
        outside=outside,
        basis=model.basis,
    )
