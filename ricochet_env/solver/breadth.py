"""Breadth-first search of the real game. It proves small puzzles unsolvable, and solves very long ones."""

import numpy as np

from ricochet_env.rules.jit import inline, kernel
from ricochet_env.rules.play import MAX_MOVES, play_move
from ricochet_env.solver.deepening import name_moves
from ricochet_env.solver.keys import NO_KEY, after_move, canonical, is_goal, key_of, place_robots, shove_of
from ricochet_env.solver.table import spread

VISIT = np.dtype(
    [
        ("key", np.int64),
        ("parent", np.int32),
        ("depth", np.int32),
        ("first_moves", np.uint32),  # of all the shortest ways here
        ("shove", np.int16),
    ],
    align=True,
)
# Each visit also has two slots in the index, which holds a visit's number plus one.
BYTES_PER_VISIT = VISIT.itemsize + 2 * 4

FRONTIER = np.dtype([("head", np.int64), ("tail", np.int64), ("goal", np.int64), ("first_moves", np.int64)])

# Why `explore` returns.
EXPLORING, REACHED, EXHAUSTED, OUT_OF_ROOM = range(4)


@inline
def _visit(
    visits: np.ndarray, index: np.ndarray, tail: int, key: int, parent: int, shove: int, first_moves: int
) -> int:
    """Note a way to a position. Returns the new tail."""
    depth = visits[parent].depth + 1 if tail else 0
    slot = spread(key) & len(index) - 1
    while index[slot]:
        visit = visits[index[slot] - 1]
        if visit.key == key:
            if visit.depth == depth:
                visit.first_moves |= first_moves
            return tail
        slot = slot + 1 & len(index) - 1
    index[slot] = tail + 1
    visit = visits[tail]
    visit.key, visit.parent, visit.depth, visit.shove, visit.first_moves = (
        key,
        parent,
        depth,
        shove,
        first_moves,
    )
    return tail + 1


@kernel
def explore(
    spaces: np.ndarray,
    grid: np.ndarray,
    states: np.ndarray,
    visits: np.ndarray,
    index: np.ndarray,
    frontiers: np.ndarray,
    work_slice: int,
) -> int:
    """Go on with the search from `states[0]`, which is not solved and for which `ws` is prepared."""
    ws, front = spaces[0], frontiers[0]
    if front.tail == 0:
        front.head = front.tail = _visit(visits, index, 0, key_of(ws, states[0]), 0, 0, 0)
        for move in range(MAX_MOVES):
            ws.trial[0] = states[0]
            if play_move(grid, ws.trial[0], move):
                shove = states[0].cells[move >> 2] << 2 | move & 3
                front.tail = _visit(visits, index, front.tail, key_of(ws, ws.trial[0]), 0, shove, 1 << move)
    for _ in range(work_slice):
        # A layer is whole before its first position is read, so it holds every other shortest plan.
        if front.head == front.tail or (front.goal and visits[front.head].depth > visits[front.goal].depth):
            return REACHED if front.goal else EXHAUSTED
        visit = visits[front.head]
        if is_goal(ws, visit.key):
            front.goal = front.head
            front.first_moves |= visit.first_moves
        if not front.goal:
            if front.tail + MAX_MOVES > len(visits):
                return OUT_OF_ROOM
            place_robots(ws, visit.key)
            for move in range(4 * ws.robots):
                child = after_move(ws, visit.key, move >> 2, move & 3)
                if child != NO_KEY:
                    shove = shove_of(visit.key, move >> 2, move & 3)
                    front.tail = _visit(
                        visits,
                        index,
                        front.tail,
                        canonical(ws, child),
                        front.head,
                        shove,
                        visit.first_moves + 0,
                    )
        front.head += 1
        ws.work += 1
    return EXPLORING


@kernel
def trace_plan(
    spaces: np.ndarray,
    grid: np.ndarray,
    states: np.ndarray,
    visits: np.ndarray,
    goal: int,
    shoves: np.ndarray,
    moves: np.ndarray,
) -> None:
    for index in range(len(shoves) - 1, -1, -1):
        shoves[index] = visits[goal].shove
        goal = visits[goal].parent
    name_moves(spaces[0], grid, states[0], shoves, moves)
