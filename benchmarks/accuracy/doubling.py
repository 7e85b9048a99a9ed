"""The section that sets what the diagnosis expects of more rows beside what they gain, on the held-out tables."""

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

import leafbound
from benchmarks import COMMON, REGRESSORS
from benchmarks.accuracy.scores import mse
from benchmarks.accuracy.trial import Trial
from benchmarks.cases import Sample
from benchmarks.held_out import HELD_OUT
from benchmarks.markdown import print_table

_FEWEST_ROWS = 60


def doubling(trial: Trial) -> None:
    """A model learns from a half, and from an eighth, of a table's training rows."""
    rows = [
        {"estimator": name, **scores}
        for case in trial.chosen(HELD_OUT).values()
        for sample in map(case.draw, case.seeds[: trial.splits or 3])
        for name in trial.estimators
        for scores in _scores(getattr(leafbound, REGRESSORS[name])(**COMMON), sample)
    ]
    summaries = (
        {
            "Estimator": name,
            "Fits": len(own),
            "Share that hold the real gain": own["held"].mean(),
            "Median estimate": own["estimate"].median(),
            "Median real gain": own["gain"].median(),
            "Median width": own["width"].median(),
            "Share where 8× the rows stay above the noise's range": own["above"].dropna().mean(),
        }
        for name, own in pd.DataFrame(rows).groupby("estimator", sort=False)
    )
    print_table("What twice the rows gain, on held-out tables", summaries)


def _scores(model: Any, sample: Sample) -> Iterator[dict[str, float]]:
    def error(rows: int) -> float:
        with warnings.catch_warnings(action="ignore"):  # Few rows may show no effect.
            return mse(sample.truth, model.fit(sample.X[:rows], sample.y[:rows]).predict(sample.queries))

    size = len(sample.y)
    for share in (2, 8):
        if size // share >= _FEWEST_ROWS:
            whole, twice, now = error(size), error(size // share * 2), error(size // share)
            told, gain = model.diagnose(), 1 - twice / now
            estimate, lower, upper = told.doubling_gain
            scores = {"held": lower <= gain <= upper, "estimate": estimate, "gain": gain, "width": upper - lower}
            yield scores | ({"above": float(whole >= told.noise_range[0])} if share == 8 else {})
