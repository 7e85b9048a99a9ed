"""The plain forest beside its peers: fitting, predicting, intervals and saved size."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np

from benchmarks import grf
from benchmarks.cases import friedman as friedman_mean
from benchmarks.markdown import print_table
from benchmarks.shapes import SHAPES, Data, friedman
from benchmarks.speed.forests import FORESTS, GRF_SETTINGS, Forest
from benchmarks.speed.race import Figures, Race
from benchmarks.timing import best, once

TREES = 48


def fit(race: Race) -> None:
    data, queries = friedman(race.rows(100_000)), friedman(10_000, seed=1).X

    def measure(library: str) -> Figures:
        if library == "grf":
            result = _grf(data, queries, TREES, ci_group_size=1)
            seconds, prediction = result.fit_seconds, result.prediction
        else:
            seconds, forest = _timed_fit(library, data)
            prediction = forest.predictor(queries)().ravel()
        return {"Seconds": seconds, "Test MSE": np.mean((prediction - friedman_mean(queries)) ** 2)}

    rows = race.run(["leafbound", "onedal", "ydf", "grf", "econml"], measure, "Seconds")
    print_table(f"Fit: Friedman, {len(data.y):,} × 20, {TREES} trees; MSE against the true function", rows)


def shapes(race: Race) -> None:
    def measure(data: Data, library: str) -> Figures:
        return {"Seconds": _timed_fit(library, data)[0]}

    rows = []
    for name, (make, full_size) in SHAPES.items():
        data = make(race.rows(full_size))
        shape = {"Shape": name, "Rows": len(data.y), "Features": data.X.shape[1]}
        rows += [{**shape, **row} for row in race.run(["leafbound", "onedal"], partial(measure, data), "Seconds")]
    print_table(f"Fit by shape, {TREES} trees; oneDAL gets encoded levels, filled gaps and no groups", rows)


def predict(race: Race) -> None:
    data, queries = friedman(race.rows(100_000)), friedman(race.rows(100_000), seed=1).X

    def measure(library: str) -> Figures:
        forest = _fitted(library, data, TREES)
        forest.predictor(queries[:1000])()
        batch = best(forest.predictor(queries))
        # Different rows: one row asked again and again would find its paths in the processor's cache.
        singles = [once(forest.predictor(row)) for row in queries[:500, None]]
        return {
            "Batch (s)": batch,
            "One row (ms)": 1000 * np.median(singles),
            "Leaves per tree": forest.leaves_per_tree(),
        }

    rows = race.run(["leafbound", "onedal", "ydf", "lightgbm", "sklearn"], measure, "Batch (s)", "One row (ms)")
    print_table(f"Predict: {len(queries):,} queries, {TREES} trees on {len(data.y):,} × 20", rows)


def intervals(race: Race) -> None:
    data, queries = friedman(race.rows(20_000)), friedman(race.rows(20_000), seed=1).X

    def measure(library: str) -> Figures:
        if library == "grf":
            return {"Seconds": _grf(data, queries, 200, variance=True).predict_seconds}
        model = _fitted(library, data, 200).model
        model.predict_interval(queries[:100])
        return {"Seconds": best(lambda: model.predict_interval(queries))}

    rows = race.run(["leafbound", "econml", "grf"], measure, "Seconds")
    print_table(f"Intervals for the mean: {len(queries):,} queries, 200 trees on {len(data.y):,} × 20", rows)


def size(race: Race) -> None:
    data = friedman(race.rows(20_000))

    def measure(library: str) -> Figures:
        if library == "grf":
            compressed, uncompressed = _grf(data, data.X[:2], 200, save=True).saved_bytes
            return {"MB as saved": compressed / 1e6, "MB uncompressed": uncompressed / 1e6}
        from leafbound import save

        with TemporaryDirectory() as folder:
            path = Path(folder, "model")
            save(_fitted(library, data, 200).model, path)
            with ZipFile(path) as archive:
                uncompressed = sum(member.file_size for member in archive.infolist())
            return {"MB as saved": path.stat().st_size / 1e6, "MB uncompressed": uncompressed / 1e6}

    rows = race.run(["leafbound", "grf"], measure, "MB as saved", "MB uncompressed")
    print_table(f"Saved model: 200 trees on {len(data.y):,} × 20; grf through saveRDS", rows)


def _fitted(library: str, data: Data, trees: int) -> Forest:
    forest = FORESTS[library](data, trees)
    forest.fit()
    return forest


def _timed_fit(library: str, data: Data) -> tuple[float, Forest]:
    _fitted(library, friedman(1000), trees=4)  # Imports and compiles.
    forest = FORESTS[library](data, TREES)
    return best(forest.fit), forest


def _grf(data: Data, queries: np.ndarray, trees: int, **options: float) -> grf.Result:
    settings = {**GRF_SETTINGS, "num_trees": trees, "mtry": data.X.shape[1], **options}
    return grf.fit_predict("regression_forest", data.X, data.y, queries, **settings)
