"""Saving and loading fitted estimators. docs/model-files.md gives the format.

Every later release must open what this one writes. So a name in the file never changes its meaning: what is
new gets a new name and a higher `VERSION`, and the reader goes on accepting the lower ones.
"""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from leafbound import __version__
from leafbound.estimators.base import BaseForest
from leafbound.estimators.blended import BoostedForestRegressor, LocalLinearForestRegressor
from leafbound.estimators.classifier import HonestForestClassifier
from leafbound.estimators.plain import HonestForestRegressor
from leafbound.files.archive import HEADER, Reader, Writer, require
from leafbound.files.atomic import StrPath, atomic_path
from leafbound.files.saved_fit import read_model, write_model
from leafbound.files.saved_values import decode_value, encode_value
from leafbound.inference.blend import BlendedModel
from leafbound.inference.model import Model
from leafbound.runtime.threads import using_threads
from leafbound.tuning.settings import check_n_jobs

VERSION = 1
ESTIMATORS: dict[str, type[BaseForest]] = {
    "regressor": HonestForestRegressor,
    "classifier": HonestForestClassifier,
    "local_linear": LocalLinearForestRegressor,
    "boosted": BoostedForestRegressor,
}
# What zipfile and json raise on bad bytes, and what a header of the wrong shape raises when it is read.
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def save(model: BaseForest, path: StrPath) -> None:
    """Write a fitted estimator to one file, which every later release can open.

    The file holds the training rows. If writing fails, a file already at `path` stays whole.

    Parameters
    ----------
    model : a fitted leafbound estimator
        If it has an attribute `metadata_`, a dict of JSON values, that is saved too.
    path : str or path
    """
    kind = next((name for name, estimator in ESTIMATORS.items() if type(model) is estimator), None)
    if kind is None:
        raise TypeError(f"save(model, path) takes one of leafbound's own estimators, got a {type(model).__name__}.")
    fitted = model._model
    header = {
        "version": VERSION,
        "written_by": __version__,
        "estimator": kind,
        "parameters": _parameters(model),
        "classes": encode_value(getattr(model, "classes_", None)),
        "metadata": _metadata(model),
    }
    with atomic_path(path) as temporary, temporary.open("wb") as stream, ZipFile(stream, "w") as archive:
        file = Writer(archive)
        file.finish(header | write_model(file, fitted))


def load(path: StrPath) -> Any:
    """The estimator that `save` wrote. Loading runs no code from the file.

    Raises
    ------
    ValueError
        If the file is cut short, damaged, not a model, or in the format of a later release.
    """
    with Path(path).open("rb") as stream:
        with blaming(f"{path} is not a leafbound model file, or is cut short"):
            archive = ZipFile(stream)
            require(HEADER in archive.namelist(), f"it holds no {HEADER}")
        with blaming(f"{path} is damaged"):
            file = Reader(archive, os.fstat(stream.fileno()).st_size)
            version = file.header["version"]
            require(type(version) is int and version >= 1, "it has no format version")
        if version > VERSION:
            raise ValueError(
                f"{path} is in model format {version}, and leafbound {__version__} reads formats up to {VERSION}. "
                "Upgrade leafbound."
            )
        with blaming(f"{path} is damaged"):
            return _read_estimator(file)


def _parameters(model: BaseForest) -> dict[str, Any]:
    check_n_jobs(model.n_jobs)
    parameters = model.get_params(deep=False)
    if isinstance(parameters["random_state"], np.random.Generator | np.random.RandomState):
        parameters["random_state"] = model.model_.seed
    return {name: encode_value(value) for name, value in parameters.items()}


def _metadata(model: BaseForest) -> dict[str, Any] | None:
    metadata = getattr(model, "metadata_", None)
    if not isinstance(metadata, dict | None):
        raise TypeError(f"metadata_ must be a dict, got a {type(metadata).__name__}.")
    try:
        json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"metadata_ must hold only text, finite numbers, lists and dicts: {error}.") from None
    return metadata


def _read_estimator(file: Reader) -> BaseForest:
    header = file.header
    parameters = {name: decode_value(value) for name, value in header["parameters"].items()}
    estimator = ESTIMATORS[header["estimator"]](**parameters)
    check_n_jobs(estimator.n_jobs)
    with using_threads(estimator.n_jobs):
        model = read_model(file)
        blends = isinstance(estimator, BoostedForestRegressor | LocalLinearForestRegressor)
        require(blends == isinstance(model, BlendedModel), "the model is not of the estimator's kind")
        if isinstance(estimator, HonestForestClassifier):
            learned: dict[str, Any] = {"classes_": _read_classes(header["classes"], model)}
        else:
            learned = {"n_outputs_": model.sample.y.shape[1]}
        if header["metadata"] is not None:
            require(isinstance(header["metadata"], dict), "the metadata is not an object")
            learned["metadata_"] = header["metadata"]
        estimator._adopt(model, learned)
    return estimator


def _read_classes(saved: Any, model: Model) -> np.ndarray:
    classes, y = decode_value(saved), model.sample.y
    require(isinstance(classes, np.ndarray) and classes.shape == y.shape[1:], "the classes do not match the outputs")
    require(len(set(classes.tolist())) == len(classes), "a class is repeated")
    require(((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all(), "a row is not of exactly one class")
    return classes


@contextmanager
def blaming(verdict: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE + _MISSHAPEN as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error).rstrip(".")
        printable = "".join(filter(str.isprintable, cause[:300]))
        raise ValueError(f"{verdict} ({printable}). Copy it again from its source, or fit again.") from error
