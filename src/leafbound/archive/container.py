"""The container of a model file: a zip of one JSON header and flat arrays of 64-bit words.

Byte k of all an array's words is one member, `name.k`. Bytes in the same place are alike, so they deflate
well, and a place where all are zero is left out, so a small integer takes only the bytes that it needs.
"""

import json
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, Self
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from leafbound.runtime.arrays import Floats
from leafbound.runtime.limits import check_memory
from leafbound.runtime.threads import run_all

HEADER = "leafbound.json"
_WORD = np.dtype("<i8")
_TRIAL_BYTES, _WORTH_A_THREAD = 1 << 15, 1 << 18
_DEFLATE_GAINS_AT_MOST = 1032
# What zipfile and json raise on bad bytes, and what a header of the wrong shape raises when it is read.
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


@contextmanager
def blaming(verdict: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE + _MISSHAPEN as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error).rstrip(".")
        printable = "".join(filter(str.isprintable, cause[:300]))
        raise ValueError(f"{verdict} ({printable}). Copy it again from its source, or fit again.") from error


def check_room(size: float) -> None:
    check_memory(size, "Loading this model", "Load it on a machine with more memory.")


class _Foldered:
    _folder = ""

    def within(self, folder: str) -> Self:
        """A view of the same file, in which every array's name starts with `folder`."""
        view = copy(self)
        view._folder = f"{self._folder}{folder}/"
        return view


class Writer(_Foldered):
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._places: dict[str, list[int]] = {}

    def integers(self, name: str, values: np.ndarray) -> None:
        name, words = self._folder + name, np.ascontiguousarray(values, _WORD).ravel()
        used = int(np.bitwise_or.reduce(words))
        self._places[name] = [place for place in range(8) if used >> 8 * place & 255] or [0]
        for place in self._places[name]:
            self._write(f"{name}.{place}", words.view(np.uint8)[place::8].tobytes())

    def floats(self, name: str, values: Floats) -> None:
        """A vector, or a matrix by columns. A column with many ties is its distinct values and a code for each row."""
        counts, kept, codes = [], [], [np.empty(0, np.int64)]
        for column in np.ascontiguousarray(np.atleast_2d(values.T), np.float64).view(np.int64):
            distinct = sorted_distinct(column)
            tied = 0 < 2 * len(distinct) <= len(column)
            counts.append(len(distinct) if tied else 0)
            kept.append(distinct if tied else column)
            if tied:
                codes.append(np.searchsorted(distinct, column))
        self.integers(f"{name}/distinct", np.array(counts))
        self.integers(f"{name}/values", np.concatenate(kept))
        self.integers(f"{name}/codes", np.concatenate(codes))

    def finish(self, header: dict[str, Any]) -> None:
        self._write(HEADER, json.dumps(header | {"arrays": self._places}, allow_nan=False).encode())

    def _write(self, name: str, data: bytes) -> None:
        # Deflate is slowest on noise, where it gains nothing.
        trial = data[:: len(data) // _TRIAL_BYTES + 1]
        method = ZIP_DEFLATED if len(zlib.compress(trial, 1)) < 0.95 * len(trial) else ZIP_STORED
        self._archive.writestr(ZipInfo(name), data, method, compresslevel=1)


class Reader(_Foldered):
    """Hands out arrays of the size that the caller expects, and allocates nothing that the file does not back."""

    def __init__(self, archive: ZipFile, file_size: int) -> None:
        self._archive = archive
        members = archive.infolist()
        require(all(member.compress_type in (ZIP_STORED, ZIP_DEFLATED) for member in members), "unknown compression")
        size = sum(member.file_size for member in members)
        require(size <= _DEFLATE_GAINS_AT_MOST * file_size, "it declares more content than it can hold")
        check_room(24 * archive.getinfo(HEADER).file_size)
        self.header = json.loads(self._read(HEADER))

    def has(self, name: str) -> bool:
        return self._folder + name in self.header["arrays"]

    def integers(self, name: str, length: int | None = None, below: int | None = None, kind: Any = np.int64) -> Any:
        """With `below`, every entry must lie from 0 up to that. A narrower `kind` saves memory."""
        name = self._folder + name
        places = self.header["arrays"][name]
        require(places and places == sorted(set(places) & set(range(8))), f"{name} has wrong byte places")
        sizes = {self._archive.getinfo(f"{name}.{place}").file_size for place in places}
        length = min(sizes) if length is None else length
        require(sizes == {length}, f"{name} has the wrong length")
        check_room(24 * length)
        words = np.zeros(length, np.dtype(kind).newbyteorder("<"))
        require(places[-1] < words.itemsize, f"{name} is out of range")

        def read(place: int) -> None:
            words.view(np.uint8)[place :: words.itemsize] = np.frombuffer(self._read(f"{name}.{place}"), np.uint8)

        run_all(read, places) if length > _WORTH_A_THREAD else list(map(read, places))
        require(below is None or not length or 0 <= words.min() <= words.max() < below, f"{name} is out of range")
        return words.astype(kind, copy=False)

    def matrix(self, name: str, rows: int, columns: int) -> Floats:
        counts = self.integers(f"{name}/distinct", columns, below=rows + 1).tolist()
        values = self.integers(f"{name}/values", sum(count or rows for count in counts)).view(np.float64)
        codes = self.integers(f"{name}/codes", rows * sum(map(bool, counts)), below=rows)
        if not any(counts):
            return np.ascontiguousarray(values.reshape(columns, rows).T)
        matrix = np.empty((columns, rows))
        for column, count in zip(matrix, counts, strict=True):
            if count:
                require(codes[:rows].max() < count, f"{name} has a code with no value")
                column[:], values, codes = values[codes[:rows]], values[count:], codes[rows:]
            else:
                column[:], values = values[:rows], values[rows:]
        return np.ascontiguousarray(matrix.T)

    def vector(self, name: str, length: int) -> Floats:
        return self.matrix(name, length, 1).ravel()

    def finite(self, name: str, *shape: int) -> Floats:
        """An array that was written flat."""
        values = self.vector(name, math.prod(shape))
        require(np.isfinite(values).all(), f"{name} is not finite")
        return values.reshape(shape)

    def _read(self, name: str) -> bytes:
        size = self._archive.getinfo(name).file_size
        with self._archive.open(name) as member:
            data = member.read(size + 1)  # Without a limit, zipfile inflates past the declared size.
        require(len(data) == size, f"{name} is cut short")
        return data


def sorted_distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, which is many times slower on integers because it hashes them."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
