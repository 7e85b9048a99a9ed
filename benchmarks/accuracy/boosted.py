"""The sections that set the default model's error beside CatBoost's and LightGBM's."""

from functools import partial

import pandas as pd

from benchmarks.accuracy import peers
from benchmarks.accuracy.printing import by_case, print_ratios
from benchmarks.accuracy.trial import Trial
from benchmarks.boosters import BOOSTERS, RIVALS
from benchmarks.cases import SIMULATIONS, TABLES, Cases
from benchmarks.hard import HARD
from benchmarks.held_out import HELD_OUT, HELD_OUT_CLASSES

SCORERS = {"mse": peers.boosted_regressor, "log_loss": peers.boosted_classifier}


def tables(trial: Trial) -> None:
    _compare(trial, "Tables: MSE", TABLES, "mse", "catboost")


def held_out(trial: Trial) -> None:
    _compare(trial, "Held-out tables: MSE", HELD_OUT, "mse", "catboost")


def simulations(trial: Trial) -> None:
    _compare(trial, "Simulations: MSE", SIMULATIONS, "mse", "bart")
    _compare(trial, "Hard simulations: MSE", HARD, "mse", "bart")


def log_loss(trial: Trial) -> None:
    _compare(trial, "Held-out tables of classes: log loss", HELD_OUT_CLASSES, "log_loss", "catboost")


def _compare(trial: Trial, title: str, cases: Cases, score: str, reference: str) -> None:
    if cases := trial.chosen(cases):
        ours = trial.method(cases, "leafbound", partial(SCORERS[score], "leafbound"))
        theirs = trial.peers(cases, {library: partial(SCORERS[score], library) for library in RIVALS})
        scores = by_case(pd.concat([ours, theirs]), score)
        print_ratios(title, scores[list(dict.fromkeys([*BOOSTERS, reference]))], reference)
