"""leafbound and its peers, each as a function from a study to its answers, with default settings."""

import warnings
from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks import THREADS, grf
from benchmarks.accuracy.scores import Scores, covered, interval_scores, mse
from benchmarks.effects.cases import Study
from leafbound import CausalForest

_NORMAL = np.array([-1.96, 1.96])


class Answers(NamedTuple):
    effect: np.ndarray
    interval: np.ndarray
    average: np.ndarray  # The estimate and its two limits, for each arm. Empty if the method gave none.
    seconds: float  # To fit, and to give the effects with their intervals.

    def scores(self, study: Study) -> Scores:
        truth = study.truth.ravel()
        scores = {"mse": mse(truth, self.effect.ravel()), **interval_scores(truth, self.interval.reshape(-1, 2))}
        if self.average.size:
            average, target = self.average.reshape(3, -1).T, np.ravel(study.average)
            scores |= {
                "average_mse": mse(target, average[:, 0]),
                "average_coverage": covered(target, average[:, 1:]).mean(),
            }
        return scores


def fitted(study: Study, threads: int = THREADS, seed: int = 0) -> CausalForest:
    return CausalForest(n_jobs=threads, random_state=seed).fit(study.X, study.y, study.treatment, **study.keywords)


def leafbound(study: Study, threads: int = THREADS) -> Answers:
    start = perf_counter()
    model = fitted(study, threads)
    effect, interval, seconds = (
        model.predict(study.queries),
        model.predict_interval(study.queries),
        perf_counter() - start,
    )
    with warnings.catch_warnings(action="ignore"):  # Some studies lack overlap.
        average = model.average_effect()
    return Answers(effect, interval, np.array([average.estimate, average.lower, average.upper]), seconds)


def grf_forest(study: Study) -> Answers:
    further, function = [study.treatment], "multi_arm_causal_forest" if study.truth.ndim > 1 else "causal_forest"
    if "instrument" in study.keywords:
        further, function = [*further, study.keywords["instrument"]], "instrumental_forest"
    found = grf.fit_predict(function, study.X, study.y, study.queries, variance=True, further=further)
    error = np.sqrt(found.variance.reshape(found.prediction.T.shape).T)
    average = found.average[0] + np.append(0, _NORMAL) * found.average[1] if found.average.size else found.average
    interval = found.prediction[..., None] + _NORMAL * error[..., None]
    return Answers(found.prediction, interval, average, found.fit_seconds + found.predict_seconds)


def econml(study: Study) -> Answers:
    from econml.dml import CausalForestDML

    start = perf_counter()
    model = CausalForestDML(discrete_treatment=True, n_estimators=400, n_jobs=THREADS, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        model.fit(study.y, study.treatment, X=study.X)
    effect, interval = model.effect(study.queries), np.column_stack(model.effect_interval(study.queries))
    return Answers(effect, interval, np.empty(0), perf_counter() - start)
