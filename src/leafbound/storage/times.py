"""A timeline and a forward check in a model file."""

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.features.timeline import Timeline
from leafbound.learners.part import Record
from leafbound.theory.arguments import at_least, finite, positive, whole
from leafbound.trees.sample import Sample
from leafbound.uncertainty.forward import Forward


def write_forward(forward: Forward | None) -> Record | None:
    return forward and {name: np.asarray(value).tolist() for name, value in forward._asdict().items()}


def read_forward(record: Record | None, outputs: int) -> Forward | None:
    if record is None:
        return None
    mse, drift = (np.reshape([at_least(name, each, 0) for each in record[name]], outputs) for name in ("mse", "drift"))
    stand_ins, recent = (np.array([finite(name, each) for each in record[name]]) for name in ("stand_ins", "recent"))
    require(positive("growth", record["growth"]) <= 1, "the drift grows too fast")
    return Forward(mse, stand_ins, recent, drift, record["growth"], positive("horizon", record["horizon"]))


def write_timeline(file: Writer, timeline: Timeline) -> Record:
    if timeline.column is None:
        file.floats("sample/times", timeline.times)
    return {"column": timeline.column}


def read_timeline(file: Reader, record: Record, sample: Sample) -> Timeline:
    column = None if record["column"] is None else whole("column", record["column"], smallest=0)
    times = file.vector("sample/times", len(sample.X)) if column is None else sample.X[:, column]
    require(not np.isnan(times).all() and (column is None or not sample.level_counts[column]), "there are no times")
    return Timeline(times, column)
