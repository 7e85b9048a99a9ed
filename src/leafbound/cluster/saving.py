"""A sharded estimator to and from its folder. Neither direction needs Dask."""

from pathlib import Path

import numpy as np

from leafbound.cluster.model import ShardedModel
from leafbound.cluster.regressor import ShardedForestRegressor
from leafbound.features.schema import Schema
from leafbound.files.archive import require
from leafbound.files.atomic import StrPath
from leafbound.files.models import blaming
from leafbound.files.saved_values import decode_value, encode_value
from leafbound.files.shards import MANIFEST, read_folder, write_folder
from leafbound.theory.arguments import at_least, positive, whole
from leafbound.theory.statements import Noise

_PLAIN_FIELDS = ("weight_scales", "rows", "units", "partition", "occupancy", "oob_mse", "typical_lean")


def save_sharded(estimator: ShardedForestRegressor, path: StrPath) -> None:
    """Write the model to a folder. If writing fails, a model already there stays whole."""
    model, parameters = estimator._model, estimator.get_params(deep=False)
    if isinstance(parameters["random_state"], np.random.Generator | np.random.RandomState):
        parameters["random_state"] = None
    record = {name: getattr(model, name) for name in _PLAIN_FIELDS} | {
        "schema": model.schema.to_json(),
        "noise": encode_value(model.noise),
        "parameters": {name: encode_value(value) for name, value in parameters.items()},
        "metadata": getattr(estimator, "metadata_", None),
    }
    write_folder(path, model.folder, model.files, record)


def load_sharded(path: StrPath) -> ShardedForestRegressor:
    """The estimator that `save_sharded` wrote. Its shards stay in the folder, and are read for each answer."""
    files, record = read_folder(path)
    with blaming(f"{Path(path) / MANIFEST} is damaged"):
        noise = decode_value(record["noise"])
        require(isinstance(noise, Noise | None), "the noise is not a statement")
        require(len(record["weight_scales"]) == len(files), "the weights do not match the shards")
        model = ShardedModel(
            folder=Path(path).resolve(),
            files=files,
            weight_scales=[positive("a weight", scale) for scale in record["weight_scales"]],
            schema=Schema.from_json(record["schema"]),
            noise=noise,
            rows=whole("rows", record["rows"]),
            units=whole("units", record["units"], smallest=2),
            partition=record["partition"],
            occupancy=whole("occupancy", record["occupancy"]),
            oob_mse=at_least("oob_mse", record["oob_mse"], 0),
            typical_lean=at_least("typical_lean", record["typical_lean"], 0),
        )
        estimator = ShardedForestRegressor(**{name: decode_value(v) for name, v in record["parameters"].items()})
        if record["metadata"] is not None:
            estimator.metadata_ = dict(record["metadata"])
    estimator._adopt(model)
    return estimator
