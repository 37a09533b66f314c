import gymnasium as gym
import numpy as np
import pytest
import torch

from ricochet_env import Board, Puzzle, RicochetError, action_values, deal_many, optimal_moves, solve, sweep
from ricochet_env.datasets import LabelLoader, label, read_labels
from ricochet_env.observations import OBSERVATIONS, encode
from ricochet_env.puzzles import Drawn
from ricochet_env.rules import SYMMETRIES


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_batches_hold_what_the_environment_and_the_solver_say(tmp_path, observation):
    gapped = Puzzle(Board.build(3, 20), {"green": (0, 0), "silver": (2, 3)}, ("silver", (0, 19)))
    unsolvable = Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (1, 1)))
    puzzles = [gapped, *deal_many(4, 0, "full"), *deal_many(3, 0, "mini")]
    label(tmp_path, puzzles=[unsolvable, *puzzles], shard_size=1)
    batches = list(LabelLoader(tmp_path, 3, observation, shuffle=False))
    assert [len(batch["length"]) for batch in batches] == [3, 3, 2]
    rows = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    env = gym.make("RicochetRobots-v0", puzzles=puzzles, observation=observation, labels="none")
    for index, puzzle in enumerate(puzzles):
        seen, info = env.reset(options={"puzzle": puzzle})
        np.testing.assert_array_equal(rows["observation"][index], seen, strict=True)
        np.testing.assert_array_equal(rows["action_mask"][index], info["action_mask"])
        assert [puzzle.actions[a] for a in np.flatnonzero(rows["optimal_actions"][index])] == optimal_moves(
            puzzle
        )
        assert rows["length"][index] == solve(puzzle).length


def test_each_pass_gives_every_row_once_in_a_new_seeded_order(tmp_path):
    label(tmp_path, 200, variant="mini", shard_size=30)

    def rows(batches):
        return [tuple(row) for batch in batches for row in batch["observation"].tolist()]

    shuffled = LabelLoader(tmp_path, 16, "state", pool=50, seed=1)
    first, second = rows(shuffled), rows(shuffled)
    assert first != second and first == rows(LabelLoader(tmp_path, 16, "state", pool=50, seed=1))
    assert sorted(first) == sorted(second) == sorted(rows(LabelLoader(tmp_path, 999, "state", shuffle=False)))
    assert [len(batch["length"]) for batch in shuffled] == [16] * 12 + [8]
    assert len(shuffled) == 13


def test_tensors(tmp_path):
    label(tmp_path, 10, variant="mini")
    batch = next(iter(LabelLoader(tmp_path, shuffle=False, device="cpu")))
    assert all(isinstance(value, torch.Tensor) for value in batch.values())
    assert batch["length"].tolist() == read_labels(tmp_path)["length"].to_pylist()


WIDE = Puzzle(
    Board.build(4, 6, [(1, 2, "ES"), (2, 4, "N")]), {"green": (0, 0), "silver": (2, 3)}, ("silver", (1, 2))
)
TALL = Puzzle(
    Board.build(6, 3, [(3, 1, "NW")]), {"red": (0, 0), "blue": (1, 1), "yellow": (5, 2)}, ("any", (3, 1))
)


def puzzles_of(batch):
    return Drawn(batch, np.full(batch.size, -2), np.full(batch.size, None)).puzzles()


@pytest.mark.parametrize(("goals", "images"), [([WIDE, TALL], 16), ([WIDE], 4)])
def test_labels_are_turned_and_mirrored_with_their_rows(tmp_path, goals, images):
    label(tmp_path, puzzles=goals, per_goal=60, what_if=True, shard_size=1)
    packed, planes = (
        LabelLoader(tmp_path, 25, observation, symmetries=True, what_if=True, pool=70)
        for observation in ("packed", "planes")
    )
    sweeps = {s.board(goal.board): sweep(s.puzzle(goal)) for goal in goals for s in SYMMETRIES}
    seen = set()
    for batch, encoded in zip(packed, planes, strict=True):
        expected = encode(batch["observation"], "planes", packed.contents.size)
        np.testing.assert_array_equal(encoded["observation"], expected)
        for row, puzzle in enumerate(puzzles_of(batch["observation"])):
            seen.add(puzzle.board)
            found = action_values(puzzle)
            values = [found.get(move, 0) for move in puzzle.actions]
            values = np.array([-1 if value is None else value for value in values])
            values.resize(4 * packed.contents.robots, refcheck=False)
            assert batch["move_values"][row].tolist() == values.tolist()
            assert (batch["action_mask"][row] == (values != 0)).all()
            assert (batch["optimal_actions"][row] == (values == batch["length"][row])).all()
            true, maps = sweeps[puzzle.board].what_if([puzzle])[0], batch["what_if"][row].copy()
            own = tuple(map(slice, true.shape))
            np.testing.assert_array_equal(maps[own], true)
            maps[own] = -2
            assert (maps == -2).all()
    assert len(seen) == images


def test_symmetries_hold_under_every_rule_without_move_values(tmp_path):
    label(tmp_path, 12, variant="full", max_length=4, states="path")
    (batch,) = LabelLoader(tmp_path, 99, "packed", symmetries=True)
    assert "move_values" not in batch
    for row, puzzle in enumerate(puzzles_of(batch["observation"])):
        for key, moves in ("optimal_actions", optimal_moves(puzzle)), ("action_mask", puzzle.legal_moves()):
            assert [puzzle.actions[action] for action in np.flatnonzero(batch[key][row])] == moves
    with pytest.raises(RicochetError, match=r"what_if: .* has no maps"):
        LabelLoader(tmp_path, what_if=True)


def test_a_pass_goes_on_from_any_batch(tmp_path):
    label(tmp_path, 200, variant="mini", per_goal=20, shard_size=20)
    loader = LabelLoader(tmp_path, 16, "state", symmetries=True, pool=60)
    _, second = list(loader), list(loader)
    for skip in (0, 3, 4, 12, 13):
        np.testing.assert_equal(list(loader.epoch(1, skip)), second[skip:])


def test_a_batch_mixes_goals_that_are_each_larger_than_the_pool(tmp_path):
    label(tmp_path, 4 * 25_000, variant="mini", per_goal=25_000)
    batch = next(iter(LabelLoader(tmp_path, 64, "packed", pool=20_000)))
    assert len(batch["observation"].grids) > 1


def test_contents_tell_of_the_rows_themselves(tmp_path):
    puzzles = [*deal_many(2, 0, "mini", split="train"), *deal_many(1, 0, "silver", split="test")]
    label(tmp_path, puzzles=puzzles, move_values=True)
    contents, lengths = LabelLoader(tmp_path).contents, [solve(puzzle).length for puzzle in puzzles]
    assert contents._replace(settings=None) == (
        3,
        ("train", "test"),
        ("length", "optimal_actions", "move_values"),
        (min(lengths), max(lengths)),
        (16, 16),
        5,
        None,
    )
