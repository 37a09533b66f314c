"""Positions as 60-bit keys, and the real moves between them."""

import numpy as np

from ricochet_env.jit.bits import direction_of, move_code, robot_of, widen
from ricochet_env.jit.compiling import inline, subroutine
from ricochet_env.rules.play import play_move
from ricochet_env.rules.sliding import axis_of, slide
from ricochet_env.rules.state import ABSENT, BOTH_AXES, MAX_ROBOTS, STATE, State
from ricochet_env.solver.layout import (
    NODE_BITS,
    NODE_MASK,
    Workspace,
    axes_of,
    cell_of,
    map_of,
    node_at,
    node_in,
    part,
    with_node,
)
from ricochet_env.solver.vectors import peek

KEYS = part(
    ("trial", STATE, 1),  # room for playing moves on a state
    ("cells", np.int16, MAX_ROBOTS),  # the robots of one key, by colour, as `slide` wants them
)

NO_KEY = -1


@inline
def make_node(ws: Workspace, kind: int, cell: int, axes: int) -> int:
    # An axis that every way from here to the goal uses may as well be counted now.
    return node_at(cell, axes | peek(ws.bounds.implied, map_of(kind) + cell))


@inline
def _ordered(low: int, high: int) -> tuple[int, int]:
    return min(low, high), max(low, high)


@inline
def canonical(ws: Workspace, key: int) -> int:
    """The key with each group's robots sorted: robots that slide alike and have one role can swap places."""
    group = ws.arena.group
    a, b, c = group[0] | node_in(key, 0), group[1] | node_in(key, 1), group[2] | node_in(key, 2)
    d, e = group[3] | node_in(key, 3), group[4] | node_in(key, 4)
    # A sorting network for five numbers, which has no branches.
    a, d = _ordered(a, d)
    b, e = _ordered(b, e)
    a, c = _ordered(a, c)
    b, d = _ordered(b, d)
    a, b = _ordered(a, b)
    c, e = _ordered(c, e)
    b, c = _ordered(b, c)
    d, e = _ordered(d, e)
    c, d = _ordered(c, d)
    key = a & NODE_MASK | (b & NODE_MASK) << NODE_BITS | (c & NODE_MASK) << 2 * NODE_BITS
    return key | (d & NODE_MASK) << 3 * NODE_BITS | (e & NODE_MASK) << 4 * NODE_BITS


@inline
def same_move(ws: Workspace, move: int, key: int, reordered: int) -> int:
    """A move, named by its slot in one key, for another order of the same robots."""
    group, robot = ws.arena.group, robot_of(move)
    for slot in range(ws.arena.robots):
        if group[slot] | node_in(reordered, slot) == group[robot] | node_in(key, robot):
            return move_code(slot, direction_of(move))
    return move


@subroutine
def key_of(ws: Workspace, state: State) -> int:
    arena, key = ws.arena, 0
    for slot in range(arena.robots):
        color = arena.color[slot]
        axes = widen(state.axes[color]) if arena.must_turn and slot < arena.finishers else BOTH_AXES
        key = with_node(key, slot, make_node(ws, arena.kind[slot], widen(state.cells[color]), axes))
    return key


@subroutine
def key_after(ws: Workspace, grid: np.ndarray, state: State, move: int) -> int:
    """The key of a state after a move code, or NO_KEY if the move is illegal."""
    trial = ws.keys.trial
    trial[0] = state
    return key_of(ws, trial[0]) if play_move(grid, trial[0], move) else NO_KEY


@inline
def is_goal(ws: Workspace, key: int) -> bool:
    reached = False
    for slot in range(ws.arena.finishers):
        reached |= node_in(key, slot) == node_at(ws.arena.goal, BOTH_AXES)
    return reached


@inline
def clear_robots(ws: Workspace) -> None:
    for color in range(MAX_ROBOTS):
        ws.keys.cells[color] = ABSENT


@inline
def place_robots(ws: Workspace, key: int) -> None:
    for slot in range(ws.arena.robots):
        ws.keys.cells[ws.arena.color[slot]] = cell_of(node_in(key, slot))


@inline
def after_move(ws: Workspace, key: int, slot: int, direction: int) -> int:
    """The key after a real move, or NO_KEY. Call `place_robots` first."""
    arena = ws.arena
    cell = slide(arena.grid, arena.cols, ws.keys.cells, arena.color[slot], direction, arena.barriers_stop)
    if cell < 0:
        return NO_KEY
    axes = axes_of(node_in(key, slot)) | axis_of(direction)
    return with_node(key, slot, make_node(ws, arena.kind[slot], cell, axes))


@inline
def shove_from(cell: int, direction: int) -> int:
    """Like a move code, with the cell in the colour's place."""
    return move_code(cell, direction)


@subroutine
def name_moves(ws: Workspace, grid: np.ndarray, state: State, shoves: np.ndarray, moves: np.ndarray) -> None:
    """Turn shoves into move codes, by playing them."""
    trial = ws.keys.trial
    trial[0] = state
    for index in range(len(shoves)):
        direction = direction_of(widen(shoves[index]))
        for color in range(MAX_ROBOTS):
            if shove_from(widen(trial[0].cells[color]), direction) == shoves[index]:
                moves[index] = move_code(color, direction)
        play_move(grid, trial[0], widen(moves[index]))
