"""Rate studies: the true error and its bounds over growing n, and the powers of n at which they fall."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtrc
from sklearn.base import clone

from leafbound.docstrings import documented
from leafbound.estimators.regressors import BaseRegressor, HonestForestRegressor
from leafbound.learners.tuning.settings import read_generator
from leafbound.model import FitWarning
from leafbound.plots.canvas import Axes
from leafbound.plots.studies import draw_rates
from leafbound.results.tabular import Columns, Tabular
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.limits import check_limit, check_memory
from leafbound.studies.problems import Problem
from leafbound.theory.arguments import whole

_QUERIES = 400
_ERRORS = ("risk", "squared_bias", "variance")
_LEAVES = ("diameter", "occupancy")
_BOUNDS = ("weight_bound", "tree_bound", "leaf_bound")
_READING = (
    "Each quantity falls as n^-exponent. Standard errors are the simulation's. The theory is for the best scale and "
    "the worst function of the stated smoothness, so the true risk may fall faster."
)
_QUANTITIES = (*_ERRORS, *_LEAVES, *_BOUNDS)


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Exponents(Tabular):
    """How fast each column of a study falls. They describe the sizes studied, which need not have reached the limit.

    Attributes
    ----------
    quantity, exponent
        Each falls as n^−exponent, by least squares on log-log axes. NaN if it is not always above 0.
    std_error
        The simulation's error, by a jackknife over the repeats.
    theory
        The exponent of a forest at its best scale, on the worst function of the stated smoothness.

    Examples
    --------
    >>> study = studies.rate_study(studies.PROBLEMS["plane"], sizes=(100, 400), repeats=3, random_state=0)
    >>> print(study.exponents["risk"] > 0)
    True
    """

    quantity: np.ndarray
    exponent: Floats
    std_error: Floats
    theory: Floats

    def __getitem__(self, quantity: str) -> float:
        return dict(zip(self.quantity.tolist(), self.exponent.tolist(), strict=True))[quantity]


@documented
@dataclass(frozen=True, eq=False, repr=False)
class RateStudy(Tabular):
    """One entry for each size. Each figure is a mean over the repeats, and over queries drawn from the design.

    Attributes
    ----------
    rows
        The number of training rows, n.
    risk, risk_std_error
        The mean of (f̂(x) − f(x))², and the simulation's error in it.
    squared_bias, variance
        Its two parts. A squared bias that is too small for the repeats to detect is 0.
    diameter, occupancy
        Of the query's leaf, averaged over the trees.
    weight_bound, tree_bound, leaf_bound
        The `risk`, `tree_bound` and `leaf_bound` of `localize`. NaN unless the forest is certified.
    exponents
        Each column's slope on log-log axes. Occupancy grows, so its exponent is negative.

    Examples
    --------
    >>> study = studies.rate_study(studies.PROBLEMS["plane"], sizes=(100, 400), repeats=3, random_state=0)
    >>> study.risk.shape
    (2,)
    """

    rows: Ints
    risk: Floats
    risk_std_error: Floats
    squared_bias: Floats
    variance: Floats
    diameter: Floats
    occupancy: Floats
    weight_bound: Floats
    tree_bound: Floats
    leaf_bound: Floats
    exponents: Exponents

    def plot(self, ax: Axes | None = None) -> Axes:
        """The risk, its parts and its bounds on log-log axes, with the theory's slope.

        Examples
        --------
        >>> study = studies.rate_study(studies.PROBLEMS["plane"], sizes=(100, 400), repeats=3, random_state=0)
        >>> ax = study.plot()
        """
        bounds = {name: getattr(self, name) for name in _BOUNDS if name in self.exponents.quantity}
        parts = {name: getattr(self, name) for name in _ERRORS[1:]}
        powers = dict(zip(self.exponents.quantity, self.exponents.exponent, strict=True))
        return draw_rates(
            self.rows, self.risk, self.risk_std_error, parts, bounds, powers, self.exponents.theory[0], ax
        )

    def _shown(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in self.columns().items() if not np.isnan(values).all()}

    def _note(self) -> str:
        return f"\n{self.exponents}\n{_READING}"

    def _blocks(self) -> Iterable[str | Columns]:
        return self._shown(), self.exponents.columns(), _READING


@documented
def rate_study(
    problem: Problem,
    forest: BaseRegressor | Callable[[int], BaseRegressor] | None = None,
    *,
    sizes: Sequence[int] = (250, 1_000, 4_000, 16_000),
    repeats: int = 10,
    random_state: Any = None,
) -> RateStudy:
    """Fit `repeats` forests to new data at each of the `sizes`, and measure them against the known f.

    All are measured at the same 400 queries from the design. For a certified forest the noise adds exactly σ²Σw² to the
    risk, so that part is computed and not simulated.

    Parameters
    ----------
    problem : Problem
        Your own, or one of `PROBLEMS`.
    forest : regressor or callable, optional
        A forest to copy, or a function from n to one. By default the plain forest, certified under
        `problem.statements`. Each copy gets a seed of its own.
    sizes : sequence of int
        Two or more numbers of rows.
    repeats : int, default 10
        At least 3.

    Returns
    -------
    RateStudy
        The risk, its parts and its bounds at each size, and their `exponents`.

    Examples
    --------
    >>> study = studies.rate_study(studies.PROBLEMS["plane"], sizes=(100, 400), repeats=3, random_state=0)
    >>> study.rows
    array([100, 400])
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, such as PROBLEMS['plane'], got {problem!r}.")
    rows, repeats = _read_sizes(sizes), whole("repeats", repeats, smallest=3)
    needed = 8 * (int(rows[-1]) * (problem.d + 1) + 2 * len(rows) * repeats * _QUERIES)
    check_memory(needed, "This rate study", "Ask for smaller sizes or fewer repeats.")
    forests = [_forest_for(problem, forest, n) for n in rows.tolist()]
    generator = read_generator(random_state)
    queries, _ = problem.sample(_QUERIES, generator)

    errors = np.empty((repeats, len(rows), _QUERIES))
    measures = np.empty((repeats, 1 + len(_LEAVES + _BOUNDS), len(rows)))
    refuted = 0
    for repeat, size in np.ndindex(repeats, len(rows)):
        X, y = problem.sample(int(rows[size]), generator)
        with warnings.catch_warnings():
            # Refutations are counted instead, and the table shows the size of the leaves.
            warnings.simplefilter("ignore", FitWarning)
            fitted = clone(forests[size]).set_params(random_state=generator).fit(X, y)
        errors[repeat, size], noise_variance = _errors(problem, fitted, X, queries)
        measures[repeat, :, size] = noise_variance, *_leaves_and_bounds(fitted, queries)
        refuted += bool(fitted.statement_check_ and fitted.statement_check_.refuted)
    _warn_if_refuted(refuted, repeats * len(rows))

    figures = _figures(errors, measures)
    left_out = np.array([_figures(np.delete(errors, r, 0), np.delete(measures, r, 0)) for r in range(repeats)])
    measured = ~np.isnan(figures).all(axis=1)
    exponents = Exponents(
        quantity=np.array(_QUANTITIES)[measured],
        exponent=_exponents(rows, figures)[measured],
        std_error=_jackknife(_exponents(rows, left_out))[measured],
        theory=_theory(problem, certified=bool(measured.all()))[measured],
    )
    named = dict(zip(_QUANTITIES, figures, strict=True))
    return RateStudy(rows=rows, risk_std_error=_jackknife(left_out[:, 0]), exponents=exponents, **named)


