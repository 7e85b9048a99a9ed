"""Regression problems whose answer is known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from leafbound.docstrings import documented
from leafbound.learners.tuning.settings import read_generator
from leafbound.runtime.arrays import Floats
from leafbound.theory.arguments import whole
from leafbound.theory.rates import minimax_exponent
from leafbound.theory.statements import Holder, Modulus, Noise


@documented
@dataclass(frozen=True)
class Problem:
    """Y = f(X) + ε on the unit cube, where ε is Gaussian with standard deviation `noise.max_sd`.

    Parameters
    ----------
    f : callable
        From an array (rows, d) to the mean response (rows,).
    d : int
        The number of features.
    smoothness : Holder
        A statement that is true of f.
    noise : Noise
        Its `max_sd` is the noise's size.
    design : callable, default uniform
        `design(generator, (rows, d))` draws the features, within the unit cube.

    Examples
    --------
    >>> wave = studies.Problem(lambda x: np.sin(4 * x[:, 0]), 1, Holder(4), Noise(0.5))
    >>> round(wave.exponent, 3)
    0.667
    """

    f: Callable[[Floats], Floats]
    d: int
    smoothness: Holder
    noise: Noise
    design: Callable[[np.random.Generator, tuple[int, int]], Floats] = np.random.Generator.random

    def __post_init__(self) -> None:
        object.__setattr__(self, "d", whole("d", self.d))
        kinds: dict[str, Any] = {"f": Callable, "smoothness": Holder, "noise": Noise, "design": Callable}
        for name, kind in kinds.items():
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(f"{name} must be a {kind.__name__}, got {value!r}.")

    @property
    def statements(self) -> dict[str, Any]:
        """The parameters that certify a forest on this problem."""
        return {"smoothness": self.smoothness, "noise": self.noise, "domain": (0, 1)}

    @property
    def modulus(self) -> Modulus:
        """`smoothness`, laid out by column."""
        return self.smoothness.resolve([f"x{j}" for j in range(self.d)])

    @property
    def exponent(self) -> float:
        """The best exponent that any estimator has over all functions of this smoothness. For constants it is 1."""
        orders = self.modulus.exponents[self.modulus.constants > 0]
        return minimax_exponent(orders.tolist()) if len(orders) else 1.0

    def sample(self, rows: int, random_state: Any = None) -> tuple[Floats, Floats]:
        """Draw new data.

        Parameters
        ----------
        rows : int
            How many.

        Returns
        -------
        X, y : ndarray
            Of shapes (rows, d) and (rows,).

        Examples
        --------
        >>> studies.PROBLEMS["plane"].sample(10)[0].shape
        (10, 2)
        """
        generator, shape = read_generator(random_state), (whole("rows", rows), self.d)
        X = _checked("design", self.design(generator, shape), shape)
        return X, _checked("f", self.f(X), shape[:1]) + generator.normal(0, self.noise.max_sd, len(X))


def _checked(name: str, returned: Any, shape: tuple[int, ...]) -> Floats:
    values = np.asarray(returned, np.float64)
    if values.shape != shape:
        raise ValueError(f"{name} must return an array of shape {shape}, but returned shape {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} returned NaN or infinity. It must be finite on the whole unit cube.")
    return values


def _gaussian(variance: float) -> Noise:
    return Noise(variance**0.5, "gaussian")


PROBLEMS = {
    "plane": Problem(lambda X: X[:, 0] + X[:, 1], 2, Holder(2**0.5), _gaussian(1)),
    "root": Problem(lambda X: np.sqrt(X[:, 0]), 4, Holder(1, beta=0.5), _gaussian(4)),
    "line": Problem(lambda X: 2 * X[:, 0], 1, Holder(2), _gaussian(3)),
    "cone": Problem(lambda X: 4 * np.linalg.norm(X - 0.5, axis=1), 2, Holder(4), _gaussian(1)),
    "sparse": Problem(lambda X: np.sin(6 * X[:, 0]), 5, Holder([6, 0, 0, 0, 0]), _gaussian(1)),
    "uneven": Problem(lambda X: 3 * X[:, 0] + np.sqrt(X[:, 1]), 2, Holder([3, 1], beta=[1, 0.5]), _gaussian(1)),
    "skewed": Problem(
        lambda X: X[:, 0] + X[:, 1], 2, Holder(2**0.5), _gaussian(1), lambda rng, shape: rng.random(shape) ** 3
    ),
}
