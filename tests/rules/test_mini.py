import numba
import numpy as np

from ricochet_env.rules import variant_boards
from ricochet_env.rules.mini import mini_board, rejected_numbers
from ricochet_env.rules.sliding import slide


@numba.njit
def count_dead_ends(grid, goals):
    """Positions of two robots from which the first cannot reach one of the goals."""
    successors = np.full((64, 64, 8), -1)
    cells = np.full(5, -1)
    for first in range(64):
        for second in range(64):
            for move in range(8 * (first != second)):
                cells[0], cells[1] = first, second
                end = slide(grid, 8, cells, move >> 2, move & 3, False)
                if end >= 0:
                    cells[move >> 2] = end
                    successors[first, second, move] = cells[0] * 64 + cells[1]
    successors = successors.reshape(-1, 8)
    dead = 0
    for goal in goals:
        wins = np.arange(4096) // 64 == goal
        before = 0
        while wins.sum() > before:
            before = wins.sum()
            for position in np.flatnonzero(~wins):
                for successor in successors[position]:
                    wins[position] |= successor >= 0 and wins[successor]
        dead += 4096 - 63 - wins.sum()
    return dead


def dead_ends(board):
    goals = np.array([board.index(target[:2]) for target in board.targets])
    return count_dead_ends(np.frombuffer(board.grid, np.uint8), goals)


def test_every_position_on_a_mini_board_can_be_solved():
    assert not any(map(dead_ends, variant_boards("mini")[::5]))


def test_only_boards_with_dead_ends_are_rejected():
    assert all(dead_ends(mini_board(number)) for number in rejected_numbers())
