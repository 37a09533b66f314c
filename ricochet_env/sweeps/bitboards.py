"""Short vectors as values in kernels, which Numba cannot express by itself.

A *bitboard* is a set of cells of a 16×16 board: a vector of sixteen 16-bit rows, in which bit `col` of
element `row` stands for that cell. In memory it takes `WORDS` entries of a uint64 array. The other
kind of vector is sixteen 32-bit *numbers*. Operators work on each element, and a plain integer
stands for a vector full of it. LLVM turns all this into AVX-512, AVX2, SSE or NEON.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ricochet_env.jit.numba_internals import array_data, cast, declare

SIDE = 16
SQUARES = SIDE * SIDE
WORDS = 4
FULL_ROW = 0xFFFF

Vector: TypeAlias = Any

_INT, _WORD = ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"ricochet_vector_of_int{bits}")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(self.bits), SIDE)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.llvm)


_BITBOARD, _NUMBERS = _VectorType(16), _VectorType(32)


def empty_bitboards(count: int) -> np.ndarray:
    """Flat uint64, aligned so that no bitboard straddles a cache line."""
    raw = np.zeros(WORDS * count + 8, np.uint64)
    start = -raw.ctypes.data % 64 // 8
    return raw[start : start + WORDS * count]


def to_bitboards(squares: np.ndarray) -> np.ndarray:
    """The bitboards of bool (..., SQUARES). A *square* is a cell's bit, `16 * row + col`."""
    words = empty_bitboards(squares.size // SQUARES)
    words[:] = np.packbits(squares, axis=-1, bitorder="little").view(np.uint64).ravel()
    return words


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, SIDE)(picks))


def _repeat(builder: Any, kind: _VectorType, number: Any) -> Any:
    fit = builder.trunc if number.type.width > kind.bits else builder.zext
    first = builder.insert_element(kind.llvm(None), fit(number, kind.llvm.element), _INT(0))
    return _shuffle(builder, first, first, [0] * SIDE)


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Let a function of two operands take a vector, and then a vector or an integer."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, _VectorType) else None

    @lower_builtin(function, _VectorType, _VectorType)
    @lower_builtin(function, _VectorType, types.Integer)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = values
        if not isinstance(signature.args[1], _VectorType):
            right = _repeat(builder, signature.args[0], right)
        return emit(builder, left, right)


def least(left: Vector, right: Any) -> Vector:
    """The smaller of each pair of elements, in kernels only."""


def greatest(left: Vector, right: Any) -> Vector:
    """The larger of each pair of elements, in kernels only."""


def _chooser(test: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.select(builder.icmp_unsigned(test, left, right), left, right)


for _name, _emit in {
    "and": ir.IRBuilder.and_,
    "or": ir.IRBuilder.or_,
    "xor": ir.IRBuilder.xor,
    "add": ir.IRBuilder.add,
    "sub": ir.IRBuilder.sub,
    "mul": ir.IRBuilder.mul,
    "lshift": ir.IRBuilder.shl,
    "rshift": ir.IRBuilder.lshr,
}.items():
    _define(getattr(operator, f"__{_name}__"), _emit)
    _define(getattr(operator, f"__i{_name}__"), _emit)
_define(least, _chooser("<"))
_define(greatest, _chooser(">"))


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    """A pointer to a vector, from the first two arguments: a contiguous array and a flat offset."""
    data = array_data(context, builder, signature.args[0], values[0])
    offset = cast(context, builder, values[1], signature.args[1], types.int64)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """A bitboard from a uint64 array, or numbers from a uint32 one. Nothing is bounds-checked."""
    kind = _BITBOARD if array.dtype == types.uint64 else _NUMBERS

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, kind.llvm), align=4)

    return kind(array, offset), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, vector.llvm), align=4)

    return types.void(array, offset, vector), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to load an entry into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _address(context, builder, signature, values, ir.IntType(8))
        function = declare(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        builder.call(function, [pointer, _INT(0), _INT(3), _INT(1)])

    return types.void(array, offset), generate


@intrinsic
def numbers(typing: Any, first: Any, step: Any) -> Any:
    """The vector `first, first + step, first + 2 * step, ...`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        steps = builder.mul(_NUMBERS.llvm(list(range(SIDE))), _repeat(builder, _NUMBERS, values[1]))
        return builder.add(_repeat(builder, _NUMBERS, values[0]), steps)

    return _NUMBERS(first, step), generate


@intrinsic
def without(typing: Any, board: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.and_(values[0], builder.not_(values[1]))

    return board(board, other), generate


@intrinsic
def rows_from(typing: Any, board: Any, distance: Any) -> Any:
    """The bitboard whose row r is row `r + distance` of this one. The distance is ±1, ±2, ±4 or ±8."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # A shuffle must be a constant. Once the caller's loop is unrolled, only one of these is left.
        moved = empty = _BITBOARD.llvm(None)
        for option in (-8, -4, -2, -1, 1, 2, 4, 8):
            picks = [row + option if 0 <= row + option < SIDE else SIDE for row in range(SIDE)]
            chosen = builder.icmp_signed("==", values[1], _WORD(option))
            moved = builder.select(chosen, _shuffle(builder, values[0], empty, picks), moved)
        return moved

    return board(board, types.int64), generate


@intrinsic
def is_empty(typing: Any, board: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = ir.IntType(SIDE * SIDE)
        return builder.icmp_unsigned("==", builder.bitcast(values[0], whole), whole(0))

    return types.boolean(board), generate


@intrinsic
def count_by_row(typing: Any, board: Any) -> Any:
    """How many cells each row holds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(declare(builder, "llvm.ctpop.v16i16", board.llvm, [board.llvm]), values)

    return board(board), generate


@intrinsic
def total_of(typing: Any, vector: Any) -> Any:
    """The sum of the elements, which must fit in one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        add = declare(
            builder, f"llvm.vector.reduce.add.v16i{vector.bits}", vector.llvm.element, [vector.llvm]
        )
        return builder.zext(builder.call(add, values), _WORD)

    return types.int64(vector), generate


@intrinsic
def row_of(typing: Any, board: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.extract_element(*values), _WORD)

    return types.int64(board, row), generate
