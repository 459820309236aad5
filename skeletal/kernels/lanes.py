"""A Numba type for sixteen floats, in one AVX-512 register or two of AVX2, and AVX-512's bf16 dot product.

Numba has neither of its own. Here bf16 arrays are int16, and `load(array, (i, j))` starts at `array[i, j]`.
Each intrinsic returns its signature and the code that emits it.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
TILE = 24  # sums that `dot` keeps in registers; with fewer it would wait on its own results
FLOATS, WORDS, HALVES = (ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(16)))


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _Register(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


LANES = _Lanes("lanes")


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, of: Any) -> Any:
    indices = cgutils.unpack_tuple(builder, index)
    indices += [context.get_constant(types.intp, 0)] * (kind.ndim - len(indices))
    pointer = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, array), indices
    )
    return builder.bitcast(pointer, of.as_pointer())


def _repeated(builder: Any, scalar: Any) -> Any:
    vector = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(vector, scalar, ir.IntType(32)(0)), vector, WORDS(None))


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return value if kind is LANES else _repeated(builder, context.cast(builder, value, kind, types.float32))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, array, values[0], values[1], FLOATS), align=4)
        halves = builder.load(_address(context, builder, array, values[0], values[1], HALVES), align=2)
        return builder.bitcast(builder.shl(builder.zext(halves, WORDS), WORDS(16)), FLOATS)

    return LANES(array, types.UniTuple(types.intp, len(index))), emit


@intrinsic
def repeat(_: Any, array: Any, index: Any) -> Any:
    """One float of `array`, in every lane."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _repeated(builder, builder.load(_address(context, builder, array, values[0], values[1], ir.FloatType())))

    return LANES(array, types.UniTuple(types.intp, len(index))), emit


@intrinsic
def full(_: Any, value: Any) -> Any:
    return LANES(value), lambda context, builder, _, values: _as_lanes(context, builder, value, values[0])


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        stored = values[2]
        if array.dtype != types.float32:
            rounded = builder.add(builder.bitcast(stored, WORDS), WORDS(0x8000))
            stored = builder.trunc(builder.lshr(rounded, WORDS(16)), HALVES)
        builder.store(stored, _address(context, builder, array, values[0], values[1], stored.type), align=2)

    return types.void(array, types.UniTuple(types.intp, len(index)), LANES), emit


@intrinsic
def pair(_: Any, first: Any, second: Any) -> Any:
    """Two loaded bf16 in each lane, as `dot` takes them."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        low, high = (builder.bitcast(value, WORDS) for value in values)
        return builder.bitcast(builder.or_(builder.lshr(low, WORDS(16)), high), FLOATS)

    return LANES(LANES, LANES), emit


@intrinsic
def zeros(_: Any) -> Any:
    tile = types.UniTuple(LANES, TILE)
    return tile(), lambda context, builder, *_: context.make_tuple(builder, tile, [FLOATS(None)] * TILE)


@intrinsic
def dot(_: Any, sums: Any, pairs: Any, weights: Any, index: Any) -> Any:
    """To each of a tile's sums, adds the product of `pairs` with its own pair of `weights[index]` (TILE, 2)."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(FLOATS, [FLOATS, WORDS, WORDS])
        product = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512bf16.dpbf16ps.512")
        start = _address(context, builder, weights, values[2], values[3], ir.IntType(32))
        rows = (_repeated(builder, builder.load(cgutils.gep(builder, start, row))) for row in range(TILE))
        operands = zip(cgutils.unpack_tuple(builder, values[0]), rows, strict=True)
        shared = builder.bitcast(values[1], WORDS)
        return context.make_tuple(builder, sums, [builder.call(product, [old, shared, row]) for old, row in operands])

    return sums(sums, LANES, weights, types.UniTuple(types.intp, len(index))), emit


@intrinsic
def clamp(_: Any, value: Any, limit: Any) -> Any:
    """To within ±limit. NaN stays NaN."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        x, high = values[0], _as_lanes(context, builder, limit, values[1])
        x, low = builder.select(builder.fcmp_ordered(">", x, high), high, x), builder.fneg(high)
        return builder.select(builder.fcmp_ordered("<", x, low), low, x)

    return LANES(LANES, limit), emit


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return LANES(LANES, LANES), lambda _, builder, __, pair: builder.select(builder.fcmp_ordered(">", *pair), *pair)


@intrinsic
def power_of_two(_: Any, rounded: Any) -> Any:
    """Of the integer that lies in each float's last bits."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        biased = builder.add(builder.bitcast(values[0], WORDS), WORDS(127))
        return builder.bitcast(builder.shl(biased, WORDS(23)), FLOATS)

    return LANES(LANES), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            operands = (_as_lanes(context, builder, *one) for one in zip((a, b), values, strict=True))
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return LANES(a, b), emit

    @overload(operation, strict=False)
    def _(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if LANES in (a, b) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
