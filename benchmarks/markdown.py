"""Results as Markdown, ready for the docs."""

import platform
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

import numpy as np
import psutil

from benchmarks import THREADS, grf

Row = Mapping[str, object]

PACKAGES = (
    "leafbound",
    "numpy",
    "numba",
    "scikit-learn",
    "scikit-learn-intelex",
    "ydf",
    "catboost",
    "lightgbm",
    "econml",
    "quantile-forest",
)


def print_table(title: str, rows: Iterable[Row]) -> None:
    """Print rows under a heading. The columns are the rows' keys, in order of appearance."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    print_header(title, columns)
    for row in rows:
        print_row(row.get(column, "") for column in columns)


def print_header(title: str, columns: list[str]) -> None:
    print(f"\n### {title}\n")
    print_row(columns)
    print_row("---" for _ in columns)


def print_row(values: Iterable[object]) -> None:
    print(f"| {' | '.join(map(_cell, values))} |", flush=True)


def print_machine() -> None:
    """Print one line on the hardware and the versions."""
    installed = {package.name.replace("_", "-"): package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in PACKAGES if name in installed]
    if grf.version():
        versions.append(f"grf {grf.version()}")
    print(
        f"{_processor()}, {THREADS} threads, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}. Python {platform.python_version()}, {', '.join(versions)}."
    )


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating) and abs(value) < 100:
        return f"{value:#.3g}"
    return f"{value:,.0f}" if isinstance(value, int | float | np.number) else str(value)


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
