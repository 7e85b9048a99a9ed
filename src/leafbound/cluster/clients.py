"""Finding Dask, and the cluster to work on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from types import ModuleType
from typing import Any

import joblib

from leafbound.docstrings import documented
from leafbound.runtime.workers import active_client


def import_extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(
            f"This needs Dask, which is in the dask extra: pip install 'dask[complete]' ({error})."
        ) from error


@documented
@contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Within the block, `fit` grows its trees on a Dask cluster, and a sharded model answers there.

    Results are the same as without it, bit for bit.

    Parameters
    ----------
    client : distributed.Client or str
        A client, which stays open, or a scheduler's address, to which the block holds a connection.

    Returns
    -------
    context manager
        Use it in a `with` statement.

    Examples
    --------
    >>> from distributed import Client
    >>> with Client(processes=False, dashboard_address=None) as client, on_cluster(client):
    ...     model = HonestForestRegressor(20).fit(X, y)
    """
    distributed = import_extra("distributed")
    if not isinstance(client, distributed.Client | str):
        raise TypeError(f"client must be a distributed.Client or a scheduler's address, got {client!r}.")
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(distributed.Client(client, set_as_default=False))
        with joblib.parallel_config(backend="dask", client=client):
            yield


def later(function: Callable[..., Any], *arguments: Any) -> Any:
    """The call as a task for `compute`. An argument may be another such task."""
    return import_extra("dask").delayed(function, pure=False)(*arguments)


def as_task(value: object) -> Any:
    """A value that many tasks share, so that it is sent once."""
    return import_extra("dask").delayed(value, pure=False, traverse=False)


def compute(tasks: list[Any]) -> list[Any]:
    """The results, from the cluster in use, or else Dask's default client, or else here and one at a time."""
    distributed, scheduler = import_extra("distributed"), active_client()
    with suppress(ValueError):
        scheduler = scheduler or distributed.default_client()
    try:
        return list(import_extra("dask").compute(*tasks, scheduler=scheduler or "synchronous"))
    except distributed.KilledWorker as error:
        raise MemoryError(
            "Workers died again and again on one task, most likely for lack of memory. Raise n_shards or "
            "min_samples_leaf, give each worker fewer threads, or store the table in smaller parts."
        ) from error
