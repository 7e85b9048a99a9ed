"""What a user states about the regression function and the noise. A certificate is a theorem under these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from leafbound.docstrings import documented
from leafbound.spelling import listing
from leafbound.theory.arguments import at_least, holder_order
from leafbound.theory.critical import check_tails
from leafbound.theory.per_feature import by_column, plain

PerFeature = float | Sequence[float] | Mapping[str, float] | NDArray[np.float64]


class Modulus(NamedTuple):
    """A smoothness statement laid out by column: the most that |f(x) − f(z)| can be.

    That is L‖x − z‖^β if `euclidean`, with L and β repeated in every entry; else Σⱼ Lⱼ|xⱼ − zⱼ|^βⱼ.
    """

    constants: NDArray[np.float64]  # (d,)
    exponents: NDArray[np.float64]  # (d,)
    euclidean: bool


@dataclass(frozen=True)
class _Statement:
    @classmethod
    def from_json(cls, stated: Mapping[str, Any]) -> Self:
        """The statement that a parsed JSON or TOML object describes, checked as the constructor checks it."""
        allowed = [field.name for field in fields(cls)]
        required = [field.name for field in fields(cls) if field.default is MISSING]
        if not isinstance(stated, Mapping) or not set(required) <= set(stated) <= set(allowed):
            raise ValueError(
                f"{cls.__name__} needs an object with the key {listing(required)} and no keys beyond "
                f"{listing(allowed)}, got {stated!r}."
            )
        return cls(**stated)


@documented
@dataclass(frozen=True)
class Holder(_Statement):
    """A statement of how fast the regression function f(x) = E[Y | X = x] can change.

    Two levels of a category are 1 apart, and an unseen level is 1 from all. In an ordered one, each step counts 1. A
    missing number is one domain's width from every observed one.

    Parameters
    ----------
    L : float, sequence or dict
        One number states `|f(x) − f(z)| ≤ L‖x − z‖^β`, with Euclidean distance in the features' own units.
        A sequence in column order, or a dict that names every column, states
        `|f(x) − f(z)| ≤ Σⱼ Lⱼ|xⱼ − zⱼ|^βⱼ`. Lⱼ = 0 states that f ignores feature j.
    beta : float, sequence or dict, default 1
        The order, in (0, 1]. At 1, L is the steepest slope. It may differ by feature if L does.

    Examples
    --------
    >>> Holder({"dose": 4, "age": 0.01}).beta
    1.0
    """

    L: PerFeature
    beta: PerFeature = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "L", _each(_constant, "L", self.L))
        object.__setattr__(self, "beta", _each(holder_order, "beta", self.beta))
        if isinstance(self.L, float) and not isinstance(self.beta, float):
            raise ValueError(
                f"beta is stated per column ({_show(self.beta)}), but L is a single number. "
                "State one L for each of those columns, or a single beta."
            )

    def __hash__(self) -> int:
        parts = (self.L, self.beta)
        return hash(tuple(frozenset(part.items()) if isinstance(part, dict) else part for part in parts))

    def __str__(self) -> str:
        return self.about("the mean response")

    def about(self, quantity: str) -> str:
        """The statement as a sentence about this quantity.

        Parameters
        ----------
        quantity : str
            What f is.

        Returns
        -------
        str
            One sentence.

        Examples
        --------
        >>> "the effect" in Holder(2).about("the effect")
        True
        """
        if isinstance(self.L, float):
            power = "" if self.beta == 1 else f" to the power {_show(self.beta)}"
            return (
                f"Between two points, {quantity} changes by at most {_show(self.L)} times "
                f"their Euclidean distance{power}."
            )
        power, orders = ("", "") if self.beta == 1 else (" to the power beta", f" and beta = {_show(self.beta)}")
        return (
            f"Between two points, {quantity} changes by at most the sum over features of L times "
            f"the feature's change{power}, where L = {_show(self.L)}{orders}."
        )

    def resolve(self, names: Sequence[str]) -> Modulus:
        """Match the statement to the data's columns.

        Parameters
        ----------
        names : list of str
            The columns, in order.

        Returns
        -------
        Modulus
            The `constants` and `exponents` by column, and whether the distance is `euclidean`.

        Examples
        --------
        >>> Holder({"b": 2, "a": 1}).resolve(["a", "b"]).constants
        array([1., 2.])
        """
        return Modulus(
            constants=_complete("L", self.L, names, advice="; 0 states that it has no effect"),
            exponents=_complete("beta", self.beta, names, advice=""),
            euclidean=isinstance(self.L, float),
        )

    def scaled(self, factor: float) -> "Holder":
        """The same statement with every constant multiplied by `factor`.

        Parameters
        ----------
        factor : float
            At least 0.

        Returns
        -------
        Holder
            A new statement.

        Examples
        --------
        >>> Holder(2).scaled(1.5) == Holder(3)
        True
        """
        factor = at_least("factor", factor, 0)
        return Holder(_each(lambda _, constant: factor * constant, "L", self.L), self.beta)


@documented
@dataclass(frozen=True)
class Noise(_Statement):
    """A statement of how far a response can stray from its mean, at any x.

    Parameters
    ----------
    max_sd : float
        The largest standard deviation, in the units of y. With sub-Gaussian tails it is the scale σ in
        E[exp(λε)] ≤ exp(λ²σ²/2); a response confined to [l, u] has σ = (u − l)/2.
    tails : {"any", "subgaussian", "gaussian"}, default "any"
        What is known of the noise beyond its size. Each gives narrower intervals than the one before.

    Examples
    --------
    >>> Noise(0.5, tails="gaussian").max_sd
    0.5
    """

    max_sd: float
    tails: str = "any"

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_sd", at_least("max_sd", self.max_sd, 0))
        object.__setattr__(self, "tails", check_tails(self.tails))

    def __str__(self) -> str:
        size = _show(self.max_sd)
        return {
            "any": f"The noise has standard deviation at most {size}, and any distribution.",
            "subgaussian": f"The noise is sub-Gaussian with scale at most {size}.",
            "gaussian": f"The noise is Gaussian with standard deviation at most {size}.",
        }[self.tails]


def _constant(name: str, value: object) -> float:
    try:
        return at_least(name, value, 0)
    except ValueError as error:
        raise ValueError(f"{error} State the most that the mean response changes per unit, up or down.") from None


def _each(convert: Callable[[str, Any], float], name: str, stated: object) -> PerFeature:
    """Apply `convert(label, number)` to every number of a per-feature value, keeping its form."""
    stated = plain(stated)
    if not isinstance(stated, dict | tuple):
        return convert(name, stated)
    if not stated:
        raise ValueError(f"{name} is empty. State one number, or one for each column.")
    if isinstance(stated, dict):
        return {column: convert(f"{name}[{column!r}]", value) for column, value in stated.items()}
    return tuple(convert(f"{name}[{j}]", value) for j, value in enumerate(stated))


def _complete(name: str, stated: PerFeature, names: Sequence[str], advice: str) -> NDArray[np.float64]:
    values = by_column(f"Holder's {name}", stated, names)
    if left_out := [column for column, value in zip(names, values, strict=True) if value is None]:
        raise ValueError(f"Holder's {name} leaves out {listing(left_out)}. State it for every column{advice}.")
    return np.array(values, dtype=np.float64)


def _show(stated: PerFeature) -> str:
    if isinstance(stated, dict):
        return "(" + ", ".join(f"{value:g} for {column!r}" for column, value in stated.items()) + ")"
    if isinstance(stated, tuple):
        return "(" + ", ".join(f"{value:g}" for value in stated) + ")"
    return f"{stated:g}"
