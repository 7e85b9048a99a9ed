"""What an estimator is, whether its rows are in memory or in shards: parameters, and one fitted model."""

from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from leafbound.estimators.parameters import ForestParameters
from leafbound.runtime.arrays import Copied
from leafbound.runtime.threads import using_threads

FittedModel = TypeVar("FittedModel", bound=Any)  # It has a `schema` and a `basis`.


class Estimator(ForestParameters, BaseEstimator, Generic[FittedModel]):
    metadata_: dict[str, Any]  # the user's own, if any, which a model file keeps
    feature_names_in_ = Copied()

    def _adopt(self, model: FittedModel, **attributes: Any) -> None:
        """Become fitted. Nothing changes before this, so a fit that fails leaves the earlier one whole."""
        self.__dict__.update(attributes, basis_=model.basis, n_features_in_=len(model.schema.features))
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        self.model_ = model

    @property
    def _model(self) -> FittedModel:
        if "model_" not in vars(self):  # This error is an AttributeError too, as a property's must be.
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _threads(self) -> using_threads:
        return using_threads(self.n_jobs, self.verbose)
