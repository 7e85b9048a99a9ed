"""What needs a fresh process to measure: peak memory, start-up and the commands."""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import leafbound
from benchmarks import COMMON
from benchmarks.cases import as_frame
from benchmarks.large import LARGE
from benchmarks.markdown import print_table
from benchmarks.shapes import friedman, write_csv
from benchmarks.speed.race import Race
from benchmarks.timing import LEAFBOUND, best, once, run

JOB = (sys.executable, "-m", "benchmarks.speed.jobs")

SMALL_FIT = """
import numpy as np
from leafbound import HonestForestRegressor
X = np.random.default_rng(0).random((500, 5))
HonestForestRegressor(random_state=0).fit(X, X.sum(axis=1))
"""


def scaling(race: Race) -> None:
    rows = []
    for shape in ("friedman", "noise"):
        sizes = race.rows(100_000), race.rows(1_000_000)
        small, large = (json.loads(run(*JOB, "fit_and_intervals", shape, size)) for size in sizes)
        large["× a tenth"] = large["Both (s)"] / small["Both (s)"]
        rows += [
            {"Response": shape, "Rows": sizes[0], **small},
            {"Response": shape, "Rows": sizes[1], **large},
        ]
    print_table("Default fit on 20 features, then a tenth as many intervals", rows)


def memory(race: Race) -> None:
    """The million rows alone, unless other cases are chosen."""
    cases = race.chosen(LARGE if race.cases else {"medley": LARGE["medley"]})
    rows = [
        {"Case": name, "Rows": case.rows, "Peak (GiB)": float(run(*JOB, "boosted_peak", name, case.rows))}
        for name, case in cases.items()
    ]
    if rows:
        print_table("Default boosted fit and batch predict: the whole process's memory, with the data", rows)


def startup(race: Race) -> None:
    with TemporaryDirectory() as cache:

        def small_fit() -> None:
            run(sys.executable, "-c", SMALL_FIT, env={"NUMBA_CACHE_DIR": cache})

        times = {
            "Import and fit 500 × 5, first run ever": once(small_fit),
            "Import and fit 500 × 5, later runs": best(small_fit, budget=4),
            "`leafbound --help`": best(lambda: run(LEAFBOUND, "--help")),
        }
    print_table("Start-up, whole process", ({"Job": job, "Seconds": s} for job, s in times.items()))


def commands(race: Race) -> None:
    data, queries = friedman(race.rows(100_000)), friedman(race.rows(1_000_000), seed=1).X
    forest = leafbound.HonestForestRegressor(**COMMON).fit(as_frame(data.X), data.y)
    with TemporaryDirectory() as folder:
        model, few, many = (Path(folder, name) for name in ("model", "few.csv", "many.csv"))
        leafbound.save(forest, model)
        write_csv(as_frame(queries[:100]), few)
        write_csv(as_frame(queries), many)

        def bare(table: Path) -> float:
            return once(lambda: run(*JOB, "bare_predict", model, table, table.with_suffix(".bare.csv")))

        def predict(table: Path) -> float:
            return once(lambda: run(LEAFBOUND, "predict", model, table, "--out", table.with_suffix(".out.csv")))

        bare(few), predict(few)  # Compile.
        floor, seconds = bare(many), predict(many)
        pages = (Path(folder, f"report{attempt}.html") for attempt in range(2))  # The first may compile.
        report = min(once(partial(run, LEAFBOUND, "report", model, "--out", page)) for page in pages)
    print_table(
        f"Commands, whole process: default forest on {len(data.y):,} × 20, CSV of {len(queries):,} rows",
        [
            {"Job": "pyarrow read, `predict_interval`, pyarrow write", "Seconds": floor},
            {"Job": "`leafbound predict`", "Seconds": seconds, "× bare": seconds / floor},
            {"Job": "`leafbound report`", "Seconds": report},
        ],
    )
