"""How functions are compiled.

A `kernel` is called from Python, and a `step` only from kernels. Both release the GIL and run on one
thread. Neither may allocate: without Numba's memory manager there are no reference counts, which
threads would otherwise fight over on every call that passes a shared array.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from leafbound.runtime.code_cache import CodeCache
from leafbound.runtime.ingredients import Ingredients

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the result on disk if that is possible."""
    dispatcher = njit(**_OPTIONS)(function)
    # Numba has no public way to supply a cache. This module is an ingredient too, since it holds the options.
    dispatcher._cache = CodeCache(function, Ingredients(function.__module__, __name__))
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile into the kernels that call it."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def view(function: Function) -> Function:
    """A step that returns part of an array, which only code pasted into its caller may do."""
    return cast(Function, njit(inline="always", **_OPTIONS)(function))
