"""A board's walls as the arrays that a sweep reads, and how its positions are numbered.

The *finisher* is the goal's robot, and the others are its *helpers*. Helpers are interchangeable, so a
position is the finisher's cell and a *trio*: the helpers' cells in order, as `low < middle < high`.
Trios name cells by *rank*. The open cells have the first ranks, and then come *phantoms*, which stand
in for the helpers that a puzzle lacks. A phantom never moves and is in nobody's way.
A *strip* is all trios with the same middle and high, which lie side by side in memory.
"""

from typing import Any, NamedTuple

import numpy as np

from ricochet_env.jit.compiling import inline
from ricochet_env.rules import Board
from ricochet_env.rules.board import STEPS
from ricochet_env.rules.state import WALLS
from ricochet_env.sweeps.bitboards import SIDE, SQUARES, WORDS, Vector, load, to_bitboards, without

HELPERS = 3
RANKS = SQUARES + SIDE
"""Room for every cell and phantom, in whole vectors."""
RANK_BITS = 9
RANK_MASK = (1 << RANK_BITS) - 1
WALLED_IN = -1
SHADES = 4

# Strips are swept in blocks of this many middles and highs, which read much the same memory.
_BLOCK = 8


class Layout(NamedTuple):
    """Where each position is stored. Arrays of bitboards are flat, and their shapes count bitboards."""

    rank_of: np.ndarray
    """int64 (cells,): WALLED_IN for a cell with four walls."""
    square_of: np.ndarray
    """int64 (cells,)."""
    cell_at: np.ndarray
    """int64 (open cells,): the cell of each rank."""
    strips: np.ndarray
    """int64 (strips, 2): middle and high."""
    first_low: int
    """Where every strip starts: at rank 0, unless the low helper is a phantom too."""
    first_trio: int
    """The `trio_number` of the first trio that is stored."""
    floor: np.ndarray
    """Bitboard: the open cells."""
    here: np.ndarray
    """Bitboards (RANKS,): each rank's own cell."""


class Slides(NamedTuple):
    """How robots move."""

    walled: np.ndarray
    """Bitboards (4,): the cells with a wall in each direction."""
    ahead: np.ndarray
    """Bitboards (RANKS, 4): the next cell in each direction, unless a wall is between."""
    beside: np.ndarray
    """Bitboards (RANKS,): those four together."""
    shade_of: np.ndarray
    """int64 (RANKS,): a colouring in which no two cells of one shade are beside the same cell."""
    ahead_of_shade: np.ndarray
    """Bitboards (SHADES, 4): `ahead` for all the cells of a shade together."""
    paths: np.ndarray
    """Bitboards (SIDE, RANKS, 4): the cells that a slide enters if it is cut short by 0, 1, ... cells."""
    by_mover: np.ndarray
    """uint32 (movers, 4, blockers): a slide's offset in `paths`, above the rank where it ends.

    Of the entries for two blockers, the greater is the one cut shorter, and so the one that counts.
    """
    by_blocker: np.ndarray
    """The same as (blockers, 4, movers)."""


@inline
def pair_number(low: Any, high: Any) -> Any:
    """Numbers the pairs of ranks, in order of the higher one. It takes integers or vectors."""
    return (high * (high - 1) >> 1) + low


@inline
def trio_number(low: int, middle: int, high: int) -> int:
    return high * (high - 1) * (high - 2) // 6 + pair_number(low, middle)


@inline
def strip_start(layout: Layout, middle: int, high: int) -> int:
    """Add a low rank to this to find where a trio is stored."""
    return trio_number(0, middle, high) - layout.first_trio


@inline
def less_rank(layout: Layout, cells: Vector, rank: int) -> Vector:
    return without(cells, load(layout.here, WORDS * rank))


@inline
def free_cells(layout: Layout, middle: int, high: int) -> Vector:
    """The open cells but those of two helpers."""
    return less_rank(layout, less_rank(layout, load(layout.floor, 0), middle), high)


def count_trios(layout: Layout) -> int:
    if not len(layout.strips):
        return 0
    middle, high = layout.strips[-1].tolist()
    return strip_start(layout, middle, high) + middle


