"""What the plain regressor and the classifier share: partitions, statements, and the questions about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leafbound.estimators.base import BaseForest, check_level
from leafbound.estimators.parameters import ForestParameters
from leafbound.inference.certified import CertifiedModel
from leafbound.inference.refutation import StatementCheck
from leafbound.inference.sensitivity import Breakdown, Sensitivity, breakdown, sensitivity
from leafbound.theory.arguments import at_least, finite
from leafbound.theory.statements import Holder
from leafbound.trees.partitions import Grid, Mondrian


@dataclass(eq=False, repr=False, kw_only=True)
class CertifiableForest(ForestParameters, BaseForest):
    partition: str | Grid | Mondrian = "auto"
    max_diameter: float | None = None
    smoothness: Holder | None = None
    domain: Any = None

    def sensitivity(
        self, X: Any = None, multiples: Sequence[float] = (0.5, 1, 2, 4), level: float = 0.95
    ) -> Sensitivity:
        """The certified interval for each query, were L each of these multiples of the stated one."""
        check_level(level)
        factors = np.array([at_least("multiples", value, 0) for value in np.ravel(multiples).tolist()])
        if not len(factors):
            raise ValueError("multiples is empty. Give one or more factors on L, such as (1, 2, 4).")
        with self._threads():
            return sensitivity(self._certified, self._queries(X), factors, level, self._single_output)

    def breakdown(
        self, X: Any = None, *, above: float | None = None, below: float | None = None, level: float = 0.95
    ) -> Breakdown:
        """The largest L at which the claim that E[Y | x] is `above`, or `below`, a value is still certified."""
        check_level(level)
        if (above is None) == (below is None):
            raise ValueError("State one claim: either above= or below= a value.")
        value, sign = (finite("above", above), 1) if below is None else (finite("below", below), -1)
        with self._threads():
            return breakdown(self._certified, self._queries(X), value, sign, level, self._single_output)

    @property
    def partition_(self) -> str:
        """The partition in use: "cart", "median", "mondrian" or "grid"."""
        return self._model.plan.partition

    @property
    def statement_check_(self) -> StatementCheck | None:
        """Whether the data refute the statements, and their lower limits on L and σ. None unless certified."""
        return self._model.check if isinstance(self._model, CertifiedModel) else None

    @property
    def _certified(self) -> CertifiedModel:
        if not isinstance(self._model, CertifiedModel):
            raise ValueError(
                "This question is about the stated L, and this fit has none. Fit with smoothness=Holder(L) "
                "and, for a regressor, noise=Noise(max_sd)."
            )
        return self._model
