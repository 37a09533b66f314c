"""Breadth-first search backwards from the goal, over all positions at once.

Each trio of helper cells has a bitboard of the cells from which the finisher has *won*: it needs no more
moves than have been counted. A *level* adds the cells that are one move further away:

- The finisher moves, from all its cells at once: take the winning cells on which a slide halts, and fill
  backwards along their rows and columns.
- A helper moves. That is one load, of the bitboard after the slide, which is wrong only where the finisher
  stands in the helper's path. Those cells come from a second array, which holds for each pair of helpers
  and each direction where the finisher wins with the third one stopped against it.

Full bitboards are skipped, so the last levels cost next to nothing. Lengths are kept in Gray code, an array
for each bit, so that a level writes to only one. Without prefetching, half of the time goes to waiting.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.rules.state import EAST, NORTH, SOUTH, WEST
from ricochet_env.sweeps.bitboards import (
    FULL_ROW,
    SIDE,
    WORDS,
    Vector,
    count_by_row,
    greatest,
    is_empty,
    least,
    load,
    numbers,
    prefetch,
    rows_from,
    store,
    total_of,
    without,
)
from ricochet_env.sweeps.geometry import (
    HELPERS,
    RANK_BITS,
    RANK_MASK,
    RANKS,
    SHADES,
    Layout,
    Slides,
    free_cells,
    less_rank,
    pair_number,
    strip_start,
)

ByDirection: TypeAlias = tuple[Vector, Vector, Vector, Vector]

# A trio whose every position has won is written once more, for the other array, and then skipped.
_OPEN, _JUST_FULL, _FULL = range(3)

# An itinerary lists, for 16 trios at a time, where each of their helpers' moves leads and along which path.
_MOVES = 4 * HELPERS
_PER_MOVE, _PER_HELPER = 2 * SIDE, 4 * 2 * SIDE
ITINERARY = 2 * _MOVES * RANKS

_DIVIDES_BY_THREE = 0xAAAAAAAB  # as a factor of a multiple of three, modulo 2³²


class Memory(NamedTuple):
    won: np.ndarray
    """Bitboards (trios,): as of the last level."""
    now_won: np.ndarray
    """The same, as this level writes it."""
    bumps: np.ndarray
    """Bitboards (pairs, 4): the finisher's cells that had won with the third helper stopped against it."""
    notes: np.ndarray
    """Bitboards (pairs, SHADES): the same as it grows, by that helper's shade and not by its direction."""
    stages: np.ndarray
    """uint8 (trios,)."""
    busy: np.ndarray
    """bool (strips,): whether a strip had an open trio at the last level."""
    itineraries: np.ndarray
    """uint32 (2 × ITINERARY,): for the strip in hand and for the next."""


@inline
def _load_four(bitboards: np.ndarray, index: int) -> ByDirection:
    at = 4 * WORDS * index
    north, east = load(bitboards, at), load(bitboards, at + WORDS)
    return north, east, load(bitboards, at + 2 * WORDS), load(bitboards, at + 3 * WORDS)


@inline
def _with_blocker(halts: ByDirection, slides: Slides, rank: int) -> ByDirection:
    """The cells where a slide in each direction halts, with one more robot on the board."""
    north, east, south, west = _load_four(slides.ahead, rank)
    return halts[NORTH] | south, halts[EAST] | west, halts[SOUTH] | north, halts[WEST] | east


@inline
def _finisher_moves(won: Vector, halts: ByDirection) -> Vector:
    """The cells from which a slide ends on a cell that has won: from each of those, fill backwards."""
    # Slides to the west start on higher bits, so a carry runs along them.
    free_run = halts[WEST] ^ FULL_ROW
    west = without(free_run, free_run + ((won & halts[WEST]) << 1))
    # The others fill 1, 2, 4 and 8 cells at a time, and what stands in the way grows likewise.
    stop_east, stop_south, stop_north = halts[EAST], halts[SOUTH], halts[NORTH]
    east, south, north = won & stop_east, won & stop_south, won & stop_north
    for distance in (1, 2, 4, 8):
        east |= without(east >> distance, stop_east)
        south |= without(rows_from(south, distance), stop_south)
        north |= without(rows_from(north, -distance), stop_north)
        stop_east |= stop_east >> distance
        stop_south |= rows_from(stop_south, distance)
        stop_north |= rows_from(stop_north, -distance)
    return west | east | south | north


