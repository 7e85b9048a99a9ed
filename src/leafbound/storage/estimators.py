"""An estimator in a model file: its kind, its parameters, its classes and its model."""

import json
import os
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from zipfile import ZipFile

import numpy as np

from leafbound.archive.container import HEADER, Reader, Writer, blaming, require
from leafbound.effects.model import CausalModel
from leafbound.estimators.base import BaseForest
from leafbound.estimators.causal import CausalForest
from leafbound.estimators.classifiers import BaseClassifier, BoostedForestClassifier, HonestForestClassifier
from leafbound.estimators.estimator import Estimator
from leafbound.estimators.regressors import BoostedForestRegressor, HonestForestRegressor, LocalLinearForestRegressor
from leafbound.files.atomic import StrPath, atomic_path
from leafbound.learners.part import Record
from leafbound.learners.tuning.settings import check_n_jobs
from leafbound.model import Model
from leafbound.results.served import ServedModel
from leafbound.storage.effects import read_causal, write_causal
from leafbound.storage.fitted import read_model, write_model
from leafbound.storage.serving import read_served, write_served
from leafbound.storage.values import decode_value, decode_values, encode_value, encode_values
from leafbound.storage.versions import STAMP, check_version, upgraded
from leafbound.theory.arguments import flag

Restored = TypeVar("Restored", bound=Estimator[Any])

ESTIMATORS: dict[str, type[Estimator[Any]]] = {
    "regressor": HonestForestRegressor,
    "classifier": HonestForestClassifier,
    "local_linear": LocalLinearForestRegressor,
    "boosted": BoostedForestRegressor,
    "boosted_classifier": BoostedForestClassifier,
    "causal": CausalForest,
}


def write_file(estimator: Estimator[Any], path: StrPath, rows: bool = True, is_shard: bool = False) -> None:
    """The outside view is completed first, so that no reader need fit anything. A shard has no use for one."""
    kind = next((name for name, known in ESTIMATORS.items() if type(estimator) is known), None)
    if kind is None:
        raise TypeError(f"save(model, path) takes one of leafbound's own estimators, got a {type(estimator).__name__}.")
    model, classes = estimator._model, encode_value(getattr(estimator, "classes_", None))
    if isinstance(model, CausalModel) and not rows:
        raise ValueError("A causal forest's averages and intervals come from its rows, so it is saved with them.")
    header = STAMP | describe(estimator, model.seed) | {"estimator": kind, "classes": classes, "rows": rows}
    with atomic_path(path) as temporary, temporary.open("wb") as stream, ZipFile(stream, "w") as archive:
        if isinstance(model, ServedModel):
            _copy_served(model, archive, header | {"rows": False})
            return
        file = Writer(archive)
        with estimator._threads():
            if isinstance(model, CausalModel):
                file.finish(header | write_causal(file, model))
                return
            if not is_shard:
                model.complete_outside()
            file.finish(header | (write_model if rows else write_served)(file, model))


def read_file(path: StrPath) -> Estimator[Any]:
    with Path(path).open("rb") as stream:
        return _read_stream(stream, os.fstat(stream.fileno()).st_size, path)


def _read_stream(stream: BinaryIO, size: int, path: StrPath) -> Estimator[Any]:
    with blaming(f"{path} is not a leafbound model file, or is cut short"):
        archive = ZipFile(stream)
        require(HEADER in archive.namelist(), f"it holds no {HEADER}")
    with blaming(f"{path} is damaged"):
        file = Reader(archive, size)
    check_version(file.header, path)
    with blaming(f"{path} is damaged"):
        header = upgraded(file.header)
        estimator = restore(ESTIMATORS[header["estimator"]], header)
        with estimator._threads():
            if not isinstance(estimator, BaseForest):
                estimator._adopt(read_causal(file, header))
                return estimator
            if flag("rows", header["rows"]):
                model: Any = read_model(file, header, estimator._estimand, estimator._parts)
            else:
                stream.seek(0)
                model = read_served(file, header, estimator._estimand, stream.read(), _reopen)
        if isinstance(estimator, BaseClassifier):
            estimator._adopt(model, classes_=_read_classes(header["classes"], model))
        else:
            estimator._adopt(model, n_outputs_=model.outputs)
        return estimator


def _reopen(content: bytes) -> Any:
    return _read_stream(BytesIO(content), len(content), "The pickled model").model_


def _copy_served(model: ServedModel, archive: ZipFile, header: Record) -> None:
    """Its arrays as they are, under a header with the estimator's present parameters."""
    with ZipFile(BytesIO(model.content)) as source:
        for member in source.infolist():
            content = source.read(member)
            archive.writestr(member, json.dumps(json.loads(content) | header) if member.filename == HEADER else content)


def describe(estimator: Estimator[Any], seed: int | None) -> Record:
    """Its parameters and metadata. A generator, which cannot be saved, becomes `seed`."""
    check_n_jobs(estimator.n_jobs)
    parameters, metadata = estimator.get_params(deep=False), getattr(estimator, "metadata_", None)
    if isinstance(parameters["random_state"], np.random.Generator | np.random.RandomState):
        parameters["random_state"] = seed
    if not isinstance(metadata, dict | None):
        raise TypeError(f"metadata_ must be a dict, got a {type(metadata).__name__}.")
    try:
        json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"metadata_ must hold only text, finite numbers, lists and dicts: {error}.") from None
    return {"parameters": encode_values(parameters), "metadata": metadata}


def restore(kind: type[Restored], record: Record) -> Restored:
    """The inverse of `describe`."""
    estimator = kind(**decode_values(record["parameters"]))
    check_n_jobs(estimator.n_jobs)
    if record["metadata"] is not None:
        require(isinstance(record["metadata"], dict), "the metadata is not an object")
        estimator.metadata_ = record["metadata"]
    return estimator


def _read_classes(saved: Any, model: Model | ServedModel) -> np.ndarray:
    classes = decode_value(saved)
    require(
        isinstance(classes, np.ndarray) and classes.shape == (model.outputs,), "the classes do not match the outputs"
    )
    require(len(set(classes.tolist())) == len(classes), "a class is repeated")
    if isinstance(model, Model):
        y = model.sample.y
        require(((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all(), "a row is not of exactly one class")
    return classes
