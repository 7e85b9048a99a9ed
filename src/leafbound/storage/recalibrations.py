"""A recalibration in a model file."""

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.learners.part import Record
from leafbound.theory.arguments import flag, whole
from leafbound.uncertainty.response import Recalibration


def write_recalibration(file: Writer, new: Recalibration) -> Record:
    file.floats("recalibration/scores", new.scores.ravel())
    file.floats("recalibration/weight", new.weight)
    return {"rows": len(new.weight), "y_range": new.y_range.tolist(), "discrete": new.discrete.tolist()}


def read_recalibration(file: Reader, record: Record, outputs: int) -> Recalibration:
    rows = whole("rows", record["rows"])
    scores, weight = file.finite("recalibration/scores", rows, outputs), file.finite("recalibration/weight", rows)
    y_range = np.array(record["y_range"], float).reshape(2, outputs)
    discrete = np.array([flag("discrete", each) for each in record["discrete"]]).reshape(outputs)
    require(weight.min() > 0 and weight.max() == 1 and np.isfinite(y_range).all(), "the recalibration is out of range")
    return Recalibration(scores, weight, y_range, discrete)
