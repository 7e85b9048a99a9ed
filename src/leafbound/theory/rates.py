"""The risk bound of an honest forest from its leaves' diameter and occupancy, and the rates that follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from leafbound.display import Sentence
from leafbound.docstrings import documented
from leafbound.theory.arguments import at_least, holder_order, positive, whole
from leafbound.theory.per_feature import plain


@documented
@dataclass(frozen=True)
class RiskBound(Sentence):
    """A bound on the excess risk E[(f̂(x) − f(x))²], as squared bias plus variance.

    Attributes
    ----------
    approximation, sampling
        The two terms, in squared units of y.

    Examples
    --------
    >>> print(rates.risk_bound(2, 1, 0.5, 3, 16))
    risk ≤ 1.1875 (approximation 1 + sampling 0.1875)
    """

    approximation: float
    sampling: float

    @property
    def total(self) -> float:
        """The sum of the two terms."""
        return self.approximation + self.sampling

    @property
    def limited_by(self) -> str:
        """The larger term: "approximation", "sampling", or "both" at a tie."""
        return _larger_term(self.approximation, self.sampling)

    def __str__(self) -> str:
        return f"risk ≤ {self.total:g} (approximation {self.approximation:g} + sampling {self.sampling:g})"


@documented
def risk_bound(L: float, beta: float, diameter: float, noise_variance: float, occupancy: float) -> RiskBound:
    """L²δ^(2β) + σ²/m, for leaves of diameter at most δ that hold at least m estimation rows.

    Parameters
    ----------
    diameter : float
        δ, the largest diameter of a leaf.

    Returns
    -------
    RiskBound
        The two terms, their `total`, and the larger as `limited_by`.

    Examples
    --------
    >>> rates.risk_bound(L=2, beta=1, diameter=0.5, noise_variance=3, occupancy=16).total
    1.1875
    """
    moment = at_least("diameter", diameter, 0) ** (2 * holder_order("beta", beta))
    return random_diameter_bound(L, moment, noise_variance, occupancy)


@documented
def random_diameter_bound(L: float, diameter_moment: float, noise_variance: float, occupancy: float) -> RiskBound:
    """L²r + σ²/m, for leaves of random diameter D.

    Parameters
    ----------
    diameter_moment : float
        Any r ≥ E[D^(2β)].

    Returns
    -------
    RiskBound
        The two terms, their `total`, and the larger as `limited_by`.

    Examples
    --------
    >>> rates.random_diameter_bound(L=2, diameter_moment=0.25, noise_variance=3, occupancy=16).total
    1.1875
    """
    return RiskBound(
        approximation=at_least("L", L, 0) ** 2 * at_least("diameter_moment", diameter_moment, 0),
        sampling=at_least("noise_variance", noise_variance, 0) / at_least("occupancy", occupancy, 1),
    )


@documented
def risk_exponent(approximation: float, sampling: float) -> float:
    """The risk falls as n^−min(a, b) if E[D^(2β)] falls as n^−a and occupancy grows as n^b.

    Returns
    -------
    float
        min(a, b).

    Examples
    --------
    >>> rates.risk_exponent(1 / 4, 1 / 2)
    0.25
    """
    return min(at_least("approximation", approximation, 0), at_least("sampling", sampling, 0))


@documented
def limiting_term(approximation: float, sampling: float) -> str:
    """Which exponent of `risk_exponent` sets the rate.

    Returns
    -------
    str
        "approximation", "sampling", or "both" at a tie.

    Examples
    --------
    >>> rates.limiting_term(1 / 4, 1 / 2)
    'approximation'
    """
    # The term with the smaller exponent is in the end the larger.
    return _larger_term(-at_least("approximation", approximation, 0), -at_least("sampling", sampling, 0))


@documented
def minimax_exponent(beta: float | Sequence[float], d: int | None = None) -> float:
    """The best exponent that any estimator has over the Hölder class: 2β/(2β + d).

    With one order per feature it is 2/(2 + Σ1/βⱼ), and `d` may be left out. Count only the features on
    which f may depend, those with Lⱼ > 0.

    Returns
    -------
    float
        The risk falls at best as n to the minus this.

    Examples
    --------
    >>> rates.minimax_exponent(beta=1, d=2), rates.minimax_exponent(beta=[1, 0.5])
    (0.5, 0.4)
    """
    orders = plain(beta)
    if not isinstance(orders, tuple):
        return 2 / (2 + whole("d", d) / positive("beta", orders))
    if not orders:
        raise ValueError("beta is empty. Give one order, or one for each feature.")
    if d is not None and whole("d", d) != len(orders):
        raise ValueError(f"beta has length {len(orders)} but d is {d}. Give one order for each feature.")
    return 2 / (2 + sum(1 / positive(f"beta[{j}]", order) for j, order in enumerate(orders)))


def _larger_term(approximation: float, sampling: float) -> str:
    if math.isclose(approximation, sampling):
        return "both"
    return "approximation" if approximation > sampling else "sampling"
