"""One forest from each library, at matched settings.

Every tree chooses its splits on a quarter of the rows and on all features, with five rows a leaf or more.
An honest tree draws another quarter to fill its leaves. A constructor puts the data in the form that its
library reads fastest, and is not timed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import COMMON, THREADS
from benchmarks.shapes import Data

LEAF = 5
GRF_SETTINGS = {"sample_fraction": 0.5, "min_node_size": LEAF, "compute_oob_predictions": False}


def matched(trees: int, max_samples: float = 0.5) -> dict[str, Any]:
    """The shared settings, under scikit-learn's names."""
    return {
        "n_estimators": trees,
        "min_samples_leaf": LEAF,
        "max_samples": max_samples,
        "max_features": 1.0,
        **COMMON,
    }


class Forest:
    """A library with scikit-learn's interface."""

    model: Any

    def __init__(self, data: Data, trees: int) -> None:
        self.X, self.y, self.trees = data.numbers(), data.y, trees

    def fit(self) -> None:
        raise NotImplementedError

    def predictor(self, queries: np.ndarray) -> Callable[[], np.ndarray]:
        return partial(self.model.predict, queries)

    def leaves_per_tree(self) -> float:
        """The mean number of leaves that the training rows reach."""
        return float(np.mean([len(np.unique(tree)) for tree in self.model.apply(self.X).T]))


class Leafbound(Forest):
    """Takes the data as it comes, so its time includes categories, missing values and groups."""

    def __init__(self, data: Data, trees: int) -> None:
        self.X, self.y, self.groups, self.trees = data.X, data.y, data.groups, trees

    def fit(self) -> None:
        from leafbound import HonestForestRegressor

        self.model = HonestForestRegressor(**matched(self.trees)).fit(self.X, self.y, groups=self.groups)


class ScikitLearn(Forest):
    def fit(self) -> None:
        from sklearn.ensemble import RandomForestRegressor

        self.model = RandomForestRegressor(**matched(self.trees, 0.25)).fit(self.X, self.y)

    def predictor(self, queries: np.ndarray) -> Callable[[], np.ndarray]:
        # Starting threads costs scikit-learn more than one row does.
        self.model.set_params(n_jobs=1 if len(queries) == 1 else THREADS)
        return super().predictor(queries)


class OneDal(Forest):
    def fit(self) -> None:
        from sklearnex.ensemble import RandomForestRegressor

        self.model = RandomForestRegressor(**matched(self.trees, 0.25)).fit(self.X, self.y)


class EconMl(Forest):
    def fit(self) -> None:
        from econml.grf import RegressionForest

        self.model = RegressionForest(**matched(self.trees)).fit(self.X, self.y)


class Ydf(Forest):
    def fit(self) -> None:
        import ydf

        learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION,
            num_trees=self.trees,
            honest=True,
            bootstrap_size_ratio=0.5,
            sampling_with_replacement=False,
            min_examples=LEAF,
            max_depth=-1,
            num_candidate_attributes=-1,
            compute_oob_performances=False,
            num_threads=THREADS,
        )
        self.model = learner.train({"x": self.X, "y": self.y}, verbose=0)

    def predictor(self, queries: np.ndarray) -> Callable[[], np.ndarray]:
        return partial(self.model.predict, {"x": queries}, num_threads=min(THREADS, len(queries)))

    def leaves_per_tree(self) -> float:
        return (self.model.num_nodes() / self.trees + 1) / 2


class LightGbm(Forest):
    def fit(self) -> None:
        import lightgbm

        settings = {
            "boosting": "rf",
            "bagging_fraction": 0.25,
            "bagging_freq": 1,
            "min_data_in_leaf": LEAF,
            "num_leaves": len(self.y) // (4 * LEAF),
            "num_threads": THREADS,
            "verbose": -1,
        }
        self.model = lightgbm.train(settings, lightgbm.Dataset(self.X, self.y), self.trees)

    def predictor(self, queries: np.ndarray) -> Callable[[], np.ndarray]:
        return partial(self.model.predict, queries, num_threads=min(THREADS, len(queries)))

    def leaves_per_tree(self) -> float:
        return float(np.mean(self.model.predict(self.X, pred_leaf=True).max(axis=0) + 1))


FORESTS: dict[str, type[Forest]] = {
    "leafbound": Leafbound,
    "ydf": Ydf,
    "onedal": OneDal,
    "lightgbm": LightGbm,
    "sklearn": ScikitLearn,
    "econml": EconMl,
}
