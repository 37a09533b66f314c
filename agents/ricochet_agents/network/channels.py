"""Eight float32 channels as one Numba value, so that kernels move them with single instructions."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from ricochet_env.rules.numba_internals import array_data

CHANNELS = 8

_VECTOR = ir.VectorType(ir.FloatType(), CHANNELS)


class _ChannelsType(types.Type):
    def __init__(self) -> None:
        super().__init__("ricochet_channels")


_CHANNELS_TYPE = _ChannelsType()


@register_model(_ChannelsType)
class _ChannelsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = array_data(context, builder, signature.args[0], values[0])
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [values[1]])


@intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous float32 array, read as rows of CHANNELS. Nothing is bounds-checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _CHANNELS_TYPE(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, row: Any, channels: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.int64, _CHANNELS_TYPE), generate


@intrinsic
def zero(typing_context: Any) -> Any:
    return _CHANNELS_TYPE(), lambda context, builder, signature, values: _VECTOR(None)


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        return _CHANNELS_TYPE(left, right), lambda context, builder, _, values: getattr(builder, instruction)(
            *values
        )

    @overload(symbol, jit_options={"forceinline": True})
    def for_channels(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature.
        return (lambda left, right: apply(left, right)) if left == right == _CHANNELS_TYPE else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
