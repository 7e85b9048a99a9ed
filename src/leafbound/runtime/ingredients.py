"""The source and the constants that go into a kernel's code, so that a change to any of them is noticed."""

import hashlib
import sys
from enum import EnumType
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np


class Ingredients:
    """Some modules, and all those from which they take compiled code, named tuples, enumerations or attributes."""

    def __init__(self, *modules: str) -> None:
        # The source is read at import: an upgrade may replace the files while this process still runs the old code.
        self._sources = {name: source for module in modules for name, source in _sources(module).items()}

    def digest(self) -> bytes:
        """Constants count by value, as the compiler will find them, so it does not matter where they came from."""
        constants = [
            (module, name, _frozen(value))
            for module in sorted(self._sources)
            for name, value in sorted(vars(sys.modules[module]).items())
            if not name.startswith("__")
        ]
        found = sorted(self._sources.items()), [constant for constant in constants if constant[-1] is not None]
        return hashlib.sha256(repr(found).encode()).digest()


@cache
def _sources(name: str) -> dict[str, bytes]:
    """A hash of the file of this module, and of each that it draws on."""
    module = sys.modules[name]
    sources = {name: hashlib.sha256(Path(str(module.__file__)).read_bytes()).digest()}
    for origin in set(map(_origin, vars(module).values())) - {name}:
        if origin.startswith("leafbound."):
            sources |= _sources(origin)
    return sources


def _origin(value: object) -> str:
    """The module that defines a value which compiled code can look into, and "" for any other value."""
    if isinstance(value, ModuleType):
        return value.__name__
    compiled = hasattr(value, "__wrapped__") and not isinstance(value, FunctionType)
    return value.__module__ if compiled or hasattr(value, "_fields") or isinstance(value, EnumType) else ""


def _frozen(value: object) -> object:
    """A value that Numba would compile in, in a form whose `repr` is exact. None for any other value."""
    if isinstance(value, tuple):
        return [_frozen(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    return value if isinstance(value, int | float | complex | str | bytes | np.dtype) else None
