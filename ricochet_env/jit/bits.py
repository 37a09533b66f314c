"""Names for the bit tricks of the kernels. Each is inlined, so a name costs nothing there.

A direction is 0 to 3 for N, E, S and W. A *move code* is 4 × colour + direction.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ricochet_env.jit.compiling import inline

_NEVER_ZERO = ir.IntType(1)(1)


@inline
def move_code(robot: int, direction: int) -> int:
    return robot << 2 | direction


@inline
def robot_of(move: int) -> int:
    return move >> 2


@inline
def direction_of(move: int) -> int:
    return move & 3


@inline
def opposite(direction: int) -> int:
    return direction ^ 2


@inline
def has_bit(bits: int, index: int) -> int:
    """1 if the bit is set, else 0."""
    return bits >> index & 1


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The index of the lowest bit that is set, in kernels only. There must be one."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], _NEVER_ZERO)


@intrinsic
def highest_bit(typing_context: Any, bits: Any) -> Any:
    """Likewise the highest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.xor(builder.ctlz(values[0], _NEVER_ZERO), values[0].type(63))

    return types.int64(types.int64), generate


@inline
def without_lowest_bit(bits: int) -> int:
    return bits & bits - 1


@inline
def widen(number: Any) -> int:
    """An array's small integer as an int64.

    Numba adds two unsigned numbers as uint64, and mixes that with a signed one as a float. It also
    compiles a function again for each width of integer that it is called with.
    """
    return number + 0
