"""Fitting the workspace to a puzzle's *arena*: its board, goal, rules and set of robots."""

import numpy as np

from ricochet_env.jit.bits import has_bit, lowest_bit, widen, without_lowest_bit
from ricochet_env.jit.compiling import inline, stage, subroutine
from ricochet_env.rules.play import may_finish
from ricochet_env.rules.state import ABSENT, BARRIER, COLOR_SHIFT, MAX_CELLS, MAX_ROBOTS, State
from ricochet_env.solver.bounds import build_bounds
from ricochet_env.solver.effort import begin_arena, spend
from ricochet_env.solver.keys import clear_robots
from ricochet_env.solver.layout import NODE_BITS, Workspace, part
from ricochet_env.solver.pairs import forget_pairs
from ricochet_env.solver.routes import forget_routes
from ricochet_env.solver.runs import map_runs
from ricochet_env.solver.transpositions import forget_all
from ricochet_env.solver.vectors import BLOCK, fill, having, peek, poke

ARENA = part(
    ("grid", np.uint8, MAX_CELLS + BLOCK),  # zero from `size` to `width`
    ("number", np.int64),  # see `arena_number`; 0 before the first puzzle
    ("cols", np.int64),
    ("size", np.int64),  # the number of cells
    ("width", np.int64),  # size, rounded up to whole vectors
    ("goal", np.int64),
    ("robots", np.int64),  # how many
    ("finishers", np.int64),
    ("color", np.int64, MAX_ROBOTS),  # by slot
    ("kind", np.int64, MAX_ROBOTS),
    ("group", np.int64, MAX_ROBOTS),  # equal for robots that can swap places; above a node's bits
    ("barriers_stop", np.bool_),
    ("bends", np.bool_),  # whether any barrier deflects
    ("must_turn", np.bool_),
)

_SILVER = MAX_ROBOTS - 1
_FINISHER, _HELPER, _NOBODY = range(3)
_CELLS_PER_STEP = 16


@inline
def arena_number(state: State) -> int:
    """Everything about an arena but its grid, as one number."""
    number = widen(state.goal)
    for color in range(MAX_ROBOTS):
        number = number << 1 | (state.cells[color] != ABSENT)
    number = (number << 8 | widen(state.rows)) << 8 | widen(state.cols)
    return ((number << 3 | widen(state.goal_robot)) << 1 | state.barriers_stop) << 1 | state.must_turn


@inline
def _is_prepared_for(ws: Workspace, grid: np.ndarray, state: State) -> bool:
    changes = 0
    for cell in range(widen(state.rows) * widen(state.cols)):
        changes |= peek(ws.arena.grid, cell) ^ peek(grid, cell)
    return not changes and ws.arena.number == arena_number(state)


@inline
def _copy_board(ws: Workspace, grid: np.ndarray, state: State) -> None:
    arena, size = ws.arena, widen(state.rows) * widen(state.cols)
    for cell in range(size):
        poke(arena.grid, cell, peek(grid, cell))
    fill(arena.grid, size, 0)
    arena.number, arena.goal = arena_number(state), state.goal
    arena.cols, arena.size, arena.width = state.cols, size, (size + BLOCK - 1) // BLOCK * BLOCK
    arena.barriers_stop, arena.must_turn = state.barriers_stop, state.must_turn


@inline
def _barrier_colors(ws: Workspace) -> int:
    """A bit for each colour that has a barrier."""
    colors = 0
    for block in range(0, ws.arena.width, BLOCK):
        barriers = having(ws.arena.grid, block, BARRIER)
        while barriers:
            colors |= 1 << (peek(ws.arena.grid, block + lowest_bit(barriers)) >> COLOR_SHIFT)
            barriers = without_lowest_bit(barriers)
    return colors


@inline
def _assign_slots(ws: Workspace, state: State) -> None:
    """Order the robots by role and then by kind."""
    arena, barrier_colors = ws.arena, _barrier_colors(ws)
    arena.bends = barrier_colors != 0 and not arena.barriers_stop
    slot = 0
    for role in range(_FINISHER, _HELPER + 1):
        for kind in range(MAX_ROBOTS):
            for color in range(MAX_ROBOTS):
                # A colour without a barrier slides as silver does.
                if kind != (color if has_bit(barrier_colors, color) else _SILVER):
                    continue
                if state.cells[color] != ABSENT and may_finish(state, color) == (role == _FINISHER):
                    arena.color[slot], arena.kind[slot] = color, kind
                    arena.group[slot] = (role * MAX_ROBOTS + kind) << NODE_BITS
                    slot += 1
        if role == _FINISHER:
            arena.finishers = slot
    arena.robots = slot
    for empty in range(slot, MAX_ROBOTS):
        arena.group[empty] = _NOBODY * MAX_ROBOTS << NODE_BITS


@stage
def _build_maps(ws: Workspace) -> None:
    arena, mapped = ws.arena, 0
    for slot in range(arena.robots):
        if not has_bit(mapped, arena.kind[slot]):
            mapped |= 1 << arena.kind[slot]
            map_runs(ws, arena.kind[slot])
    for slot in range(arena.finishers):
        if slot == 0 or arena.kind[slot] != arena.kind[slot - 1]:
            build_bounds(ws, arena.kind[slot])


@subroutine
def prepare(ws: Workspace, entries: np.ndarray, grid: np.ndarray, state: State, reuse: bool) -> None:
    """Build the maps for a state's arena. With `reuse`, all that is known stays if that is the last arena."""
    if reuse and _is_prepared_for(ws, grid, state):
        return
    _copy_board(ws, grid, state)
    _assign_slots(ws, state)
    _build_maps(ws)
    clear_robots(ws)
    forget_pairs(ws)
    forget_routes(ws)
    forget_all(ws, entries)
    spend(ws, ws.arena.size // _CELLS_PER_STEP)
    begin_arena(ws)
