"""The causal forest for tables that no one machine holds."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from leafbound.cluster.chunks import open_chunks
from leafbound.cluster.effects import Design, ShardedEffects, fit_effect_shards
from leafbound.cluster.estimator import ShardedEstimator
from leafbound.docstrings import documented
from leafbound.effects.answers import EffectPredictions, by_arm
from leafbound.effects.averages import Effects
from leafbound.estimands.effect import Effect
from leafbound.estimators.parameters import check_level
from leafbound.estimators.studies import check_target
from leafbound.files.atomic import StrPath
from leafbound.learners.tuning.settings import read_settings
from leafbound.runtime.arrays import Copied, Floats


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ShardedCausalForest(ShardedEstimator[ShardedEffects]):
    """A `CausalForest` for each random shard of a table. Effects and their averages pool over the shards.

    It takes arms or a dose, and no instrument. What is said of overlap and of linearity comes from the first shard.

    Attributes
    ----------
    n_shards_ : int
        The number of shards in use.
    arms_ : ndarray
        As in `CausalForest`.

    Examples
    --------
    >>> model = ShardedCausalForest(20, n_shards=2).fit(data, "y", "w")
    >>> print(f"{model.average_effect().estimate:.0f}")
    1
    """

    _model_kind = ShardedEffects
    arms_ = Copied()

    def fit(
        self,
        data: Any,
        target: str,
        treatment: str,
        *,
        control: Any = None,
        propensity: Any = None,
        features: list[str] | None = None,
        weights: str | None = None,
        groups: str | list[str] | None = None,
        workspace: StrPath | None = None,
    ) -> Self:
        """Shuffle the rows into shards, and fit each as a study of its own.

        Parameters
        ----------
        treatment : str
            The column of arms, or of doses.
        propensity : float, dict or str, optional
            The known chance of treatment: one for all rows, a dict by arm, or a column's name. By default it is fitted.

        Examples
        --------
        >>> ShardedCausalForest(20, n_shards=2).fit(data, "y", "w", propensity=0.5).n_shards_
        2
        """
        column = propensity if isinstance(propensity, str) else None
        roles, chunks = open_chunks(data, target, features, weights, groups, treatment, column)
        design = Design(len(roles.features) - 1 - bool(column), control, None if column else propensity)
        settings = read_settings(self.get_params(deep=False), design.features, Effect)
        return self._fit_shards(chunks, roles, workspace, partial(fit_effect_shards, settings=settings, design=design))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The estimated effect at each row's features.

        Returns
        -------
        ndarray of shape (queries,)
            Several arms add a second axis. With `return_std`, a pair of such arrays.

        Examples
        --------
        >>> shards.predict(table[:3]).shape
        (3,)
        """
        queries = self._queries(X)
        with self._threads():
            if not return_std:
                return _squeezed(self._model.predict(queries))
            errors = self._model.errors(queries)
        return _squeezed(errors.prediction), _squeezed(np.sqrt(errors.approximation + errors.sampling))

    def predict_interval(self, X: Any, level: float = 0.95, *, side: str = "both") -> Floats:
        """An interval for the mean effect at each row's features, which allows for bias and for thin overlap.

        Returns
        -------
        ndarray of shape (queries, 2)
            The lower and upper limits. Several arms add an axis after the first.

        Examples
        --------
        >>> shards.predict_interval(table[:3]).shape
        (3, 2)
        """
        check_level(level, side)
        queries = self._queries(X)
        with self._threads():
            return _squeezed(self._model.limits(self._model.errors(queries), level, side))

    def predict_table(self, X: Any, level: float = 0.95, side: str = "both") -> EffectPredictions:
        """The effect, its interval, `limited_by` and `outside`.

        Returns
        -------
        EffectPredictions
            One entry for each query.

        Examples
        --------
        >>> shards.predict_table(table[:3]).basis
        'estimated'
        """
        check_level(level, side)
        queries = self._queries(X)
        with self._threads():
            return self._model.tabulate(queries, level, side)

    def average_effect(self, over: str = "all", by: str | int | None = None, *, level: float = 0.95) -> Effects:
        """The doubly robust average effect, over the whole table.

        Parameters
        ----------
        by : str or int, optional
            A feature. Each level, or each fifth of a number, is a subgroup.

        Returns
        -------
        Effects
            One entry for each arm and subgroup.

        Examples
        --------
        >>> print(f"{shards.average_effect('treated').estimate:.0f}")
        1
        """
        check_level(level)
        with self._threads():
            check_target(first := self._model.first(), over)
            return self._model.average(first, over, by, level)

    def diagnose(self) -> Any:
        """The average effect, what limits the effects, what they assume, and what to do next.

        Returns
        -------
        EffectDiagnosis
            With several arms, a dict of them.

        Examples
        --------
        >>> shards.diagnose().basis
        'estimated'
        """
        with self._threads():
            return by_arm(self._model.arms, self._model.diagnose())

    def _adopt(self, model: ShardedEffects, **attributes: Any) -> None:
        super()._adopt(model, arms_=model.arms, **attributes)


def _squeezed(answers: Floats) -> Floats:
    return answers[:, 0] if answers.shape[1] == 1 else answers