def _read_sizes(sizes: Sequence[int]) -> Ints:
    rows = sorted({whole("sizes", size, smallest=2) for size in np.ravel(sizes).tolist()})
    if len(rows) < 2:
        raise ValueError(f"A rate needs two or more different sizes, such as (500, 2000, 8000), got {sizes!r}.")
    check_limit("rows", rows[-1], " in sizes")
    return np.array(rows)


def _forest_for(problem: Problem, forest: Any, rows: int) -> BaseRegressor:
    if forest is None:
        return HonestForestRegressor(**problem.statements)
    chosen = forest(rows) if callable(forest) and not isinstance(forest, type) else forest
    if not isinstance(chosen, BaseRegressor):
        raise TypeError(
            f"forest must be a regressor such as HonestForestRegressor(), or a function from n to one, got {chosen!r}."
        )
    return chosen


def _errors(problem: Problem, fitted: BaseRegressor, X: Floats, queries: Floats) -> tuple[Floats, float]:
    """Each query's error, and the mean variance that has been taken out of it.

    A certified forest's weights ignore the noise that they average. So that noise adds exactly σ²Σw², and
    need not be simulated.
    """
    if fitted.model_.basis != "certified":
        return fitted.predict(queries) - problem.f(queries), 0.0
    weights = fitted.weights(queries)
    return weights @ problem.f(X) - problem.f(queries), problem.noise.max_sd**2 * (weights**2).sum() / len(queries)


def _leaves_and_bounds(fitted: BaseRegressor, queries: Floats) -> list[float]:
    leaves, bounds = fitted.leaves(queries), [np.nan] * len(_BOUNDS)
    if fitted.model_.basis == "certified":
        local = fitted.localize(queries)
        bounds = [local.risk.mean(), local.tree_bound.mean(), local.leaf_bound.mean()]
    return [leaves.diameter.mean(), leaves.occupancy.mean(), *bounds]


def _warn_if_refuted(refuted: int, fits: int) -> None:
    """True statements are refuted in up to 1% of fits, so a study warns only of far more than that."""
    if refuted and bdtrc(refuted - 1, fits, 0.01) < 1e-4:
        message = f"The data refute the statements in {refuted} of {fits} fits, so the bounds cannot be trusted."
        warnings.warn(f"{message} Raise L, max_sd or both.", stacklevel=3)


def _figures(errors: Floats, measures: Floats) -> Floats:
    """(quantities, sizes). The squared mean error would overstate the squared bias, by variance / repeats."""
    noise_variance, *others = measures.mean(axis=0)
    mean_square = (errors**2).mean(axis=(0, 2))
    spread = np.minimum(errors.var(axis=0, ddof=1).mean(axis=1), mean_square)
    return np.array([mean_square + noise_variance, mean_square - spread, spread + noise_variance, *others])


def _exponents(rows: Ints, figures: Floats) -> Floats:
    """Minus the least-squares slope of log figure on log n, along the last axis."""
    centred = np.log(rows) - np.log(rows).mean()
    return -np.log(np.where(figures > 0, figures, np.nan)) @ centred / (centred @ centred)


def _jackknife(left_out: Floats) -> Floats:
    return np.sqrt((len(left_out) - 1) * left_out.var(axis=0))


def _theory(problem: Problem, certified: bool) -> Floats:
    """At the best scale both terms fall as the risk does, so D^(2β) and 1/m do too."""
    risk, modulus = problem.exponent, problem.modulus
    # With a constant for each feature, a certified forest's diameter already stands for L·D^β.
    order = modulus.exponents[0] if modulus.euclidean else 1 if certified else np.nan
    special = {"diameter": risk / (2 * order), "occupancy": -risk}
    return np.array([special.get(name, risk) for name in _QUANTITIES])
