"""Checks the solver against exhaustive search, on random small puzzles under every combination of rules.

    python experiments/brute_force.py

The search shares only the rules with the solver: it has no bounds, no symmetry and no hashing.
It writes its table into docs/internals.md, or stops at the first disagreement.
"""

import argparse
import itertools

import numba
import numpy as np
from reporting import publish, table
from tqdm import tqdm

from ricochet_env.rules.batches import Batch
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import is_solved, may_finish, play_move, play_moves, solved
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BARRIER, MAX_ROBOTS, STATE, State
from ricochet_env.solver import OPTIMAL, UNSOLVABLE, solve_batch

# By the number of robots: the most cells that a board may have.
MOST_CELLS = np.array([0, 144, 100, 42, 20, 12])
CHUNK = 5000


@numba.njit
def make_puzzle(grid: np.ndarray, state: State, vortex: bool, with_barriers: bool) -> bool:
    """Fill in a random puzzle. False if it had too few free cells."""
    robots = np.random.randint(1, MAX_ROBOTS + 1)
    rows, cols = np.random.randint(2, 13), np.random.randint(2, 13)
    while rows * cols > MOST_CELLS[robots]:
        rows, cols = np.random.randint(2, 13), np.random.randint(2, 13)
    walls, barriers = np.random.uniform(0, 0.22), np.random.uniform(0.02, 0.2) * with_barriers
    grid[:] = 0
    for cell in range(rows * cols):
        row, col = divmod(cell, cols)
        if col == cols - 1 or np.random.random() < walls:
            grid[cell] |= 2
            grid[row * cols + (col + 1) % cols] |= 8
        if row == rows - 1 or np.random.random() < walls:
            grid[cell] |= 4
            grid[(row + 1) % rows * cols + col] |= 1
        if np.random.random() < barriers:
            grid[cell] |= np.random.randint(1, 3) << 4 | np.random.randint(4) << 6
    free = np.random.permutation(np.flatnonzero(grid[: rows * cols] & BARRIER == 0))  # Some are walled in.
    if len(free) < robots:
        return False
    colors = np.random.permutation(MAX_ROBOTS)[:robots]
    state.cells[:] = ABSENT
    state.cells[colors] = free[:robots]
    state.rows, state.cols, state.goal = rows, cols, np.random.choice(free)
    state.goal_robot = ANY_ROBOT if vortex else colors[0]
    return True


@numba.njit
def make_puzzles(seed: int, grids: np.ndarray, states: np.ndarray, vortex: bool, with_barriers: bool) -> None:
    np.random.seed(seed)
    for index in range(len(states)):
        states[index].board = index
        while not make_puzzle(grids[index], states[index], vortex, with_barriers):
            pass


@numba.njit
def number_of(state: State) -> int:
    number = 0
    for color in range(MAX_ROBOTS):
        if state.cells[color] != ABSENT:
            number = number * np.int64(state.rows) * np.int64(state.cols) + state.cells[color]
            if state.must_turn and may_finish(state, color):
                number = 4 * number + state.axes[color]
    return number


@numba.njit
def exhaust(grids: np.ndarray, states: np.ndarray, queue: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Each puzzle's optimal length, or -1."""
    lengths = np.full(len(states), -1)
    for index in range(len(states)):
        queue[0] = states[index]
        seen[number_of(queue[0])] = True
        head, tail, depth = 0, 1, 0
        lengths[index] = 0 if is_solved(queue[0]) else -1
        while head < tail and lengths[index] < 0:
            depth += 1
            for parent in range(head, tail):
                for move in range(MOVE_CODES):
                    queue[tail] = queue[parent]
                    if play_move(grids[index], queue[tail], move) and not seen[number_of(queue[tail])]:
                        seen[number_of(queue[tail])] = True
                        if is_solved(queue[tail]):
                            lengths[index] = depth
                        tail += 1
                head += 1
                if lengths[index] >= 0:
                    break
        for visited in range(tail):
            seen[number_of(queue[visited])] = False
    return lengths


def check(batch: Batch, expected: np.ndarray) -> None:
    labels = solve_batch(batch)
    agreed = np.where(
        expected < 0, labels.status == UNSOLVABLE, (labels.status == OPTIMAL) & (labels.length == expected)
    )
    ended = batch
    for moves in labels.moves.T:
        ended = play_moves(ended, moves)
    agreed &= solved(ended.states) == (expected >= 0)
    for index in np.flatnonzero(~agreed):
        raise SystemExit(
            f"expected {expected[index]}: {batch.states[index]} on {batch.grids[index].tolist()}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=100_000, help="puzzles for each row")
    count = parser.parse_args().count
    most = int(max(cells**robots * 4**robots for robots, cells in enumerate(MOST_CELLS)))
    queue, seen, seeds = np.empty(most // 2, STATE), np.zeros(most, bool), itertools.count()
    rows = []
    for barriers, must_turn in tqdm(list(itertools.product(("none", "deflect", "stop"), (False, True)))):
        found = []
        for start in range(0, count, CHUNK):
            size, seed = min(CHUNK, count - start), next(seeds)
            batch = Batch(np.zeros((size, MOST_CELLS.max()), np.uint8), np.zeros(size, STATE))
            make_puzzles(seed, *batch, seed % 4 == 0, barriers != "none")
            batch.states["barriers_stop"], batch.states["must_turn"] = barriers == "stop", must_turn
            found.append(exhaust(*batch, queue, seen))
            check(batch, found[-1])
        lengths = np.concatenate(found)
        counts = (len(lengths), (lengths < 0).sum(), (lengths >= 8).sum(), lengths.max())
        rows.append([barriers, "on" if must_turn else "off", *(f"{n:,}" for n in counts)])
    publish(
        "brute_force",
        table(["Barriers", "`must_turn`", "Puzzles", "Unsolvable", "8 moves or more", "Longest"], rows),
        "All statuses and lengths agreed, and every plan replayed. The puzzles have 1 to 5 robots, "
        "and a quarter have the vortex. From `experiments/brute_force.py`.",
    )


if __name__ == "__main__":
    main()
