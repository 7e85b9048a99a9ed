"""Hints that ask the CPU to fetch memory early. They never change a result, and a bad address is harmless."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from leafbound.runtime.kernels import step

_LINE = 64
# One scattered visit costs about as much as streaming this many cache lines.
_LINES_PER_VISIT = 8


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Fetch the line at this many bytes into the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        data = builder.bitcast(context.make_array(array)(context, builder, arguments[0]).data, pointer)
        prototype = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], prototype)
        builder.call(function, [builder.gep(data, [arguments[1]]), word(0), word(2), word(1)])  # read, L2, data

    return types.none(array, types.intp), generate


@step
def warm(array: NDArray[Any], visits: int) -> None:
    """Stream a whole array into cache, if that is cheaper than this many scattered visits to it."""
    size = array.size * array.itemsize
    if size < visits * _LINES_PER_VISIT * _LINE:
        for offset in range(0, size, _LINE):
            prefetch(array, offset)
