"""The R package grf, run through Rscript and timed inside R.

Rscript is taken from the RSCRIPT environment variable, or else from PATH.
"""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import THREADS
from benchmarks.timing import run

RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))


@dataclass(frozen=True)
class Result:
    prediction: np.ndarray  # (queries,), or (queries, classes)
    variance: np.ndarray  # Empty unless asked for.
    fit_seconds: float
    predict_seconds: float
    saved_bytes: list[float]  # Compressed and uncompressed. Empty unless asked for.
    average: np.ndarray  # A binary treatment's average effect and its standard error. Else empty.


@cache
def version() -> str:
    """grf's version, or "" where it is not installed."""
    ask = 'if (nzchar(system.file(package = "grf"))) cat(format(packageVersion("grf")))'
    return run(RSCRIPT, "-e", ask) if RSCRIPT else ""


def fit_predict(
    function: str,
    X: np.ndarray,
    y: np.ndarray,
    queries: np.ndarray,
    *,
    variance: bool = False,
    save: bool = False,
    further: Sequence[np.ndarray] = (),
    **options: float,
) -> Result:
    """Fit the forest that `function` names, and predict. `num_trees=48` reaches R as `num.trees = 48`.

    `further` holds a treatment, and then any instrument.
    """
    if not version():
        raise ModuleNotFoundError("No R package named 'grf'", name="grf")
    response = "factor(Y)" if function == "probability_forest" else "Y"
    columns = dict(zip("WZ", further, strict=False))
    given = ["factor(W)"] if function == "multi_arm_causal_forest" else list(columns)
    fit = _call(function, ", ".join(["X", response, *given]), {"seed": 1, **options})
    predict = _call("predict", "forest, Q", {"estimate_variance": True} if variance else {})
    with TemporaryDirectory() as name:
        folder = Path(name)
        for file, array in {"X": X, "y": y, "Q": queries, **columns}.items():
            np.asarray(array, float).T.tofile(folder / file)  # R stores a matrix by columns.
        run(RSCRIPT, Path(__file__).with_suffix(".R"), folder, fit, predict, save)
        prediction = np.fromfile(folder / "prediction").reshape(-1, len(queries)).T.squeeze()
        fit_seconds, predict_seconds, *sizes = np.fromfile(folder / "figures")
        average = np.fromfile(folder / "average") if (folder / "average").exists() else np.empty(0)
        return Result(prediction, np.fromfile(folder / "variance"), fit_seconds, predict_seconds, sizes, average)


def _call(function: str, data: str, options: dict[str, float]) -> str:
    named = (f"{name.replace('_', '.')} = {str(value).upper()}" for name, value in options.items())
    return f"{function}({', '.join([data, *named])}, num.threads = {THREADS})"
