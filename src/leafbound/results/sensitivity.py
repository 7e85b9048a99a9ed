"""How certified answers depend on the stated L. The weights stay as fitted, and the worst bias scales with L."""

from dataclasses import dataclass

import numpy as np

from leafbound.docstrings import documented
from leafbound.model import Model
from leafbound.results.tabular import Tabular
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.theory.critical import half_width
from leafbound.theory.statements import Modulus, Noise
from leafbound.trees.sample import Queries
from leafbound.uncertainty.errors import Errors


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Tabular):
    """One entry for each query and multiple of L. With several outputs, the figures have a second axis.

    Attributes
    ----------
    query, multiple
        The query's position, and the factor on every stated L.
    prediction, lower, upper
        The interval for E[Y | x] that is certified if that multiple of L is true.
    statements
        What was stated.

    Examples
    --------
    >>> certified.sensitivity(X_new[:2]).lower.shape
    (8,)
    """

    query: Ints
    multiple: Floats
    prediction: Floats
    lower: Floats
    upper: Floats
    statements: str
    basis: str = "certified"

    def _note(self) -> str:
        return f"Certified if this holds with L times the multiple: {self.statements}"


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Breakdown(Tabular):
    """One entry for each query. With several outputs, the figures have a second axis.

    Attributes
    ----------
    prediction
        As `predict`.
    holds
        Whether the claim is certified at the stated L.
    multiple, L
        The largest L at which it still is, as a factor on the stated one and as itself (with a last axis
        if L is per feature). NaN where noise alone could overturn the claim.
    claim, statements
        What was claimed, and what was stated.

    Examples
    --------
    >>> certified.breakdown([[0.9, 0.5]], above=1).multiple > 1
    array([ True])
    """

    prediction: Floats
    holds: Bools
    multiple: Floats
    L: Floats
    claim: str
    statements: str
    basis: str = "certified"

    def _note(self) -> str:
        return f"{self.claim} is certified if this holds with L times at most the multiple: {self.statements}"


def sensitivity(model: Model, queries: Queries, multiples: Floats, level: float, single: bool) -> Sensitivity:
    errors, _, noise = _certified(model, queries, single)
    query, multiple = np.repeat(np.arange(queries.size), len(multiples)), np.tile(multiples, queries.size)
    bias = (np.where(multiple > 0, np.sqrt(errors.approximation[query]).T, 0) * multiple).T  # 0 × ∞ is 0 here.
    prediction = errors.prediction[query]
    reach = half_width(bias, np.sqrt(errors.sampling[query]), 1 - level, noise.tails)
    lower, upper = model.error_model.formula.range.clip(np.array([prediction - reach, prediction + reach]))
    return Sensitivity(query, multiple, prediction, lower, upper, model.statements)


def breakdown(model: Model, queries: Queries, value: float, sign: int, level: float, single: bool) -> Breakdown:
    """The claim is sign · (f(x) − value) > 0. A one-sided limit lies multiple × b, plus noise, from the prediction."""
    errors, modulus, noise = _certified(model, queries, single)
    room = sign * (errors.prediction - value) - half_width(0, np.sqrt(errors.sampling), 1 - level, noise.tails, sides=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        multiple = np.where(room > 0, room / np.sqrt(errors.approximation), np.nan)
        L = np.multiply.outer(multiple, modulus.constants[0] if modulus.euclidean else modulus.constants)
    claim = f"At level {level:g}, f(x) {'>' if sign > 0 else '<'} {value:g}"
    return Breakdown(errors.prediction, multiple > 1, multiple, L, claim, model.statements)


def _certified(model: Model, queries: Queries, single: bool) -> tuple[Errors, Modulus, Noise]:
    if not (model.certified and model.plan.modulus):
        raise ValueError(
            "This question is about the stated L, and this fit has none. Fit with smoothness=Holder(L) "
            "and, for HonestForestRegressor, noise=Noise(max_sd)."
        )
    errors = model.certified.errors(queries)
    return errors.first_output() if single else errors, model.plan.modulus, model.certified.noise
