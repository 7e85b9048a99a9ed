"""The questions about E[Y | x] that every regressor and classifier in memory answers."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from leafbound.docstrings import documented
from leafbound.estimators.fitted import FittedForest
from leafbound.estimators.parameters import check_level
from leafbound.features.vectors import check_aligned, read_weights
from leafbound.learners.blend import PARTS
from leafbound.model import Model
from leafbound.results.calibration import Calibration, calibrate
from leafbound.results.contributions import Contributions, explain
from leafbound.results.diagnosis import Diagnosis, diagnose
from leafbound.results.localization import Leaves, Localization, leaf_numbers, localization, measure_leaves, survey
from leafbound.results.neighbours import Neighbours, find_neighbours
from leafbound.results.profile import Answer, Profile, profile
from leafbound.results.sensitivity import Breakdown, Sensitivity, breakdown, sensitivity
from leafbound.results.served import ServedModel
from leafbound.runtime.arrays import Floats, Ints
from leafbound.spelling import figure
from leafbound.theory.arguments import at_least, finite, whole
from leafbound.uncertainty.errors import Errors
from leafbound.uncertainty.functionals import Functionals, differences, mean_of


@documented
class BaseForest(FittedForest):
    def predict_interval(self, X: Any = None, level: float = 0.95, *, side: str = "both") -> Floats:
        """An interval for E[Y | x], or for each class's probability, that allows for bias.

        Returns
        -------
        ndarray of shape (queries, 2)
            The lower and upper limits. Several outputs, or classes, add an axis after the first.

        Examples
        --------
        >>> classifier.predict_interval([[0.2, 0.5]]).shape
        (1, 2, 2)
        """
        check_level(level, side)
        queries, model = self._queries(X), self._model
        with self._threads():
            limits = model.error_model.interval(queries, level, side)
        if model.certified and side == "both":
            _warn_if_wide(model, limits)
        return self._by_output(limits)

    def localize(self, X: Any = None) -> Localization:
        """Each prediction's bias, variance, leaves and likeness to the training data.

        Returns
        -------
        Localization
            One entry for each query.

        Examples
        --------
        >>> forest.localize([[0.5, 0.5], [9, 0.5]]).outside
        array([False,  True])
        """
        queries, model = self._queries(X), self._model
        with self._threads():
            if isinstance(model, ServedModel):
                around, errors = model.survey(queries)
            else:
                around, errors = survey(model, queries, model.error_model.errors_at)
        return localization(around, Errors(*map(self._by_output, errors)), model.schema, model.statements)

    def diagnose(self) -> Diagnosis:
        """What limits this fit, and what to do next.

        Returns
        -------
        Diagnosis
            It prints as a verdict and advice, and holds the figures behind them.

        Examples
        --------
        >>> forest.diagnose().oob_score > 0.95
        True
        """
        with self._threads():
            return diagnose(self._model)

    def weights(self, X: Any = None) -> sparse.csr_array:
        """The weight of each training row in the plain forest's prediction.

        Returns
        -------
        scipy.sparse.csr_array of shape (queries, training rows)
            Each row sums to 1.

        Examples
        --------
        >>> np.allclose(forest.weights(X_new) @ y, forest.predict(X_new))
        True
        """
        with self._threads():
            return self._model.weights.matrix(self._queries(X))

    def leaves(self, X: Any) -> Leaves:
        """The estimation rows in each query's leaf of each tree, and that leaf's diameter.

        Returns
        -------
        Leaves
            `.occupancy` and `.diameter`, each of shape (queries, trees).

        Examples
        --------
        >>> forest.leaves(X[:3]).occupancy.shape
        (3, 20)
        """
        with self._threads():
            return measure_leaves(self._model, self._model.schema.encode(X))

    def apply(self, X: Any) -> Ints:
        """The number of each query's leaf in each tree.

        Returns
        -------
        ndarray of shape (queries, trees)
            Leaves are numbered within their tree.

        Examples
        --------
        >>> forest.apply(X[:3]).shape
        (3, 20)
        """
        with self._threads():
            return leaf_numbers(self._model, self._model.schema.encode(X))

    def contrast(self, X1: Any, X0: Any, *, average: bool = False, level: float = 0.95) -> Answer:
        """f(X1) − f(X0), where f is the mean response.

        It is refused if the tables differ in no feature, if a category changes to or from a level that training lacked,
        or if a column is set whose name is nearly a feature's.

        Parameters
        ----------
        X1, X0 : array or dataframe
            Rows to compare in pairs. A single row on either side is repeated.
        average : bool, default False
            Whether to give the mean of the differences, in place of each.

        Returns
        -------
        Answer
            The differences, with intervals that allow for the rows that the two predictions share.

        Examples
        --------
        >>> change = forest.contrast([[0.8, 0.5]], [[0.2, 0.5]], average=True)
        >>> print(change.lower < 1.8 < change.upper)
        True
        """
        return self._answer(differences(self._model.schema, X1, X0, average), level, scalar=average)

    def average(self, X: Any, *, sample_weight: Any = None, level: float = 0.95) -> Answer:
        """The mean response, averaged over the rows of X.

        Returns
        -------
        Answer
            One number, with its interval.

        Examples
        --------
        >>> print(f"{forest.average(X_new[X_new[:, 0] < 0.67]).estimate:.0f}")
        1
        """
        check_aligned(X, sample_weight=sample_weight)
        matrix = self._model.schema.encode(X)
        return self._answer(mean_of(matrix, read_weights(sample_weight, len(matrix))), level, scalar=True)

    def profile(
        self,
        feature: str | int,
        by: Mapping[str | int, Sequence[Any]] | None = None,
        *,
        values: Sequence[Any] | None = None,
        at: Any = None,
        level: float = 0.95,
    ) -> Profile:
        """The mean response along one feature, with a band that holds at all its points at once.

        Returns
        -------
        Profile
            The points of each curve, with their band.

        Examples
        --------
        >>> forest.profile(0, values=[0.33, 0.67]).estimate.round()
        array([1., 2.])
        """
        check_level(level)
        rows = self._model.sample if at is None else self._model.schema.encode(at)
        with self._threads():
            return profile(self._model, feature, by or {}, values, rows, level, self._single_output)

    def contributions(self, X: Any = None) -> Contributions:
        """How far each column of X moved each prediction, or probability, from a baseline.

        Each split on a query's path changes the mean, and the change is credited to the split's column. A smooth part
        credits each column with its own terms, and with its share of the kernel by integrated gradients. Under a link,
        the moves are scaled to add up in the units of y.

        Returns
        -------
        Contributions
            It prints each query's largest terms first.

        Examples
        --------
        >>> parts = forest.contributions(X_new)
        >>> np.allclose(parts.baseline + parts.values.sum(axis=1), parts.prediction)
        True
        """
        with self._threads():
            return explain(self._model, self._queries(X), self._single_output)

    def neighbours(self, X: Any = None, k: int = 5) -> Neighbours:
        """The training rows with most weight in the plain forest's prediction.

        The weights are exact, so a query's time grows with the size of its leaves. Equal queries are weighed once. Out
        of bag no two are equal, so there the time grows as the rows times the size of a leaf.

        Returns
        -------
        Neighbours
            Their positions, weights and responses.

        Examples
        --------
        >>> forest.neighbours(X_new[:2], k=3).rows.shape
        (2, 3)
        """
        with self._threads():
            return find_neighbours(self._model.weights, self._queries(X), whole("k", k), self._responses())

    def calibration(self) -> Calibration:
        """Test whether y rises one for one with the out-of-bag prediction.

        The regression uses the sample weights, and its standard errors take groups as independent.

        Returns
        -------
        Calibration
            The slope and its test, and binned means to plot.

        Examples
        --------
        >>> print(f"{forest.calibration().slope:.1f}")
        1.0
        """
        model = self._model
        with self._threads():
            fitted = model.blend.out_of_bag
        if model.blend.is_plain and not len(model.forest.splits):
            # These predictions are one constant. Out of bag they only seem to fall as the row left out rises.
            fitted = np.broadcast_to(model.sample.mean(fitted), fitted.shape)
        return calibrate(model.sample, fitted, None if self._single_output else self._titles())

    def sensitivity(
        self, X: Any = None, multiples: Sequence[float] = (0.5, 1, 2, 4), level: float = 0.95
    ) -> Sensitivity:
        """The certified interval for each query, were L a multiple of the stated one.

        Parameters
        ----------
        multiples : list of float, default (0.5, 1, 2, 4)
            Factors on every stated L.

        Returns
        -------
        Sensitivity
            One entry for each query and multiple. The fitted weights are kept.

        Examples
        --------
        >>> certified.sensitivity([[0.5, 0.5]], multiples=[1, 2]).multiple
        array([1., 2.])
        """
        check_level(level)
        factors = np.array([at_least("multiples", value, 0) for value in np.ravel(multiples).tolist()])
        if not len(factors):
            raise ValueError("multiples is empty. Give one or more factors on L, such as (1, 2, 4).")
        with self._threads():
            return sensitivity(self._model, self._queries(X), factors, level, self._single_output)

    def breakdown(
        self, X: Any = None, *, above: float | None = None, below: float | None = None, level: float = 0.95
    ) -> Breakdown:
        """The largest L at which a claim about E[Y | x] is still certified.

        Parameters
        ----------
        above, below : float
            Give one: the value that E[Y | x] is claimed to be above, or below.

        Returns
        -------
        Breakdown
            One entry for each query.

        Examples
        --------
        >>> certified.breakdown([[0.9, 0.5]], above=1).holds
        array([ True])
        """
        check_level(level)
        if (above is None) == (below is None):
            raise ValueError("State one claim: either above= or below= a value.")
        value, sign = (finite("above", above), 1) if below is None else (finite("below", below), -1)
        with self._threads():
            return breakdown(self._model, self._queries(X), value, sign, level, self._single_output)

    def _answer(self, functionals: Functionals, level: float, scalar: bool) -> Answer:
        check_level(level)
        with self._threads():
            answers = self._model.error_model.answer(functionals, level)
        answers = answers[:, 0] if scalar else answers
        estimate, std_error, lower, upper = answers[..., 0] if self._single_output else answers
        return Answer(estimate, std_error, lower, upper, self._model.basis)


@dataclass(eq=False, repr=False, kw_only=True)
class Blended(BaseForest):
    """An estimator with several kinds of part."""

    # Accepted so that a certified forest's parameters get a reason when tried here, not a TypeError.
    smoothness: None = None

    @property
    def blend_(self) -> dict[str, float]:
        """Each kind of part's share of the prediction."""
        shares = {kind.family(): 0.0 for kind in (*reversed(PARTS), *self._parts)}
        for part, share in self._model.blend.shares.items():
            shares[part.family()] += share
        return shares


def _warn_if_wide(model: Model, limits: Floats) -> None:
    for spread, width in zip(np.ptp(model.sample.y, axis=0), np.ptp(limits, axis=2).T, strict=True):
        if spread > 0 and (wide := int((width > spread).sum())):
            message = (
                f"{wide:,} of {len(limits):,} certified intervals are wider than the range of y, {figure(spread)}."
            )
            advice = "They hold, but say little. diagnose() shows which statement or feature costs most."
            if np.isinf(width).any():
                advice = "Nothing is certified for a missing number unless its column's domain is stated."
            warnings.warn(f"{message} {advice}", stacklevel=3)
