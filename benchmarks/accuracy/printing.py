"""Scores as tables, with a row for each case and a column for each method."""

import pandas as pd

from benchmarks.accuracy.scores import geometric_mean
from benchmarks.markdown import print_table


def by_case(scores: pd.DataFrame, score: str) -> pd.DataFrame:
    """One score, for each method that has it."""
    values = scores[score].dropna()
    return values.unstack("method")[values.index.unique("method")]


def print_ratios(title: str, scores: pd.DataFrame, peer: str) -> None:
    ratios = scores.div(scores[peer], axis=0).drop(columns=peer)
    summaries = {"geometric mean": ratios.apply(geometric_mean), "worst": ratios.max()}
    print_scores(f"{title}, as a ratio to {peer}", ratios, **summaries)


def print_scores(title: str, table: pd.DataFrame, **summaries: pd.Series) -> None:
    rows = [*table.iterrows(), *((f"**{name}**", row) for name, row in summaries.items())]
    print_table(title, ({"Case": name, **row} for name, row in rows))
