import gymnasium as gym
import numpy as np
import pytest
import torch

from ricochet_env import Board, Puzzle, deal_many, optimal_moves, solve
from ricochet_env.datasets import LabelLoader, label, loader, read_labels
from ricochet_env.observations import OBSERVATIONS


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


def test_each_pass_gives_every_row_once_in_a_new_seeded_order(tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "SHUFFLED_ROWS", 50)
    label(tmp_path, 200, variant="mini", shard_size=30)

    def rows(batches):
        return [tuple(row) for batch in batches for row in batch["observation"].tolist()]

    shuffled = LabelLoader(tmp_path, 16, "state", seed=1)
    first, second = rows(shuffled), rows(shuffled)
    assert first != second and first == rows(LabelLoader(tmp_path, 16, "state", seed=1))
    assert sorted(first) == sorted(second) == sorted(rows(LabelLoader(tmp_path, 999, "state", shuffle=False)))
    assert [len(batch["length"]) for batch in shuffled] == [16] * 12 + [8]
    assert len(shuffled) == 13


def test_tensors(tmp_path):
    label(tmp_path, 10, variant="mini")
    batch = next(iter(LabelLoader(tmp_path, shuffle=False, device="cpu")))
    assert all(isinstance(value, torch.Tensor) for value in batch.values())
    assert batch["length"].tolist() == read_labels(tmp_path)["length"].to_pylist()
