"""What sharding costs in accuracy, and a fit to a table that is larger than the cluster's memory."""

import logging
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster

from benchmarks import COMMON, THREADS
from benchmarks.cases import SEEDS, SIMULATIONS, Sample
from benchmarks.effects.cases import EXPERIMENTS
from benchmarks.effects.methods import Answers
from benchmarks.markdown import Row, print_machine, print_table
from benchmarks.sections import parse_sections
from leafbound import Holder, Noise
from leafbound.cluster import ShardedBoostedRegressor, ShardedCausalForest, ShardedForestRegressor, on_cluster

ROWS = 32_000
SHARDS = (1, 4, 16)
CASES = ("friedman", "plane", "ramps", "step")
STUDIES = ("trial", "confounded_ramps", "hard_nuisance", "unrelated_arms")

WORKER_BYTES = 800 * 2**20
FILES, ROWS_PER_FILE, FEATURES = 100, 100_000, 20


def cost() -> None:
    print_table(
        f"Sharding {ROWS:,} rows: error and 95% intervals, over {len(SEEDS)} draws",
        ({"Case": case, "Shards": shards} | _scores(case, shards) for case, shards in product(CASES, SHARDS)),
    )


def blends() -> None:
    rows = (
        {"Case": case, "Shards": shards} | _scores(case, shards, kind=ShardedBoostedRegressor)
        for case, shards in product(CASES, SHARDS)
    )
    print_table(f"Boosted shards of {ROWS:,} rows, over {len(SEEDS)} draws", rows)
    print_table(
        f"Causal shards of {ROWS:,} rows, over {len(SEEDS)} draws",
        ({"Case": case, "Shards": shards} | _effect_scores(case, shards) for case, shards in product(STUDIES, SHARDS)),
    )


def order() -> None:
    orders = {"shuffled": None, "sorted by a feature": "feature", "sorted by y": "y"}
    print_table(
        f"The order of {ROWS:,} rows of the Friedman case, in 4 shards",
        ({"Table": name} | _scores("friedman", 4, by) for name, by in orders.items()),
    )


def certificates() -> None:
    print_table(f"Certificates on {ROWS:,} rows, with d = 2, L = 4 and σ = 1", _certified())


def memory() -> None:
    """The table is sorted by its first feature, file after file. A treatment adds that feature to the response."""
    case, generator = replace(SIMULATIONS["friedman"], rows=ROWS_PER_FILE, features=FEATURES), np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        for number in range(FILES):
            X, w = case.draw(number).X, generator.integers(2, size=ROWS_PER_FILE)
            X[X.columns[0]] = (number + X.iloc[:, 0]) / FILES
            table = X.assign(w=w, y=case.f(X.to_numpy()) + w * X.iloc[:, 0] + generator.normal(size=len(X)))
            table.to_parquet(Path(folder, f"{number:03}.parquet"), compression=None, use_dictionary=False)
        size = 8 * FILES * ROWS_PER_FILE * (FEATURES + 2) // 2**20
        print_table(
            f"{FILES * ROWS_PER_FILE:,} rows ({size:,} MiB) in {FILES} shards of 4 trees, on {THREADS} workers of "
            f"{WORKER_BYTES // 2**20} MiB",
            (_limited(kind, folder) for kind in (ShardedForestRegressor, ShardedBoostedRegressor, ShardedCausalForest)),
        )


def _limited(kind: type, folder: str) -> Row:
    model, is_causal = kind(4, n_shards=FILES, min_samples_leaf=20, **COMMON), kind is ShardedCausalForest
    with _cluster() as cluster, Client(cluster) as client, on_cluster(client):
        workers, start = set(client.nthreads()), time.perf_counter()
        model.fit(folder, "y", *["w"] * is_causal)
        seconds, told = time.perf_counter() - start, model.diagnose()
        lost, peak = len(workers - set(client.nthreads())), max(client.run(_peak_bytes).values())
    return {
        "Estimator": kind.__name__,
        "Seconds": seconds,
        "Peak of a worker (MiB)": peak // 2**20,
        "Peak of the client (MiB)": _peak_bytes() // 2**20,
        "Workers lost": lost,
        **({"Average effect (truly 0.5)": told.average.estimate} if is_causal else {"MSE (noise is 1)": told.oob_mse}),
    }


