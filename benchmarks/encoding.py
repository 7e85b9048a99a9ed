"""Tables as plain numbers, for peers that take no categories or no missing values."""

import numpy as np
import pandas as pd


def as_numbers(
    X: pd.DataFrame, y: np.ndarray, queries: pd.DataFrame, *, fill: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each level by its mean training response and, with `fill`, each gap by its column's median."""
    both = pd.concat([X, queries], ignore_index=True)
    for name in X.select_dtypes("category"):
        means = pd.Series(y).groupby(X[name].cat.codes.to_numpy()).mean()
        both[name] = both[name].cat.codes.map(means).fillna(y.mean())
    if fill:
        both = both.fillna(both.iloc[: len(X)].median())
    numbers = np.ascontiguousarray(both, dtype=float)
    return numbers[: len(X)], numbers[len(X) :]
