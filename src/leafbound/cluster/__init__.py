"""Models past one machine, on Dask: more trees with `on_cluster`, and more rows with the sharded estimators."""

from leafbound.cluster.causal import ShardedCausalForest
from leafbound.cluster.clients import on_cluster
from leafbound.cluster.regressor import ShardedBoostedRegressor, ShardedForestRegressor

__all__ = ["ShardedBoostedRegressor", "ShardedCausalForest", "ShardedForestRegressor", "on_cluster"]
