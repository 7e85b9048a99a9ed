"""Learning curves: held-out error on nested subsets of a table, and what more rows would gain."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone

from leafbound.docstrings import documented
from leafbound.estimators.base import BaseForest
from leafbound.model import fit_model
from leafbound.plots.canvas import Axes
from leafbound.plots.studies import draw_learning_curve
from leafbound.results.outlook import outlook
from leafbound.results.tabular import Tabular
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.sample import Queries, shuffle_sample

_FOLDS = 5
_SHARES = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])
_MULTIPLES = np.array([2, 10])
_FEWEST_UNITS = 40  # The smallest subset then has two.


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Gains(Tabular):
    """What more rows would gain. It is estimated, even for a certified forest.

    Beyond twice the rows, the error above the noise goes on falling as n^−γ, with γ = ½ for `gain`, 1 for `lower` and
    0.2 for `upper`. No gain passes the low end of the diagnosis's `noise_range`.

    Attributes
    ----------
    multiple, rows
        The factor on the table's size, and the rows that it makes.
    gain, lower, upper
        The share of today's error that they would remove, and its range.

    Examples
    --------
    >>> curve = studies.learning_curve(forest, X, y)
    >>> curve.gains.multiple
    array([ 2, 10])
    """

    multiple: Ints
    rows: Ints
    gain: Floats
    lower: Floats
    upper: Floats
    basis: str = "estimated"


@documented
@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve(Tabular):
    """One entry for each size of subset.

    Attributes
    ----------
    rows
        The training rows, averaged over the folds.
    mse, std_error
        The weighted mean squared error on held-out rows, noise included, and its standard error.
        It is averaged over outputs or classes.
    table_rows, table_mse
        The size of the whole table, and its out-of-bag error.
    gains
        What twice and ten times the rows would gain. The first is `diagnose().doubling_gain`.

    Examples
    --------
    >>> curve = studies.learning_curve(forest, X, y)
    >>> curve.table_rows
    400
    """

    rows: Ints
    mse: Floats
    std_error: Floats
    table_rows: int
    table_mse: float
    gains: Gains
    basis: str = "estimated"

    def plot(self, ax: Axes | None = None) -> Axes:
        """The measured curve, and its estimated continuation with the range.

        Examples
        --------
        >>> curve = studies.learning_curve(forest, X, y)
        >>> ax = curve.plot()
        """
        gains = np.column_stack([np.zeros(3), [self.gains.gain, self.gains.lower, self.gains.upper]])
        ahead = np.r_[self.table_rows, self.gains.rows]
        return draw_learning_curve(self.rows, self.mse, self.std_error, ahead, self.table_mse * (1 - gains), ax)

    def _note(self) -> str:
        gains = self.gains
        lines = [
            f"{multiple} times the rows ({rows:,}) would cut the mse by an estimated {gain:.1%} "
            f"({lower:.1%} to {upper:.1%})."
            for multiple, rows, gain, lower, upper in zip(*gains.columns().values(), strict=True)
        ]
        note = (
            "The mse is on held-out rows, and includes noise that no model removes. The gains assume more rows, "
            "or groups, like these. They cannot foresee a pattern too fine for these rows to show."
        )
        return "\n".join(["", *lines, note])


@documented
def learning_curve(
    forest: BaseForest,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    time: Any = None,
) -> LearningCurve:
    """Measure how the error falls with the rows, and estimate what twice and ten times as many would gain.

    Each fifth of the groups is held out in turn, while copies of `forest` are fitted to nested subsets of the
    rest. That costs about nine fits of the whole table. The forest's `random_state` decides the subsets.

    Parameters
    ----------
    forest : estimator
        Any regressor or classifier in memory. It is copied, and need not be fitted.
    X : array or dataframe
        The features. There must be at least 40 rows, or 40 groups.

    Returns
    -------
    LearningCurve
        The held-out error at each size, and the `gains`.

    Examples
    --------
    >>> curve = studies.learning_curve(forest, X, y)
    >>> len(curve.rows)
    5
    """
    if not isinstance(forest, BaseForest):
        raise TypeError(f"forest must be a leafbound forest, such as HonestForestRegressor(), got {forest!r}.")
    # One fit of the whole table encodes it, and names a fault by its row there instead of in some subset.
    fitted = clone(forest).fit(
        X, y, sample_weight, groups, time=time, **{} if exposure is None else {"exposure": exposure}
    )
    sample = fitted.model_.sample
    if (units := sample.unit_count) < _FEWEST_UNITS:
        noun = "rows" if groups is None else "groups"
        raise ValueError(f"A learning curve needs at least {_FEWEST_UNITS} {noun}, and there are {units}.")

    folds = [slice(*ends) for ends in pairwise(sample.fold_bounds(_FOLDS))]
    losses, rows = _held_out_losses(fitted, folds)
    with fitted._threads():
        ahead = outlook(fitted.model_)
    return LearningCurve(
        rows=rows,
        mse=sample.mean(losses),
        std_error=sample.standard_error(losses),
        table_rows=sample.size,
        table_mse=fitted.oob_mse_,
        gains=Gains(_MULTIPLES.copy(), _MULTIPLES * sample.size, *np.transpose([*map(ahead.gain, _MULTIPLES)])),
    )


def _held_out_losses(fitted: BaseForest, folds: list[slice]) -> tuple[Floats, Ints]:
    """Each row's squared error at each size, and the sizes. The same rows judge every size, so their noise cancels."""
    sample, generator = fitted.model_.sample, np.random.default_rng(fitted.model_.seed)
    losses, rows = np.empty((sample.size, len(_SHARES))), np.zeros(len(_SHARES))
    for fold in folds:
        others = generator.permutation(np.setdiff1d(sample.unit, sample.unit[fold]))
        for size, share in enumerate(_SHARES):
            subset = np.flatnonzero(np.isin(sample.unit, others[: round(share * len(others))]))
            prediction = _refit_and_predict(fitted, subset, fold, int(generator.integers(2**56)))
            losses[fold, size] = ((prediction - sample.y[fold]) ** 2).mean(axis=1)
            rows[size] += len(subset) / len(folds)
    return losses, rows.round().astype(np.int64)


def _refit_and_predict(fitted: BaseForest, subset: Ints, fold: slice, seed: int) -> Floats:
    """Every subset keeps the whole table's schema and classes, though it may lack a level or all of a column."""
    model, sample = fitted.model_, fitted.model_.sample
    weight = None if sample.weight is None else sample.weight[subset]
    rows = shuffle_sample(sample.X[subset], sample.y[subset], weight, sample.unit[subset], sample.level_counts, seed)
    with fitted._threads():
        refitted = fit_model(model.schema, type(model.estimand)(rows), model.settings, seed, fitted._parts)
        return refitted.blend.predict(Queries(sample.X[fold]))
