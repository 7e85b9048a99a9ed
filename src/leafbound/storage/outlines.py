"""A blend in a file without the training rows.

What parts would work out from the rows is written instead, and is put back where they look for it. Their sample is an
outline: three made-up rows that give each feature's range, median and missing cells.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import BareFormat
from leafbound.estimands.estimand import Estimand
from leafbound.estimands.ranges import Range
from leafbound.features.timeline import Timeline
from leafbound.learners.blend import PARTS, Blend
from leafbound.learners.forest import ForestPart, Growth, PlainForest
from leafbound.learners.links import Link
from leafbound.learners.part import Record
from leafbound.model import Model, OutsideView
from leafbound.runtime.arrays import Ints
from leafbound.runtime.limits import check_limit
from leafbound.storage.parts import read_parts, write_parts
from leafbound.storage.times import read_forward, write_forward
from leafbound.theory.arguments import flag, whole
from leafbound.trees.grower import Plan
from leafbound.trees.honesty import Honesty
from leafbound.trees.sample import Sample
from leafbound.weights.averages import LeafTable
from leafbound.weights.weights import Weights

# Enough for any part's folds.
_MOST_UNITS = 64


@dataclass(frozen=True, eq=False)
class _Outline(Sample):
    rows: int = 0

    @property
    def size(self) -> int:
        return self.rows


def write_outline(file: Writer, model: Model, best: Blend | None) -> Record:
    """Enough to predict and to extrapolate and, with the `best` blend, for the gauges."""
    sample, blend, columns = model.sample, model.blend, model.sample.columns
    forests, middle = BareFormat(sample), np.where(sample.level_counts > 0, columns.box[0], columns.stand_in)
    middle[columns.twinned] = np.nan
    figures = {
        "X": np.array([*columns.box, middle]),
        "moments": np.array([columns.mean, columns.deviation]),
        "y": np.array([sample.mean(sample.y), blend.oob_mse / sample.unit_count]),
        "gains": blend.gains,
        "slopes": model.extrapolation.squared_slopes,
    }
    for name, values in figures.items():
        file.floats(f"outline/{name}", values.ravel())
    forests.write(file, "forest", model.forest)
    parts = blend.shares | (best.shares if best else {})
    for k, part in enumerate(parts):
        for name in _tables(part, bool(best)):
            write_table(file.within(f"part{k}/{name}"), getattr(part, name))
    return {
        "rows": sample.size,
        "units": sample.unit_count,
        "outputs": model.outputs,
        "weighted": sample.weight is not None,
        "bounded": [np.isfinite(np.broadcast_to(end, model.outputs)).tolist() for end in blend.range[:2]],
        "link": blend.link.name.lower(),
        "parts": write_parts(file, forests, blend),
        "best": best and write_parts(file, forests, best, list(blend.shares)),
        "time_column": model.timeline and model.timeline.column,
        "forward": write_forward(model.timeline and model.forward()),
    }


def read_outline(file: Reader, record: Record, estimand: type[Estimand], **fields: Any) -> tuple[Model, Blend]:
    """A model with these further `fields`, and its best blend."""
    sample = _read_sample(file, record, fields["schema"].level_counts)
    units = whole("units", record["units"], smallest=2)
    forests, (outputs, features) = BareFormat(sample), (sample.y.shape[1], sample.X.shape[1])
    plain = PlainForest(estimand(sample), Growth(forests.read(file, "forest", Honesty.UNSPLIT), Plan(1, 1.0), None))
    blend = Blend(plain, read_parts(file, forests, record["parts"], plain, PARTS), PARTS, Link[record["link"].upper()])
    best = blend
    if record["best"] is not None:
        best = Blend(plain, read_parts(file, forests, record["best"], plain, PARTS, [*blend.shares]), PARTS)
    for k, part in enumerate(blend.shares | best.shares):
        if isinstance(part, ForestPart):
            moments = part.estimand.moments().shape[1]
            widths = {"means": moments, "nearby": 4 * outputs + moments if part is plain else 2 * outputs}
            for name in _tables(part, record["best"] is not None):
                setattr(part, name, read_table(file.within(f"part{k}/{name}"), part.weights, widths[name]))

    below, above = (np.reshape([flag("bounded", each) for each in end], outputs) for end in record["bounded"])
    mean_variance = file.finite("outline/y", 2, outputs)[1]
    vars(blend).update(
        range=blend.range if estimand.is_probability else Range.of(below, above),
        gains=file.finite("outline/gains", outputs, features),
        oob_mse=mean_variance * min(units, _MOST_UNITS),
    )
    forward = read_forward(record["forward"], outputs)
    timeline = forward and _timeline(record["time_column"], sample)
    model = Model(blend=blend, outside=OutsideView(forward=forward), timeline=timeline, **fields)
    model.extrapolation.squared_slopes = np.abs(file.finite("outline/slopes", 2, outputs, features))
    return model, best


def write_table(file: Writer, table: LeafTable) -> None:
    file.floats("values", table.table.ravel())
    file.floats("limits", table.limits.ravel())


def read_table(file: Reader, weights: Weights, width: int) -> Any:
    leaves, is_weighted = int(weights.forest.leaf_bounds[-1]), weights.sample.weight is not None
    table = file.finite("values", leaves, width + is_weighted)
    require(not is_weighted or table[:, -1].min() > 0, "a leaf has no weight")
    return LeafTable(weights, table, file.finite("limits", 2, width))


def _tables(part: object, is_gauged: bool) -> tuple[str, ...]:
    return () if not isinstance(part, ForestPart) else ("means", "nearby") if is_gauged else ("means",)


def _read_sample(file: Reader, record: Record, level_counts: Ints) -> Sample:
    rows, outputs, features = whole("rows", record["rows"]), whole("outputs", record["outputs"]), len(level_counts)
    check_limit("rows", rows)
    check_limit("outputs", outputs)
    X = file.vector("outline/X", 3 * features).reshape(3, -1)
    mean, deviation = file.finite("outline/moments", 2, features)
    is_whole = np.isfinite(X[:2]).all() and not np.isinf(X).any() and not np.isnan(X[2, level_counts > 0]).any()
    require(is_whole and deviation.min() > 0, "the outline of the features is out of range")
    y = file.finite("outline/y", 2, outputs)[[0, 0, 0]]
    weight = np.ones(3) if flag("weighted", record["weighted"]) else None
    bounds = np.arange(min(whole("units", record["units"]), _MOST_UNITS) + 1)
    sample = _Outline(X, y, weight, bounds, np.arange(3), X[:0], level_counts, rows=rows)
    vars(sample.columns).update(mean=mean, deviation=deviation)
    return sample


def _timeline(column: int | None, sample: Sample) -> Timeline:
    if column is None:
        return Timeline(np.zeros(1), None)
    require(not sample.level_counts[whole("time_column", column, smallest=0)], "the time is a category")
    return Timeline(sample.X[:, column], column)
