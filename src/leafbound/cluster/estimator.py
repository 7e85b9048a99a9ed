"""What the estimators share whose tables no one machine holds."""

import os
import shutil
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, ClassVar, NoReturn, Self

import narwhals as nw

from leafbound.cluster.chunks import Chunk
from leafbound.cluster.dealing import dealt
from leafbound.estimators.estimator import Estimator, FittedModel
from leafbound.files.atomic import StrPath
from leafbound.files.roles import Roles
from leafbound.learners.tuning.settings import check_n_jobs, read_seed
from leafbound.theory.arguments import whole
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
class ShardedEstimator(Estimator[FittedModel]):
    n_shards: int | str = "auto"
    _model_kind: ClassVar[Any]  # It has `to_json` and `from_json`.

    def _fit_shards(
        self, chunks: list[Chunk], roles: Roles, workspace: StrPath | None, fit: Callable[..., FittedModel]
    ) -> Self:
        """`fit` takes the deal, each shard's rows, and the `parameters` of one shard's estimator."""
        check_n_jobs(self.n_jobs)
        shards = None if self.n_shards == "auto" else whole("n_shards", self.n_shards)
        if workspace is not None and not Path(workspace).is_dir():
            raise ValueError(f"The workspace {workspace} is not a folder. Create it first.")
        parameters = self.get_params(deep=False) | {"n_jobs": None, "verbose": False}
        del parameters["n_shards"]
        seed, folder = read_seed(self.random_state), _ShardFolder(workspace)
        try:
            with dealt(chunks, roles, shards, seed, folder.path) as (deal, rows):
                self._adopt(fit(deal, rows, parameters=parameters))
        except BaseException:
            folder.remove()
            raise
        self._workspace = folder
        return self

    def _adopt(self, model: FittedModel, **attributes: Any) -> None:
        super()._adopt(model, n_shards_=len(model.files), **attributes)

    def _queries(self, X: Any) -> Queries:
        if nw.dependencies.is_dask_dataframe(X):
            raise TypeError("Queries must be in memory. Pass X.compute(), or one of its partitions at a time.")
        return Queries(self._model.schema.encode(X))
