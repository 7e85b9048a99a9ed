"""Each column's part in each prediction."""

from dataclasses import dataclass

import numpy as np

from leafbound.model import Model
from leafbound.results.tabular import Tabular
from leafbound.runtime.arrays import Floats
from leafbound.runtime.limits import check_memory
from leafbound.trees.sample import Queries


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


def explain(model: Model, queries: Queries, single_output: bool) -> Contributions:
    job = f"A table of contributions for {queries.size:,} queries"
    check_memory(16 * queries.X.size * model.outputs, job, "Ask for fewer queries at a time.")
    values, prediction = model.contributions(queries), model.predict(queries)
    if single_output:
        values, prediction = values[:, 0], prediction[:, 0]
    return Contributions(tuple(model.schema.names), values, prediction - values.sum(axis=-1), prediction)
