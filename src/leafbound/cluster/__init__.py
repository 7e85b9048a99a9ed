"""Forests past one machine, on Dask: more trees with `on_cluster`, and more rows with `ShardedForestRegressor`."""

from leafbound.cluster.clients import on_cluster
from leafbound.cluster.regressor import ShardedForestRegressor

__all__ = ["ShardedForestRegressor", "on_cluster"]
