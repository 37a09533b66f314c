import random
from dataclasses import replace

import numpy as np
import pytest
from env_helpers import odd_puzzles, wander

from ricochet_env import Puzzle, RicochetError, deal, deal_many
from ricochet_env.observations import FEATURES, OBSERVATIONS, PLANES, STATE_FIELDS, decode_planes, encode
from ricochet_env.observations.encoder import bounds
from ricochet_env.observations.features import FAR
from ricochet_env.rules import FACES, ROBOTS, Board, Dealer, Wall, pack, unpack
from ricochet_env.rules.play import landings
from ricochet_env.solver import solve_batch

_RNG = random.Random(0)
PUZZLES = [wander(puzzle, _RNG) for puzzle in odd_puzzles(150, 0) + deal_many(10, 0, "full")]
WALLED_IN = Puzzle(Board.build(3, 4, [Wall(1, 1, "NESW")]), {"red": (0, 0), "blue": (1, 1)}, ("any", (2, 3)))
PUZZLES.insert(0, WALLED_IN)


def marked_cells(puzzle):
    """The cells that each plane should mark, by name."""
    board, robots = puzzle.board, puzzle.robots
    cells = set(np.ndindex(board.rows, board.cols))
    marks = {name: set() for name in PLANES}
    for side in "NESW":
        marks[f"wall_{side}"] = {cell for cell in cells if board.has_wall(cell, side)}
    for row, col, slant, color in board.barriers:
        marks["barrier_slash" if slant == "/" else "barrier_backslash"].add((row, col))
        marks[f"barrier_{color}"].add((row, col))
    for name, cell in robots.items():
        marks[f"robot_{name}"] = {cell}
    marks["goal_cell"] = {puzzle.goal.cell}
    marks["goal_robot"] = {cell for name, cell in robots.items() if puzzle.goal.robot in (name, "any")}
    for axis in ("vertical", "horizontal"):
        marks[f"used_{axis}"] = {
            robots[name] for name, used in puzzle.axes_used.items() if used in (axis, "both")
        }
    marks["must_turn"] = cells if puzzle.rules.must_turn else set()
    marks["barriers_stop"] = cells if puzzle.rules.barriers == "stop" else set()
    return marks


def lone_distances(puzzle, robot):
    found, queue = {puzzle.robots[robot]: 0}, [puzzle]
    for position in queue:
        for after in (position.play(move) for move in position.legal_moves() if move.robot == robot):
            if after.robots[robot] not in found:
                found[after.robots[robot]] = min(found[position.robots[robot]] + 1, FAR)
                queue.append(after)
    return found


def test_each_plane_marks_what_its_name_says():
    for puzzle in PUZZLES:
        planes = encode(pack([puzzle]))[0]
        assert planes.dtype == np.uint8 and planes.max() == 1
        found = {
            name: set(map(tuple, np.argwhere(plane))) for name, plane in zip(PLANES, planes, strict=True)
        }
        assert found == marked_cells(puzzle)


@pytest.mark.parametrize(("observation", "dtype"), [("planes", np.uint8), ("features", np.float32)])
def test_decoding_gives_back_the_whole_state(observation, dtype):
    for puzzle in PUZZLES:
        grids, states = decode_planes(encode(pack([puzzle]), observation)[0].astype(dtype))
        if len(puzzle.robots) == 1:
            puzzle = puzzle.replace(goal=(*puzzle.robots, puzzle.goal.cell))
        assert unpack(states[0], replace(puzzle.board, grid=grids[0].tobytes())) == puzzle


def test_padding_changes_neither_moves_nor_lengths():
    batch = pack(PUZZLES[:150])
    padded = decode_planes(encode(batch, size=(7, 9)))
    assert padded.grids.shape == (150, 63)
    assert np.array_equal(landings(padded) >= 0, landings(batch) >= 0)
    assert np.array_equal(solve_batch(padded, 4).status == 0, solve_batch(batch, 4).status == 0)


