"""For each query: how local the forest is there, how wrong it may be, and which term limits it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafbound.docstrings import documented
from leafbound.features.schema import Schema
from leafbound.model import Model
from leafbound.plots.canvas import Axes
from leafbound.plots.diagnostics import draw_error_terms
from leafbound.results.tabular import Tabular, by_output, one_output
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.runtime.limits import check_memory
from leafbound.trees.cells import diameters
from leafbound.trees.routing import NO_LEAF
from leafbound.trees.sample import Queries
from leafbound.uncertainty import novelty
from leafbound.uncertainty.errors import Errors
from leafbound.weights.squares import unit_squares
from leafbound.weights.weights import WeightBlock

_FAULTS = {
    novelty.BELOW: "is below its training range",
    novelty.ABOVE: "is above its training range",
    novelty.UNSEEN: "is a level not seen in training",
    novelty.FIRST_MISSING: "is missing, which it never was in training",
}


class Leaves(NamedTuple):
    """Each query's leaf in each tree: (queries, trees)."""

    occupancy: Ints
    diameter: Floats


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Localization(Tabular):
    """One entry for each query. With several outputs, the fields in the units of y have a second axis.

    Attributes
    ----------
    prediction
        As `predict`.
    occupancy, diameter
        The fewest estimation rows, and the largest diameter, among the query's leaves. Without `smoothness`, features
        are scaled by their range.
    effective_size
        1 / Σw², with the weights summed by group first.
    approximation, sampling, risk
        Squared bias, variance and their sum, in squared units of y. They print as their roots.
    leaf_bound, tree_bound
        L²δ^(2β) + σ²/m for the worst leaf, and its mean over the trees. NaN unless certified.
    bias_shares
        Each feature's share of the worst bias: (queries, features). None unless certified.
    limited_by
        The larger term: "approximation" or "sampling".
    outside, outside_reason
        Whether the query is unlike the training data, and how: past a feature's range, with an unseen level or a first
        missing value, or far from its neighbours. Far is 1.5 times the distance to the nearest neighbour that 99.5% of
        training rows stay within, in standard deviations of the 16 most important features.
    basis
        "certified" or "estimated".
    statements
        What certified figures assume. Empty unless certified.
    feature_names
        The columns of `bias_shares`.

    Examples
    --------
    >>> forest.localize(X_new).risk.shape
    (200,)
    """

    prediction: Floats
    occupancy: Ints
    diameter: Floats
    effective_size: Floats
    approximation: Floats
    sampling: Floats
    risk: Floats
    leaf_bound: Floats
    tree_bound: Floats
    limited_by: NDArray[np.str_]
    outside: Bools
    outside_reason: NDArray[np.object_]
    basis: str
    bias_shares: Floats | None = None
    statements: str = ""
    feature_names: tuple[str, ...] = ()

    def columns(self) -> dict[str, np.ndarray]:
        if self.bias_shares is None:
            return super().columns()
        shares = zip(self.feature_names, self.bias_shares.T, strict=True)
        return replace(self, bias_shares=None).columns() | {f"bias_share_{name}": share for name, share in shares}

    def plot(self, ax: Axes | None = None, output: int = -1) -> Axes:
        """Draw each query's bias against its standard deviation.

        Examples
        --------
        >>> ax = forest.localize(X_new).plot()
        """
        bias, sd = (np.sqrt(one_output(term, output)) for term in (self.approximation, self.sampling))
        return draw_error_terms(bias, sd, self.basis, ax)

    def _shown(self) -> dict[str, np.ndarray]:
        shown = by_output("prediction", self.prediction)
        shown |= {"occupancy": self.occupancy, "diameter": self.diameter, "effective_size": self.effective_size}
        for name, squares in (("bias", self.approximation), ("sd", self.sampling), ("rmse", self.risk)):
            shown |= by_output(name, np.sqrt(squares))
        shown |= by_output("limited_by", self.limited_by)
        if self.bias_shares is not None:
            shown |= {"tree bound": np.sqrt(self.tree_bound), "leaf bound": np.sqrt(self.leaf_bound)}
            shown["most bias from"] = np.array(self.feature_names, object)[self.bias_shares.argmax(axis=1)]
        return shown | ({"outside": self.outside_reason} if self.outside.any() else {})

    def _note(self) -> str:
        assumed = (
            self.statements and f" The tree and leaf bounds are looser limits on rmse. All assume: {self.statements}"
        )
        return f"Bias, sd and rmse are {self.basis}, in the units of y.{assumed}"


