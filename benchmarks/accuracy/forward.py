"""The sections on tables with a date: the error and the intervals on the last tenth of their rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

import leafbound
from benchmarks import COMMON, REGRESSORS, THREADS
from benchmarks.accuracy.printing import print_scores
from benchmarks.accuracy.scores import Scores, covered, geometric_mean, mse
from benchmarks.accuracy.trial import Trial
from benchmarks.cases import Sample
from benchmarks.dated import FOR_FITTING, FOR_REPORTING, Dated, with_calendar


def dated(trial: Trial) -> None:
    _report("dated tables that are kept for reporting", trial, FOR_REPORTING)


def dated_fitting(trial: Trial) -> None:
    _report("dated tables on which constants may be fitted", trial, FOR_FITTING)


def _report(title: str, trial: Trial, tables: Mapping[str, Dated]) -> None:
    samples = {name: table.draw() for name, table in tables.items()}
    for estimator in trial.estimators:
        scores = pd.DataFrame({name: _score(estimator, sample) for name, sample in samples.items()}).T
        stated, real = scores.columns[1:3]
        summary = scores.apply(geometric_mean).mask(scores.columns == scores.columns[0], scores.iloc[:, 0].mean())
        typical = np.exp(np.log(scores[[stated, real]]).abs().median())
        print_scores(f"The {estimator} forest on {title}", scores, mean=summary, median=scores.median(), factor=typical)


def _score(estimator: str, sample: Sample) -> Scores:
    from lightgbm import LGBMRegressor

    model = getattr(leafbound, REGRESSORS[estimator])(**COMMON).fit(sample.X, sample.y)
    peer = LGBMRegressor(n_jobs=THREADS, verbose=-1).fit(with_calendar(sample.X), sample.y)
    real, told = mse(sample.truth, model.predict(sample.queries)), model.diagnose()
    return {
        "Coverage at 90%": covered(sample.truth, model.predict_interval(sample.queries, 0.9, of="response")).mean(),
        "Forward RMSE ÷ real": (told.forward_mse / real) ** 0.5,
        "Out-of-bag RMSE ÷ real": (told.oob_mse / real) ** 0.5,
        "MSE ÷ LightGBM's": real / mse(sample.truth, peer.predict(with_calendar(sample.queries))),
    }
