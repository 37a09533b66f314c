"""A board's split and its name in `"state"`, in JAX. Its integers have 32 bits, so a uint64 is a pair."""

from typing import Any

import jax
import jax.numpy as jnp

from ricochet_env.functional.exact import Array
from ricochet_env.observations.integers import FACE_COUNT, NAME_LIMIT
from ricochet_env.rules.chance import MIXERS
from ricochet_env.rules.state import EAST, SOUTH

Wide = tuple[Array, Array]
"""The high half and the low one."""
_HALF = 0xFFFF


def _add(first: Wide, second: Wide) -> Wide:
    low = first[1] + second[1]
    return first[0] + second[0] + (low < first[1]).astype(jnp.uint32), low


def _total(numbers: Wide, axis: Any) -> Wide:
    high, middle, low = (part.sum(axis) for part in (numbers[0], numbers[1] >> 16, numbers[1] & _HALF))
    return _add((high + (middle >> 16), middle << 16), (0, low))


def _times(number: Wide, factor: int) -> Wide:
    (high, low), (top, bottom) = number, (jnp.uint32(part) for part in divmod(factor, 2**32))
    inner = (low >> 16) * (bottom & _HALF) + ((low & _HALF) * (bottom & _HALF) >> 16)
    carry = (inner >> 16) + ((low & _HALF) * (bottom >> 16) + (inner & _HALF) >> 16)
    return high * bottom + low * top + (low >> 16) * (bottom >> 16) + carry, low * bottom


def _scramble(number: Wide) -> Wide:
    for shift, factor in zip((30, 27, 31), (*map(int, MIXERS), None), strict=True):
        high, low = number
        number = high ^ high >> shift, low ^ (low >> shift | high << 32 - shift)
        number = _times(number, factor) if factor else number
    return number


def split_number(grid: Array, size: Array) -> Array:
    """`hashed_split` of the `board_key` of a board that fills `size` of the grid."""
    (row, col), (rows, cols) = jnp.indices(grid.shape), size
    walled = jnp.stack([grid >> EAST & 1, grid >> SOUTH & 1]) > 0
    walled &= jnp.stack([(col < cols - 1) & (row < rows), (row < rows - 1) & (col < cols)])
    top, left = jnp.stack([2 * row + 1, 2 * row + 2]), jnp.stack([2 * col + 2, 2 * col + 1])
    downs = [place << 8 | rows for place in (top, 2 * rows - top)]
    acrosses = [place << 8 | cols for place in (left, 2 * cols - left)]
    views = jnp.stack(
        [a << 16 | b for down in downs for across in acrosses for a, b in ((down, across), (across, down))]
    )
    views = (views * walled[None].astype(jnp.int32)).astype(jnp.uint32).reshape(8, -1)  # The hash of 0 is 0.
    high, low = _scramble(_total(_scramble(_total(_scramble((views * 0, views)), 1)), 0))
    tenth = (high % 10 * (2**32 % 10) + low % 10) % 10
    return jnp.maximum(tenth.astype(jnp.int32) - 7, 0)


def board_name(grid: Array) -> Array:
    """The last four integers of `"state"`, for a board that is no real one."""
    zero = grid[0, 0].astype(jnp.uint32) * 0  # Under `shard_map` a carry may not start as a constant.
    high, low = jax.lax.scan(
        lambda total, cell: (_scramble(_add(total, (zero, cell + 1))), None),
        (zero, zero),
        grid.ravel().astype(jnp.uint32),
    )[0]
    parts = jnp.stack([low & _HALF, low >> 16, high & _HALF, high >> 16])
    return (FACE_COUNT + parts % (NAME_LIMIT - FACE_COUNT)).astype(jnp.int32)
