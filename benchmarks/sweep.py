"""Time every public method and command by size and shape of data, with default settings and no peers.

The Friedman case runs at 1,000, 100,000 and 1,000,000 rows, and each hard shape at its own size.
To time something new, add a line to METHODS, FILES or COMMANDS.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import leafbound
from benchmarks import COMMON, REGRESSORS
from benchmarks.cases import as_frame
from benchmarks.markdown import print_machine, print_table
from benchmarks.shapes import SHAPES, Data, friedman, write_csv
from benchmarks.timing import LEAFBOUND, once, run

ESTIMATORS = REGRESSORS | {
    "classifier": "HonestForestClassifier",
    "boosted_classifier": "BoostedForestClassifier",
    "causal": "CausalForest",
}
FLAGS = {"plain": ["--method", "plain"], "boosted": [], "causal": ["--treatment", "w"]}
ALL_SHAPES = {"friedman": (friedman, [1000, 100_000, 1_000_000])} | {
    name: (make, [rows]) for name, (make, rows) in SHAPES.items() if make is not friedman
}


@dataclass
class Job:
    """A model, its data and a scratch folder. The queries are a tenth of the rows, 10,000 at most."""

    model: Any
    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    folder: Path
    treatment: dict[str, np.ndarray]  # as a keyword, for a causal forest
    flags: list[str]  # that fit this kind of model

    @cached_property
    def Q(self) -> pd.DataFrame:
        return self.X[: min(len(self.X) // 10, 10_000)]

    @cached_property
    def saved(self) -> Path:
        leafbound.save(self.model, self.folder / "model")
        return self.folder / "model"

    @cached_property
    def new_y(self) -> np.ndarray:
        """A causal forest refuses to be judged on its training rows."""
        return self.y + 0.01 if self.treatment else self.y

    def csv(self, rows: int) -> Path:
        """A file of the first rows, with the response and the groups."""
        more = {"y": self.new_y, "group": self.groups, "w": self.treatment.get("treatment")}
        frame = self.X.assign(**{name: values for name, values in more.items() if values is not None})
        write_csv(frame[:rows], path := self.folder / f"{rows}.csv")
        return path

    def fit(self) -> None:
        self.model.fit(self.X, self.y, groups=self.groups, **self.treatment)

    def evaluate(self) -> None:
        rows = len(self.Q)
        self.model.evaluate(self.Q, self.new_y[:rows], **{name: each[:rows] for name, each in self.treatment.items()})


# The first word of a name is the method that a model must have for the call to apply to it.
METHODS: dict[str, Callable[[Job], object]] = {
    "predict": lambda job: job.model.predict(job.Q),
    "predict one row": lambda job: job.model.predict(job.Q[:1]),
    "predict_proba": lambda job: job.model.predict_proba(job.Q),
    "predict_interval": lambda job: job.model.predict_interval(job.Q),
    "predict_interval of response": lambda job: job.model.predict_interval(job.Q, of="response"),
    "predict_interval out of bag": lambda job: job.model.predict_interval(),
    "predict_quantiles": lambda job: job.model.predict_quantiles(job.Q, [0.1, 0.5, 0.9]),
    "predict_exceedance": lambda job: job.model.predict_exceedance(job.Q, np.median(job.y)),
    "predict_table": lambda job: job.model.predict_table(job.Q),
    "localize": lambda job: job.model.localize(job.Q),
    "diagnose": lambda job: job.model.diagnose(),
    "weights of 100 rows": lambda job: job.model.weights(job.Q[:100]),
    "leaves": lambda job: job.model.leaves(job.Q),
    "apply": lambda job: job.model.apply(job.Q),
    "contrast": lambda job: job.model.contrast(job.Q, job.Q[::-1]),
    "average": lambda job: job.model.average(job.Q),
    "profile": lambda job: job.model.profile("x0"),
    "contributions": lambda job: job.model.contributions(job.Q),
    "neighbours of 1,000 rows": lambda job: job.model.neighbours(job.Q[:1000]),
    "calibration": lambda job: job.model.calibration(),
    "evaluate": Job.evaluate,
    "average_effect": lambda job: job.model.average_effect(),
    "average_effect by a feature": lambda job: job.model.average_effect(by="x0"),
    **{
        name: lambda job, name=name: getattr(job.model, name)()
        for name in ("projection", "overlap", "confounding", "heterogeneity", "policy")
    },
}

# Each gives the call to time, once its input is written.
FILES: dict[str, Callable[[Job], Callable[[], object]]] = {
    "save": lambda job: partial(leafbound.save, job.model, job.folder / "copy"),
    "load": lambda job: partial(leafbound.load, job.saved),
    "write_report": lambda job: partial(leafbound.write_report, job.model, job.folder / "page.html"),
}

# Each gives a command's arguments. Writing its input files is not timed.
COMMANDS: dict[str, Callable[[Job], list[object]]] = {
    "leafbound fit": lambda job: [
        *("fit", job.csv(len(job.X)), "--target", "y", *job.flags, "--out", job.folder / "fitted"),
        *(() if job.groups is None else ("--group-by", "group")),
    ],
    "leafbound predict": lambda job: [
        "predict",
        job.saved,
        job.csv(len(job.Q)),
        "--out",
        job.folder / "p.csv",
    ],
    "leafbound evaluate": lambda job: [
        "evaluate",
        job.saved,
        job.csv(len(job.Q)),
        "--target",
        "y",
        *(job.flags if job.treatment else ()),
    ],
    "leafbound report": lambda job: ["report", job.saved, "--out", job.folder / "report.html"],
    "leafbound assumptions": lambda job: [
        *("assumptions", job.csv(len(job.X)), "--target", "y", "--out", job.folder / "form.toml"),
    ],
    "leafbound rates": lambda job: ["rates", "minimax", "--beta", 1, "--d", 2],
}


def measure(estimator: str, data: Data, wanted: list[str]) -> Iterator[tuple[str, float | str]]:
    """Seconds for the fit and for each wanted call, or the reason why the call was refused."""
    model = getattr(leafbound, ESTIMATORS[estimator])(**COMMON)
    X = data.X if isinstance(data.X, pd.DataFrame) else as_frame(data.X)
    y = (data.y > np.median(data.y)).astype(int) if "classifier" in estimator else data.y
    treatment = {}
    if estimator == "causal":
        treatment["treatment"] = np.random.default_rng(0).integers(2, size=len(y))
        y = y * (1 + treatment["treatment"] / 4)
    with TemporaryDirectory() as folder:
        job = Job(model, X, y, data.groups, Path(folder), treatment, FLAGS.get(estimator, []))
        yield "fit", once(job.fit)
        for name in wanted:
            try:
                if "of response" in name and not hasattr(model, "predict_quantiles"):
                    continue
                if name in METHODS and hasattr(model, name.split()[0]):
                    yield name, once(partial(METHODS[name], job))
                elif name in FILES:
                    yield name, once(FILES[name](job))
                elif name in COMMANDS and estimator in FLAGS:
                    yield name, once(partial(run, LEAFBOUND, *COMMANDS[name](job)))
            except (ValueError, TypeError, MemoryError, RuntimeError) as error:
                yield name, f"{type(error).__name__}: {' '.join(str(error).split())[-200:]}"


def main() -> None:
    calls = [*METHODS, *FILES, *COMMANDS]
    parser = ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, help="rows, in place of each shape's own")
    parser.add_argument("--shapes", nargs="+", choices=ALL_SHAPES, default=list(ALL_SHAPES))
    parser.add_argument("--estimators", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS))
    parser.add_argument("--calls", nargs="*", choices=calls, default=calls, help="what to time beside the fit")
    options = parser.parse_args()
    print_machine()
    for estimator in options.estimators:
        in_process = [name for name in options.calls if name not in COMMANDS]
        list(measure(estimator, friedman(300), in_process))  # Compiles.
        table: dict[str, dict[str, object]] = {}
        for shape in options.shapes:
            make, sizes = ALL_SHAPES[shape]
            for rows in options.sizes or sizes:
                for name, seconds in measure(estimator, make(rows), options.calls):
                    table.setdefault(name, {"Call": name})[f"{shape} {rows:,}"] = seconds
        print_table(f"{ESTIMATORS[estimator]}: seconds, with the calls in this order on one model", table.values())


if __name__ == "__main__":
    main()
