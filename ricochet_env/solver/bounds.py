"""What one robot's geometry says about the distance to the goal. Each table has a part per kind.

- `implied[cell]`: the axes that every way from the cell to the goal sets off along.
- `lone[node]`: the moves to the goal by walls alone.
- `floor[cell]`: a lower bound on the moves of the finishing robot, whoever helps it.

Slides are reversible, so each table is filled by walking away from the goal.
"""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import axis_of, offset
from ricochet_env.rules.state import BARRIER, BOTH_AXES, HORIZONTAL, MAX_CELLS, VERTICAL
from ricochet_env.solver.keys import node_in
from ricochet_env.solver.runs import NO_BEND, end_run, goes_straight, lower_cell, lower_run, slide_is_over
from ricochet_env.solver.vectors import BLOCK, equal_to, fill, having, lowest_bit, peek, poke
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


@inline
def _sweep_lane(
    ws: Workspace, kind: int, source: int, axis: int, axes: int, table: object, plane: int
) -> int:
    """Lower the cells one move from the source. Returns the axes along which the lane is open."""
    distance, axes_seen = peek(table, plane + source) + 1, 0
    for direction in range(axis >> 1, 4, 2):
        cell, heading, first_bend = source, direction, NO_BEND
        while True:
            start, stride, along = cell, offset(heading, ws.cols), axis_of(heading)
            while goes_straight(ws, kind, cell, heading):
                cell += stride
                lower_cell(table, plane + cell, distance if along & axes else FAR)
                poke(ws.unswept, (along >> 1) * MAX_CELLS + cell, 0)
            end, turned = end_run(ws, kind, cell, heading)
            axes_seen |= along if end != start else 0
            if slide_is_over(end, heading, turned, first_bend):
                break
            cell, heading = end, turned
            first_bend = 4 * end + turned if first_bend == NO_BEND else first_bend
    return axes_seen


@helper
def _flood(ws: Workspace, kind: int, axes: int, table: object, plane: int) -> int:
    """Fill a plane with the *rook distance* to the goal: the moves of a robot that could stop anywhere.

    It sets off only along `axes`. Returns the axes along which it can slide anywhere in the region found.
    """
    width, axes_seen = ws.width, 0
    fill_span(table, plane, width, FAR)
    poke(table, plane + ws.goal, 0)
    for axis in range(VERTICAL, HORIZONTAL + 1):
        fill_span(ws.unswept, (axis >> 1) * MAX_CELLS, width, 1)
    for distance in range(FAR - 2):
        found = 0
        for block in range(0, width, BLOCK):
            sources = equal_to(table, plane + block, distance) & ~having(ws.grid, block, BARRIER)
            found |= sources
            for axis in range(VERTICAL, HORIZONTAL + 1):
                unswept = (axis >> 1) * MAX_CELLS + block
                cells = sources & having(ws.unswept, unswept, 1)
                while cells:
                    if peek(ws.unswept, unswept + lowest_bit(cells)):
                        axes_seen |= _sweep_lane(
                            ws, kind, block + lowest_bit(cells), axis, axes, table, plane
                        )
                    cells &= cells - 1
        if not found:
            return axes_seen
    _give_up_counting(table, plane, width)
    return BOTH_AXES


@helper
def _build_implied(ws: Workspace, kind: int) -> None:
    for axis in range(VERTICAL, HORIZONTAL + 1):
        _flood(ws, kind, axis, ws.scratch, 0)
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
            axis = axis_of(heading)
            value = distance if axes_after & axis else FAR
            last = lower_run(
                ws, kind, cell, heading, ws.lone, kind * NODES + (axes_after << CELL_BITS), value
            )
            if ws.must_turn:
                plane = kind * NODES + ((axes_after & ~axis) << CELL_BITS)
                lower_run(ws, kind, cell, heading, ws.lone, plane, value)
            end, turned = end_run(ws, kind, last, heading)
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
    """Fill a finishing kind's tables."""
    fill_span(ws.implied, kind * MAX_CELLS, ws.width, BOTH_AXES)
    if ws.must_turn:
        _build_implied(ws, kind)
    _build_lone(ws, kind)
    ws.open_axes[kind] = _flood(ws, kind, BOTH_AXES, ws.floor, kind * MAX_CELLS)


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
        axes = ws.open_axes[ws.kind[slot]] | node_in(key, slot) >> CELL_BITS
        if floor_of(ws, key, slot) < FAR and axes == BOTH_AXES:
            return False
    return True
