"""`save` and `load`: a file for an ordinary estimator, and a folder for a sharded one."""

from pathlib import Path
from typing import Any

from leafbound.cluster.regressor import ShardedForestRegressor
from leafbound.cluster.saving import load_sharded, save_sharded
from leafbound.files import models
from leafbound.files.atomic import StrPath


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator to one file, or a sharded one to a folder, which every later release can open.

    It holds the training rows, and the attribute `metadata_`, a dict of JSON values, if there is one. If writing
    fails, a model already at `path` stays whole.
    """
    (save_sharded if isinstance(model, ShardedForestRegressor) else models.save)(model, path)


def load(path: StrPath) -> Any:
    """The estimator that `save` wrote. Loading runs no code from the file, and damage raises a ValueError."""
    return load_sharded(path) if Path(path).is_dir() else models.load(path)
