"""Fitting the workspace to a puzzle's *setting*: its board, goal, rules and set of robots."""

import numpy as np

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.play import may_finish
from ricochet_env.rules.state import ABSENT, BARRIER, COLOR_SHIFT, MAX_ROBOTS, State
from ricochet_env.solver.bounds import build_bounds
from ricochet_env.solver.routes import forget_routes
from ricochet_env.solver.runs import map_runs
from ricochet_env.solver.table import forget_all
from ricochet_env.solver.vectors import BLOCK, fill, having, lowest_bit, peek, poke
from ricochet_env.solver.workspace import NODE_BITS, Workspace

_SILVER = MAX_ROBOTS - 1


@inline
def setting_number(state: State) -> int:
    """Everything about a setting but its grid, as one number."""
    number = state.goal + 0
    for color in range(MAX_ROBOTS):
        number = number << 1 | (state.cells[color] != ABSENT)
    number = (number << 8 | state.rows + 0) << 8 | state.cols + 0
    return ((number << 3 | state.goal_robot + 0) << 1 | state.barriers_stop) << 1 | state.must_turn


@inline
def _assign_slots(ws: Workspace, state: State) -> None:
    barrier_colors = 0
    for block in range(0, ws.width, BLOCK):
        barriers = having(ws.grid, block, BARRIER)
        while barriers:
            barrier_colors |= 1 << (peek(ws.grid, block + lowest_bit(barriers)) >> COLOR_SHIFT)
            barriers &= barriers - 1
    ws.bends = barrier_colors != 0 and not ws.barriers_stop
    ws.robots = 0
    for role in range(2):
        for kind in range(MAX_ROBOTS):
            for color in range(MAX_ROBOTS):
                # A colour without a barrier slides as silver does.
                if kind != (color if barrier_colors >> color & 1 else _SILVER):
                    continue
                if state.cells[color] != ABSENT and may_finish(state, color) == (role == 0):
                    ws.color[ws.robots], ws.kind[ws.robots] = color, kind
                    ws.group[ws.robots] = (role * MAX_ROBOTS + kind) << NODE_BITS
                    ws.robots += 1
        if role == 0:
            ws.finishers = ws.robots
    for slot in range(MAX_ROBOTS):
        ws.cells[slot] = ABSENT
        if slot >= ws.robots:
            ws.group[slot] = 2 * MAX_ROBOTS << NODE_BITS


@helper
def prepare(ws: Workspace, table: np.ndarray, grid: np.ndarray, state: State) -> None:
    """Build the tables for a state's setting. What is known stays, if the setting is the last one."""
    size = (state.rows + 0) * (state.cols + 0)
    changes = 0
    for cell in range(size):
        changes |= peek(ws.grid, cell) ^ peek(grid, cell)
    if ws.prepared and not changes and ws.setting == setting_number(state):
        return
    for cell in range(size):
        poke(ws.grid, cell, peek(grid, cell))
    ws.setting, ws.goal = setting_number(state), state.goal
    ws.cols, ws.size, ws.width = state.cols, size, (size + BLOCK - 1) // BLOCK * BLOCK
    fill(ws.grid, size, 0)
    ws.barriers_stop, ws.must_turn = state.barriers_stop, state.must_turn
    _assign_slots(ws, state)
    mapped = 0
    for slot in range(ws.robots):
        if not mapped >> ws.kind[slot] & 1:
            mapped |= 1 << ws.kind[slot]
            map_runs(ws, ws.kind[slot])
    for slot in range(ws.finishers):
        if slot == 0 or ws.kind[slot] != ws.kind[slot - 1]:
            build_bounds(ws, ws.kind[slot])
    forget_routes(ws)
    forget_all(ws, table)
    ws.prepared, ws.paired = True, False
    ws.work += size >> 4
    ws.work_at_setting = ws.work
