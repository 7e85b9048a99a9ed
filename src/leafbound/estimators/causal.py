"""The causal forest."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from leafbound.docstrings import documented
from leafbound.effects.answers import EffectPredictions, by_arm, tabulate_effects
from leafbound.effects.assumptions import contradictions
from leafbound.effects.averages import Effects, average_effect
from leafbound.effects.certified import check_trial, read_bounds
from leafbound.effects.confounding import weigh_confounding
from leafbound.effects.diagnosis import diagnose_effects, localize_effects, widened
from leafbound.effects.evaluation import evaluate_effects
from leafbound.effects.fitting import fit_effects
from leafbound.effects.model import CausalModel
from leafbound.effects.overlap import Overlap, measure_overlap
from leafbound.effects.policy import Policy, choose_policy
from leafbound.effects.projection import project
from leafbound.effects.study import check_features
from leafbound.effects.subgroups import check_subgroups
from leafbound.effects.targeting import heterogeneity
from leafbound.estimands.effect import Effect
from leafbound.estimators.estimator import Estimator
from leafbound.estimators.parameters import check_level
from leafbound.estimators.studies import Given, check_target, new_study, read_costs, read_study, read_subgroups
from leafbound.learners.tuning.settings import Settings, check_n_jobs, read_seed, read_settings
from leafbound.model import FitWarning
from leafbound.results.contributions import explain
from leafbound.results.findings import sentences
from leafbound.results.profile import profile
from leafbound.runtime.arrays import Copied, Floats
from leafbound.runtime.blas import one_blas_thread
from leafbound.theory.arguments import flag, whole
from leafbound.theory.statements import Holder, Noise
from leafbound.trees.sample import Queries
from leafbound.weights.importance import shares


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class CausalForest(Estimator[CausalModel]):
    """The effect of a treatment: on average, for whom, and how surely.

    The propensity and the outcome's mean are fitted out of bag, and the effect is learned from what they leave. It is
    in units of the outcome: of an arm against the control, or of one more unit of a dose. With several arms, arrays
    gain an axis for `arms_[1:]`, and other results come as a dict by arm.

    Parameters
    ----------
    smoothness : Holder, optional
        How fast the effect can change. With `outcome_bounds` and a known propensity, each row's effect is certified.
    outcome_bounds : (float, float), optional
        The lowest and highest outcome that is possible.

    Attributes
    ----------
    arms_ : ndarray
        The arms' labels, the control first. Empty for a dose.

    Examples
    --------
    >>> model = CausalForest(random_state=0).fit(X, outcome, treatment=w)
    >>> print(f"{model.average_effect().estimate:.0f}")
    1
    """

    smoothness: Holder | None = None
    outcome_bounds: tuple[float, float] | None = None
    domain: Any = None
    arms_ = Copied()

    def fit(
        self,
        X: Any,
        y: Any,
        treatment: Any = None,
        *,
        control: Any = None,
        propensity: Any = None,
        instrument: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model. X must hold only what was fixed before the treatment.

        Examples
        --------
        >>> CausalForest(20).fit(X, outcome, np.where(w, "drug", "placebo"), propensity=0.5).arms_.tolist()
        ['placebo', 'drug']
        """
        check_n_jobs(self.n_jobs)
        given, seed = Given(y, treatment, propensity, instrument, sample_weight, groups), read_seed(self.random_state)
        bounds = read_bounds(self.outcome_bounds, self.smoothness)
        with self._working():
            study, settings = read_study(X, given, control, self._settings, seed)
            check_features(study)
            if bounds:
                check_trial(study, bounds)
            model = fit_effects(study, settings, seed, bounds)
            checks = (each.model.check for each in model.comparisons)
            refuted = [f"{check} Raise L." for check in checks if check and check.refuted]
        for fault in (*sentences(contradictions(study)), *refuted):
            warnings.warn(fault, FitWarning, stacklevel=2)
        self._adopt(model)
        return self

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """The estimated effect at each row's features.

        Returns
        -------
        ndarray of shape (queries,)
            Several arms add a second axis. With `return_std`, a pair of such arrays.

        Examples
        --------
        >>> causal.predict([[0.05, 0.5], [0.95, 0.5]]).round()
        array([0., 2.])
        """
        queries, model = self._queries(X), self._model
        with self._threads():
            if not return_std:
                return self._by_arm(model.predict(queries))
            errors = [model.errors(k, queries) for k in self._arms]
        risk = np.hstack([each.approximation + each.sampling for each in errors])
        return self._by_arm(np.hstack([each.prediction for each in errors])), self._by_arm(np.sqrt(risk))

    def predict_interval(self, X: Any = None, level: float = 0.95, *, side: str = "both") -> Floats:
        """An interval for the mean effect at each row's features, which allows for bias and for thin overlap.

        Returns
        -------
        ndarray of shape (queries, 2)
            The lower and upper limits. Several arms add an axis after the first.

        Examples
        --------
        >>> lower, upper = causal.predict_interval([[0.9, 0.5]])[0]
        >>> print(lower > 1)
        True
        """
        check_level(level, side)
        queries, model = self._queries(X), self._model
        with self._working():
            return self._by_arm(
                np.stack([model.limits(k, model.errors(k, queries), level, side) for k in self._arms], 1)
            )

    def predict_table(self, X: Any = None, level: float = 0.95, side: str = "both") -> EffectPredictions:
        """The effect, its interval, `limited_by` and `outside`.

        Returns
        -------
        EffectPredictions
            One entry for each query.

        Examples
        --------
        >>> causal.predict_table(X_new).effect_lower.shape
        (200,)
        """
        check_level(level, side)
        queries = self._queries(X)
        with self._working():
            return tabulate_effects(self._model, queries, level, side)

    def localize(self, X: Any = None) -> Any:
        """Each effect's bias and variance, and what limits it.

        `limited_by` is "approximation" for leaves too wide, "sampling" for too few rows, and "overlap" for too few of
        one arm.

        Returns
        -------
        Localization
            One entry for each query.

        Examples
        --------
        >>> causal.localize([[0.5, 0.5], [9, 0.5]]).outside
        array([False,  True])
        """
        queries = self._queries(X)
        return self._each(lambda k: localize_effects(self._model, k, queries)[0])

    def diagnose(self) -> Any:
        """The average effect, what limits the effects, what they assume, and what to do next.

        Returns
        -------
        EffectDiagnosis
            It prints as a verdict, its assumptions and advice.

        Examples
        --------
        >>> print(f"{causal.diagnose().spread:.1f}")
        0.6
        """
        return self._each(lambda k: diagnose_effects(self._model, k))

    def average_effect(self, over: str = "all", by: Any = None, *, level: float = 0.95) -> Effects:
        """The doubly robust average effect.

        Returns
        -------
        Effects
            One entry for each arm and subgroup. With `by`, it has their `differences` too.

        Examples
        --------
        >>> halves = causal.average_effect(by=np.where(X[:, 0] > 0.5, "high", "low"))
        >>> print(halves.equality_p_value < 0.01)
        True
        """
        check_level(level)
        model = self._model
        with self._working():
            check_target(model, over)
            if (subgroups := read_subgroups(model.study, by)) and not isinstance(by, str | int | np.integer):
                check_subgroups(model, subgroups)
            return average_effect(model, over, subgroups, level)

    def projection(self, features: Sequence[str | int] | str | None = None, *, level: float = 0.95) -> Effects:
        """The best linear summary of the effect. Terms are centred, so the intercept is the average effect.

        Parameters
        ----------
        features : list of str or int, optional
            By default, all. A category has a term for each common level but the commonest.

        Returns
        -------
        Effects
            One entry for the intercept, and one for each term.

        Examples
        --------
        >>> causal.projection([0]).estimate.round()
        array([1., 2.])
        """
        check_level(level)
        schema = self._model.schema
        named = schema.names if features is None else [features] if isinstance(features, str | int) else features
        with self._working():
            return project(self._model, list(dict.fromkeys(map(schema.index, named))), level)

    def heterogeneity(self, *, lower_is_better: bool = False, level: float = 0.95) -> Any:
        """Whether the effect varies, and whether targeting pays. The first call refits the effect four times.

        Returns
        -------
        Heterogeneity
            The test, and the TOC and Qini curves with their areas.

        Examples
        --------
        >>> causal.heterogeneity().p_value < 0.01
        True
        """
        check_level(level)
        return self._each(lambda k: heterogeneity(self._model, k, _sign(lower_is_better), level))

    def policy(self, depth: int = 2, cost: Any = 0.0, *, lower_is_better: bool = False, level: float = 0.95) -> Policy:
        """Whom to treat, as a small tree, with its value on rows that did not choose it.

        Parameters
        ----------
        depth : 1, 2 or 3, default 2
            The most conditions in a rule.

        Returns
        -------
        Policy
            It prints as rules, and its `predict` gives each row's arm.

        Examples
        --------
        >>> causal.policy(depth=1, cost=1).predict([[0.1, 0.5], [0.9, 0.5]]).tolist()
        [0, 1]
        """
        check_level(level)
        if whole("depth", depth) > 3:
            raise ValueError(f"depth must be 1, 2 or 3, got {depth}. For a finer rule, compare predict with the cost.")
        with self._working():
            costs = read_costs(cost, self._model.study)
            return choose_policy(self._model, int(depth), costs, _sign(lower_is_better), level)

    def overlap(self) -> Overlap:
        """The propensities in use, and the balance of the features.

        Returns
        -------
        Overlap
            It prints as a verdict, and has two plots.

        Examples
        --------
        >>> causal.overlap().trimmed
        0
        """
        with self._working():
            return measure_overlap(self._model)

    def confounding(self, *, level: float = 0.95) -> Any:
        """How strong an unmeasured confounder would have to be to explain the average effect away.

        Returns
        -------
        Confounding
            Strengths as shares of variance, beside those of the features.

        Examples
        --------
        >>> causal.confounding().robustness_value > 0.5
        True
        """
        check_level(level)
        return self._each(lambda k: weigh_confounding(self._model, k, level))

    def profile(
        self,
        feature: str | int,
        by: Mapping[str | int, Sequence[Any]] | None = None,
        *,
        values: Sequence[Any] | None = None,
        at: Any = None,
        level: float = 0.95,
    ) -> Any:
        """The effect along one feature, with a band that holds at all its points at once.

        Returns
        -------
        Profile
            The points of each curve, with their band.

        Examples
        --------
        >>> causal.profile(0, values=[0.1, 0.9]).estimate.round()
        array([0., 2.])
        """
        check_level(level)
        model = self._model
        rows = model.study.sample if at is None else model.schema.encode(at)

        def along(k: int) -> Any:
            band = profile(model.comparisons[k].model, feature, by or {}, values, rows, level, single_output=True)
            return replace(widened(model, k, band, level), quantity="mean effect")

        return self._each(along)

    def contributions(self, X: Any = None) -> Any:
        """How far each column of X moved each effect from a baseline.

        Returns
        -------
        Contributions
            It prints each query's largest terms first.

        Examples
        --------
        >>> causal.contributions(X_new).values.shape
        (200, 2)
        """
        queries, comparisons = self._queries(X), self._model.comparisons
        return self._each(lambda k: explain(comparisons[k].model, comparisons[k].own(queries), single_output=True))

    def evaluate(
        self,
        X: Any,
        y: Any,
        treatment: Any = None,
        *,
        propensity: Any = None,
        instrument: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        lower_is_better: bool = False,
        level: float = 0.95,
    ) -> Any:
        """Judge the effects on a new study: their average, their slope, and the gain from their ranking.

        Returns
        -------
        EffectEvaluation
            It compares the model with the new rows' doubly robust scores.

        Examples
        --------
        >>> given = rng.integers(2, size=len(X_new))
        >>> judged = causal.evaluate(X_new, X_new[:, 1] + given * y_new * 2 / 3, given)
        >>> print(f"{judged.slope.estimate:.0f}")
        1
        """
        check_level(level)
        model, given = self._model, Given(y, treatment, propensity, instrument, sample_weight, groups)
        settings = read_settings(CausalForest().get_params(), len(model.schema.features), Effect)
        with self._working():
            new = fit_effects(new_study(model, X, given), settings, model.seed)
            predicted = model.predict(Queries(new.study.sample.X))
        return self._each(lambda k: evaluate_effects(new, k, predicted[:, k], _sign(lower_is_better), level))

    @property
    def scores_(self) -> Floats:
        """Each training row's doubly robust score. Their weighted mean is the average effect."""
        with self._working():
            scores = np.column_stack([self._model.scores(k).values for k in self._arms])
        return self._by_arm(self._model.study.sample.in_table(scores))

    @property
    def oob_prediction_(self) -> Floats:
        """Each training row's effect, estimated without it."""
        return self.predict()

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the variation in the effect, summed over the arms."""
        with self._working():
            gains = np.sum([each.model.blend.gains[0] for each in self._model.comparisons], axis=0)
        return shares(self._model.schema.by_feature(gains))

    def _adopt(self, model: CausalModel, **attributes: Any) -> None:
        super()._adopt(model, arms_=model.study.treatment.arms, **attributes)

    def _settings(self, features: int) -> Settings:
        """A certified effect's noise follows from the study, so this one only holds its place."""
        noise = None if self.smoothness is None else Noise(0)
        return read_settings(self.get_params(deep=False) | {"noise": noise}, features, Effect)

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._threads(), one_blas_thread:
            yield

    @property
    def _arms(self) -> range:
        return range(len(self._model.comparisons))

    def _each(self, answer: Callable[[int], Any]) -> Any:
        with self._working():
            answers = list(map(answer, self._arms))
        return by_arm(self.arms_, answers)

    def _by_arm(self, answers: Floats) -> Floats:
        return answers[:, 0] if len(self._arms) == 1 else answers

    def _queries(self, X: Any) -> Queries:
        return self._model.study.sample.as_given() if X is None else Queries(self._model.schema.encode(X))


def _sign(lower_is_better: bool) -> int:
    return -1 if flag("lower_is_better", lower_is_better) else 1
