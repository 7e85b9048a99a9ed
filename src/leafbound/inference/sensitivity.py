"""How certified answers depend on the stated L. The weights stay as fitted, and the worst bias scales with L."""

from dataclasses import dataclass

import numpy as np

from leafbound.inference.certified import CertifiedModel
from leafbound.inference.fit import Errors
from leafbound.inference.tabular import Tabular, with_note
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.theory.critical import half_width
from leafbound.trees.sample import Queries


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
    """

    query: Ints
    multiple: Floats
    prediction: Floats
    lower: Floats
    upper: Floats
    statements: str
    basis: str = "certified"

    def __repr__(self) -> str:
        return with_note(super().__repr__(), f"Certified if this holds with L times the multiple: {self.statements}")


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
    """

    prediction: Floats
    holds: Bools
    multiple: Floats
    L: Floats
    claim: str
    statements: str
    basis: str = "certified"

    def __repr__(self) -> str:
        note = f"{self.claim} is certified if this holds with L times at most the multiple: {self.statements}"
        return with_note(super().__repr__(), note)


def sensitivity(model: CertifiedModel, queries: Queries, multiples: Floats, level: float, single: bool) -> Sensitivity:
    query, multiple = np.repeat(np.arange(queries.size), len(multiples)), np.tile(multiples, queries.size)
    prediction, errors = model.predict(queries)[query], _errors(model, queries)
    bias, sd = multiple * np.sqrt(errors.approximation[query]), np.sqrt(errors.sampling[query])
    reach = half_width(bias, sd, 1 - level, model.noise.tails)
    prediction, reach = (prediction[:, 0], reach) if single else (prediction, reach[:, None])
    return Sensitivity(query, multiple, prediction, prediction - reach, prediction + reach, model.statements)


def breakdown(
    model: CertifiedModel, queries: Queries, value: float, sign: int, level: float, single: bool
) -> Breakdown:
    """The claim is sign · (f(x) − value) > 0. A one-sided limit lies multiple × b, plus noise, from the prediction."""
    prediction, errors = model.predict(queries), _errors(model, queries)
    by_noise = half_width(0, np.sqrt(errors.sampling), 1 - level, model.noise.tails, sides=1)
    room = sign * (prediction - value) - by_noise[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        multiple = np.where(room > 0, room / np.sqrt(errors.approximation)[:, None], np.nan)
        if single:
            prediction, multiple = prediction[:, 0], multiple[:, 0]
        modulus = model.smoothness.resolve(model.schema.names)
        L = np.multiply.outer(multiple, modulus.constants[0] if modulus.euclidean else modulus.constants)
    claim = f"At level {level:g}, f(x) {'>' if sign > 0 else '<'} {value:g}"
    return Breakdown(prediction, multiple > 1, multiple, L, claim, model.statements)


def _errors(model: CertifiedModel, queries: Queries) -> Errors:
    """The outputs share their weights and statements, and so their bias and variance."""
    return model.fits[0].errors(queries)
