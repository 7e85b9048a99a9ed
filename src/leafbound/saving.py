"""`save` and `load`: a file for an ordinary estimator, and a folder for a sharded one."""

from pathlib import Path
from typing import Any

from leafbound.archive.container import blaming
from leafbound.cluster import ShardedBoostedRegressor, ShardedCausalForest, ShardedForestRegressor
from leafbound.docstrings import documented
from leafbound.files.atomic import StrPath
from leafbound.storage.estimators import describe, read_file, restore, write_file
from leafbound.storage.folders import MANIFEST, read_folder, write_folder
from leafbound.theory.arguments import flag

_SHARDED = {"regressor": ShardedForestRegressor, "boosted": ShardedBoostedRegressor, "causal": ShardedCausalForest}


@documented
def save(model: Any, path: StrPath, *, rows: bool = True) -> None:
    """Write a fitted estimator to one file, or a sharded one to a folder, which every later release can open.

    It holds the training rows, the parameters, and `metadata_` if there is one. A generator in `random_state` becomes
    the seed that the fit used, and a pandas Series becomes a dict. A subclass of your own cannot be saved.

    Parameters
    ----------
    rows : bool, default True
        With False the file is for serving. It holds no training table, and gives only predictions, intervals, quantiles
        and `outside` for new rows. Causal and sharded models have no such form.

    Examples
    --------
    >>> leafbound.save(forest, "forest.leafbound")
    >>> Path("forest.leafbound").exists()
    True
    """
    if kind := next((name for name, known in _SHARDED.items() if isinstance(model, known)), None):
        if not rows:
            raise ValueError("A sharded model answers from its shards' rows, so it cannot be saved with rows=False.")
        fitted = model._model
        write_folder(
            path, fitted.folder, fitted.every_file, fitted.to_json() | describe(model, None) | {"estimator": kind}
        )
    else:
        write_file(model, path, flag("rows", rows))


@documented
def load(path: StrPath) -> Any:
    """The estimator that `save` wrote. Loading runs no code from the file.

    A file that is cut short, damaged, not a model, or in the format of a later release raises a ValueError.

    Parameters
    ----------
    path : str or path
        A model's file, or a sharded model's folder.

    Returns
    -------
    estimator
        Of the class that was saved, and fitted.

    Examples
    --------
    >>> leafbound.save(forest, "forest.leafbound")
    >>> leafbound.load("forest.leafbound").n_estimators
    20
    """
    if not Path(path).is_dir():
        return read_file(path)
    files, record = read_folder(path)
    with blaming(f"{Path(path) / MANIFEST} is damaged"):
        estimator: Any = restore(_SHARDED[record.get("estimator", "regressor")], record)
        estimator._adopt(estimator._model_kind.from_json(Path(path).resolve(), files, record))
    return estimator
