"""Reading a new table as a saved model's training table was read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leafbound.cli.evaluate import Truth
from leafbound.cli.flags import Reading
from leafbound.cli.rows import with_target
from leafbound.features.encoding import Feature, level_name
from leafbound.files.layout import locate
from leafbound.files.read import Batch, read_table, remembered, stream_table
from leafbound.files.roles import Roles
from leafbound.files.sources import open_source
from leafbound.saving import load


class Labelled(NamedTuple):
    """New rows that have a target. `keywords` are the weights and the exposure, as `evaluate` takes them."""

    features: pa.Table
    y: Any
    roles: Roles
    keywords: dict[str, Any]
    rows: np.ndarray
    rows_without_target: int
    notes: list[str]
    by: pa.Table | None  # of one column


def load_file(path: Path, command: str) -> Any:
    if path.is_dir():
        raise ValueError(f"{path} is a folder, and `{command}` takes a model file. For a sharded model, use `predict`.")
    return load(path)


def metadata_of(model: Any) -> dict[str, Any]:
    """A model that was fitted in Python knows at most its target."""
    return {"target": model.model_.schema.response} | (getattr(model, "metadata_", None) or {})


def class_names(model: Any) -> list[str]:
    """The classes as a table spells them. Empty for a regressor."""
    return [level_name(label) for label in model.classes_.tolist()] if hasattr(model, "classes_") else []


def stream_queries(model: Any, path: Path, reading: Reading) -> Iterator[Batch]:
    return stream_table(path, model.model_.schema.features, remembered(reading.options(), model))


def read_labelled(
    model: Any, model_path: Path, path: Path, reading: Reading, truth: Truth, by: str | None = None
) -> Labelled:
    """The whole table. Unless `truth` says otherwise, its target, weights and exposure are named as in training."""
    target, weights, notes = truth.target or metadata_of(model).get("target"), truth.weights, list[str]()
    if not target:
        raise ValueError(f"{model_path} does not name its target. Pass --target with the column of true values.")
    exposure = truth.exposure or metadata_of(model).get("exposure")
    if bool(exposure) != model.model_.estimand.is_rate:
        remedy = "was fitted without an exposure. Leave out" if exposure else "predicts a rate. Name its column with"
        raise ValueError(f"{model_path} {remedy} --exposure.")
    if weights is None and (trained := metadata_of(model).get("weights")):
        names = open_source(path, reading.options()).names
        try:
            (weights,) = locate([trained], names, str(path))
        except ValueError:
            notes.append(f"Training was weighted by {trained!r}. This table lacks it, so its rows count equally.")
    classes = class_names(model)
    named = {"weights": weights, "exposure": exposure, "target": target}
    taught = model.model_.schema.names
    also = {name: _as_trained(model, role, name) for role, name in named.items() if name and name not in taught}
    if classes:
        also[target] = Feature(target, "category", tuple(classes))
    by = _as_known(by, [*taught, *also], path, reading) if by else None
    further = [by] if by and by not in (*taught, *also) else []
    table = read_table(path, reading.options(), columns=further, like=model, known=list(also.values()))
    notes += table.notes
    values, rows = with_target(table.values, table.rows, target, notes)
    if (path.name, len(rows)) == (metadata_of(model).get("source"), model.model_.sample.size):
        notes.append("This looks like the training table. The model has seen these rows, so they flatter it.")
    y = values[target]
    if classes and model.classes_.dtype.kind in "biuf":
        y = y.cast(pa.from_numpy_dtype(model.classes_.dtype))
    roles = Roles(model.model_.schema.names, target, weights, [], exposure)
    keywords = {key: values[name] for key, name in {"sample_weight": weights, "exposure": exposure}.items() if name}
    features, segments = values.select(roles.features), values.select([by]) if by else None
    return Labelled(features, y, roles, keywords, rows, len(table.rows) - len(rows), notes, segments)


def _as_known(name: str, known: list[str], path: Path, reading: Reading) -> str:
    """The model's own spelling of a column of the file, if it has one."""
    names = open_source(path, reading.options()).names
    places = locate([name, *known], names, str(path))
    return next((each for each in known if places[each] == places[name]), name)


def _as_trained(model: Any, role: str, name: str) -> Feature:
    """A column of numbers that is no feature, with the unit that its role had in training."""
    unit = metadata_of(model).get("units", {}).get(role, "")
    return Feature(name, "number", unit=unit)
