"""What one robot's geometry says about the distance to the goal. Each table has a part per kind.

- `implied[cell]`: the axes that every way from the cell to the goal sets off along.
- `lone[node]`: the moves to the goal by walls alone; `lone_first` is the first direction.
- `floor[cell]`: a lower bound on the moves of the finishing robot, whoever helps it.

Slides are reversible, so each table is filled by walking away from the goal.
"""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import BLOCKED, advance, axis_of
from ricochet_env.rules.state import BARRIER, BOTH_AXES, HORIZONTAL, MAX_CELLS, VERTICAL
from ricochet_env.solver.keys import node_in
from ricochet_env.solver.vectors import BLOCK, fill, peek, poke
from ricochet_env.solver.workspace import CELL_BITS, CELL_MASK, FAR, NODES, Workspace


@inline
def step(ws: Workspace, kind: int, cell: int, heading: int) -> tuple[int, int]:
    return advance(ws.grid, ws.cols, cell, heading, kind, ws.barriers_stop)


@inline
def can_rest(ws: Workspace, cell: int) -> bool:
    return not peek(ws.grid, cell) & BARRIER


@inline
def one_more(distance: int) -> int:
    """Distances stop growing short of FAR. Understating one keeps it a lower bound."""
    return min(distance + 1, FAR - 1)


@inline
def fill_span(table: object, start: int, length: int, value: int) -> None:
    for block in range(start, start + length, BLOCK):
        fill(table, block, value)


@helper
def flood(ws: Workspace, kind: int, axes: int, depth: int) -> int:
    """Put in `scratch` the *rook distance* to the goal: the moves of a robot that could stop anywhere.

    It sets off only along `axes`. Cells `depth` or more moves away are left at `depth`.
    Returns the axes along which it can set off anywhere in the region found.
    """
    fill_span(ws.scratch, 0, ws.width, depth)
    poke(ws.scratch, ws.goal, 0)
    ws.queue[0] = ws.goal
    head, tail, axes_seen = 0, int(can_rest(ws, ws.goal)), 0
    while head < tail:
        source = ws.queue[head] + 0
        head += 1
        distance = one_more(peek(ws.scratch, source))
        if distance >= depth:
            break
        for direction in range(4):
            cell, heading = step(ws, kind, source, direction)
            while cell != BLOCKED and not (cell == source and heading == direction):
                if can_rest(ws, cell) and cell != source:
                    axes_seen |= axis_of(heading) | axis_of(direction)
                    if axis_of(heading) & axes and peek(ws.scratch, cell) == depth:
                        poke(ws.scratch, cell, distance)
                        ws.queue[tail] = cell
                        tail += 1
                cell, heading = step(ws, kind, cell, heading)
    return axes_seen


@helper
def _build_implied(ws: Workspace, kind: int) -> None:
    for axis in range(VERTICAL, HORIZONTAL + 1):
        flood(ws, kind, axis, FAR)
        for cell in range(ws.size):
            at = kind * MAX_CELLS + cell
            poke(ws.implied, at, peek(ws.implied, at) & (axis if peek(ws.scratch, cell) < FAR else BOTH_AXES))


@helper
def _build_lone(ws: Workspace, kind: int) -> None:
    lone, implied = kind * NODES, kind * MAX_CELLS
    for axes in range(0 if ws.must_turn else BOTH_AXES, BOTH_AXES + 1):
        fill_span(ws.lone, lone + (axes << CELL_BITS), ws.width, FAR)
    ws.queue[0] = BOTH_AXES << CELL_BITS | ws.goal
    poke(ws.lone, lone + ws.queue[0], 0)
    head, tail = 0, int(can_rest(ws, ws.goal))
    while head < tail:
        end, axes_after = ws.queue[head] & CELL_MASK, ws.queue[head] >> CELL_BITS
        distance = one_more(peek(ws.lone, lone + ws.queue[head]))
        head += 1
        for arrival in range(4):
            if step(ws, kind, end, arrival)[0] != BLOCKED:
                continue
            cell, heading = step(ws, kind, end, arrival ^ 2)
            while cell != BLOCKED:
                gained, owed = (
                    axis_of(heading) | peek(ws.implied, implied + end),
                    peek(ws.implied, implied + cell),
                )
                for axes in range(owed, BOTH_AXES + 1):
                    node = axes << CELL_BITS | cell
                    leads_here = (axes & owed == owed) & (axes | gained == axes_after) & (cell != end)
                    if leads_here & can_rest(ws, cell) & (peek(ws.lone, lone + node) == FAR):
                        poke(ws.lone, lone + node, distance)
                        poke(ws.lone_first, lone + node, heading ^ 2)
                        ws.queue[tail] = node
                        tail += 1
                cell, heading = step(ws, kind, cell, heading)


@helper
def build_bounds(ws: Workspace, kind: int) -> None:
    """Fill a finishing kind's tables. The floor is shallow, which is enough for a short search."""
    fill_span(ws.implied, kind * MAX_CELLS, ws.width, BOTH_AXES)
    if ws.must_turn:
        _build_implied(ws, kind)
    _build_lone(ws, kind)
    flood(ws, kind, BOTH_AXES, 3)
    for cell in range(ws.width):
        poke(ws.floor, kind * MAX_CELLS + cell, peek(ws.scratch, cell))


@inline
def lone_distance(ws: Workspace, key: int, slot: int) -> int:
    return peek(ws.lone, ws.kind[slot] * NODES + node_in(key, slot))


@inline
def floor_of(ws: Workspace, key: int, slot: int) -> int:
    return peek(ws.floor, ws.kind[slot] * MAX_CELLS + (node_in(key, slot) & CELL_MASK))


@helper
def is_cut_off(ws: Workspace, key: int) -> bool:
    """Whether no robot could finish even with blockers wherever it liked."""
    for slot in range(ws.finishers):
        if lone_distance(ws, key, slot) < FAR:
            return False
    if ws.robots == 1:
        return True
    for slot in range(ws.finishers):
        axes = flood(ws, ws.kind[slot], BOTH_AXES, FAR)
        node = node_in(key, slot)
        if peek(ws.scratch, node & CELL_MASK) < FAR and axes | node >> CELL_BITS == BOTH_AXES:
            return False
    return True
