"""The sections of the accuracy benchmark."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

import leafbound
from benchmarks import COMMON
from benchmarks.accuracy import peers
from benchmarks.accuracy.printing import by_case, print_ratios, print_scores
from benchmarks.accuracy.scores import Scores, brier, covered, interval_scores, mse, pinball
from benchmarks.accuracy.trial import Trial
from benchmarks.cases import CLASS_TABLES, SIMULATIONS, TABLES, Sample
from benchmarks.development import DEVELOPMENT
from benchmarks.hard import HARD


def mean(trial: Trial) -> None:
    """Error and 95% intervals for the regression function. Only a simulation can check the intervals."""
    if tables := trial.chosen(TABLES):
        scores = pd.concat([trial.regressors(tables, _error), trial.peers(tables, peers.REGRESSORS)])
        print_ratios("Tables: MSE", by_case(scores, "mse"), "grf")
    if simulations := trial.chosen(SIMULATIONS):
        ours = trial.regressors(simulations, _error_and_intervals)
        scores = pd.concat([ours, trial.peers(simulations, peers.REGRESSORS)])
        print_ratios("Simulations: MSE", by_case(scores, "mse"), "grf")
        coverage = by_case(scores, "coverage")
        print_scores("Simulations: coverage of 95% intervals", coverage, mean=coverage.mean(), worst=coverage.min())
        print_ratios("Simulations: interval score", by_case(scores, "interval_score"), "grf")


def hard(trial: Trial) -> None:
    if simulations := trial.chosen(HARD):
        scores = pd.concat([trial.regressors(simulations, _error_and_intervals), trial.peers(simulations, {})])
        coverage = by_case(scores, "coverage")
        print_scores("Hard simulations: coverage", coverage, mean=coverage.mean(), worst=coverage.min())
        print_ratios("Hard simulations: interval score", by_case(scores, "interval_score"), "bart")


def response(trial: Trial) -> None:
    """90% intervals and quantiles for a new response."""
    if tables := trial.chosen(TABLES):
        ours = trial.regressors(tables, _response)
        coverage = by_case(ours, "coverage")
        print_scores("Coverage of 90% response intervals", coverage, lowest=coverage.min(), highest=coverage.max())
        loss = by_case(pd.concat([ours, trial.peers(tables, peers.QUANTILE_REGRESSORS)]), "pinball")
        print_ratios(f"Pinball loss at {', '.join(map(str, peers.QUANTILES))}", loss, "quantile_forest")
    if uneven := trial.chosen({"uneven_noise": SIMULATIONS["uneven_noise"]}):
        coverage = trial.regressors(uneven, _coverage_by_noise).droplevel("case").T
        print_scores("Coverage of 90% response intervals on uneven_noise", coverage)


def risk(trial: Trial) -> None:
    if simulations := trial.chosen(SIMULATIONS | HARD):
        scores = trial.regressors(simulations, _risk)
        ratio = by_case(scores, "risk") / by_case(scores, "mse")
        print_scores("Mean estimated risk over true MSE", ratio, lowest=ratio.min(), highest=ratio.max())


def development(trial: Trial) -> None:
    if simulations := trial.chosen(DEVELOPMENT):
        coverage = by_case(trial.regressors(simulations, _error_and_intervals), "coverage")
        print_scores("Development simulations: coverage", coverage, mean=coverage.mean(), worst=coverage.min())


def classifier(trial: Trial) -> None:
    if tables := trial.chosen(CLASS_TABLES):
        scores = pd.concat([trial.method(tables, "leafbound", _brier), trial.peers(tables, peers.CLASSIFIERS)])
        print_ratios("Brier score", by_case(scores, "brier"), "grf")


def _error(model: Any, sample: Sample) -> Scores:
    return {"mse": mse(sample.truth, model.predict(sample.queries))}


def _error_and_intervals(model: Any, sample: Sample) -> Scores:
    return _error(model, sample) | interval_scores(sample.truth, model.predict_interval(sample.queries))


def _risk(model: Any, sample: Sample) -> Scores:
    return _error(model, sample) | {"risk": np.mean(model.localize(sample.queries).risk)}


def _response(model: Any, sample: Sample) -> Scores:
    interval = model.predict_interval(sample.queries, level=0.9, of="response")
    quantiles = model.predict_quantiles(sample.queries, peers.QUANTILES)
    return {
        "coverage": covered(sample.truth, interval).mean(),
        "pinball": pinball(sample.truth, quantiles, peers.QUANTILES),
    }


def _coverage_by_noise(model: Any, sample: Sample) -> Scores:
    """The noise is Gaussian and known, so each interval's chance of holding a new response is exact."""
    sd = SIMULATIONS["uneven_noise"].sd(sample.queries.to_numpy())
    lower, upper = model.predict_interval(sample.queries, level=0.9, of="response").T
    chance = norm.cdf(upper, sample.truth, sd) - norm.cdf(lower, sample.truth, sd)
    fifths = np.array_split(chance[np.argsort(sd)], 5)
    return {"quietest fifth": fifths[0].mean(), "noisiest fifth": fifths[-1].mean(), "all": chance.mean()}


def _brier(sample: Sample) -> Scores:
    model = leafbound.HonestForestClassifier(**COMMON).fit(sample.X, sample.y)
    return {"brier": brier(sample.truth, model.predict_proba(sample.queries))}