@inline
def _helper_moves(slides: Slides, memory: Memory, at: int, bumps: ByDirection) -> Vector:
    """The finisher's cells that win after one helper's move. On the helper's path, it stops it early."""
    found = bumps[0] ^ bumps[0]
    for direction in range(4):
        move = at + direction * _PER_MOVE
        after = load(memory.won, memory.itineraries[np.uint64(move)])
        path = load(slides.paths, memory.itineraries[np.uint64(move + SIDE)])
        found |= after ^ (after ^ bumps[direction]) & path
    return found


@inline
def _list_move(layout: Layout, memory: Memory, at: int, slide: Vector, lower: Vector, upper: Vector) -> None:
    end = slide & RANK_MASK
    low, high = least(end, lower), greatest(end, upper)
    middle = end + lower + upper - low - high
    trio = pair_number(0, high) * (high - 2) * _DIVIDES_BY_THREE + pair_number(low, middle)
    store(memory.itineraries, at, (trio - layout.first_trio) * WORDS)
    store(memory.itineraries, at + SIDE, slide >> RANK_BITS)


@inline
def _write_itinerary(layout: Layout, slides: Slides, memory: Memory, strip: int, start: int) -> None:
    middle, high = layout.strips[strip, 0], layout.strips[strip, 1]
    middles, highs = numbers(middle, 0), numbers(high, 0)
    for first in range(0, middle, SIDE):
        lows = numbers(first, 1)
        for direction in range(4):
            at = start + 2 * _MOVES * first + direction * _PER_MOVE
            with_middle = (4 * middle + direction) * RANKS + first
            with_high = (4 * high + direction) * RANKS + first
            slide = greatest(load(slides.by_blocker, with_middle), load(slides.by_blocker, with_high))
            _list_move(layout, memory, at, slide, middles, highs)
            slide = greatest(load(slides.by_mover, with_middle), slides.by_mover[middle, direction, high])
            _list_move(layout, memory, at + _PER_HELPER, slide, lows, highs)
            slide = greatest(load(slides.by_mover, with_high), slides.by_mover[high, direction, middle])
            _list_move(layout, memory, at + 2 * _PER_HELPER, slide, lows, middles)


@inline
def _note_bumps(memory: Memory, cells: Vector, pair: int, shade: int) -> None:
    at = WORDS * (SHADES * pair + shade)
    store(memory.notes, at, load(memory.notes, at) | cells)


@inline
def _sweep_strip(
    layout: Layout,
    slides: Slides,
    memory: Memory,
    plane: np.ndarray,
    strips: tuple[int, int],
    itineraries: tuple[int, int],
) -> int:
    """Sweep the first of two strips, fetch what the second will read, and count the new positions."""
    middle, high = layout.strips[strips[0], 0], layout.strips[strips[0], 1]
    start, pair = strip_start(layout, middle, high), pair_number(middle, high)
    next_start = strip_start(layout, layout.strips[strips[1], 0], layout.strips[strips[1], 1])
    room = free_cells(layout, middle, high)
    halts = _with_blocker(_with_blocker(_load_four(slides.walled, 0), slides, middle), slides, high)
    bumps_of_low = _load_four(memory.bumps, pair)
    beside_middle, beside_high = load(slides.beside, WORDS * middle), load(slides.beside, WORDS * high)
    middle_shade, high_shade = slides.shade_of[middle], slides.shade_of[high]
    found, busy = room ^ room, False
    for low in range(layout.first_low, middle):
        trio, at, free = np.uint64(start + low), WORDS * (start + low), less_rank(layout, room, low)
        if memory.stages[trio] != _OPEN:
            if memory.stages[trio] == _JUST_FULL:
                store(memory.now_won, at, free)
                memory.stages[trio] = _FULL
            continue
        moves = 2 * _MOVES * (low - low % SIDE) + low % SIDE
        # Without this, the sweep waits for memory half of the time.
        for move in range(_MOVES):
            prefetch(memory.won, memory.itineraries[np.uint64(itineraries[1] + moves + move * _PER_MOVE)])
        prefetch(memory.won, WORDS * (next_start + low))
        prefetch(memory.now_won, WORDS * (next_start + low))

        moves += itineraries[0]
        low_middle, low_high = pair_number(low, middle), pair_number(low, high)
        won = load(memory.won, at)
        now = won | _finisher_moves(won, _with_blocker(halts, slides, low))
        now |= _helper_moves(slides, memory, moves, bumps_of_low)
        now |= _helper_moves(slides, memory, moves + _PER_HELPER, _load_four(memory.bumps, low_high))
        now |= _helper_moves(slides, memory, moves + 2 * _PER_HELPER, _load_four(memory.bumps, low_middle))
        now &= free

        store(memory.now_won, at, now)
        memory.stages[trio] = _JUST_FULL if is_empty(now ^ free) else _OPEN
        found, busy = found + count_by_row(now ^ won), True
        _note_bumps(memory, now & load(slides.beside, WORDS * low), pair, slides.shade_of[np.uint64(low)])
        _note_bumps(memory, now & beside_middle, low_high, middle_shade)
        _note_bumps(memory, now & beside_high, low_middle, high_shade)
        if len(plane):
            prefetch(plane, WORDS * (next_start + low))
            store(plane, at, load(plane, at) ^ free ^ won)
    memory.busy[strips[0]] = busy
    return total_of(found)


