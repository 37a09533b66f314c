"""Operations on 64 bytes at a time, which Numba cannot express by itself.

They emit portable LLVM vector code, which becomes AVX-512, AVX2, SSE or NEON. Every operand is a
contiguous uint8 array and a flat offset into it; nothing is bounds-checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 64

_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, BLOCK)


class _Emitter:
    """LLVM's builder, with our few idioms."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def load(self, pointer: Any) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, _VECTOR.as_pointer()), align=1)

    def store(self, pointer: Any, vector: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, _VECTOR.as_pointer()), align=1)

    def repeat(self, number: Any) -> Any:
        first = self.builder.insert_element(_VECTOR(None), self.builder.trunc(number, _BYTE), _INT(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_INT, BLOCK)(None))

    def at_most(self, left: Any, right: Any) -> Any:
        return self.builder.bitcast(self.builder.icmp_unsigned("<=", left, right), _WORD)

    def lower(self, pointer: Any, vector: Any) -> Any:
        old = self.load(pointer)
        less = self.builder.icmp_unsigned("<", vector, old)
        self.store(pointer, self.builder.select(less, vector, old))
        return self.builder.bitcast(less, _WORD)


def _operation(emit: Callable[..., Any]) -> Callable[..., int]:
    """An intrinsic that returns an int64. `emit` gets one pointer for each (array, offset) pair."""

    def typed(typing_context: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = []
            pending = zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True)
            for kind, value in pending:
                if isinstance(kind, types.Array):
                    offset_kind, offset = next(pending)
                    data = context.make_array(kind)(context, builder, value).data
                    operands.append(
                        builder.gep(data, [context.cast(builder, offset, offset_kind, types.int64)])
                    )
                else:
                    operands.append(context.cast(builder, value, kind, types.int64))
            result = emit(_Emitter(builder), *operands)
            return _WORD(0) if result is None else result

        return types.int64(types.StarArgTuple(arguments)), generate

    typed.__name__ = emit.__name__
    return intrinsic(typed)


@_operation
def peek(code: _Emitter, source: Any) -> Any:
    """One byte, as a signed 64-bit integer and without Numba's test for a negative index."""
    return code.builder.zext(code.builder.load(source), _WORD)


@_operation
def poke(code: _Emitter, target: Any, number: Any) -> None:
    code.builder.store(code.builder.trunc(number, _BYTE), target)


@_operation
def fill(code: _Emitter, target: Any, number: Any) -> None:
    code.store(target, code.repeat(number))


@_operation
def lower(code: _Emitter, target: Any, source: Any, number: Any) -> Any:
    """target = min(target, source + number). Returns a bit for each byte that fell."""
    return code.lower(target, code.builder.add(code.load(source), code.repeat(number)))


@_operation
def lower_to_sum(code: _Emitter, target: Any, first: Any, second: Any) -> Any:
    """target = min(target, first + second)."""
    return code.lower(target, code.builder.add(code.load(first), code.load(second)))


@_operation
def mark(code: _Emitter, target: Any, bits: Any, number: Any) -> None:
    """target = min(target, number), where `bits` has a 1."""
    # Written as a minimum, since a masked store would stall the next load of these bytes.
    chosen = code.builder.bitcast(bits, ir.VectorType(ir.IntType(1), BLOCK))
    old = code.load(target)
    masked = code.builder.or_(code.repeat(number), code.builder.sext(code.builder.not_(chosen), _VECTOR))
    code.store(target, code.builder.select(code.builder.icmp_unsigned("<", masked, old), masked, old))


@_operation
def equal_to(code: _Emitter, source: Any, number: Any) -> Any:
    """A bit for each byte that equals the number."""
    return code.builder.bitcast(
        code.builder.icmp_unsigned("==", code.load(source), code.repeat(number)), _WORD
    )


@_operation
def keep_below(code: _Emitter, target: Any, rival: Any, number: Any) -> None:
    """target = target if target < rival else number. No target may have a bit that the number lacks."""
    old = code.load(target)
    worse = code.builder.sext(code.builder.icmp_unsigned(">=", old, code.load(rival)), _VECTOR)
    code.store(target, code.builder.or_(old, code.builder.and_(worse, code.repeat(number))))


@_operation
def sums_within(code: _Emitter, first: Any, second: Any, number: Any) -> Any:
    """A bit for each byte where first + second <= number."""
    return code.at_most(code.builder.add(code.load(first), code.load(second)), code.repeat(number))


@_operation
def triples_within(code: _Emitter, first: Any, second: Any, third: Any, number: Any) -> Any:
    """A bit for each byte where first + second + third <= number. All four must be below 128."""
    pair, limit = code.builder.add(code.load(first), code.load(second)), code.repeat(number)
    total = code.builder.add(pair, code.load(third))
    return code.builder.and_(code.at_most(pair, limit), code.at_most(total, limit))


@_operation
def lowest_bit(code: _Emitter, bits: Any) -> Any:
    return code.builder.cttz(bits, ir.IntType(1)(1))


@_operation
def prefetch(code: _Emitter, element: Any) -> None:
    """Start to load an element of any array into the cache."""
    kind = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
    code.builder.call(
        function, [code.builder.bitcast(element, _BYTE.as_pointer()), _INT(0), _INT(3), _INT(1)]
    )
