"""The plain honest forest."""

from dataclasses import dataclass

from sklearn.utils import Tags

from leafbound.estimators.certifiable import CertifiableForest
from leafbound.estimators.regression import BaseRegressor
from leafbound.theory.statements import Noise


@dataclass(eq=False, repr=False, kw_only=True)
class HonestForestRegressor(BaseRegressor, CertifiableForest):
    """A forest whose prediction is a weighted mean of responses that did not choose its splits.

    Parameters
    ----------
    n_estimators : int, default 200
        The number of trees.
    min_samples_leaf : int or "auto", default "auto"
        The fewest estimation rows in any leaf. "auto" minimises the certified risk if there are statements,
        and out-of-bag error if not.
    max_samples : float, optional
        The share of its structure rows, and of its estimation rows, that a tree draws without replacement.
        By default 0.6 for CART, or 0.85 when leaves hold one or two rows, and 1 for the other partitions.
    max_features : int, float, "sqrt", "log2" or None, default 1.0
        How many features each CART node tries, as in scikit-learn.
    warm_start : bool, default False
        Whether `fit` on the same data keeps the trees it has, and adds more up to `n_estimators`.
    n_jobs : int, optional
        Threads; all cores by default. Results never depend on it.
    random_state : int, Generator or RandomState, optional
    verbose : bool, default False
        Whether to show progress bars.
    partition : "auto", "cart", "median", "mondrian", "grid", Grid or Mondrian, default "auto"
        How cells are cut. "auto" is CART or, with statements, whichever of the others certifies the least risk.
    max_diameter : float, optional
        Cells are cut until they are this small. Where `min_samples_leaf` forbids that it wins, with a warning.
    smoothness : Holder, optional
        How fast E[Y | x] can change. With `noise`, it makes every figure about E[Y | x] certified.
    domain : (lower, upper) or dict, optional
        The box in which the features lie. By default the training box, widened to hold each query.
    noise : Noise, optional
        How far a response can stray from its mean.
    """

    noise: Noise | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