class Surroundings(NamedTuple):
    """What is said of each query beside its errors. Unless certified, the bounds are NaN and the bias has no parts."""

    occupancy: Ints
    diameter: Floats
    squares: Floats  # Σw², with the weights summed by group first
    novelty: Ints
    leaf_bound: Floats
    tree_bound: Floats
    bias_parts: Floats  # (queries, features)


def limited_by(approximation: Floats | float, sampling: Floats | float) -> NDArray[np.str_]:
    return np.where(approximation > sampling, "approximation", "sampling")


def survey(
    model: Model, queries: Queries, figures: Callable[[WeightBlock], Sequence[Floats]]
) -> tuple[Surroundings, list[Floats]]:
    """Each query's surroundings, and from the same pass over its weights its `figures`."""
    codes, certified = model.novelty, model.certified

    def describe(block: WeightBlock) -> tuple[np.ndarray, ...]:
        leaves, unused = _measure(model, block.queries.X, block.leaves), block.leaves == NO_LEAF
        bounds = [*np.full((2, block.queries.size), np.nan), np.empty((block.queries.size, 0))]
        if certified:
            bounds[:2] = certified.certificate.tree_bounds(block, leaves.diameter, certified.noise.max_sd**2)
            bounds[2], squares = certified.certificate.worst_case(block)
        else:
            squares = unit_squares(block, model.sample)
        occupancy = np.where(unused, model.sample.size, leaves.occupancy).min(axis=1)
        diameter = np.where(unused, 0, leaves.diameter).max(axis=1)
        return occupancy, diameter, squares, codes(block.queries), *bounds, *figures(block)

    found, count = model.weights.collect(queries, describe, model.budget), len(Surroundings._fields)
    return Surroundings(*found[:count]), found[count:]


def localization(around: Surroundings, errors: Errors, schema: Schema, statements: str) -> Localization:
    """`errors` have an axis for the outputs only if the result is to."""
    distinct, which = np.unique(around.novelty, return_inverse=True)
    shares = None
    if statements:
        parts, total = around.bias_parts, around.bias_parts.sum(axis=1, keepdims=True)
        parts = np.where(np.isinf(total), np.isinf(parts), parts)
        shares = parts / np.where(total > 0, parts.sum(axis=1, keepdims=True), 1)
    return Localization(
        prediction=errors.prediction,
        occupancy=around.occupancy,
        diameter=around.diameter,
        effective_size=1 / around.squares,
        approximation=errors.approximation,
        sampling=errors.sampling,
        risk=errors.approximation + errors.sampling,
        leaf_bound=around.leaf_bound,
        tree_bound=around.tree_bound,
        limited_by=limited_by(errors.approximation, errors.sampling),
        outside=around.novelty != 0,
        outside_reason=np.array([_reason(code, schema.column_names) for code in distinct], object)[which],
        basis="certified" if statements else "estimated",
        bias_shares=shares,
        statements=statements,
        feature_names=tuple(schema.names),
    )


def _reason(code: int, names: list[str]) -> str:
    feature, fault = divmod(code, novelty.FAULTS)
    return "far from its neighbours" if code == novelty.FAR else f"{names[feature]} {_FAULTS[fault]}" if code else ""


def leaf_numbers(model: Model, X: Floats) -> Ints:
    """Each query's leaf in each tree, numbered from 0 within the tree."""
    _check_size(model, X, 8)
    first = model.forest.leaf_bounds[:-1]
    return model.weights.by_block(Queries(X), lambda block, _: model.weights.leaves(block) - first)


def measure_leaves(model: Model, X: Floats) -> Leaves:
    _check_size(model, X, 16)
    return Leaves(
        *model.weights.by_block(Queries(X), lambda block, _: _measure(model, block.X, model.weights.leaves(block)))
    )


def _measure(model: Model, X: Floats, leaves: Ints) -> Leaves:
    bounds = model.forest.member_bounds
    return Leaves(bounds[leaves + 1] - bounds[leaves], diameters(model.forest, model.sample.columns, model.metric, X))


def _check_size(model: Model, X: Floats, bytes_per_leaf: int) -> None:
    trees = model.forest.tree_count
    job = f"A table of {len(X):,} queries by {trees:,} trees"
    check_memory(bytes_per_leaf * len(X) * trees, job, "Ask for fewer queries at a time.")
