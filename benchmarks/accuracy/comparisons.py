"""The sections of the accuracy benchmark."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

import leafbound
from benchmarks import COMMON
from benchmarks.accuracy import peers
from benchmarks.accuracy.scores import Scores, brier, covered, geometric_mean, interval_scores, mse, pinball
from benchmarks.accuracy.trial import Trial
from benchmarks.cases import CLASS_TABLES, SIMULATIONS, TABLES, Sample
from benchmarks.development import DEVELOPMENT
from benchmarks.markdown import print_table


def mean(trial: Trial) -> None:
    """Error and 95% intervals for the regression function. Only a simulation can check the intervals."""
    if tables := trial.chosen(TABLES):
        scores = pd.concat([trial.regressors(tables, _error), trial.peers(tables, peers.REGRESSORS)])
        _print_ratios("Tables: MSE", _by_case(scores, "mse"), "grf")
    if simulations := trial.chosen(SIMULATIONS):
        ours = trial.regressors(simulations, _error_and_intervals)
        scores = pd.concat([ours, trial.peers(simulations, peers.REGRESSORS)])
        _print_ratios("Simulations: MSE", _by_case(scores, "mse"), "grf")
        coverage = _by_case(scores, "coverage")
        _print("Simulations: coverage of 95% intervals", coverage, mean=coverage.mean(), worst=coverage.min())
        _print_ratios("Simulations: interval score", _by_case(scores, "interval_score"), "grf")


def response(trial: Trial) -> None:
    """90% intervals and quantiles for a new response."""
    if tables := trial.chosen(TABLES):
        ours = trial.regressors(tables, _response)
        coverage = _by_case(ours, "coverage")
        _print("Coverage of 90% response intervals", coverage, lowest=coverage.min(), highest=coverage.max())
        loss = _by_case(pd.concat([ours, trial.peers(tables, peers.QUANTILE_REGRESSORS)]), "pinball")
        _print_ratios(f"Pinball loss at {', '.join(map(str, peers.QUANTILES))}", loss, "quantile_forest")
    if uneven := trial.chosen({"uneven_noise": SIMULATIONS["uneven_noise"]}):
        coverage = trial.regressors(uneven, _coverage_by_noise).droplevel("case").T
        _print("Coverage of 90% response intervals on uneven_noise", coverage)


def risk(trial: Trial) -> None:
    if simulations := trial.chosen(SIMULATIONS):
        scores = trial.regressors(simulations, _risk)
        ratio = _by_case(scores, "risk") / _by_case(scores, "mse")
        _print("Mean estimated risk over true MSE", ratio, lowest=ratio.min(), highest=ratio.max())


def development(trial: Trial) -> None:
    if simulations := trial.chosen(DEVELOPMENT):
        coverage = _by_case(trial.regressors(simulations, _error_and_intervals), "coverage")
        _print("Development simulations: coverage", coverage, mean=coverage.mean(), worst=coverage.min())


def classifier(trial: Trial) -> None:
    if tables := trial.chosen(CLASS_TABLES):
        scores = pd.concat([trial.method(tables, "leafbound", _brier), trial.peers(tables, peers.CLASSIFIERS)])
        _print_ratios("Brier score", _by_case(scores, "brier"), "grf")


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


def _by_case(scores: pd.DataFrame, score: str) -> pd.DataFrame:
    """One score, with a row for each case and a column for each method that has it."""
    values = scores[score].dropna()
    return values.unstack("method")[values.index.unique("method")]


def _print_ratios(title: str, scores: pd.DataFrame, peer: str) -> None:
    ratios = scores.div(scores[peer], axis=0).drop(columns=peer)
    _print(f"{title}, as a ratio to {peer}", ratios, **{"geometric mean": ratios.apply(geometric_mean)})


def _print(title: str, table: pd.DataFrame, **summaries: pd.Series) -> None:
    rows = [*table.iterrows(), *((f"**{name}**", row) for name, row in summaries.items())]
    print_table(title, ({"Case": name, **row} for name, row in rows))
