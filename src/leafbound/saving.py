"""`save` and `load`: a file for an ordinary estimator, and a folder for a sharded one."""

from pathlib import Path
from typing import Any

from leafbound.archive.container import blaming
from leafbound.cluster.model import ShardedModel
from leafbound.cluster.regressor import ShardedForestRegressor
from leafbound.files.atomic import StrPath
from leafbound.storage.estimators import describe, read_file, restore, write_file
from leafbound.storage.folders import MANIFEST, read_folder, write_folder
from leafbound.theory.arguments import flag


def save(model: Any, path: StrPath, *, rows: bool = True) -> None:
    """Write a fitted estimator to one file, or a sharded one to a folder, which every later release can open.

    It holds the training rows, and the attribute `metadata_`, a dict of JSON values, if there is one. If writing
    fails, a model already at `path` stays whole.

    With `rows=False` the file is for serving. It holds no training table, and gives only predictions, intervals,
    quantiles and `outside` for new rows.
    """
    if isinstance(model, ShardedForestRegressor):
        if not rows:
            raise ValueError("A sharded model answers from its shards' rows, so it cannot be saved with rows=False.")
        fitted = model._model
        write_folder(path, fitted.folder, fitted.every_file, fitted.to_json() | describe(model, None))
    else:
        write_file(model, path, flag("rows", rows))


def load(path: StrPath) -> Any:
    """The estimator that `save` wrote. Loading runs no code from the file.

    A file that is cut short, damaged, not a model, or in the format of a later release raises a ValueError.
    """
    if not Path(path).is_dir():
        return read_file(path)
    files, record = read_folder(path)
    with blaming(f"{Path(path) / MANIFEST} is damaged"):
        estimator = restore(ShardedForestRegressor, record)
        estimator._adopt(ShardedModel.from_json(Path(path).resolve(), files, record))
    return estimator
