"""Reading a new table as a saved model's training table was read."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leafbound.cli.flags import Reading
from leafbound.cli.rows import with_target
from leafbound.features.encoding import Kind, level_name
from leafbound.files.layout import locate
from leafbound.files.read import Batch, stream_table
from leafbound.files.roles import Roles
from leafbound.files.sources import open_source


class Labelled(NamedTuple):
    """New rows that have a target. `keywords` are the weights and the exposure, as `evaluate` takes them."""

    features: pa.Table
    y: Any
    roles: Roles
    keywords: dict[str, Any]
    rows: np.ndarray
    rows_without_target: int
    notes: list[str]


def metadata_of(model: Any) -> dict[str, Any]:
    """Empty for a model that was fitted in Python."""
    return getattr(model, "metadata_", None) or {}


def class_names(model: Any) -> list[str]:
    """The classes as a table spells them. Empty for a regressor."""
    return [level_name(label) for label in model.classes_.tolist()] if hasattr(model, "classes_") else []


def stream_queries(model: Any, path: Path, reading: Reading, also: Mapping[str, Kind]) -> Iterator[Batch]:
    """Batches of the model's features, with the kinds that they had in training, and of the columns in `also`."""
    features = model.model_.schema.features
    kinds = {feature.name: feature.kind for feature in features}
    levels = {feature.name: feature.levels for feature in features} | dict.fromkeys(also, tuple(class_names(model)))
    return stream_table(path, kinds | dict(also), reading.options(metadata_of(model).get("missing", ())), levels)


def read_labelled(
    model: Any, path: Path, reading: Reading, target: str, weights: str | None, exposure: str | None
) -> Labelled:
    """The whole table, for an evaluation. Unless `weights` says otherwise, it is weighted as training was."""
    notes: list[str] = []
    if weights is None and (trained := metadata_of(model).get("weights")):
        names = open_source(path, reading.options()).names
        try:
            (weights,) = locate([trained], names, str(path))
        except ValueError:
            notes.append(f"Training was weighted by {trained!r}. This table lacks it, so its rows count equally.")
    classes = class_names(model)
    also: dict[str, Kind] = {name: "number" for name in (weights, exposure) if name}
    also[target] = "category" if classes else "number"
    parts, numbers = [], []
    for batch in stream_queries(model, path, reading, also):
        parts.append(batch.values)
        numbers.append(batch.rows)
        notes += batch.notes
    values, rows = with_target(pa.concat_tables(parts), np.concatenate(numbers), target, notes)
    if (path.name, len(rows)) == (metadata_of(model).get("source"), model.model_.sample.size):
        notes.append("This looks like the training table. The model has seen these rows, so they flatter it.")
    y = values[target]
    if classes and model.classes_.dtype.kind in "biuf":
        y = y.cast(pa.from_numpy_dtype(model.classes_.dtype))
    roles = Roles(model.model_.schema.names, target, weights, [], exposure)
    keywords = {key: values[name] for key, name in {"sample_weight": weights, "exposure": exposure}.items() if name}
    return Labelled(values.select(roles.features), y, roles, keywords, rows, sum(map(len, numbers)) - len(rows), notes)
