"""Each column's part in each prediction."""

from dataclasses import dataclass

import numpy as np

from leafbound.docstrings import documented
from leafbound.model import Model
from leafbound.plots.canvas import Axes, shorten
from leafbound.plots.diagnostics import draw_moves
from leafbound.results.tabular import Columns, Tabular
from leafbound.runtime.arrays import Floats
from leafbound.runtime.limits import check_memory
from leafbound.spelling import figure
from leafbound.trees.sample import Queries

_SHOWN_TERMS, _DRAWN_TERMS = 3, 12


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Contributions(Tabular):
    """`baseline + values.sum(axis=-1)` is `prediction`. Several outputs or classes add an axis after the first.

    Attributes
    ----------
    features
        The names of the columns of X.
    values
        (queries, features): how far each feature's splits moved each prediction.
    baseline
        (queries,): the trees' mean before any split. It varies a little with sample weights, and out of bag.
    prediction
        (queries,).

    Examples
    --------
    >>> forest.contributions(X_new).values.shape
    (200, 2)
    """

    features: tuple[str, ...]
    values: Floats
    baseline: Floats
    prediction: Floats

    def columns(self) -> dict[str, np.ndarray]:
        names = ["baseline", *self.features, "prediction"]
        for end in (0, -1):  # A feature keeps its own name.
            while names[end] in self.features:
                names[end] = f"({names[end]})"
        parts = np.concatenate([self.baseline[..., None], self.values, self.prediction[..., None]], axis=-1)
        if parts.ndim == 2:
            return dict(zip(names, parts.T, strict=True))
        return {f"{name}_{k}": parts[:, k, j] for k in range(parts.shape[1]) for j, name in enumerate(names)}

    def plot(self, ax: Axes | None = None, row: int = 0, output: int = -1) -> Axes:
        """Draw one query's twelve largest terms.

        Examples
        --------
        >>> ax = forest.contributions(X_new).plot()
        """
        moves = self.values.reshape(len(self.values), -1, len(self.features))[row, output]
        largest = np.argsort(-np.abs(moves), kind="stable")[:_DRAWN_TERMS]
        return draw_moves([self.features[j] for j in largest], moves[largest], "move from the baseline", ax)

    def __len__(self) -> int:
        return len(self.values)

    def _shown(self) -> Columns:
        """A line for each query and output, with its largest terms first."""
        queries = np.arange(count := len(self))
        if count > (most := self._rows_shown + 1):  # Only the ends will show.
            queries = np.append(queries[:most], queries[max(count - most, most) :])
        moves = self.values[queries].reshape(-1, len(self.features))
        order = np.argsort(-np.abs(moves), axis=1, kind="stable")[:, :_SHOWN_TERMS]
        largest, outputs = np.take_along_axis(moves, order, axis=1), len(moves) // len(queries)
        shown: Columns = {"query": queries.repeat(outputs)}
        shown |= {"output": np.tile(np.arange(outputs), len(queries))} if self.values.ndim == 3 else {}
        shown["baseline"] = self.baseline[queries].ravel()
        for title, features, sizes in zip(("largest", "second", "third"), order.T, largest.T, strict=False):
            terms = zip(features, sizes.tolist(), strict=True)
            shown[title] = np.array(
                [f"{shorten(self.features[j], 16)} {'+' * (size >= 0)}{figure(size)}" for j, size in terms]
            )
        if len(self.features) > _SHOWN_TERMS:
            shown["others"] = moves.sum(axis=1) - largest.sum(axis=1)
        return shown | {"prediction": self.prediction[queries].ravel()}


def explain(model: Model, queries: Queries, single_output: bool) -> Contributions:
    job = f"A table of contributions for {queries.size:,} queries"
    check_memory(16 * queries.X.size * model.outputs, job, "Ask for fewer queries at a time.")
    values, prediction = model.contributions(queries), model.predict(queries)
    if single_output:
        values, prediction = values[:, 0], prediction[:, 0]
    return Contributions(tuple(model.schema.names), values, prediction - values.sum(axis=-1), prediction)
