"""Small random changes to a puzzle, and a search for long puzzles that is made of them."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from ricochet_env.jit.bits import opposite
from ricochet_env.puzzles.source import DEFAULT_EFFORT
from ricochet_env.puzzles.splits import split_of
from ricochet_env.rules import MOVES, Board, Cell, Puzzle, RicochetError, checks, pack
from ricochet_env.rules.chance import seed_key
from ricochet_env.rules.errors import brief
from ricochet_env.rules.sliding import offset
from ricochet_env.rules.state import BACKSLASH, COLOR_SHIFT, EAST, SLASH, SOUTH, WALLS
from ricochet_env.solver import OPTIMAL, solve_batch

T = TypeVar("T")
Seed = int | np.random.Generator | None

PARTS = ("robots", "goal", "walls", "barriers")
_TRIES = 1000


def mutate(puzzle: Puzzle, seed: Seed = None, *, changes: int = 1, parts: Sequence[str] = PARTS) -> Puzzle:
    """A puzzle that differs by a few random changes. It is not solved already, but it may be unsolvable.

    Args:
        puzzle: Any puzzle. The result keeps its size, its robots' colours and its rules.
        seed: A number, or a NumPy `Generator` to draw one from.
        changes: How many changes to make, one after the other.
        parts: What may change: a robot or the goal moves to a free cell, a wall comes or goes, or one of the
            barriers moves. A board with changed walls stays in its split.
    """
    if not isinstance(puzzle, Puzzle):
        raise RicochetError(f"puzzle: expected a Puzzle, got {brief(puzzle)}")
    changes = checks.integer("changes", changes, 1, 10_000)
    named = [parts] if isinstance(parts, str) else checks.items("parts", parts)
    makers, chance = [_MAKERS[checks.choice("parts", part, PARTS)] for part in named], _chance(seed)
    mutant = puzzle
    for _ in range(_TRIES * changes if makers else 0):
        changed = _pick(chance, makers)(mutant, chance)
        if changed is not None and changed != puzzle and not changed.solved:
            mutant, changes = changed, changes - 1
            if not changes:
                return mutant.replace(axes_used=None, metadata=None)
    raise RicochetError(f"parts: found no change to make to this puzzle's {' or '.join(named) or 'parts'}")


def mine(
    puzzle: Puzzle,
    steps: int = 1000,
    seed: Seed = 0,
    *,
    length: int | None = None,
    parts: Sequence[str] = ("robots", "goal"),
    effort: int = DEFAULT_EFFORT,
    progress: bool = False,
) -> Puzzle:
    """Climb to a long puzzle: mutate it, and keep each mutant that is proved to be at least as long.

    Args:
        puzzle: Where to start, under any rules.
        steps: How many mutants to try.
        seed: Decides them all, so that the result is the same on every machine.
        length: Stop as soon as a puzzle needs this many moves.
        parts: What `mutate` may change. By default the board stays as it is.
        effort: The search steps that one mutant may take. Harder ones are passed over.
        progress: Whether to show a progress bar.

    Returns:
        The longest puzzle found, with its `length` and a `solution` in its metadata.
    """
    steps, chance = checks.integer("steps", steps, 0), _chance(seed)
    enough = np.inf if length is None else checks.integer("length", length, 0)
    best, plan, mutant = puzzle, None, puzzle
    with tqdm(range(steps + 1), "mining", unit=" puzzles", disable=not progress) as bar:
        for step in bar:
            if step:
                changes = _pick(chance, (1, 1, 1, 2))  # Two at once can cross a dip.
                mutant = mutate(best, _pick(chance, range(2**53)), changes=changes, parts=parts)
            labels = solve_batch(pack([mutant]), effort=effort)
            if labels.status[0] == OPTIMAL and labels.length[0] >= len(plan or ()):
                best, plan = mutant, [str(MOVES[code]) for code in labels.moves[0]]
                bar.set_postfix(length=len(plan), refresh=False)
                if len(plan) >= enough:
                    break
            elif plan is None:
                best = mutant
    if plan is None:
        raise RicochetError(f"none of {steps + 1:,} puzzles was proved solvable; raise steps or effort")
    return best.replace(metadata={"length": len(plan), "solution": plan})


def _chance(seed: Seed) -> random.Random:
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**63))
    return random.Random(int(seed_key(seed, "mutation")))


def _pick(chance: random.Random, options: Sequence[T]) -> T:
    return options[int(chance.random() * len(options))]  # Only `random` is the same in every Python.


def _free_cell(puzzle: Puzzle, chance: random.Random) -> Cell | None:
    board = puzzle.board
    index = _pick(chance, range(len(board.grid)))
    cell = divmod(index, board.cols)
    taken = index in puzzle.cells or cell == puzzle.goal.cell or board.has_barrier(cell)
    return None if taken or board.is_closed(cell) else cell


def _move_robot(puzzle: Puzzle, chance: random.Random) -> Puzzle | None:
    robot, cell = _pick(chance, list(puzzle.robots)), _free_cell(puzzle, chance)
    return None if cell is None else puzzle.replace(robots={**puzzle.robots, robot: cell})


def _move_goal(puzzle: Puzzle, chance: random.Random) -> Puzzle | None:
    """A goal on one of the board's targets goes to another, so that a real puzzle stays a real one."""
    goals = [(target.color, (target.row, target.col)) for target in puzzle.board.targets]
    others = [goal for goal in goals if goal != puzzle.goal and goal[0] in (*puzzle.robots, "any")]
    if puzzle.goal in goals and others:
        return puzzle.replace(goal=_pick(chance, others))
    cell = _free_cell(puzzle, chance)
    return None if cell is None else puzzle.replace(goal=(puzzle.goal.robot, cell))


def _toggle_wall(puzzle: Puzzle, chance: random.Random) -> Puzzle | None:
    """Adding and removing are equally likely, so that a long chain of mutants does not fill the board."""
    board, present = puzzle.board, _pick(chance, (0, 1))
    edges = [(cell, EAST) for cell in range(len(board.grid)) if (cell + 1) % board.cols]
    edges += [(cell, SOUTH) for cell in range(len(board.grid) - board.cols)]
    edges = [(cell, side) for cell, side in edges if board.grid[cell] >> side & 1 == present]
    if not edges:
        return None
    (cell, side), grid = _pick(chance, edges), bytearray(board.grid)
    grid[cell] ^= 1 << side
    grid[cell + offset(side, board.cols)] ^= 1 << opposite(side)
    changed = _with_grid(board, grid)
    return puzzle.replace(board=changed) if split_of(changed) == split_of(board) else None


def _move_barrier(puzzle: Puzzle, chance: random.Random) -> Puzzle | None:
    board, cell = puzzle.board, _free_cell(puzzle, chance)
    if cell is None or not board.barriers:
        return None
    grid = bytearray(board.grid)
    grid[board.index(_pick(chance, board.barriers)[:2])] &= WALLS
    grid[board.index(cell)] |= _pick(chance, (SLASH, BACKSLASH)) | _pick(chance, range(4)) << COLOR_SHIFT
    return puzzle.replace(board=_with_grid(board, grid))


def _with_grid(board: Board, grid: bytearray) -> Board:
    return replace(board, grid=bytes(grid), faces=None)


_MAKERS: dict[str, Callable[[Puzzle, random.Random], Puzzle | None]] = dict(
    zip(PARTS, (_move_robot, _move_goal, _toggle_wall, _move_barrier), strict=True)
)