def test_features_agree_with_a_search_on_puzzles():
    for puzzle in PUZZLES[:50] + PUZZLES[-1:]:
        planes = dict(zip(FEATURES, encode(pack([puzzle]), "features")[0], strict=True))
        board = puzzle.board
        for robot in ROBOTS:
            expected = np.full((board.rows, board.cols), FAR)
            for cell, distance in (lone_distances(puzzle, robot) if robot in puzzle.robots else {}).items():
                expected[cell] = distance
            assert np.array_equal(planes[f"distance_{robot}"], expected)
            assert np.array_equal(planes[f"landing_{robot}"], expected == 1)
        finishers = [robot for robot in puzzle.robots if puzzle.goal.robot in (robot, "any")]
        for cell in list(np.ndindex(board.rows, board.cols))[:: 1 + board.rows // 2]:
            if not board.has_barrier(cell):
                alone = {
                    robot: puzzle.replace(
                        robots={robot: cell}, goal=(robot, puzzle.goal.cell), axes_used=None
                    )
                    for robot in finishers
                }
                best = min(
                    lone_distances(one, robot).get(puzzle.goal.cell, FAR) for robot, one in alone.items()
                )
                assert planes["goal_distance"][cell] == best


def test_features_do_not_depend_on_the_puzzle_before():
    first = deal(0, "barriers", split="all")
    puzzles = [first]
    for changes in (
        *({"goal": (robot, first.goal.cell)} for robot in (*first.robots, "any")),
        {"rules": first.rules._replace(barriers="stop")},
        {"goal": (first.goal.robot, (0, 0))},
        {"board": Board.build(16, 16)},
    ):
        puzzles += [first.replace(**changes), first, first]
    alone = np.concatenate([encode(pack([puzzle]), "features") for puzzle in puzzles])
    assert np.array_equal(encode(pack(puzzles), "features"), alone)
    assert len(np.unique(alone[:, -1], axis=0)) >= 6


def test_state_integers():
    for puzzle, row in zip(PUZZLES, encode(pack(PUZZLES), "state").tolist(), strict=True):
        fields = dict(zip(STATE_FIELDS, row, strict=True))
        for color, robot in enumerate(ROBOTS):
            assert (fields[f"{robot}_row"], fields[f"{robot}_col"]) == puzzle.robots.get(robot, (-1, -1))
            assert fields[f"{robot}_axes"] == puzzle.axes[color]
        assert (
            (*ROBOTS, "any")[fields["goal_robot"]],
            (fields["goal_row"], fields["goal_col"]),
        ) == puzzle.goal
        assert (("deflect", "stop")[fields["barriers_stop"]], fields["must_turn"]) == puzzle.rules


def board_names(variant):
    dealer = Dealer(variant)
    batch = pack(Puzzle(board, {"red": (0, 0)}, ("red", (0, 1))) for board in dealer.boards)
    return dealer.boards, encode(batch, "state")[:, -4:]


def test_state_names_every_standard_board_by_its_faces():
    boards, names = board_names("full")
    assert [tuple(FACES[face] for face in name) for name in names] == [board.faces for board in boards]


def test_state_tells_mini_boards_apart():
    boards, names = board_names("mini")
    assert names.min() >= len(FACES)
    assert len(np.unique(names, axis=0)) == len({board.grid for board in boards})


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_observations_keep_within_their_bounds(observation):
    low, high = bounds(observation, 16, 16)
    found = encode(pack(PUZZLES), observation)
    assert found.shape[1:] == low.shape and found.dtype == low.dtype == high.dtype
    assert ((low <= found) & (found <= high)).all()
    assert len(encode(pack([]), observation)) == 0


def test_decoded_noise_keeps_its_border():
    grids = decode_planes(np.zeros((2, len(PLANES), 2, 3))).grids
    assert grids.tolist() == [[9, 1, 3, 12, 4, 6]] * 2


@pytest.mark.parametrize(
    ("call", "field"),
    [
        (lambda: encode(pack([deal(0)]), "pixels"), "observation"),
        (lambda: encode([deal(0)]), "batch"),
        (lambda: encode(pack([deal(0)]), size=(8, 8)), "size"),
        (lambda: decode_planes(np.zeros((4, 24))), "observations"),
    ],
)
def test_bad_arguments_are_named(call, field):
    with pytest.raises(RicochetError, match=field):
        call()
