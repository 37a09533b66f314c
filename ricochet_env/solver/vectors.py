"""Operations on 64 bytes at a time, which Numba cannot express by itself.

They emit portable LLVM vector code, which becomes AVX-512, AVX2, SSE or NEON. Every operand is a
contiguous uint8 array and a flat offset into it; nothing is bounds-checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ricochet_env.jit.numba_internals import array_data, cast, declare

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

    def bits(self, test: str, left: Any, right: Any) -> Any:
        """A bit for each byte that passes the comparison."""
        word = self.builder.bitcast(self.builder.icmp_unsigned(test, left, right), _WORD)
        # An empty instruction hides where the word came from. Otherwise LLVM turns the caller's bit
        # operations into ones on 64 booleans, which without AVX-512 it then does one at a time.
        return self.builder.asm(ir.FunctionType(_WORD, [_WORD]), "", "=r,0", [word], side_effect=False)

    def least(self, left: Any, right: Any) -> Any:
        return self.builder.select(self.builder.icmp_unsigned("<", left, right), left, right)

    def lower(self, pointer: Any, vector: Any) -> None:
        self.store(pointer, self.least(self.load(pointer), vector))


def _operation(emit: Callable[..., Any]) -> Callable[..., int]:
    """An intrinsic that returns an int64. `emit` gets one pointer for each (array, offset) pair."""

    def typed(typing_context: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = []
            pending = ((kind, builder.extract_value(values[0], at)) for at, kind in enumerate(arguments))
            for kind, value in pending:
                if isinstance(kind, types.Array):
                    offset_kind, offset = next(pending)
                    data = array_data(context, builder, kind, value)
                    operands.append(
                        builder.gep(data, [cast(context, builder, offset, offset_kind, types.int64)])
                    )
                else:
                    operands.append(cast(context, builder, value, kind, types.int64))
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
def copy_bits(code: _Emitter, target: Any, source: Any, mask: Any) -> None:
    """target = source & mask."""
    code.store(target, code.builder.and_(code.load(source), code.repeat(mask)))


@_operation
def lower(code: _Emitter, target: Any, source: Any, number: Any) -> None:
    """target = min(target, source + number)."""
    code.lower(target, code.builder.add(code.load(source), code.repeat(number)))


@_operation
def bring_within_one(code: _Emitter, first: Any, second: Any) -> Any:
    """Lower each to at most the other plus 1. Returns a bit for each byte that fell."""
    old, one = (code.load(first), code.load(second)), code.repeat(_WORD(1))
    most = code.builder.add(code.least(*old), one)
    new = [code.least(vector, most) for vector in old]
    code.store(first, new[0])
    code.store(second, new[1])
    return code.bits("!=", code.builder.add(*new), code.builder.add(*old))


@_operation
def lower_to_one_above(code: _Emitter, target: Any, first: Any, second: Any) -> Any:
    """target = min(target, first + 1, second + 1). Returns a bit for each byte that fell."""
    old, most = code.load(target), code.least(code.load(first), code.load(second))
    new = code.least(old, code.builder.add(most, code.repeat(_WORD(1))))
    code.store(target, new)
    return code.bits("!=", new, old)


@_operation
def quarter_unless(code: _Emitter, target: Any, number: Any) -> None:
    """target = target >> 2, except where it equals the number."""
    old = code.load(target)
    is_kept = code.builder.icmp_unsigned("==", old, code.repeat(number))
    code.store(target, code.builder.select(is_kept, old, code.builder.lshr(old, code.repeat(_WORD(2)))))


@_operation
def equal_to(code: _Emitter, source: Any, number: Any) -> Any:
    """A bit for each byte that equals the number."""
    return code.bits("==", code.load(source), code.repeat(number))


@_operation
def having(code: _Emitter, source: Any, mask: Any) -> Any:
    """A bit for each byte that has any bit of the mask."""
    return code.bits("!=", code.builder.and_(code.load(source), code.repeat(mask)), _VECTOR(None))


@_operation
def sums_within(code: _Emitter, first: Any, second: Any, number: Any) -> Any:
    """A bit for each byte where first + second <= number."""
    return code.bits("<=", code.builder.add(code.load(first), code.load(second)), code.repeat(number))


@_operation
def triples_within(code: _Emitter, first: Any, second: Any, third: Any, number: Any) -> Any:
    """A bit for each byte where first + second + third <= number. All four must be below 128."""
    pair = code.least(code.builder.add(code.load(first), code.load(second)), code.repeat(_WORD(128)))
    return code.bits("<=", code.builder.add(pair, code.load(third)), code.repeat(number))


@_operation
def smallest(code: _Emitter, source: Any) -> Any:
    function = declare(code.builder, f"llvm.vector.reduce.umin.v{BLOCK}i8", _BYTE, [_VECTOR])
    return code.builder.zext(code.builder.call(function, [code.load(source)]), _WORD)


@_operation
def take_number(code: _Emitter, counter: Any) -> Any:
    """Add 1 to an int64, and return what it was. No two threads get the same number."""
    return code.builder.atomic_rmw("add", counter, _WORD(1), "monotonic")


@_operation
def prefetch(code: _Emitter, element: Any) -> None:
    """Start to load an element of any array into the cache."""
    function = declare(
        code.builder, "llvm.prefetch.p0", ir.VoidType(), [_BYTE.as_pointer(), _INT, _INT, _INT]
    )
    code.builder.call(
        function, [code.builder.bitcast(element, _BYTE.as_pointer()), _INT(0), _INT(3), _INT(1)]
    )
