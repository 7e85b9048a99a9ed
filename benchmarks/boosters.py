"""leafbound's default model and its two rivals, behind one interface. All three read categories and gaps natively.

A constructor imports its library and puts the data in a form that it accepts, and is not timed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

import leafbound
from benchmarks import COMMON, THREADS
from benchmarks.cases import Sample

Predictor = Callable[[pd.DataFrame | np.ndarray], np.ndarray]


class Booster:
    """Predicts the mean or, with `classes`, the probability of each class."""

    model: Any

    def __init__(self, sample: Sample, *, classes: bool = False) -> None:
        self.X, self.y, self.queries, self.classes = sample.X, sample.y, sample.queries, classes

    def fit(self) -> Self:
        self.model.fit(self.X, self.y)
        return self

    def predictor(self, threads: int) -> Predictor:
        """The library's fastest ordinary call."""
        return self.model.predict_proba if self.classes else self.model.predict

    def predict_queries(self) -> np.ndarray:
        return self.predictor(THREADS)(self.queries)


class Leafbound(Booster):
    """Its predictor chooses for itself when threads are worth starting."""

    def __init__(self, sample: Sample, *, classes: bool = False) -> None:
        super().__init__(sample, classes=classes)
        self.model = (leafbound.BoostedForestClassifier if classes else leafbound.BoostedForestRegressor)(**COMMON)


class CatBoost(Booster):
    """With its defaults. It refuses a missing level, so that becomes a level of its own."""

    def __init__(self, sample: Sample, *, classes: bool = False) -> None:
        from catboost import CatBoostClassifier, CatBoostRegressor

        super().__init__(sample, classes=classes)
        categories = list(self.X.select_dtypes("category"))
        self.X, self.queries = (
            frame.assign(
                **{name: frame[name].cat.add_categories("(missing)").fillna("(missing)") for name in categories}
            )
            for frame in (self.X, self.queries)
        )
        self.model = (CatBoostClassifier if classes else CatBoostRegressor)(
            cat_features=categories, thread_count=THREADS, verbose=False, allow_writing_files=False
        )

    def predictor(self, threads: int) -> Predictor:
        return partial(super().predictor(threads), thread_count=threads)


class LightGbm(Booster):
    """At a rate of 0.05, for up to 5,000 rounds, until 50 bring no gain on a fifth of the rows (10,000 at most)."""

    def __init__(self, sample: Sample, *, classes: bool = False) -> None:
        import lightgbm

        super().__init__(sample, classes=classes)
        self.library = lightgbm
        self.settings = {"learning_rate": 0.05, "early_stopping_round": 50, "num_threads": THREADS, "verbose": -1}
        if classes:
            count = self.y.max() + 1
            self.settings |= {"objective": "binary"} if count == 2 else {"objective": "multiclass", "num_class": count}

    def fit(self) -> Self:
        cut = len(self.y) - min(len(self.y) // 5, 10_000)  # The rows are in random order.
        training = self.library.Dataset(self.X.iloc[:cut], self.y[:cut])
        validation = training.create_valid(self.X.iloc[cut:], self.y[cut:])
        self.model = self.library.train(self.settings, training, 5000, valid_sets=[validation])
        return self

    def predictor(self, threads: int) -> Predictor:
        return partial(self.model.predict, num_threads=threads)

    def predict_queries(self) -> np.ndarray:
        answer = super().predict_queries()
        return np.column_stack([1 - answer, answer]) if self.classes and answer.ndim == 1 else answer


RIVALS: dict[str, type[Booster]] = {"catboost": CatBoost, "lightgbm": LightGbm}
BOOSTERS: dict[str, type[Booster]] = {"leafbound": Leafbound, **RIVALS}
