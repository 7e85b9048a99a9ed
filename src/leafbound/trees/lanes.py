"""A vector of 64 numbers that kernels can compute with: 8 candidate cuts for each of 8 columns.

It is LLVM's portable vector type, which becomes whatever registers the CPU has. Operators work lane by
lane, and a scalar on the right stands for every lane. A comparison gives -1 where it holds and 0
elsewhere, so `(a <= b) & c` keeps c in the lanes where a <= b. No lane's sum is ever reordered, so
results do not depend on the CPU.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
CANDIDATES = 8
LANES = WIDTH * CANDIDATES
# The entries of a table that fits one of the widest registers.
PAGE = 16

# In annotations: a value that exists only inside compiled code.
Lanes = Any
_INT = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


_INTS, _FLOATS = _LanesType(types.int32), _LanesType(types.float32)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(order)), order))


def _broadcast(context: Any, builder: Any, value: Any, source: types.Type, lanes: _LanesType) -> Any:
    if isinstance(source, _LanesType):
        return value
    scalar = context.cast(builder, value, source, lanes.dtype)
    return _shuffle(builder, builder.insert_element(context.get_value_type(lanes)(None), scalar, _INT(0)), [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    """A pointer to `count` entries of the array in the first argument, from the offset in the second."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if config.BOUNDSCHECK:
        for index in (offset, builder.add(offset, offset.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), count)
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _read(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    """The entries at `_address`, widened to 32 bits."""
    bits = signature.args[0].dtype.bitwidth
    values = builder.load(_address(context, builder, signature, arguments, count), align=bits // 8)
    return builder.zext(values, ir.VectorType(_INT, count)) if bits < _INT.width else values


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The scalar in every lane."""
    lanes = _FLOATS if isinstance(value, types.Float) else _INTS
    return lanes(value), lambda context, builder, _, args: _broadcast(context, builder, args[0], value, lanes)


@intrinsic
def tile(typing: Any, array: Any, offset: Any) -> Any:
    """Eight consecutive integers, repeated for each candidate. Those of under 32 bits must be unsigned."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, _read(context, builder, signature, arguments, WIDTH), list(range(WIDTH)) * CANDIDATES)

    return _INTS(array, offset), generate


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """64 consecutive entries of an array of float32, of int32 or of smaller unsigned integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _read(context, builder, signature, arguments, LANES)

    return (_FLOATS if array.dtype == types.float32 else _INTS)(array, offset), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write all the lanes to an array of their type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, LANES), align=4)

    return types.none(array, offset, lanes), generate


@intrinsic
def look_up(typing: Any, array: Any, offset: Any, index: Any) -> Any:
    """In each lane, `array[offset + index % 16]`, from a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        page, found = _read(context, builder, signature, arguments, PAGE), context.get_value_type(_FLOATS)(None)
        index = builder.and_(arguments[2], arguments[2].type([PAGE - 1] * LANES))
        for lane in map(_INT, range(LANES)):
            found = builder.insert_element(
                found, builder.extract_element(page, builder.extract_element(index, lane)), lane
            )
        return found

    return _FLOATS(array, offset, index), generate


@intrinsic
def look_up_is_fast(typing: Any) -> Any:
    """Whether the CPU does 16 lanes of `look_up` in one instruction."""
    return types.boolean(), lambda context, *_: ir.IntType(1)("+avx512f" in context.codegen().magic_tuple()[-1])


@intrinsic
def where(typing: Any, holds: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where a comparison holds, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.icmp_signed("!=", arguments[0], arguments[0].type(None))
        return builder.select(mask, arguments[1], arguments[2])

    return chosen(holds, chosen, otherwise), generate


@intrinsic
def store_eight(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write the first eight lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = _shuffle(builder, arguments[2], list(range(WIDTH)))
        builder.store(values, _address(context, builder, signature, arguments, WIDTH), align=4)

    return types.none(array, offset, lanes), generate


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, ..., 63."""
    return _INTS(), lambda *_: ir.Constant(ir.VectorType(_INT, LANES), list(range(LANES)))


@intrinsic
def as_floats(typing: Any, lanes: Any) -> Any:
    return _FLOATS(lanes), lambda context, builder, _, args: builder.sitofp(args[0], context.get_value_type(_FLOATS))


@intrinsic
def as_bits(typing: Any, lanes: Any) -> Any:
    """The floats' bit patterns. For positive floats they are in the floats' own order."""
    return _INTS(lanes), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(_INTS))


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    """The one float with this bit pattern."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(context.cast(builder, arguments[0], bits, types.int32), ir.FloatType())

    return types.float32(bits), generate


@intrinsic
def largest(typing: Any, lanes: Any) -> Any:
    """The largest of the integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(_INT, [arguments[0].type])
        name = f"llvm.vector.reduce.smax.v{LANES}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments)

    return types.int32(lanes), generate


def _define(function: Callable[..., Any], emit: Callable[..., Any], result: _LanesType | None = None) -> None:
    """Give lanes an operator. `emit(builder, is_float, left, right)` writes its instruction."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda left, right: (result or left) if isinstance(left, _LanesType) else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, other = signature.args
        right = _broadcast(context, builder, arguments[1], other, lanes)
        return emit(builder, lanes == _FLOATS, arguments[0], right)


def _arithmetic(for_ints: str, for_floats: str = "") -> Callable[..., Any]:
    return lambda builder, is_float, *pair: getattr(builder, for_floats if is_float else for_ints)(*pair)


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, is_float: bool, *pair: Any) -> Any:
        holds = (builder.fcmp_ordered if is_float else builder.icmp_signed)(sign, *pair)
        return builder.sext(holds, ir.VectorType(_INT, LANES))

    return emit


_define(operator.add, _arithmetic("add", "fadd"))
_define(operator.sub, _arithmetic("sub", "fsub"))
_define(operator.mul, _arithmetic("mul", "fmul"))
_define(operator.truediv, _arithmetic("sdiv", "fdiv"))
_define(operator.and_, _arithmetic("and_"))
_define(operator.or_, _arithmetic("or_"))
_define(operator.xor, _arithmetic("xor"))
_define(operator.rshift, _arithmetic("ashr"))
_define(operator.eq, _comparison("=="), _INTS)
_define(operator.le, _comparison("<="), _INTS)
_define(operator.lt, _comparison("<"), _INTS)
_define(operator.ge, _comparison(">="), _INTS)
_define(operator.gt, _comparison(">"), _INTS)
