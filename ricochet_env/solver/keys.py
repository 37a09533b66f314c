"""Positions as 60-bit keys, and the real moves between them."""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import axis_of, slide
from ricochet_env.rules.state import BOTH_AXES, MAX_CELLS, State
from ricochet_env.solver.vectors import peek
from ricochet_env.solver.workspace import CELL_BITS, CELL_MASK, NODE_BITS, NODE_MASK, Workspace

NO_KEY = -1


@inline
def node_in(key: int, slot: int) -> int:
    return key >> NODE_BITS * slot & NODE_MASK


@inline
def with_node(key: int, slot: int, node: int) -> int:
    return key & ~(NODE_MASK << NODE_BITS * slot) | node << NODE_BITS * slot


@inline
def make_node(ws: Workspace, kind: int, cell: int, axes: int) -> int:
    # An axis that every way from here to the goal uses may as well be counted now.
    return (axes | peek(ws.implied, kind * MAX_CELLS + cell)) << CELL_BITS | cell


@inline
def _ordered(low: int, high: int) -> tuple[int, int]:
    return min(low, high), max(low, high)


@inline
def canonical(ws: Workspace, key: int) -> int:
    """The key with each group's robots sorted: robots that slide alike and have one role can swap places."""
    a, b = ws.group[0] | node_in(key, 0), ws.group[1] | node_in(key, 1)
    c, d, e = ws.group[2] | node_in(key, 2), ws.group[3] | node_in(key, 3), ws.group[4] | node_in(key, 4)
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


@helper
def key_of(ws: Workspace, state: State) -> int:
    key = 0
    for slot in range(ws.robots):
        color = ws.color[slot]
        axes = state.axes[color] + 0 if ws.must_turn and slot < ws.finishers else BOTH_AXES
        key = with_node(key, slot, make_node(ws, ws.kind[slot], state.cells[color] + 0, axes))
    return canonical(ws, key)


@inline
def is_goal(ws: Workspace, key: int) -> bool:
    reached = False
    for slot in range(ws.finishers):
        reached |= node_in(key, slot) == BOTH_AXES << CELL_BITS | ws.goal
    return reached


@inline
def place_robots(ws: Workspace, key: int) -> None:
    for slot in range(ws.robots):
        ws.cells[ws.color[slot]] = node_in(key, slot) & CELL_MASK


@inline
def after_move(ws: Workspace, key: int, slot: int, direction: int) -> int:
    """The key after a real move, not yet canonical, or NO_KEY. Call `place_robots` first."""
    cell = slide(ws.grid, ws.cols, ws.cells, ws.color[slot], direction, ws.barriers_stop)
    if cell < 0:
        return NO_KEY
    axes = node_in(key, slot) >> CELL_BITS | axis_of(direction)
    return with_node(key, slot, make_node(ws, ws.kind[slot], cell, axes))


@inline
def shove_of(key: int, slot: int, direction: int) -> int:
    return (node_in(key, slot) & CELL_MASK) << 2 | direction
