"""Breadth-first search of the real game. It proves small puzzles unsolvable, and solves very long ones."""

from collections.abc import Callable

import numpy as np

from ricochet_env.jit.bits import direction_of, robot_of, widen
from ricochet_env.jit.compiling import inline, kernel
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.state import State
from ricochet_env.solver.effort import spend, steps_on_puzzle
from ricochet_env.solver.jobs import OPTIMAL, UNSOLVABLE, Job
from ricochet_env.solver.keys import (
    NO_KEY,
    after_move,
    canonical,
    is_goal,
    key_after,
    key_of,
    name_moves,
    place_robots,
    shove_from,
)
from ricochet_env.solver.layout import MAX_BUDGET, Workspace, cell_of, node_in
from ricochet_env.solver.transpositions import spread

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
# Each visit also has two places in the hash index, which holds a visit's number plus one.
BYTES_PER_VISIT = VISIT.itemsize + 2 * 4

FRONTIER = np.dtype([("head", np.int64), ("tail", np.int64), ("goal", np.int64), ("first_moves", np.int64)])

# Why `explore` returns.
EXPLORING, REACHED, EXHAUSTED, OUT_OF_ROOM = range(4)

_FEWEST_VISITS = 1 << 13


@inline
def _visit(
    visits: np.ndarray, index: np.ndarray, tail: int, key: int, parent: int, shove: int, first_moves: int
) -> int:
    """Note a way to a position. Returns the new tail."""
    depth, wrap = visits[parent].depth + 1 if tail else 0, len(index) - 1
    place = spread(key) & wrap
    while index[place]:
        visit = visits[index[place] - 1]
        if visit.key == key:
            if visit.depth == depth:
                visit.first_moves |= first_moves
            return tail
        place = (place + 1) & wrap
    index[place] = tail + 1
    visit = visits[tail]
    visit.key, visit.parent, visit.depth = key, parent, depth
    visit.shove, visit.first_moves = shove, first_moves
    return tail + 1


@inline
def _visit_start(ws: Workspace, grid: np.ndarray, state: State, visits: np.ndarray, index: np.ndarray) -> int:
    """Visit the start and its children, whose moves are known by colour. Returns the tail."""
    tail = _visit(visits, index, 0, canonical(ws, key_of(ws, state)), 0, 0, 0)
    for move in range(MOVE_CODES):
        child = key_after(ws, grid, state, move)
        if child != NO_KEY:
            shove = shove_from(widen(state.cells[robot_of(move)]), direction_of(move))
            tail = _visit(visits, index, tail, canonical(ws, child), 0, shove, 1 << move)
    return tail


@inline
def _visit_children(ws: Workspace, visits: np.ndarray, index: np.ndarray, head: int, tail: int) -> int:
    key, first_moves = visits[head].key, widen(visits[head].first_moves)
    place_robots(ws, key)
    for slot in range(ws.arena.robots):
        for direction in range(4):
            child = after_move(ws, key, slot, direction)
            if child != NO_KEY:
                shove = shove_from(cell_of(node_in(key, slot)), direction)
                tail = _visit(visits, index, tail, canonical(ws, child), head, shove, first_moves)
    return tail


@kernel
def explore(
    spaces: np.ndarray,
    grid: np.ndarray,
    states: np.ndarray,
    visits: np.ndarray,
    index: np.ndarray,
    frontiers: np.ndarray,
    slice_steps: int,
) -> int:
    """Go on with the search from `states[0]`, which is not solved and for which `ws` is prepared."""
    ws, front = spaces[0], frontiers[0]
    if front.tail == 0:
        front.head, front.tail = 1, _visit_start(ws, grid, states[0], visits, index)
    for _ in range(slice_steps):
        # A layer is whole before its first position is read, so it holds every other shortest plan.
        if front.head == front.tail or (front.goal and visits[front.head].depth > visits[front.goal].depth):
            return REACHED if front.goal else EXHAUSTED
        if is_goal(ws, visits[front.head].key):
            front.goal = front.head
            front.first_moves |= visits[front.head].first_moves
        if not front.goal:
            if front.tail + MOVE_CODES > len(visits):
                return OUT_OF_ROOM
            front.tail = _visit_children(ws, visits, index, front.head, front.tail)
        front.head += 1
        spend(ws, 1)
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


def probe(
    spaces: np.ndarray,
    grid: np.ndarray,
    states: np.ndarray,
    job: Job,
    spare_bytes: int,
    next_slice: Callable[[], int],
) -> np.ndarray:
    """Search from `states[0]`, and close its job unless deepening should go on. Returns the plan, if any.

    `next_slice` gives the steps to make before asking it again, or 0 once a limit is reached.
    """
    is_last_resort = job["length"] > MAX_BUDGET
    most = 1 << (spare_bytes // BYTES_PER_VISIT).bit_length() - 1
    # A probe may cost about what deepening has cost so far. As a last resort, each is far larger.
    affordable = max(1 << steps_on_puzzle(spaces).bit_length(), _FEWEST_VISITS)
    room = min(most, affordable * (8 if is_last_resort else 1))
    visits, index, frontiers = np.empty(room, VISIT), np.zeros(2 * room, np.int32), np.zeros(1, FRONTIER)
    front, no_plan = frontiers[0], np.empty(0, np.int8)

    job["closed"], outcome = True, EXPLORING
    while outcome == EXPLORING:
        if not (steps := next_slice()):
            return no_plan
        outcome = explore(spaces, grid, states, visits, index, frontiers, steps)
        if outcome == EXHAUSTED:
            job["status"] = UNSOLVABLE
            return no_plan
        # Every position nearer than this one has been read, and none was the goal.
        job["length"] = max(job["length"], visits["depth"][front["goal"] or front["head"] - 1])
        if job["length"] > job["max_length"]:
            return no_plan
    if outcome == OUT_OF_ROOM:
        job["closed"] = is_last_resort and room == most
        return no_plan
    job["status"], job["first_moves"] = OPTIMAL, front["first_moves"]
    plan = np.empty(job["length"], np.int8)
    trace_plan(spaces, grid, states, visits, int(front["goal"]), np.empty(len(plan), np.int16), plan)
    return plan
