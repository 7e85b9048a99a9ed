"""The parameters that every estimator takes. A dataclass writes the constructor, and a subclass adds its own."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(eq=False, repr=False)
class ForestParameters:
    n_estimators: int = 200
    _: KW_ONLY
    min_samples_leaf: int | str = "auto"
    max_samples: float | None = None
    max_features: int | float | str | None = 1.0
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False
