"""Eight float32 channels as one Numba value, so that kernels work on all of them at once.

Arrays are read as rows of CHANNELS, whatever their shape, and nothing is bounds-checked. They hold
float32, bfloat16 viewed as int16, or small whole numbers as uint8.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from ricochet_env.jit.compiling import inline
from ricochet_env.jit.numba_internals import array_data

CHANNELS = 8

_FLOATS = ir.VectorType(ir.FloatType(), CHANNELS)
_BYTES, _HALVES, _WORDS = (ir.VectorType(ir.IntType(bits), CHANNELS) for bits in (8, 16, 32))
_STORED_AS = {types.float32: _FLOATS, types.int16: _HALVES, types.uint8: _BYTES}


class _ChannelsType(types.Type):
    def __init__(self) -> None:
        super().__init__("ricochet_channels")


_TYPE = _ChannelsType()


@register_model(_ChannelsType)
class _ChannelsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = array_data(context, builder, signature.args[0], values[0])
    return builder.gep(builder.bitcast(data, _STORED_AS[signature.args[0].dtype].as_pointer()), [values[1]])


def _spread(builder: Any, number: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _WORDS(None))


@intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = builder.load(_address(context, builder, signature, values), align=1)
        if stored.type == _HALVES:
            return builder.bitcast(builder.shl(builder.zext(stored, _WORDS), _WORDS(16)), _FLOATS)
        return builder.uitofp(stored, _FLOATS) if stored.type == _BYTES else stored

    return _TYPE(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, row: Any, channels: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = values[2]
        if array.dtype == types.int16:
            rounded = builder.add(builder.bitcast(stored, _WORDS), _WORDS(0x8000))
            stored = builder.trunc(builder.lshr(rounded, _WORDS(16)), _HALVES)
        elif array.dtype == types.uint8:
            stored = builder.trunc(builder.fptosi(stored, _WORDS), _BYTES)
        else:
            # Or LLVM turns a minimum that is stored back into a masked store, which AMD's AVX2 crawls on.
            stored = builder.fadd(stored, _FLOATS(None))
        builder.store(stored, _address(context, builder, signature, values), align=1)

    return types.void(array, types.int64, _TYPE), generate


@inline
def add(array: Any, row: Any, channels: Any) -> None:
    store(array, row, load(array, row) + channels)


@intrinsic
def where_flagged(typing_context: Any, flags: Any, row: Any, flag: Any, channels: Any) -> Any:
    """The channels whose byte in a row of `flags` has the bit `flag`, and 0 for the others."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = builder.load(_address(context, builder, signature, values), align=1)
        bits = builder.and_(stored, _spread(builder, values[2], _BYTES))
        return builder.select(builder.icmp_unsigned("!=", bits, _BYTES(None)), values[3], _FLOATS(None))

    return _TYPE(flags, types.int64, types.uint8, _TYPE), generate


@intrinsic
def each(typing_context: Any, number: Any) -> Any:
    """One number in every channel."""
    return _TYPE(types.float32), lambda context, builder, _, values: _spread(builder, values[0], _FLOATS)


@intrinsic
def zero(typing_context: Any) -> Any:
    return _TYPE(), lambda context, builder, signature, values: _FLOATS(None)


@intrinsic
def if_less(typing_context: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return _TYPE(_TYPE, _TYPE, _TYPE, _TYPE), generate


@intrinsic
def any_less(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(CHANNELS))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_TYPE, _TYPE), generate


def _define(symbol: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        return _TYPE(left, right), lambda context, builder, _, values: build(builder, *values)

    @overload(symbol, jit_options={"forceinline": True})
    def for_channels(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature.
        return (lambda left, right: apply(left, right)) if left == right == _TYPE else None


def lower(left: Any, right: Any) -> Any:
    """The minimum of each channel. Only kernels can call it, like all of these."""


def higher(left: Any, right: Any) -> Any:
    """The maximum of each channel."""


_define(operator.add, lambda builder, a, b: builder.fadd(a, b))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b))
_define(lower, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(higher, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
