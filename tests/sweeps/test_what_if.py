import itertools

import pytest

from ricochet_env import Board, Puzzle, RicochetError, deal, solve, sweep

BOARD = Board.build(4, 5, [(1, 1, "NESW"), (2, 3, "NE"), (0, 2, "E")])


@pytest.mark.parametrize(
    ("robots", "finisher"),
    [
        ({"blue": (0, 0)}, "blue"),
        ({"green": (0, 0), "silver": (3, 4)}, "silver"),
        ({"red": (0, 0), "blue": (3, 1), "yellow": (0, 4)}, "any"),
        ({"red": (1, 1), "green": (3, 1), "blue": (0, 4), "yellow": (2, 2)}, "blue"),  # Red is walled in.
    ],
)
def test_a_map_holds_the_optimum_with_its_robot_on_each_cell(robots, finisher):
    puzzle = Puzzle(BOARD, robots, (finisher, (2, 2)))
    maps = sweep(puzzle).what_if([puzzle] * 130)
    assert maps.shape == (130, len(robots), 4, 5) and (maps == maps[0]).all()
    for (robot, name), cell in itertools.product(enumerate(robots), itertools.product(range(4), range(5))):
        if cell != robots[name] and cell in ((1, 1), *robots.values()):
            expected = -2
        else:
            length = solve(puzzle.replace(robots=robots | {name: cell})).length
            expected = -1 if length is None else length
        assert maps[0, robot, *cell] == expected


def test_no_positions_and_foreign_ones():
    swept = sweep(Puzzle(BOARD, {"red": (0, 0)}, ("red", (2, 2))))
    assert swept.what_if([]).shape == (0, 1, 4, 5) and swept.move_values([]).shape == (0, 20)
    for method in (swept.what_if, swept.move_values):
        with pytest.raises(RicochetError, match="not a position of this sweep"):
            method([deal(0, "mini")])
