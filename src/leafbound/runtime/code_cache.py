"""Keeps compiled kernels on disk. Whatever is wrong there costs a compilation, and never the run.

Numba's own cache raises on a full disk or a damaged file, and ignores compiler options. It also numbers its
files through an index, so two processes can leave one signature pointing at the code of another. Here a
signature has one file, which starts with a seal: a hash of the code and of all that it was made from. A file
that is stale, damaged or half written fails that one check, so there is no index and no lock.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

from leafbound.runtime.caching import cached_property
from leafbound.runtime.ingredients import Ingredients

_SEAL_BYTES = hashlib.sha256().digest_size
# Numba's settings that change the code. Those that name the CPU are in its `magic_tuple`.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DISABLE_INTEL_SVML", "DEBUGINFO_DEFAULT")
_ADVICE = "set NUMBA_CACHE_DIR to a writable folder with room, to keep the result"


class CodeCache(NullCache):
    """One kernel's files, behind the two methods that Numba calls before and after it compiles."""

    def __init__(self, function: Callable[..., Any], ingredients: Ingredients) -> None:
        self._function, self._ingredients = function, ingredients

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._store is None:
            _say_once(f"compiling for this machine; {_ADVICE}")
            return None
        context.refresh()
        path, content = self._path(signature, context.codegen()), b""
        with suppress(OSError):
            content = path.read_bytes()
        seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        if seal == self._seal(path, code):
            return self._store.rebuild(context, pickle.loads(code))
        _say_once("compiling for this machine; later runs reuse the result")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._store is None or not self._store.check_cachable(compiled):
            return
        path, code = self._path(signature, compiled.codegen), dumps(self._store.reduce(compiled))
        try:
            path.unlink(missing_ok=True)  # It may be another user's, or one that another process is writing.
            path.write_bytes(self._seal(path, code) + code)
        except OSError as error:
            _say_once(f"the compiled code could not be saved ({error.strerror}); {_ADVICE}")
            with suppress(OSError):
                path.unlink()

    @cached_property
    def _store(self) -> Any:
        """Numba's choice of a folder, and its conversion of code to data and back. None if no folder is writable."""
        with suppress(RuntimeError):
            return CompileResultCacheImpl(self._function)
        return None

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Variants that are in use side by side have a file each. A newer source overwrites the older one's."""
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        variant = repr((signature, codegen.magic_tuple(), settings, sys.implementation.cache_tag))
        name = f"{self._function.__module__}.{self._function.__qualname__}"
        digest = hashlib.sha256(variant.encode()).hexdigest()[:16]
        return Path(self._store.locator.get_cache_path(), f"{name}-{digest}.kernel")

    def _seal(self, path: Path, code: bytes) -> bytes:
        versions = [package.__version__ for package in (numba, llvmlite, np)]
        return hashlib.sha256(repr((path.name, versions, self._ingredients.digest())).encode() + code).digest()


@cache
def _say_once(message: str) -> None:
    print(f"leafbound: {message}.", file=sys.stderr)
