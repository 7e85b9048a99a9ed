"""Runs tasks on the Dask cluster that joblib has been pointed at. Dask itself is never imported here."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from joblib.parallel import get_active_backend

Result = TypeVar("Result")


def active_client() -> Any:
    """The client of joblib's Dask backend, or None under any other backend.

    Also None inside one of the cluster's own tasks, as in a grid search: the workers are busy already, and
    tasks that wait for further tasks could take every thread.
    """
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    client = getattr(get_active_backend()[0], "client", None)
    if not isinstance(client, distributed.Client):
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None
    return client


def send(client: Any, value: object) -> Any:
    """A future that stands for `value` in any number of tasks.

    It is a task and is not scattered, so that the scheduler can supply it again if its holders die.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_unwrap, _Opaque(value), pure=False)


def run_on(client: Any, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """`function(*task)` for each task, in order. A result leaves the cluster's memory once it is yielded."""
    futures = [client.submit(function, *task, pure=False) for task in tasks][::-1]
    try:
        while futures:
            yield futures.pop().result()
    finally:
        client.cancel(futures)


class _Opaque:
    """Keeps Dask from searching a value for futures, and rebuilding it."""

    def __init__(self, value: object) -> None:
        self.value = value


def _unwrap(opaque: _Opaque) -> object:
    return opaque.value
