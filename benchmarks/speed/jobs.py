"""Jobs that are measured in a process of their own: python -m benchmarks.speed.jobs NAME ARGUMENT ..."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import leafbound
from benchmarks import COMMON


def fit_and_intervals(shape: str, rows: str) -> None:
    """Print, as JSON, the times of a default fit and of a tenth as many intervals, and the peak memory."""
    from benchmarks import shapes
    from benchmarks.timing import once

    data = getattr(shapes, shape)(int(rows))
    queries = shapes.friedman(int(rows) // 10, seed=1).X
    forest = leafbound.HonestForestRegressor(**COMMON)
    forest.fit(data.X[:1000], data.y[:1000]).predict_interval(queries[:100])
    fit = once(lambda: forest.fit(data.X, data.y))
    intervals = once(lambda: forest.predict_interval(queries))
    figures = {"Fit (s)": fit, "Intervals (s)": intervals, "Both (s)": fit + intervals}
    print(json.dumps({**figures, "Peak (GiB)": _peak_gib()}))


def boosted_peak(case: str, rows: str) -> None:
    """Print the peak memory, in GiB, of drawing a large case, fitting the default model and answering its queries."""
    from benchmarks.boosters import Leafbound
    from benchmarks.large import LARGE

    Leafbound(replace(LARGE[case], rows=int(rows)).draw(0)).fit().predict_queries()
    print(_peak_gib())


def bare_predict(model: str, source: str, target: str) -> None:
    """The least that `leafbound predict` has to do: read, find the mean's intervals, write."""
    from pyarrow import csv

    table = csv.read_csv(source)
    lower, upper = leafbound.load(model).predict_interval(table).T
    csv.write_csv(table.append_column("lower", [lower]).append_column("upper", [upper]), target)


def _peak_gib() -> float:
    """Linux only. getrusage would not do: its peak starts from the parent process's."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**20


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    {"fit_and_intervals": fit_and_intervals, "boosted_peak": boosted_peak, "bare_predict": bare_predict}[name](
        *arguments
    )
