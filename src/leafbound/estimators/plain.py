"""The plain honest forest."""

from typing import Any

from sklearn.utils import Tags

from leafbound.estimators.regression import BaseRegressor


class HonestForestRegressor(BaseRegressor):
    """A forest whose prediction is a weighted mean of responses that did not choose its splits.

    Parameters
    ----------
    n_estimators : int, default 200
        The number of trees.
    min_samples_leaf : int or "auto", default "auto"
        The fewest estimation rows in any leaf. "auto" chooses it from out-of-bag error.
    max_samples : float, optional
        The share of its structure rows, and of its estimation rows, that a tree draws without replacement.
        By default 0.6, or 0.85 when leaves hold one or two rows.
    max_features : int, float, "sqrt", "log2" or None, default 1.0
        How many features each node tries, as in scikit-learn.
    warm_start : bool, default False
        Whether `fit` on the same data keeps the trees it has, and adds more up to `n_estimators`.
    n_jobs : int, optional
        Threads; all cores by default. Results never depend on it.
    random_state : int, Generator or RandomState, optional
    verbose : bool, default False
        Whether to show progress bars.
    """

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        min_samples_leaf: int | str = "auto",
        max_samples: float | None = None,
        max_features: int | float | str | None = 1.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_samples = max_samples
        self.max_features = max_features
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
