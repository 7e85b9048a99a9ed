"""A model for serving in a model file: the outline of its blend, and what its two kinds of interval need."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import BareFormat
from leafbound.estimands.estimand import Estimand
from leafbound.learners.part import Record
from leafbound.model import Model
from leafbound.results.served import ServedErrors, ServedModel
from leafbound.runtime.arrays import Floats, read_only
from leafbound.storage.outlines import read_outline, read_table, write_outline, write_table
from leafbound.storage.schemas import read_schema, write_schema
from leafbound.theory.arguments import finite, flag, whole
from leafbound.trees.honesty import Honesty
from leafbound.uncertainty.estimated import gauged
from leafbound.uncertainty.local_scale import LocalScale
from leafbound.uncertainty.quantiles import Ordered, Shape
from leafbound.uncertainty.response import NewResponse
from leafbound.uncertainty.risk import NEUTRAL_LEVELS
from leafbound.uncertainty.trends import PREDICTION, Trend
from leafbound.weights.weights import Weights


def write_served(file: Writer, model: Model) -> Record:
    """Write the arrays, and return the header's part."""
    file.floats("levels", model.estimated.formula.levels.ravel())
    record = {
        "schema": write_schema(model.schema),
        "seed": model.seed,
        "outline": write_outline(file, model, model.best),
    }
    if model.estimand.is_probability:
        return record
    response, centre = model.new_response, model.for_response
    return record | {
        "tamed": None if centre is model else write_outline(file.within("tamed"), centre, None),
        "recalibrated": response.is_recalibrated,
        "responses": [_write_output(file.within(f"response{k}"), response, k) for k in range(model.outputs)],
    }


def read_served(
    file: Reader, header: Record, estimand: type[Estimand], content: bytes, reopen: Callable[[bytes], ServedModel]
) -> ServedModel:
    fields = {
        "schema": read_schema(header["schema"]),
        "settings": None,
        "seed": whole("seed", header["seed"], smallest=0),
    }
    model, best = read_outline(file, header["outline"], estimand, **fields)
    gauges, formula = gauged(model.blend, best, header["outline"]["units"], model.extrapolation)
    levels = file.finite("levels", len(NEUTRAL_LEVELS), model.outputs)
    require(levels.min() >= 0, "a level of the error is negative")
    response = None
    if not estimand.is_probability:
        centre = (
            read_outline(file.within("tamed"), header["tamed"], estimand, **fields)[0] if header["tamed"] else model
        )
        require(len(header["responses"]) == centre.outputs == model.outputs, "the responses do not match the outputs")
        response = _Response(file, header, centre)
    errors = ServedErrors(gauges, replace(formula, levels=levels))
    return ServedModel(model.schema, model.seed, model.outputs, errors, response, model.timed, model, content, reopen)


def _write_output(file: Writer, response: NewResponse, k: int) -> Record:
    scale, shape = response.scales[k], response.conformal[k]
    BareFormat(response.weights.sample).write(file, "noise_forest", scale.noise.weights.forest)
    write_table(file.within("near"), scale.near)
    write_table(file.within("noise"), scale.noise)
    values = response.ordered[k].values if shape.discrete else np.zeros(1)
    for name, numbers in {"knots": shape.knots, "scores": shape.scores, "values": values}.items():
        file.floats(name, numbers)
    return {
        "knots": len(shape.knots),
        "values": len(values),
        "discrete": shape.discrete,
        "ends": [end if np.isfinite(end) else None for end in (shape.floor, shape.ceiling)],
        "factors": [float(each) for each in (response.narrowing[k], scale.slope, scale.unit, *scale.powers)],
        "pulls": [shape.floor_pull, shape.ceiling_pull],
        "trends": [
            [[trend.column, trend.knots.tolist(), trend.values.tolist()] for trend in trends]
            for trends in (scale.trends, scale.centre, *scale.tails)
        ],
    }


class _Scale(LocalScale):
    def __init__(self, file: Reader, record: Record, weights: Weights) -> None:
        _, self.slope, self.unit, *powers = _numbers(record["factors"])
        self.powers, sample = np.reshape(powers, 2), weights.sample
        noise = Weights(BareFormat(sample).read(file, "noise_forest", Honesty.UNSPLIT), sample)
        self.near, self.noise = read_table(file.within("near"), weights, 2), read_table(file.within("noise"), noise, 1)
        lists = ([_trend(sample.X.shape[1], *each) for each in trends] for trends in record["trends"])
        self.trends, self.centre, lower, upper = lists
        self.tails = [lower, upper]


class _Response(NewResponse):
    """Its quantiles come from the scores alone, as its intervals do."""

    def __init__(self, file: Reader, header: Record, model: Model) -> None:
        self.blend, self.extrapolation, self.weights = model.blend, model.extrapolation, model.weights
        self.is_recalibrated = flag("recalibrated", header["recalibrated"])
        outputs = [(file.within(f"response{k}"), record) for k, record in enumerate(header["responses"])]
        self.narrowing = np.array([_numbers(record["factors"])[0] for _, record in outputs])
        self.scales = [_Scale(*each, self.weights) for each in outputs]
        self.tuned = self.conformal = [_shape(*each) for each in outputs]
        values = (own.finite("values", whole("values", record["values"])) for own, record in outputs)
        self.ordered = [Ordered(np.empty(0, np.uint32), each, read_only(np.empty(0))) for each in values]


def _shape(file: Reader, record: Record) -> Shape:
    knots, scores = (file.finite(name, whole("knots", record["knots"], smallest=2)) for name in ("knots", "scores"))
    require(knots.min() > 0 and knots.max() <= 1 and (np.diff([knots, scores]) >= 0).all(), "the scores do not rise")
    ends = zip(record["ends"], (-np.inf, np.inf), strict=True)
    floor, ceiling = (open_end if end is None else finite("an end", end) for end, open_end in ends)
    shape = Shape(knots, scores, ndtri(knots), floor, ceiling, flag("discrete", record["discrete"]), 0.0)
    pulls = record["pulls"]
    return shape._replace(floor_pull=finite("a pull", pulls[0]), ceiling_pull=finite("a pull", pulls[1]))


def _trend(columns: int, column: int, knots: list[float], values: list[float]) -> Trend:
    require(
        type(column) is int and PREDICTION <= column < columns and len(values) == len(knots) + 1 > 1, "a trend is wrong"
    )
    return Trend(column, _numbers(knots), _numbers(values))


def _numbers(values: list[float]) -> Floats:
    return np.array([finite("a figure", each) for each in values])
