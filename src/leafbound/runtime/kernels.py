"""How functions are compiled and cached.

A `kernel` is called from Python, and a `step` only from kernels. Both release the GIL and run on one
thread. Neither may allocate: without Numba's memory manager there are no reference counts, which
threads would otherwise fight over on every call that passes a shared array.
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the result on disk if any cache folder is writable."""
    # Numba's cache notices edits to the kernel's own file only. The name covers the files it calls into.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, njit(**_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile into the kernels that call it."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def view(function: Function) -> Function:
    """A step that returns part of an array, which only code pasted into its caller may do."""
    return cast(Function, njit(inline="always", **_OPTIONS)(function))


@cache
def _source_digest(name: str) -> str:
    """A hash of a module, and of those that it imports whole, or from which it takes compiled code or named tuples."""
    module = sys.modules[name]
    origins = {
        getattr(value, "__module__", name)
        for value in vars(module).values()
        if hasattr(value, "_fields") or (hasattr(value, "__wrapped__") and not isinstance(value, FunctionType))
    }
    origins |= {value.__name__ for value in vars(module).values() if isinstance(value, ModuleType)}
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for origin in sorted(origins - {name}):
        if origin.startswith("leafbound."):
            digest.update(_source_digest(origin).encode())
    return digest.hexdigest()[:8]


class _CompileNotice(event.Listener):
    """Explains the pause, once, when one of our kernels is not in the cache."""

    said = False

    def on_start(self, compilation: event.Event) -> None:
        dispatcher = compilation.data["dispatcher"]
        if not self.said and dispatcher.py_func.__module__.startswith("leafbound."):
            self.said = True
            kept = dispatcher.stats.cache_path is not None
            outlook = "later runs reuse the result" if kept else "set NUMBA_CACHE_DIR to a writable folder to keep it"
            print(f"leafbound: compiling for this machine; {outlook}.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
