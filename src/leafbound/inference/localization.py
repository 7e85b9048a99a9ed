"""For each query: how local the forest is there, how wrong it may be, and which term limits it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafbound.inference.batches import Gathered
from leafbound.inference.certified import CertifiedModel
from leafbound.inference.fit import Errors, limited_by
from leafbound.inference.model import Model
from leafbound.inference.tabular import Tabular, text_table, with_note
from leafbound.inference.weights import Piece
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.runtime.limits import check_memory
from leafbound.trees.cells import diameters
from leafbound.trees.routing import NO_LEAF
from leafbound.trees.sample import Queries


class Leaves(NamedTuple):
    """Each query's leaf in each tree: (queries, trees)."""

    occupancy: Ints
    diameter: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Localization(Tabular):
    """One entry for each query. With several outputs, the fields in the units of y have a second axis.

    Attributes
    ----------
    prediction
        As `predict`.
    occupancy, diameter
        The fewest estimation rows, and the largest diameter, among the query's leaves.
    effective_size
        1 / Σw², with the weights summed by group first.
    approximation, sampling, risk
        Squared bias, variance and their sum, in squared units of y.
    leaf_bound, tree_bound
        L²δ^(2β) + σ²/m for the worst leaf, and its mean over the trees. NaN unless certified.
    bias_shares
        Each feature's share of the worst bias: (queries, features). None unless certified.
    limited_by
        The larger term: "approximation" or "sampling".
    outside, outside_reason
        Whether the query is unlike the training data, and how.
    basis
        "certified" or "estimated".
    statements
        What certified figures assume. Empty unless certified.
    feature_names
        The columns of `bias_shares`.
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
        columns = {name: values for name, values in super().columns().items() if not name.startswith("bias_shares")}
        if self.bias_shares is not None:
            shares = zip(self.feature_names, self.bias_shares.T, strict=True)
            columns |= {f"bias_share_{name}": share for name, share in shares}
        return columns

    def __repr__(self) -> str:
        roots = {"approximation": "bias", "sampling": "sd", "risk": "rmse"}
        shown = {}
        for name, values in self.columns().items():
            stem, _, output = name.partition("_")
            if stem in roots:
                shown[f"{roots[stem]} {output}".strip()] = np.sqrt(values)
            elif stem not in ("leaf", "tree", "outside", "bias"):
                shown[name] = values
        if self.bias_shares is not None:
            shown |= {"tree bound": np.sqrt(self.tree_bound), "leaf bound": np.sqrt(self.leaf_bound)}
            shown["most bias from"] = np.array(self.feature_names, object)[self.bias_shares.argmax(axis=1)]
        if self.outside.any():
            shown["outside"] = self.outside_reason
        note = f"Bias, sd and rmse are {self.basis}, in the units of y."
        if self.statements:
            note += f" The tree and leaf bounds are looser limits on rmse. All assume: {self.statements}"
        return with_note(text_table(shown), note)


def localize(model: Model, queries: Queries, single_output: bool) -> Localization:
    for fit in model.fits:
        fit.prepare()
    novelty = model.novelty

    def describe(piece: Piece) -> tuple[np.ndarray, ...]:
        leaves, unused = _measure(model, piece.queries.X, piece.leaves), piece.leaves == NO_LEAF
        return (
            np.where(unused, model.sample.size, leaves.occupancy).min(axis=1),
            np.where(unused, 0, leaves.diameter).max(axis=1),
            novelty.codes(piece),
            np.stack([np.column_stack(fit.errors_at(piece)) for fit in model.fits], axis=-1),
            *_certified_details(model, piece, leaves.diameter),
        )

    found = model.weights.collect_several(queries, describe, model.fits[0].budget)
    occupancy, diameter, codes, table, leaf_bound, tree_bound, shares = found
    errors = Errors(*np.moveaxis(table[:, :, 0] if single_output else table, 1, 0))
    return Localization(
        prediction=errors.prediction,
        occupancy=occupancy,
        diameter=diameter,
        effective_size=errors.effective_size if single_output else errors.effective_size[:, 0],
        approximation=errors.approximation,
        sampling=errors.sampling,
        risk=errors.approximation + errors.sampling,
        leaf_bound=leaf_bound,
        tree_bound=tree_bound,
        limited_by=limited_by(errors.approximation, errors.sampling),
        outside=codes != 0,
        outside_reason=novelty.reasons(codes),
        basis=model.basis,
        bias_shares=shares if isinstance(model, CertifiedModel) else None,
        statements=model.statements if isinstance(model, CertifiedModel) else "",
        feature_names=tuple(model.schema.names),
    )


def _certified_details(model: Model, piece: Piece, diameter: Floats) -> tuple[Floats, Floats, Floats]:
    """The leaf bound, the tree bound, and each feature's share of the bias."""
    if not isinstance(model, CertifiedModel):
        unknown = np.full(piece.queries.size, np.nan)
        return unknown, unknown, unknown
    parts = model.certificate.exposure(piece).bias_parts
    total = parts.sum(axis=1, keepdims=True)
    return *model.certificate.tree_bounds(piece, diameter, model.noise.max_sd**2), parts / np.where(total > 0, total, 1)


def leaf_numbers(model: Model, X: Floats) -> Ints:
    """Each query's leaf in each tree, numbered from 0 within the tree."""
    _check_size(model, X, 8)
    first = model.forest.leaf_bounds[:-1]
    return model.weights.by_block(Queries(X), lambda block, _: model.weights.leaves(block) - first)


def measure_leaves(model: Model, X: Floats) -> Leaves:
    _check_size(model, X, 16)
    gathered, weights = Gathered(len(X)), model.weights
    weights.each_block(
        Queries(X), lambda block, where: gathered.store(where, *_measure(model, block.X, weights.leaves(block)))
    )
    return Leaves(*gathered.arrays)


def _measure(model: Model, X: Floats, leaves: Ints) -> Leaves:
    bounds = model.forest.member_bounds
    return Leaves(bounds[leaves + 1] - bounds[leaves], diameters(model.forest, model.sample.columns, model.metric, X))


def _check_size(model: Model, X: Floats, bytes_per_leaf: int) -> None:
    trees = model.forest.tree_count
    job = f"A table of {len(X):,} queries by {trees:,} trees"
    check_memory(bytes_per_leaf * len(X) * trees, job, "Ask for fewer queries at a time.")