def _scores(case: str, shards: int, sort_by: str | None = None, kind: type = ShardedForestRegressor) -> Row:
    scores = []
    for seed in SEEDS:
        sample = replace(SIMULATIONS[case], rows=ROWS).draw(seed)
        forest = _fit(sample, shards, sort_by, kind)
        found = forest.predict_table(sample.queries)
        noise = SIMULATIONS[case].sd(sample.queries.to_numpy()) * np.random.default_rng(seed).normal(size=len(found))
        truth, y = sample.truth, sample.truth + noise
        scores.append(
            {
                "Leaf size": forest.min_samples_leaf_,
                "MSE": np.mean((found.prediction - truth) ** 2),
                "Mean: coverage": np.mean((found.mean_lower <= truth) & (truth <= found.mean_upper)),
                "Mean: width": np.mean(found.mean_upper - found.mean_lower),
                "Response: coverage": np.mean((found.response_lower <= y) & (y <= found.response_upper)),
            }
        )
    return {name: np.mean([score[name] for score in scores]) for name in scores[0]}


def _effect_scores(case: str, shards: int) -> Row:
    scores = []
    for seed in SEEDS:
        study = replace(EXPERIMENTS[case], rows=ROWS).draw(seed)
        table = dd.from_pandas(study.X.assign(y=study.y, w=study.treatment), npartitions=8)
        model = ShardedCausalForest(n_shards=shards, **COMMON).fit(table, "y", "w", **study.keywords)
        average, effects = model.average_effect(), model.predict_table(study.queries)
        limits = np.column_stack([effects.effect_lower, effects.effect_upper])
        pooled = np.array([average.estimate, average.lower, average.upper])
        scores.append(Answers(effects.effect, limits, pooled, 0).scores(study))
    return {name: np.mean([score[name] for score in scores]) for name in scores[0]}


def _certified() -> Iterator[Row]:
    sample = replace(SIMULATIONS["friedman"], rows=ROWS, features=2, f=lambda X: np.sin(4 * X[:, 0])).draw(0)
    for shards in SHARDS:
        forest = _fit(sample, shards, smoothness=Holder(4.0), noise=Noise(1.0, "gaussian"))
        lower, upper = forest.predict_interval(sample.queries).T
        yield {
            "Shards": shards,
            "Certified risk": forest.localize(sample.queries).risk.mean(),
            "Coverage": np.mean((lower <= sample.truth) & (sample.truth <= upper)),
            "Width": np.mean(upper - lower),
        }


def _fit(
    sample: Sample, shards: int, sort_by: str | None = None, kind: type = ShardedForestRegressor, **statements: object
) -> Any:
    table = sample.X.assign(y=sample.y)
    if sort_by:
        table = table.sort_values("y" if sort_by == "y" else table.columns[0], ignore_index=True)
    forest = kind(n_shards=shards, **statements, **COMMON)
    return forest.fit(dd.from_pandas(table, npartitions=8), "y")


def _cluster() -> LocalCluster:
    return LocalCluster(
        n_workers=THREADS,
        threads_per_worker=1,
        memory_limit=WORKER_BYTES,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        silence_logs=logging.ERROR,
    )


def _peak_bytes() -> int:
    """Linux's high-water mark of this process's resident memory."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


SECTIONS = {"memory": memory, "cost": cost, "blends": blends, "order": order, "certificates": certificates}

if __name__ == "__main__":
    options = parse_sections(ArgumentParser(prog="python -m benchmarks.sharding", description=__doc__), SECTIONS)
    print_machine()
    for name in options.sections:
        SECTIONS[name]()
