"""Runs tasks on threads. An estimator states its `n_jobs` once, and the layers below inherit it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import TypeVar

import joblib
import numba

Task = TypeVar("Task")
Result = TypeVar("Result")

_FEW_CELLS = 300_000
# n_jobs and verbose. A pool's own threads see the default, so tasks that start tasks run them in turn.
_setting = ContextVar("setting", default=(1, False))


class using_threads:
    """Within the block, tasks run on `n_jobs` threads. None and -1 mean all cores, -2 all but one."""

    def __init__(self, n_jobs: int | None, verbose: bool = False) -> None:
        self._setting = (-1 if n_jobs is None else n_jobs, verbose)

    def __enter__(self) -> None:
        self._token = _setting.set(self._setting)

    def __exit__(self, *exception: object) -> None:
        _setting.reset(self._token)


def thread_count() -> int:
    n_jobs, _ = _setting.get()
    return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)


def run_all(function: Callable[[Task], Result], tasks: Sequence[Task], label: str = "") -> list[Result]:
    """The result of each task, in order. Labelled work shows a progress bar when verbose.

    The pool lives for one call, which keeps a forked child safe. Ctrl-C cancels the tasks not yet begun.
    """
    threads = min(thread_count(), len(tasks))
    if threads <= 1:
        return list(tracked(map(function, tasks), len(tasks), label))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(tracked(pool.map(function, tasks), len(tasks), label))
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(fit: Callable[[Task], Result], tasks: Sequence[Task], cells: int) -> list[Result]:
    """Several fits to a table of this size. A small one cannot keep the threads busy, so then each gets its own."""
    return run_all(fit, tasks) if cells <= _FEW_CELLS else list(map(fit, tasks))


def tracked(results: Iterable[Result], total: int, label: str) -> Iterable[Result]:
    """The same results, with a progress bar on standard error if verbose and labelled."""
    if not (label and _setting.get()[1]):
        return results
    from rich.console import Console
    from rich.progress import track

    return track(results, label, total=total, console=Console(stderr=True))


def blocks(count: int, largest: int, smallest: int = 1, threads: int | None = None) -> list[slice]:
    """Even slices of `range(count)`: as many for each thread, unless they would be under `smallest`."""
    threads = max(min(threads or thread_count(), count // smallest), 1)
    rounds = max(-(-count // (max(largest, 1) * threads)), 1)
    pieces = max(min(rounds * threads, count), 1)
    return [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


@cache
def _cores() -> int:
    # Inside a parallel grid search, joblib sets Numba's thread count to the worker's share of the cores.
    return int(min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS))


def read_ahead(items: Iterator[Task]) -> Iterator[Task]:
    """The same items, each fetched on a thread while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(list, islice(items, 1))
        while fetched := upcoming.result():
            upcoming = pool.submit(list, islice(items, 1))
            yield from fetched


@contextmanager
def writing_behind(write: Callable[[Task], None]) -> Iterator[Callable[[Task], None]]:
    """A function that hands an item to `write` on a thread, once the one before is written."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(lambda: None)

        def hand_over(item: Task) -> None:
            nonlocal pending
            pending.result()
            pending = pool.submit(write, item)

        yield hand_over
        pending.result()