@subroutine
def _sort_notes(slides: Slides, memory: Memory) -> None:
    """Fill `bumps`. A cell is beside at most one of each shade, which tells where the helper came from."""
    for pair in range(len(memory.notes) // (SHADES * WORDS)):
        notes = _load_four(memory.notes, pair)
        for direction in range(4):
            cells = notes[0] ^ notes[0]
            for shade in range(SHADES):
                cells |= notes[shade] & load(slides.ahead_of_shade, WORDS * (4 * shade + direction))
            store(memory.bumps, WORDS * (4 * pair + direction), cells)


@inline
def _next_busy(memory: Memory, strip: int) -> int:
    while strip < len(memory.busy) and not memory.busy[strip]:
        strip += 1
    return strip


@kernel
def first_level(
    layout: Layout, slides: Slides, memory: Memory, goal: np.ndarray, vortex: bool, counts: np.ndarray
) -> None:
    """Write the solved positions to `now_won`, and their number in each strip to `counts`."""
    for word in range(len(memory.notes)):
        memory.notes[word] = 0
    for strip in range(len(layout.strips)):
        middle, high = layout.strips[strip, 0], layout.strips[strip, 1]
        start, room = strip_start(layout, middle, high), free_cells(layout, middle, high)
        on_goal = load(goal, 0) & load(layout.floor, 0)
        found = room ^ room
        for low in range(layout.first_low, middle):
            free = less_rank(layout, room, low)
            helper_on_goal = not is_empty(without(on_goal, free))
            won = free if vortex and helper_on_goal else free & on_goal
            store(memory.now_won, WORDS * (start + low), won)
            memory.stages[start + low] = _OPEN
            found += count_by_row(won)
            for rank, pair in (
                (low, pair_number(middle, high)),
                (middle, pair_number(low, high)),
                (high, pair_number(low, middle)),
            ):
                _note_bumps(memory, won & load(slides.beside, WORDS * rank), pair, slides.shade_of[rank])
        counts[strip], memory.busy[strip] = total_of(found), True


@kernel
def next_level(layout: Layout, slides: Slides, memory: Memory, plane: np.ndarray, counts: np.ndarray) -> None:
    """Add a move. `counts` starts at zero. Unless `plane` is empty, flip in it all that had not yet won."""
    _sort_notes(slides, memory)
    strip, here = _next_busy(memory, 0), 0
    if strip < len(counts):
        _write_itinerary(layout, slides, memory, strip, here)
    while strip < len(counts):
        following = _next_busy(memory, strip + 1)
        ahead, there = min(following, len(counts) - 1), ITINERARY - here
        _write_itinerary(layout, slides, memory, ahead, there)
        counts[strip] = _sweep_strip(layout, slides, memory, plane, (strip, ahead), (here, there))
        strip, here = following, there
