"""The sections on random problems: whether intervals cover, and whether the estimated risk and noise are right."""

import warnings
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

import leafbound
from benchmarks import COMMON, REGRESSORS
from benchmarks.accuracy.scores import Scores, covered, mse
from benchmarks.accuracy.trial import Trial
from benchmarks.generated.families import FOR_FITTING, FOR_REPORTING
from benchmarks.generated.problems import Problem, generate
from benchmarks.markdown import print_table

PROBLEMS_PER_FAMILY = 30
_CLASSIFIERS = {"plain": "HonestForestClassifier", "boosted": "BoostedForestClassifier"}


def unseen(trial: Trial) -> None:
    _report("Random problems of the families that are kept for reporting", trial, FOR_REPORTING)


def fitting(trial: Trial) -> None:
    _report("Random problems of the families on which constants may be fitted", trial, FOR_FITTING)


def _report(title: str, trial: Trial, families: Collection[str]) -> None:
    scores = pd.DataFrame(_score_all(trial, families))
    print_table(title, ({"Estimator": name, **_summary(own)} for name, own in scores.groupby("estimator", sort=False)))
    coverage = scores.pivot_table("coverage", "family", "estimator", sort=False)
    print_table("Mean coverage by family", ({"Family": name, **row} for name, row in coverage.iterrows()))


def _score_all(trial: Trial, families: Collection[str]) -> Iterator[dict[str, Any]]:
    for family in families:
        for number in range(trial.splits or PROBLEMS_PER_FAMILY):
            problem = generate(family, number)
            kinds = {name: REGRESSORS[name] for name in trial.estimators}
            if problem.kind_of_noise == "binary" and np.ptp(problem.y):
                kinds |= {f"{name} classifier": kind for name, kind in _CLASSIFIERS.items() if name in kinds}
            for name, kind in kinds.items():
                yield {"estimator": name, "family": family, **score(getattr(leafbound, kind)(**COMMON), problem)}


def score(model: Any, problem: Problem) -> Scores:
    """A classifier is judged on the second of its two classes."""
    with warnings.catch_warnings(action="ignore"):  # Many problems are too noisy for any tree to split.
        model.fit(problem.X, problem.y, problem.weight, problem.groups)
    found, interval = model.localize(problem.queries), model.predict_interval(problem.queries)
    answers = found.prediction, found.risk, interval
    prediction, risk, interval = (answer[:, 1] for answer in answers) if interval.ndim == 3 else answers
    inside, told = covered(problem.truth, interval), model.diagnose()
    low, high = np.divide(told.noise_range, len(getattr(model, "classes_", [0])))
    return {
        "coverage": inside.mean(),
        "top": inside[problem.truth >= np.quantile(problem.truth, 0.9)].mean(),
        "risk": risk.mean(),
        "mse": mse(problem.truth, prediction),
        "noise_held": low <= problem.noise <= high,
        "noise_width": np.ptp(told.noise_range) / (told.oob_mse or 1),
    }


def _summary(scores: pd.DataFrame) -> dict[str, float]:
    return {
        "Problems": len(scores),
        "Mean coverage": scores["coverage"].mean(),
        "Share that cover 90%": (scores["coverage"] >= 0.9).mean(),
        "Coverage in the top tenth of f": scores["top"].mean(),
        "Share with risk within 2×": scores["risk"].between(scores["mse"] / 2, scores["mse"] * 2).mean(),
        "Share with the noise in range": scores["noise_held"].mean(),
        "Its median width ÷ oob_mse": scores["noise_width"].median(),
    }
