"""Scoring the chosen estimators, and their peers, on the chosen cases."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

import leafbound
from benchmarks import COMMON, REGRESSORS
from benchmarks.accuracy.peers import Peer, recorded
from benchmarks.accuracy.scores import Scores
from benchmarks.cases import Cases, Sample, among


@dataclass(frozen=True)
class Trial:
    """Results are frames with a row for each (method, case) and a column for each score."""

    cases: list[str] | None  # None runs them all.
    estimators: list[str]
    splits: int | None  # None runs all of each case's.
    live: bool

    def chosen(self, cases: Cases) -> Cases:
        return among(cases, self.cases)

    def regressors(self, cases: Cases, score: Callable[[Any, Sample], Scores]) -> pd.DataFrame:
        """Score each default regressor and, as "lowest_oob", the one with the lowest out-of-bag error."""
        rows = []
        for case, sample in self._samples(cases):
            oob_mse, scores = {}, {}
            for name in self.estimators:
                model = getattr(leafbound, REGRESSORS[name])(**COMMON).fit(sample.X, sample.y)
                oob_mse[name], scores[name] = model.oob_mse_, score(model, sample)
            if len(scores) > 1:
                scores["lowest_oob"] = scores[min(oob_mse, key=oob_mse.__getitem__)]
            rows += [{"method": name, "case": case, **figures} for name, figures in scores.items()]
        return _means(rows)

    def method(self, cases: Cases, name: str, score: Peer) -> pd.DataFrame:
        return _means([{"method": name, "case": case, **score(sample)} for case, sample in self._samples(cases)])

    def peers(self, cases: Cases, peers: Mapping[str, Peer]) -> pd.DataFrame:
        """The peers' recorded scores, replaced in a live run by those of each peer that is installed."""
        scores = recorded().rename(columns={"peer": "method"})
        scores = scores[scores["case"].isin(list(cases))].set_index(["method", "case"])
        for name, peer in peers.items() if self.live else ():
            try:
                scores = self.method(cases, name, peer).combine_first(scores)
            except ModuleNotFoundError as error:
                print(f"\nSkipped {name}, as {error.name} is not installed: its scores are the recorded ones.")
        return scores

    def _samples(self, cases: Cases) -> Iterator[tuple[str, Sample]]:
        return ((name, case.draw(seed)) for name, case in cases.items() for seed in case.seeds[: self.splits])


def _means(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows).groupby(["method", "case"], sort=False).mean()
