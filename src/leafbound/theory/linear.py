"""The smallest risk that any linear estimator can certify: the yardstick for a forest's certificate."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leafbound.docstrings import documented
from leafbound.theory.arguments import at_least


@documented
def best_linear_risk(rho: ArrayLike, noise_variance: float) -> NDArray[np.float64]:
    """The least (Σ|wᵢ|ρᵢ)² + σ²Σwᵢ² over all weights that sum to 1.

    The problem is convex, and its first-order conditions give wᵢ ∝ max(h − ρᵢ, 0) with
    Σρᵢ·max(h − ρᵢ, 0) = σ². If the k rows with ρᵢ < h have mean μ and V = Σ(ρᵢ − μ)², the risk is
    σ²/k + μ²σ²/(σ² + V).

    Parameters
    ----------
    rho : array of shape (n,) or (queries, n)
        ρᵢ, the most by which f(Xᵢ) can differ from f(x).

    Returns
    -------
    ndarray
        One risk for each query. A forest's certified risk can approach it, and never pass it.

    Examples
    --------
    >>> print(rates.best_linear_risk([0, 0, 0, 0], noise_variance=1))
    0.25
    """
    variance = at_least("noise_variance", noise_variance, 0)
    rho = np.asarray(rho, dtype=np.float64)
    if rho.ndim == 0 or rho.shape[-1] == 0 or not (np.isfinite(rho) & (rho >= 0)).all():
        raise ValueError("rho must hold a finite number of at least 0 for each of one or more rows.")
    if variance == 0:
        return rho.min(axis=-1) ** 2
    rho = np.sort(rho, axis=-1)
    # Σρᵢ·max(h − ρᵢ, 0) at h = each ρ in turn, built from its increments so that nothing cancels.
    steps = np.diff(rho, axis=-1, prepend=rho[..., :1])
    weighted = np.cumsum(steps * (np.cumsum(rho, axis=-1) - rho), axis=-1) < variance
    k = weighted.sum(axis=-1)
    mean = rho.mean(axis=-1, where=weighted)
    scatter = k * rho.var(axis=-1, where=weighted)
    return variance / k + mean**2 * (variance / (variance + scatter))