def make_layout(board: Board, helpers: int) -> Layout:
    is_open = np.frombuffer(board.grid, np.uint8) & WALLS != WALLS
    rows, cols = np.divmod(np.arange(len(is_open)), board.cols)
    square_of = SIDE * rows + cols
    # In Z-order, cells of like rank lie close together, so their slides end on the same few cells.
    z_order = sum((rows >> bit & 1) << 2 * bit + 1 | (cols >> bit & 1) << 2 * bit for bit in range(4))
    cell_at = np.argsort(z_order)
    cell_at = cell_at[is_open[cell_at]]
    cells = len(cell_at)
    rank_of = np.full(len(is_open), WALLED_IN, np.int64)
    rank_of[cell_at] = range(cells)
    here = np.zeros((RANKS, SQUARES), bool)
    here[range(cells), square_of[cell_at]] = True

    first = [*range(helpers), *range(cells, cells + HELPERS - helpers)]
    middles, highs = (range(first[k], cells) if k < helpers else [first[k]] for k in (1, 2))
    middle, high = (each.ravel().astype(np.int64) for each in np.meshgrid(middles, highs))
    order = np.lexsort((middle, high, middle // _BLOCK, high // _BLOCK))
    strips = np.stack([middle, high], axis=1)[order[(middle < high)[order]]]
    bitboards = to_bitboards(here.max(axis=0)), to_bitboards(here)
    return Layout(rank_of, square_of, cell_at, strips, first[0], trio_number(*first), *bitboards)


def make_slides(board: Board, layout: Layout) -> Slides:
    walls, cell_at, rank_of = np.frombuffer(board.grid, np.uint8), layout.cell_at, layout.rank_of
    cells, square_of = len(cell_at), layout.square_of
    walled, ahead = np.zeros((4, SQUARES), bool), np.zeros((RANKS, 4, SQUARES), bool)
    paths = np.zeros((SIDE, RANKS, 4, SQUARES), bool)
    offsets = WORDS * np.arange(SIDE * RANKS * 4).reshape(SIDE, RANKS, 4) << RANK_BITS
    stays = (offsets[0] | np.arange(RANKS)[:, None]).astype(np.uint32)
    by_mover = np.repeat(stays[..., None], RANKS, axis=2)
    for direction, (down, right) in enumerate(STEPS):
        blocked, step = walls >> direction & 1 == 1, down * board.cols + right
        walled[direction, square_of] = blocked
        trail = [cell_at]  # where a lone robot from each rank is after 0, 1, ... steps
        for _ in range(SIDE - 1):
            trail.append(np.where(blocked[trail[-1]], trail[-1], trail[-1] + step))
        runs = (trail[-1] - cell_at) // step
        ahead[np.flatnonzero(runs), direction, square_of[trail[1][runs > 0]]] = True
        by_mover[:cells, direction] = (offsets[0, :cells, direction] | rank_of[trail[-1]])[:, None]
        for steps in range(1, SIDE):
            movers = np.flatnonzero(runs >= steps)
            before, entered, beyond = trail[steps - 1][movers], trail[steps][movers], runs[movers] - steps
            cuts, which = np.nonzero(np.arange(SIDE)[:, None] <= beyond)
            paths[cuts, movers[which], direction, square_of[entered[which]]] = True
            cut_short = offsets[beyond + 1, movers, direction] | rank_of[before]
            by_mover[movers, direction, rank_of[entered]] = cut_short

    rows, cols = np.divmod(square_of[cell_at], SIDE)
    shade_of = np.zeros(RANKS, np.int64)
    shade_of[:cells] = (rows + cols >> 1 & 1) | (rows - cols & 2)
    ahead_of_shade = np.stack([ahead[shade_of == shade].any(axis=0) for shade in range(SHADES)])
    return Slides(
        walled=to_bitboards(walled),
        ahead=to_bitboards(ahead),
        beside=to_bitboards(ahead.max(axis=1)),
        shade_of=shade_of,
        ahead_of_shade=to_bitboards(ahead_of_shade),
        paths=to_bitboards(paths),
        by_mover=by_mover,
        by_blocker=np.ascontiguousarray(by_mover.transpose(2, 1, 0)),
    )
