"""The columns that `predict` adds to a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.cli.queries import class_names, is_causal
from leafbound.files.write import distinct_names
from leafbound.results.localization import limited_by


@dataclass(frozen=True)
class Wanted:
    level: float
    side: str
    quantiles: list[float]
    exceed: list[float]


def answer(model: Any, features: pa.Table, wanted: Wanted) -> pa.Table:
    """One row for each query. The open end of a one-sided interval is an empty cell."""
    if class_names(model):
        columns = _class_columns(model, features, wanted)
    elif is_causal(model):
        if wanted.quantiles or wanted.exceed:
            raise ValueError("--quantiles and --exceed are for a predicted response, and this model is of an effect.")
        columns = model.predict_table(features, wanted.level, wanted.side).columns()
    else:
        columns = model.predict_table(features, **vars(wanted)).columns()
    arrays = {name: _as_arrow(values) for name, values in columns.items()}
    return pa.table(arrays | {"basis": pa.repeat(model.basis_, len(features))})


def beside(original: pa.Table, answers: pa.Table) -> pa.Table:
    """The input's columns, then the answers. An input column with an answer's name gives way."""
    taken = set(answers.column_names)
    names = [f"input_{name}" if name in taken else name for name in original.column_names]
    return pa.table([*original.columns, *answers.columns], [*distinct_names(names), *answers.column_names])


def _class_columns(model: Any, features: pa.Table, wanted: Wanted) -> dict[str, np.ndarray]:
    if wanted.quantiles or wanted.exceed:
        raise ValueError("--quantiles and --exceed are for a numeric target, and this model is a classifier.")
    limits, found = model.predict_interval(features, wanted.level, side=wanted.side), model.localize(features)
    classes = class_names(model)
    names = [f"{stem}_{label}" for label in classes for stem in ("probability", "lower", "upper")]
    figures = np.concatenate([found.prediction[:, :, None], limits], axis=2).reshape(len(features), -1)
    return {
        "prediction": np.array(classes, object)[found.prediction.argmax(axis=1)],
        **dict(zip(names, figures.T, strict=True)),
        "limited_by": limited_by(found.approximation.sum(axis=1), found.sampling.sum(axis=1)),
        "outside": found.outside,
    }


def _as_arrow(values: np.ndarray) -> pa.Array:
    array = pa.array(values)
    return pc.if_else(pc.is_finite(array), array, None) if values.dtype.kind == "f" else array
