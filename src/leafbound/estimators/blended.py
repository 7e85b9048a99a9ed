"""The regressors that remove the plain forest's bias."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, cast

from sklearn.exceptions import DataConversionWarning

from leafbound.estimators.parameters import ForestParameters
from leafbound.estimators.regression import BaseRegressor
from leafbound.features.schema import Schema
from leafbound.inference.blend import BlendedModel
from leafbound.inference.model import Model
from leafbound.runtime.arrays import Floats
from leafbound.trees.grower import Grower
from leafbound.tuning.blending import improve
from leafbound.tuning.fitting import fit_forest
from leafbound.tuning.settings import Settings


@dataclass(eq=False, repr=False, kw_only=True)
class _BlendedRegressor(ForestParameters, BaseRegressor):
    # Accepted so that a certified forest's parameters get a reason when tried here, not a TypeError.
    smoothness: None = None
    noise: None = None
    _boosts: ClassVar[bool]

    @property
    def blend_(self) -> dict[str, float]:
        """Each part's share of the prediction."""
        shares = cast(BlendedModel, self._model).shares
        return dict(zip(("plain", "local_linear", "boosted"), shares.tolist(), strict=True))

    def _read_response(self, y: Any, rows: int) -> tuple[Floats, dict[str, Any]]:
        response, learned = super()._read_response(y, rows)
        if response.shape[1] > 1:
            raise ValueError(
                f"y has {response.shape[1]} columns, and {type(self).__name__} fits one. "
                "Fit one model for each column, or use HonestForestRegressor."
            )
        if getattr(y, "ndim", 1) == 2:
            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3)
        return response, learned

    def _fit_model(self, schema: Schema, grower: Grower, settings: Settings) -> Model:
        if self.smoothness is not None or self.noise is not None:
            raise ValueError(
                f"{type(self).__name__} cannot certify, because it tunes itself on the responses that it averages. "
                "Give smoothness and noise to HonestForestRegressor, or leave them out."
            )
        return improve(fit_forest(schema, grower, settings), grower, self._boosts)


class LocalLinearForestRegressor(_BlendedRegressor):
    """A ridge regression under a forest's weights, blended with the plain forest by out-of-bag error.

    It suits a smooth response. It chooses its own leaf size, ridge and features. The parameters are those
    of `HonestForestRegressor`, and `min_samples_leaf`, `max_samples` and `warm_start` apply to the plain part.
    """

    _boosts = False


class BoostedForestRegressor(_BlendedRegressor):
    """Boosted honest trees, blended with the plain and local linear forests by out-of-bag error.

    It is the most accurate of the three, and the slowest. It chooses the number and size of its own trees.
    The parameters are those of `HonestForestRegressor`, and `min_samples_leaf`, `max_samples` and
    `warm_start` apply to the plain part.
    """

    _boosts = True
