"""What one robot's geometry says about the distance to the goal. Each table has a part per kind.

- `implied[cell]`: the axes that every way from the cell to the goal sets off along.
- `lone[node]`: the moves to the goal by walls alone.
- `floor[cell]`: a lower bound on the moves of the finishing robot, whoever helps it.

Slides are reversible, so each table is filled by walking away from the goal.
"""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import axis_of
from ricochet_env.rules.state import BOTH_AXES, HORIZONTAL, MAX_CELLS, VERTICAL
from ricochet_env.solver.keys import node_in
from ricochet_env.solver.runs import NO_BEND, can_rest, run_bits, run_from, slide_is_over
from ricochet_env.solver.vectors import BLOCK, equal_to, fill, lower, lowest_bit, mark, peek, poke
from ricochet_env.solver.workspace import CELL_BITS, CELL_MASK, FAR, NODES, Workspace


@inline
def one_more(distance: int) -> int:
    """Distances stop growing short of FAR. Understating one keeps it a lower bound."""
    return min(distance + 1, FAR - 1)


@inline
def fill_span(table: object, start: int, length: int, value: int) -> None:
    for block in range(start, start + length, BLOCK):
        fill(table, block, value)


@inline
def _give_up_counting(table: object, start: int, length: int) -> None:
    """For a search that got too deep for a byte: whatever it has not found may just be very far."""
    for cell in range(start, start + length):
        poke(table, cell, min(peek(table, cell), FAR - 1))


@helper
def flood(ws: Workspace, kind: int, axes: int, depth: int) -> int:
    """Put in `scratch` the *rook distance* to the goal: the moves of a robot that could stop anywhere.

    It sets off only along `axes`. Cells `depth` or more moves away are left at `depth`.
    Returns the axes along which it can slide anywhere in the region found.
    """
    width, axes_seen = ws.width, 0
    fill_span(ws.scratch, 0, width, depth)
    poke(ws.scratch, ws.goal, 0)
    for distance in range(1, depth):
        found = 0
        for sources in range(0, width, BLOCK):
            cells = equal_to(ws.scratch, sources, distance - 1)
            found |= cells
            while cells:
                source = sources + lowest_bit(cells)
                cells &= cells - 1
                for direction in range(4 * can_rest(ws, source)):
                    cell, heading, first_bend = source, direction, NO_BEND
                    while True:
                        end, turned = run_from(ws, kind, cell, heading)
                        axes_seen |= axis_of(heading) if end != cell else 0
                        for block in range(0, width if axis_of(heading) & axes else 0, BLOCK):
                            bits = run_bits(ws, cell, end, heading, 1, block)
                            mark(ws.scratch, block, bits, distance)
                        if slide_is_over(end, heading, turned, first_bend):
                            break
                        cell, heading = end, turned
                        first_bend = 4 * end + turned if first_bend == NO_BEND else first_bend
        if not found:
            return axes_seen
    _give_up_counting(ws.scratch, 0, width * (depth == FAR))
    return BOTH_AXES


@helper
def _build_implied(ws: Workspace, kind: int) -> None:
    for axis in range(VERTICAL, HORIZONTAL + 1):
        flood(ws, kind, axis, FAR)
        for cell in range(ws.size):
            at = kind * MAX_CELLS + cell
            poke(ws.implied, at, peek(ws.implied, at) & (axis if peek(ws.scratch, cell) < FAR else BOTH_AXES))


@inline
def _mark_ways_to(ws: Workspace, kind: int, target: int, axes_after: int, distance: int) -> None:
    """Mark the nodes from which one slide ends on the target, having then used just `axes_after`."""
    arrivals = peek(ws.halts, kind * MAX_CELLS + target)
    while arrivals:
        cell, heading = target, lowest_bit(arrivals) ^ 2
        arrivals &= arrivals - 1
        while True:  # A slide that has an end cannot circle.
            end, turned = run_from(ws, kind, cell, heading)
            for axes in range(0 if ws.must_turn else BOTH_AXES, BOTH_AXES + 1):
                if axes | axis_of(heading) == axes_after:
                    plane = kind * NODES + (axes << CELL_BITS)
                    for block in range(0, ws.width, BLOCK):
                        bits = run_bits(ws, cell, end, heading, 1, block)
                        mark(ws.lone, plane + block, bits, distance)
            if turned == heading:
                break
            cell, heading = end, turned


@helper
def _build_lone(ws: Workspace, kind: int) -> None:
    fewest_axes = 0 if ws.must_turn else BOTH_AXES
    for axes in range(fewest_axes, BOTH_AXES + 1):
        fill_span(ws.lone, kind * NODES + (axes << CELL_BITS), ws.width, FAR)
    poke(ws.lone, kind * NODES + (BOTH_AXES << CELL_BITS | ws.goal), 0)
    for distance in range(1, FAR):
        found = 0
        for axes in range(max(fewest_axes, 1), BOTH_AXES + 1):
            for block in range(0, ws.width, BLOCK):
                cells = equal_to(ws.lone, kind * NODES + (axes << CELL_BITS) + block, distance - 1)
                cells &= ~equal_to(ws.halts, kind * MAX_CELLS + block, 0)
                found |= cells
                while cells:
                    _mark_ways_to(ws, kind, block + lowest_bit(cells), axes, distance)
                    cells &= cells - 1
        if not found:
            return
    _give_up_counting(ws.lone, kind * NODES, NODES)


@helper
def build_bounds(ws: Workspace, kind: int) -> None:
    """Fill a finishing kind's tables. The floor is shallow, which is enough for a short search."""
    fill_span(ws.implied, kind * MAX_CELLS, ws.width, BOTH_AXES)
    if ws.must_turn:
        _build_implied(ws, kind)
    _build_lone(ws, kind)
    flood(ws, kind, BOTH_AXES, 3)
    for block in range(0, ws.width, BLOCK):
        fill(ws.floor, kind * MAX_CELLS + block, FAR)
        lower(ws.floor, kind * MAX_CELLS + block, ws.scratch, block, 0)


@inline
def lone_distance(ws: Workspace, key: int, slot: int) -> int:
    return peek(ws.lone, ws.kind[slot] * NODES + node_in(key, slot))


@inline
def finishes_alone(ws: Workspace, key: int, budget: int) -> bool:
    """Whether walls alone take a robot to the goal within the budget, if no other is in its way."""
    found = False
    for slot in range(ws.finishers):
        found |= lone_distance(ws, key, slot) <= budget
    return found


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
