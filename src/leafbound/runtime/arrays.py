"""Names for the array types that kernels take. Every array is C-contiguous."""

from typing import TypeAlias, TypeVar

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


def bounds_of(sizes: Ints) -> Ints:
    """Where each of several adjacent runs starts, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(sizes)])
