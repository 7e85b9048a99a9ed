"""Names for the array types that kernels take, which are all C-contiguous, and ways to hand arrays on."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Int32s: TypeAlias = NDArray[np.int32]
Bools: TypeAlias = NDArray[np.bool_]
Bits: TypeAlias = NDArray[np.uint8]
# Unsigned, so that indexing with a row number needs no test for a negative index.
Rows: TypeAlias = NDArray[np.uint32]
Seeds: TypeAlias = NDArray[np.uint64]

Scalar = TypeVar("Scalar", bound=np.generic)


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """A contiguous, read-only view: whatever the caller's array is like, a kernel compiles once."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


class Copied:
    """An attribute that is read as a copy, so that writing into what it returned leaves its owner as it was.

    A read-only flag would not do, since a pickle or a deep copy drops it.
    """

    def __set_name__(self, kind: type, name: str) -> None:
        self._name = name

    def __get__(self, owner: object, kind: type) -> NDArray[Any]:
        if owner is None or self._name not in vars(owner):  # To a dataclass, this says that there is no default.
            raise AttributeError(f"{kind.__name__!r} object has no attribute {self._name!r}")
        return np.array(vars(owner)[self._name])

    def __set__(self, owner: object, array: NDArray[Any]) -> None:
        vars(owner)[self._name] = array


def bounds_of(sizes: Ints) -> Ints:
    """Where each of several adjacent runs starts, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(sizes)])


def between_parts(part: Ints, values: Floats) -> float:
    """The sum of squares between the parts' means, over the variance. By chance it is about χ²(parts − 1)."""
    centred = values - values.mean()
    return float((np.bincount(part, centred) ** 2 / np.bincount(part)).sum() / (centred.var() or 1))
