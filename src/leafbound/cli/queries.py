"""Reading a new table as a saved model's training table was read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leafbound.cli.evaluate import Truth
from leafbound.cli.flags import Reading, chances
from leafbound.cli.rows import with_target
from leafbound.features.encoding import Feature, level_name
from leafbound.files.layout import locate
from leafbound.files.read import Batch, read_table, remembered, stream_table
from leafbound.files.roles import Roles, group_numbers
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


def is_causal(model: Any) -> bool:
    return hasattr(model, "arms_")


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
    if bool(exposure) != (not is_causal(model) and model.model_.estimand.is_rate):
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
    if is_causal(model) and metadata_of(model).get("yes_or_no"):
        also[target] = Feature(target, "boolean")
    if classes:
        also[target] = Feature(target, "category", tuple(classes))
    design = _design(model, model_path, truth)
    also |= {each.name: each for each in design.features if each.name not in taught}
    by = _as_known(by, [*taught, *also], path, reading) if by else None
    further = [by] if by and by not in (*taught, *also) else []
    table = read_table(path, reading.options(), columns=further, like=model, known=list(also.values()))
    notes += table.notes
    values, rows = with_target(table.values, table.rows, target, notes)
    if not is_causal(model) and (path.name, len(rows)) == (metadata_of(model).get("source"), model.model_.sample.size):
        notes.append("This looks like the training table. The model has seen these rows, so they flatter it.")
    y = values[target]
    if classes and model.classes_.dtype.kind in "biuf":
        y = y.cast(pa.from_numpy_dtype(model.classes_.dtype))
    roles = Roles(model.model_.schema.names, target, weights, design.groups, exposure, **design.columns)
    keywords = {key: values[name] for key, name in roles.arguments.items()} | design.stated
    if design.groups:
        keywords["groups"] = group_numbers(values.select(design.groups))
    features, segments = values.select(roles.features), values.select([by]) if by else None
    return Labelled(features, y, roles, keywords, rows, len(table.rows) - len(rows), notes, segments)


class _Design(NamedTuple):
    """What a new study needs beside its features and its outcome."""

    columns: dict[str, str]  # by role
    groups: list[str]
    stated: dict[str, Any]
    features: list[Feature]  # say how to read all those columns


def _design(model: Any, model_path: Path, truth: Truth) -> _Design:
    given = {role: name for role in ("treatment", "instrument", "propensity") if (name := getattr(truth, role))}
    if not is_causal(model):
        if given:
            raise ValueError(f"{model_path} is not a model of a treatment. Leave out --{next(iter(given))}.")
        return _Design({}, [], {}, [])
    study, known = model.model_.study, metadata_of(model)
    assigned = {role: own for role in ("treatment", "instrument") if (own := getattr(study, role))}
    columns = {role: given.get(role) or known.get(role) or own.name for role, own in assigned.items()}
    if unnamed := [role for role, name in columns.items() if not name]:
        raise ValueError(f"{model_path} does not name its {unnamed[0]}. Pass --{unnamed[0]} with its column.")
    # A new study may have had other chances, so only those that are given now count.
    stated = {"propensity": own} if (own := chances(truth.propensity)) is not None else {}
    columns |= {"propensity": truth.propensity} if truth.propensity and not stated else {}
    features = [Feature(name, "category") for name in known.get("groups") or ()]
    for role, name in columns.items():
        arms = assigned[role].arms if role in assigned else np.empty(0)
        is_text = arms.dtype.kind in "OU"
        labelled = Feature(name, "category", tuple(map(str, arms))) if is_text else Feature(name, "boolean")
        features.append(labelled if is_text or arms.dtype == bool else _as_trained(model, role, name))
    return _Design(columns, known.get("groups") or [], stated, features)


def _as_known(name: str, known: list[str], path: Path, reading: Reading) -> str:
    """The model's own spelling of a column of the file, if it has one."""
    names = open_source(path, reading.options()).names
    places = locate([name, *known], names, str(path))
    return next((each for each in known if places[each] == places[name]), name)


def _as_trained(model: Any, role: str, name: str) -> Feature:
    """A column of numbers that is no feature, with the unit that its role had in training."""
    unit = metadata_of(model).get("units", {}).get(role, "")
    return Feature(name, "number", unit=unit)
