"""Holds BLAS to one thread, so that its sums do not depend on how many it could have used."""

import os
from functools import cache
from threading import Lock
from typing import Any

import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.
from threadpoolctl import OpenBLASController, ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and setting their limit microseconds."""
    return ThreadpoolController().select(user_api="blas")


class _OneThread:
    """The limit belongs to the process, so the first to enter sets it and the last to leave lifts it.

    threadpoolctl ignores every thread but the one that last set a limit, until that one gives up control.
    """

    def __init__(self) -> None:
        self._holders = 0
        self._limit: Any = None
        self._renew_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _controller().limit(limits=1)
                OpenBLASController.clear_controlling_thread()
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


one_blas_thread = _OneThread()
