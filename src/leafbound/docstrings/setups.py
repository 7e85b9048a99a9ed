"""The line that defines each name which an example may take for granted."""

_CLASSES = (
    "BoostedForestClassifier BoostedForestRegressor CausalForest Grid Holder HonestForestClassifier "
    "HonestForestRegressor LocalLinearForestRegressor Mondrian Noise"
)
_SHARDED = "ShardedBoostedRegressor ShardedCausalForest ShardedForestRegressor"

SETUPS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "leafbound": "import leafbound",
    "Path": "from pathlib import Path",
    **{name: f"from leafbound import {name}" for name in [*_CLASSES.split(), "export", "rates", "report", "studies"]},
    **{name: f"from leafbound.cluster import {name}" for name in _SHARDED.split()},
    "on_cluster": "from leafbound.cluster import on_cluster",
    "read_table": "from leafbound.files.read import read_table",
    "find_grouping": "from leafbound.files.roles import find_grouping",
    "rng": "rng = np.random.default_rng(0)",
    "X": "X = rng.random((400, 2))",
    "y": "y = 3 * X[:, 0] + rng.normal(0, 0.1, len(X))",
    "X_new": "X_new = rng.random((200, 2))",
    "y_new": "y_new = 3 * X_new[:, 0] + rng.normal(0, 0.1, len(X_new))",
    "w": "w = rng.integers(2, size=len(X))",
    "outcome": "outcome = X[:, 1] + 2 * w * X[:, 0] + rng.normal(0, 0.1, len(X))",
    "table": 'table = pd.DataFrame({"a": X[:, 0], "w": w, "y": outcome})',
    "forest": "forest = HonestForestRegressor(20, random_state=0).fit(X, y)",
    "classifier": "classifier = HonestForestClassifier(20, random_state=0).fit(X, y > 1.5)",
    "certified": "certified = HonestForestRegressor(20, smoothness=Holder(3), noise=Noise(0.2)).fit(X, y)",
    "causal": "causal = CausalForest(20, random_state=0).fit(X, outcome, treatment=w)",
    "dd": "import dask.dataframe as dd",
    "data": "data = dd.from_pandas(table, npartitions=2)",
    "sharded": 'sharded = ShardedForestRegressor(20, n_shards=2).fit(data, "y")',
    "shards": 'shards = ShardedCausalForest(20, n_shards=2).fit(data, "y", "w")',
}
