"""The regressors for tables that no one machine holds."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from leafbound.cluster.chunks import open_chunks
from leafbound.cluster.diagnosis import diagnose_shards
from leafbound.cluster.estimator import ShardedEstimator
from leafbound.cluster.fitting import fit_boosted_shards, fit_shards
from leafbound.cluster.model import ShardedModel
from leafbound.docstrings import documented
from leafbound.estimands.mean import Mean
from leafbound.estimators.parameters import PartitionParameters, check_level, read_request
from leafbound.files.atomic import StrPath
from leafbound.learners.tuning.settings import read_settings
from leafbound.results.diagnosis import Diagnosis
from leafbound.results.localization import Localization
from leafbound.results.predictions import Predictions
from leafbound.runtime.arrays import Floats
from leafbound.theory.statements import Noise


@documented
class _ShardedRegressor(ShardedEstimator[ShardedModel]):
    _model_kind = ShardedModel
    _fit: ClassVar[Any]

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
        """Shuffle the rows into shards, and fit each. The table is read twice and never gathered.

        The work runs under `on_cluster`, or else on Dask's default client, or else here, one part at a time.

        Examples
        --------
        >>> ShardedForestRegressor(20, n_shards=2).fit(data, "y", features=["a"]).n_shards_
        2
        """
        roles, chunks = open_chunks(data, target, features, weights, groups)
        settings = read_settings(self.get_params(deep=False), len(roles.features), Mean)
        if settings.smoothness:
            settings.smoothness.resolve(roles.features)  # Refuses a wrong name before the table is read.
        return self._fit_shards(chunks, roles, workspace, partial(self._fit, settings=settings))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The estimate of E[Y | x], for queries that are in memory.

        Returns
        -------
        ndarray of shape (queries,)
            With `return_std`, a pair of such arrays.

        Examples
        --------
        >>> sharded.predict(table[:3]).shape
        (3,)
        """
        queries = self._queries(X)
        with self._threads():
            if not return_std:
                return self._model.predict(queries)
            errors = self.model_.errors(queries)
        return errors.prediction, np.sqrt(errors.approximation + errors.sampling)

    def predict_interval(self, X: Any, level: float = 0.95, *, side: str = "both", of: str = "mean") -> Floats:
        """An interval for E[Y | x], or for one new response.

        Returns
        -------
        ndarray of shape (queries, 2)
            The lower and upper limits.

        Examples
        --------
        >>> sharded.predict_interval(table[:3]).shape
        (3, 2)
        """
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

        Returns
        -------
        Predictions
            With a column for each of `quantiles` and `exceed`.

        Examples
        --------
        >>> sharded.predict_table(table[:3]).basis
        'estimated'
        """
        request, queries = read_request(level, side, quantiles, exceed), self._queries(X)
        with self._threads():
            return self.model_.tabulate(queries, request)

    def localize(self, X: Any) -> Localization:
        """Each prediction's bias, variance, leaves and likeness to the training data.

        Returns
        -------
        Localization
            One entry for each query.

        Examples
        --------
        >>> sharded.localize(table[:1].assign(a=9)).outside
        array([ True])
        """
        queries = self._queries(X)
        with self._threads():
            return self.model_.localize(queries)

    def diagnose(self) -> Diagnosis:
        """What limits this fit, and what to do next. It is estimated, from the first shard and the others' answers.

        Returns
        -------
        Diagnosis
            It prints as a verdict and advice.

        Examples
        --------
        >>> sharded.diagnose().oob_score > 0.5
        True
        """
        with self._threads():
            return diagnose_shards(self._model)

    def _adopt(self, model: ShardedModel, **attributes: Any) -> None:
        fitted = {"partition_": model.partition, "min_samples_leaf_": model.occupancy, "oob_mse_": model.oob_mse}
        super()._adopt(model, **fitted, **attributes)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ShardedForestRegressor(PartitionParameters, _ShardedRegressor):
    """Honest forests on disjoint random shards of a table, which answer as one forest.

    `n_estimators` and `min_samples_leaf` are each shard's. "auto" allows for the averaging over shards.

    Attributes
    ----------
    n_shards_ : int
        The number of shards in use.
    oob_mse_ : float
        The out-of-bag squared error, on up to 4,096 random rows.
    partition_, min_samples_leaf_
        The values that every shard uses.

    Examples
    --------
    >>> model = ShardedForestRegressor(20, n_shards=2).fit(data, "y")
    >>> model.predict(table[:3]).shape
    (3,)
    """

    noise: Noise | None = None
    _fit = staticmethod(fit_shards)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ShardedBoostedRegressor(_ShardedRegressor):
    """A `BoostedForestRegressor` for each random shard of a table. The prediction is their mean.

    Attributes
    ----------
    n_shards_ : int
        The number of shards in use.
    oob_mse_ : float
        The out-of-bag squared error, on up to 4,096 random rows.

    Examples
    --------
    >>> model = ShardedBoostedRegressor(20, n_shards=2).fit(data, "y")
    >>> model.predict(table[:3]).shape
    (3,)
    """

    link: str = "auto"
    _fit = staticmethod(fit_boosted_shards)
