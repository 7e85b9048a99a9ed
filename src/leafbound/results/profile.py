"""Answers about linear functionals of f: a contrast or an average, and a profile along one feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from leafbound.docstrings import documented
from leafbound.model import Model
from leafbound.plots.canvas import Axes
from leafbound.plots.diagnostics import draw_intervals
from leafbound.plots.profile import draw_profile
from leafbound.results.tabular import Tabular, one_output
from leafbound.results.values import commonest
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Sample

_POINTS, _MOST_POINTS = 25, 1000


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Answer(Tabular):
    """A number with its interval, or one for each row. With several outputs, the last axis is the output.

    Attributes
    ----------
    estimate
        The same sum of the model's predictions. Unless certified, it is corrected for the bias that residuals show.
    std_error
        Estimated: the standard error, with an allowance for bias. Certified: a bound on the standard deviation.
    lower, upper
        The interval, which allows for bias. It is centred on `estimate`, unless the range of y cuts it.
    basis
        "certified" or "estimated".

    Examples
    --------
    >>> forest.contrast(X_new[:3], X_new[3:6]).estimate.shape
    (3,)
    """

    estimate: Any
    std_error: Any
    lower: Any
    upper: Any
    basis: str

    def columns(self) -> dict[str, np.ndarray]:
        if np.ndim(self.estimate):
            return super().columns()
        return {name: np.array([getattr(self, name)]) for name in ("estimate", "std_error", "lower", "upper")}

    def plot(self, ax: Axes | None = None, output: int = -1) -> Axes:
        """Draw each estimate with its interval.

        Examples
        --------
        >>> ax = forest.contrast(X_new[:3], X_new[3:6]).plot()
        """
        estimate, lower, upper = (
            one_output(np.atleast_1d(each), output) for each in (self.estimate, self.lower, self.upper)
        )
        return draw_intervals(estimate, {f"interval ({self.basis})": (lower, upper)}, "estimate", ax)

    def _note(self) -> str:
        return f"The limits are {self.basis}."


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Profile(Answer):
    """One entry for each point, curve after curve. The band is simultaneous over all of them.

    Attributes
    ----------
    feature
        The feature's name.
    value
        Its value at each point, in the user's terms.
    curve
        The label of each point's curve, such as "grade = 12"; empty without `by`.
    quantity
        What the curve is of.

    Examples
    --------
    >>> forest.profile(0).feature
    'x0'
    """

    feature: str
    value: np.ndarray
    curve: np.ndarray
    quantity: str = "mean response"

    def columns(self) -> dict[str, np.ndarray]:
        figures = {name: values for name, values in super().columns().items() if name not in ("value", "curve")}
        return ({"curve": self.curve} if self.curve[0] else {}) | {"value": self.value} | figures

    def plot(self, ax: Axes | None = None, output: int = -1) -> Axes:
        """Draw each curve with its band.

        Examples
        --------
        >>> ax = forest.profile(0).plot()
        """
        estimate, lower, upper = (one_output(each, output) for each in (self.estimate, self.lower, self.upper))
        return draw_profile(self.feature, self.value, self.curve, estimate, lower, upper, self.basis, ax, self.quantity)


def profile(
    model: Model,
    feature: str | int,
    by: Mapping[str | int, Sequence[Any]],
    values: Sequence[Any] | None,
    at: Floats | Sample,
    level: float,
    single_output: bool,
) -> Profile:
    schema = model.schema
    j = schema.index(feature)
    grid = _default_grid(model, j) if values is None else schema.encode_values(j, values)
    held = [schema.index(name) for name in by]
    if j in held:
        raise ValueError(f"{schema.names[j]!r} cannot be both the profile's feature and in `by`.")
    settings = [schema.encode_values(k, choices) for k, choices in zip(held, by.values(), strict=True)]
    if not 0 < (count := len(grid) * int(np.prod([len(setting) for setting in settings]))) <= _MOST_POINTS:
        raise ValueError(f"A profile has from 1 to {_MOST_POINTS:,} points; `values` and `by` ask for {count:,}.")
    points = np.array(list(product(*settings, grid)))

    answers = model.error_model.band(*schema.with_cycles([*held, j], points), at, level)
    labels = [
        [f"{schema.names[k]} = {_label(value)}" for value in schema.decode_values(k, setting)]
        for k, setting in zip(held, settings, strict=True)
    ]
    estimate, std_error, lower, upper = answers[..., 0] if single_output else answers
    value = schema.decode_values(j, points[:, -1])
    curve = np.repeat([", ".join(c) for c in product(*labels)], len(grid))
    return Profile(estimate, std_error, lower, upper, model.basis, schema.names[j], value, curve)


def _default_grid(model: Model, j: int) -> Floats:
    """All of a feature's values if they are few, else its commonest levels or the middle 98% of its numbers."""
    observed = model.sample.X[:, j][~np.isnan(model.sample.X[:, j])]
    distinct, counts = np.unique(observed, return_counts=True)
    if len(distinct) <= _POINTS or model.schema.features[j].levels:
        return distinct[np.sort(commonest(counts, _POINTS, 1))]
    quarters = observed / 4  # Their range cannot overflow.
    low, high = np.quantile(quarters, [0.01, 0.99])
    return 4 * (np.linspace(low, high, _POINTS) if low < high else np.linspace(quarters.min(), quarters.max(), _POINTS))


def _label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
