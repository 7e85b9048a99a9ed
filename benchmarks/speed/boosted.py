"""The default model beside CatBoost and LightGBM: fitting, a batch of queries, and one row."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks import COMMON, REGRESSORS
from benchmarks.accuracy.scores import geometric_mean, mse
from benchmarks.boosters import BOOSTERS, RIVALS, Booster, Leafbound, Predictor
from benchmarks.cases import TABLES, Case, Cases, Sample, Simulation
from benchmarks.large import LARGE, QUERIES
from benchmarks.markdown import Row, print_table
from benchmarks.speed.race import Figures, Race
from benchmarks.timing import best, once

WARMING_ROWS, SINGLE_ROWS, REPEAT_SECONDS = 2000, 300, 0.5


def tables(race: Race) -> None:
    def measure(case: Case, library: str) -> Figures:
        return {"Fit (s)": _timed_fit(case, library)[0]}

    if rows := _by_case(race, TABLES, measure, "Fit (s)"):
        print_table("Default boosted fit on the tables", rows + _geometric_means(rows, "Fit (s), × leafbound"))


def large(race: Race) -> None:
    def measure(case: Case, library: str) -> Figures:
        seconds, booster = _timed_fit(case, library)
        predictions = []
        batch = best(lambda: predictions.append(booster.predict_queries()), REPEAT_SECONDS)
        return {"Fit (s)": seconds, "MSE": mse(_sample(case).truth, predictions[0]), "Batch (s)": batch}

    if rows := _by_case(race, LARGE, measure, "Fit (s)", "MSE", "Batch (s)"):
        queries = race.rows(QUERIES)
        print_table(f"Large tables: {queries:,} queries; a simulation's MSE is against the true function", rows)


def one_row(race: Race) -> None:
    """An array holds no categories, so only the simulations are asked from one."""

    def measure(case: Case, library: str) -> Figures:
        booster = _timed_fit(case, library)[1]
        predict, queries = booster.predictor(threads=1), booster.queries.iloc[:SINGLE_ROWS]
        figures = {"Frame (ms)": _median_ms(predict, (queries.iloc[[row]] for row in range(len(queries))))}
        if isinstance(case, Simulation):
            with warnings.catch_warnings():  # The model was fitted on a frame.
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                figures["Array (ms)"] = _median_ms(predict, np.ascontiguousarray(queries)[:, None])
        return figures

    if rows := _by_case(race, LARGE, measure, "Frame (ms)", "Array (ms)"):
        print_table(f"One row: the median of {SINGLE_ROWS} different rows", rows)


def error_model(race: Race) -> None:
    """What the first interval costs beyond the out-of-bag pass, and what later ones cost, on up to 20,000 rows."""
    import leafbound

    rows = []
    for name, case in race.chosen(TABLES | LARGE).items():
        sample = replace(case, rows=race.rows(20_000), queries=race.rows(20_000)).draw(0)
        row: Row = {"Case": name, "Rows": len(sample.y)}
        for estimator in ("boosted", "plain"):
            model = getattr(leafbound, REGRESSORS[estimator])(**COMMON)
            builds, fits = [], []
            for _ in range(2):  # The first may compile.
                fits.append(once(partial(model.fit, sample.X, sample.y)))
                once(partial(getattr, model, "oob_mse_"))
                builds.append(once(partial(model.predict_interval, sample.queries[:1])))
            row.setdefault("Boosted fit (s)", min(fits))
            predict, interval = (
                best(partial(call, sample.queries), 0.3) for call in (model.predict, model.predict_interval)
            )
            row |= {
                f"First interval, {estimator} (s)": min(builds),
                f"Interval ÷ predict, {estimator}": interval / predict,
            }
        rows.append(row)
    print_table("The cost of the estimated error model", rows)


def _by_case(race: Race, cases: Cases, measure: Callable[[Case, str], Figures], *ratios: str) -> list[Row]:
    return [
        {"Case": name, "Size": "{:,} × {}".format(*_sample(case).X.shape), **row}
        for name, case in race.chosen(cases).items()
        for row in race.run(BOOSTERS, partial(measure, case), *ratios)
    ]


def _geometric_means(rows: list[Row], column: str) -> list[Row]:
    ratios = {
        library: [row[column] for row in rows if row["Library"] == library and column in row] for library in RIVALS
    }
    return [
        {"Case": "**geometric mean**", "Library": library, column: geometric_mean(values)}
        for library, values in ratios.items()
        if values
    ]


def _median_ms(predict: Predictor, rows: Iterable[pd.DataFrame | np.ndarray]) -> float:
    return 1000 * np.median([once(partial(predict, row)) for row in rows])


@cache
def _sample(case: Case) -> Sample:
    return case.draw(0)


@cache
def _timed_fit(case: Case, library: str) -> tuple[float, Booster]:
    """Cached, so that the sections of one run share the slow fits."""
    sample = _sample(case)
    booster = BOOSTERS[library](sample)
    if library == "leafbound":  # It alone compiles on first use.
        few = replace(sample, X=sample.X.iloc[:WARMING_ROWS], y=sample.y[:WARMING_ROWS])
        Leafbound(few).fit().predict_queries()
    return best(booster.fit, REPEAT_SECONDS), booster
