"""Everything that is usually asked of a query, from one pass over its weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafbound.docstrings import documented
from leafbound.model import Model
from leafbound.plots.canvas import Axes
from leafbound.plots.diagnostics import draw_intervals
from leafbound.results.localization import limited_by
from leafbound.results.tabular import Tabular, by_output, one_output
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.trees.sample import Queries
from leafbound.uncertainty.errors import Errors


class Request(NamedTuple):
    level: float
    side: str
    quantiles: Floats
    thresholds: Floats


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Tabular):
    """One entry for each query. With several outputs, every array but `outside` has a second axis.

    Attributes
    ----------
    prediction
        As `predict`.
    mean_lower, mean_upper
        The interval for E[Y | x].
    response_lower, response_upper
        The interval for a new Y.
    quantiles, exceedances
        For each level its quantiles, and for each threshold the probabilities of exceeding it. As columns
        they are named like `quantile_0.9` and `exceed_50`.
    limited_by, outside
        As in `localize`.
    basis
        Whether the interval for the mean is "certified" or "estimated". Figures about a new Y are estimated.

    Examples
    --------
    >>> forest.predict_table(X_new, exceed=[2]).exceedances[2].shape
    (200,)
    """

    prediction: Floats
    mean_lower: Floats
    mean_upper: Floats
    response_lower: Floats
    response_upper: Floats
    quantiles: dict[float, Floats]
    exceedances: dict[float, Floats]
    limited_by: NDArray[np.str_]
    outside: Bools
    basis: str

    def columns(self) -> dict[str, np.ndarray]:
        named = {
            name: getattr(self, name)
            for name in ("prediction", "mean_lower", "mean_upper", "response_lower", "response_upper")
        }
        for stem, answers in (("quantile", self.quantiles), ("exceed", self.exceedances)):
            named |= {f"{stem}_{at}".removesuffix(".0"): values for at, values in answers.items()}
        named |= {"limited_by": self.limited_by, "outside": self.outside}
        return {title: column for name, values in named.items() for title, column in by_output(name, values).items()}

    def plot(self, ax: Axes | None = None, output: int = -1) -> Axes:
        """Draw up to 300 rows' predictions, with both intervals.

        Examples
        --------
        >>> ax = forest.predict_table(X_new, exceed=[2]).plot()
        """
        limits = self.response_lower, self.response_upper, self.mean_lower, self.mean_upper
        a, b, c, d = (one_output(each, output) for each in limits)
        bands = {"a new response (estimated)": (a, b), f"the mean ({self.basis})": (c, d)}
        return draw_intervals(one_output(self.prediction, output), bands, "prediction", ax)

    def _note(self) -> str:
        return f"The mean's limits are {self.basis}. Figures about a new Y are estimated."


def tabulate(
    model: Model, queries: Queries, request: Request, figures: Callable[[Queries], Sequence[Floats]]
) -> tuple[Floats, Bools, list[Floats]]:
    """A new Y's limits, quantiles and exceedances; `outside`; and `figures`, of which the predictions are first."""
    novelty, response, (level, side, levels, exceed) = model.novelty, model.new_response, request
    shapes = response.tuned if len(levels) + len(exceed) else response.conformal
    is_own = isinstance(model, Model) and response.blend is model.blend  # and neither tamed nor served
    with_leaves = any(shape.local_share for shape in shapes)

    def describe(block: Queries, _: Ints) -> tuple[np.ndarray, ...]:
        own = figures(block)
        terms = response.terms(block, own[0], with_leaves) if is_own else response.own_terms(block, with_leaves)
        thresholds = np.tile(exceed, (*own[0].shape, 1))
        answers = [response.limits(terms, level, side), response.evaluate(shapes, terms, levels, thresholds)]
        return np.concatenate(answers, axis=-1), novelty(block) != 0, *own

    new_y, outside, *found = response.weights.by_block(queries, describe)
    return new_y, outside, found


def predictions(
    request: Request, errors: Errors, limits: Floats, new_y: Floats, outside: Bools, basis: str
) -> Predictions:
    """The arrays have an axis for the outputs only if the result is to."""
    response_lower, response_upper, *extras = np.moveaxis(new_y, -1, 0)
    return Predictions(
        prediction=errors.prediction,
        mean_lower=limits[..., 0],
        mean_upper=limits[..., 1],
        response_lower=response_lower,
        response_upper=response_upper,
        quantiles=dict(zip(request.quantiles.tolist(), extras, strict=False)),
        exceedances=dict(zip(request.thresholds.tolist(), extras[len(request.quantiles) :], strict=True)),
        limited_by=limited_by(errors.approximation, errors.sampling),
        outside=outside,
        basis=basis,
    )
