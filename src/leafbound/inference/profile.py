"""f along one feature, with a band that holds at all its points at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from leafbound.inference.linear import Answer, Questions
from leafbound.inference.linear_errors import linear_answers
from leafbound.inference.model import Model
from leafbound.plots.profile import draw_profile
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import Queries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _MOST_POINTS = 25, 1000
_BACKGROUND_ROWS, _CANDIDATE_ROWS = 128, 4096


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
    """

    feature: str
    value: np.ndarray
    curve: np.ndarray

    def columns(self) -> dict[str, np.ndarray]:
        figures = {name: values for name, values in super().columns().items() if name not in ("value", "curve")}
        return ({"curve": self.curve} if self.curve[0] else {}) | {"value": self.value} | figures

    def plot(self, ax: "Axes | None" = None, output: int = -1) -> "Axes":
        """Draw each curve with its band. With several outputs or classes, `output` says which."""
        estimate, lower, upper = (v.reshape(len(v), -1)[:, output] for v in (self.estimate, self.lower, self.upper))
        return draw_profile(self.feature, self.value, self.curve, estimate, lower, upper, self.basis, ax)


def profile(
    model: Model,
    feature: str | int,
    by: Mapping[str | int, Sequence[Any]],
    values: Sequence[Any] | None,
    at: Floats | None,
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

    rows, weight = (at, np.ones(len(at))) if at is not None else _background(model, [*held, j], points[count // 2])
    X = np.tile(rows, (count, 1))
    X[:, [*held, j]] = np.repeat(points, len(rows), axis=0)
    questions = Questions(X, sparse.csr_array(sparse.kron(sparse.eye_array(count), weight[None] / weight.sum())))
    stand_in = np.zeros((count, len(model.fits)))
    if at is None and len(rows) < model.sample.size:
        # The background stands for all rows. Neighbours in its order differ only by what it fails to balance.
        steps = np.diff(model.predict(Queries(X)).reshape(count, len(rows), -1), axis=1)
        stand_in = ((steps - steps[count // 2]) ** 2).mean(axis=1) / (2 * len(rows))
    answers = np.stack(
        [linear_answers(fit, questions, 1 - level, stand_in[:, k]) for k, fit in enumerate(model.fits)], -1
    )

    labels = [
        [f"{schema.names[k]} = {_label(value)}" for value in schema.decode_values(k, setting)]
        for k, setting in zip(held, settings, strict=True)
    ]
    estimate, std_error, lower, upper = answers[..., 0] if single_output else answers
    value, curve = (
        schema.decode_values(j, points[:, -1]),
        np.repeat([", ".join(c) for c in product(*labels)], len(grid)),
    )
    return Profile(estimate, std_error, lower, upper, model.basis, schema.names[j], value, curve)


def _default_grid(model: Model, j: int) -> Floats:
    """All of a feature's values if they are few, else its commonest levels or the middle 98% of its numbers."""
    observed = model.sample.X[:, j][~np.isnan(model.sample.X[:, j])]
    distinct, counts = np.unique(observed, return_counts=True)
    if len(distinct) <= _POINTS or model.sample.level_counts[j]:
        return distinct[np.sort(np.argsort(-counts, kind="stable")[:_POINTS])]
    low, high = np.quantile(observed, [0.01, 0.99])
    return np.linspace(low, high, _POINTS) if low < high else np.linspace(distinct[0], distinct[-1], _POINTS)


def _background(model: Model, features: list[int], middle: Floats) -> tuple[Floats, Floats]:
    """Training rows for the other features to average over, and their weights.

    They are evenly spaced in the order of their predictions, so that few represent all. A certificate
    allows no choice that depends on y, so there they are evenly spaced in the sample's random order.
    """
    sample = model.sample
    spaced = sample.spaced_rows(_CANDIDATE_ROWS)
    X = sample.X[spaced]
    weight = sample.row_weights[spaced]
    if len(X) <= _BACKGROUND_ROWS:
        return X, weight
    X[:, features] = middle
    order = np.argsort(model.predict(Queries(X))[:, -1]) if model.basis == "estimated" else np.arange(len(X))
    targets = (np.arange(_BACKGROUND_ROWS) + 0.5) / _BACKGROUND_ROWS * weight.sum()
    return X[order[np.searchsorted(np.cumsum(weight[order]), targets)]], np.ones(_BACKGROUND_ROWS)


def _label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
