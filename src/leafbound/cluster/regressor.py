"""The estimator for tables that no one machine holds."""

import os
import shutil
import weakref
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NoReturn, Self

import narwhals as nw
import numpy as np

from leafbound.cluster.chunks import open_chunks
from leafbound.cluster.clients import import_extra
from leafbound.cluster.fitting import fit_shards
from leafbound.cluster.model import ShardedModel
from leafbound.estimators.estimator import Estimator
from leafbound.estimators.parameters import PartitionParameters, check_level, read_request
from leafbound.files.atomic import StrPath
from leafbound.learners.tuning.settings import check_n_jobs
from leafbound.results.localization import Localization
from leafbound.results.predictions import Predictions
from leafbound.runtime.arrays import Floats
from leafbound.theory.arguments import whole
from leafbound.theory.statements import Noise
from leafbound.trees.sample import Queries


class _ShardFolder:
    """Holds a fit's shards for as long as its estimator lives in the process that fitted it."""

    def __init__(self, workspace: StrPath | None) -> None:
        # Arrow skips names that start with a dot, so a workspace may lie inside the table's folder.
        self.path = Path(mkdtemp(prefix=".leafbound-", dir=workspace)).resolve()
        self.remove = weakref.finalize(self, self._remove, self.path, os.getpid())

    @staticmethod
    def _remove(path: Path, owner: int) -> None:
        if os.getpid() == owner:  # A forked child inherits the finalizer, while its parent still needs the shards.
            shutil.rmtree(path, ignore_errors=True)

    def __reduce__(self) -> NoReturn:
        raise TypeError("This model's shards are temporary files, which a copy would lose. Use leafbound.save.")


@dataclass(eq=False, repr=False, kw_only=True)
class ShardedForestRegressor(PartitionParameters, Estimator[ShardedModel]):
    """Honest forests on disjoint random shards of a table, which answer as one forest.

    The other parameters are those of `HonestForestRegressor`.

    Parameters
    ----------
    n_estimators : int, default 200
        The number of trees in each shard.
    n_shards : int or "auto", default "auto"
        Fewer are more accurate, and each must fit in a worker's memory with its trees. "auto" gives a shard
        about 250,000 rows, or 5,000,000 cells if that is less.
    min_samples_leaf : int or "auto", default "auto"
        The fewest estimation rows in a leaf of any one shard. "auto" allows for the averaging over shards.
    n_jobs : int, optional
        Threads for answering without a cluster.
    """

    n_shards: int | str = "auto"
    noise: Noise | None = None

    def fit(
        self,
        data: Any,
        target: str,
        *,
        features: list[str] | None = None,
        weights: str | None = None,
        groups: str | list[str] | None = None,
        workspace: StrPath | None = None,
    ) -> Self:
        """Shuffle the rows into shards, and grow each shard's trees. The table is read twice and never gathered.

        The work runs under `on_cluster`, or else on Dask's default client, or else here, one part at a time.

        Parameters
        ----------
        data : Dask DataFrame, or the path of a Parquet file or folder
        target, weights : column names
        features : list of column names, optional
            By default, every column that has no other role.
        groups : column name or list of them, optional
            Rows that agree in these columns are one unit, and go to one shard.
        workspace : path, optional
            A folder that this process and every worker see under the same name, with room for the table and
            the model. By default the temporary folder, which serves on one machine. The shards stay there
            until the estimator is gone: `leafbound.save` keeps them.
        """
        import_extra("distributed")
        check_n_jobs(self.n_jobs)
        shards = None if self.n_shards == "auto" else whole("n_shards", self.n_shards)
        if workspace is not None and not Path(workspace).is_dir():
            raise ValueError(f"The workspace {workspace} is not a folder. Create it first.")
        roles, chunks = open_chunks(data, target, features, weights, groups)
        parameters = self.get_params(deep=False) | {"n_jobs": None, "verbose": False}
        del parameters["n_shards"]
        folder = _ShardFolder(workspace)
        try:
            self._adopt(fit_shards(chunks, roles, parameters, shards, folder.path))
        except BaseException:
            folder.remove()
            raise
        self._workspace = folder
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The estimate of E[Y | x]. With `return_std`, also its root mean square error, bias included."""
        queries = self._queries(X)
        with self._threads():
            if not return_std:
                return self.model_.predict(queries)
            errors = self.model_.errors(queries)
        return errors.prediction, np.sqrt(errors.approximation + errors.sampling)

    def predict_interval(self, X: Any, level: float = 0.95, *, side: str = "both", of: str = "mean") -> Floats:
        """An interval for E[Y | x] that allows for bias or, with `of="response"`, for a new Y: (queries, 2)."""
        check_level(level, side, of)
        if of == "response":
            table = self.predict_table(X, level, side)
            return np.column_stack([table.response_lower, table.response_upper])
        queries = self._queries(X)
        with self._threads():
            return self.model_.formula.limits(self.model_.errors(queries), level, side)

    def predict_table(
        self, X: Any, level: float = 0.95, side: str = "both", quantiles: Any = (), exceed: Any = ()
    ) -> Predictions:
        """The prediction, both intervals, `limited_by` and `outside`, from one reading of each shard.

        Each level in `quantiles`, and each threshold in `exceed`, adds a column.
        """
        request, queries = read_request(level, side, quantiles, exceed), self._queries(X)
        with self._threads():
            return self.model_.tabulate(queries, request)

    def localize(self, X: Any) -> Localization:
        """Each prediction's bias, variance, leaves and likeness to the training data."""
        queries = self._queries(X)
        with self._threads():
            return self.model_.localize(queries)

    def _adopt(self, model: ShardedModel, **attributes: Any) -> None:
        fitted = {"partition_": model.partition, "min_samples_leaf_": model.occupancy, "oob_mse_": model.oob_mse}
        super()._adopt(model, n_shards_=len(model.files), **fitted, **attributes)

    def _queries(self, X: Any) -> Queries:
        if nw.dependencies.is_dask_dataframe(X):
            raise TypeError("Queries must be in memory. Pass X.compute(), or one of its partitions at a time.")
        return Queries(self._model.schema.encode(X))
