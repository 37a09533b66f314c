import copy

import numpy as np
import pytest
import torch
from torch import nn

from ricochet_agents import evaluate, run_track, verify_result
from ricochet_agents.network.mlp import StateMLP
from ricochet_agents.training import dqn, imitation, plot_curves, ppo, pqn
from ricochet_env import Board, Puzzle, RicochetError, deal, deal_many, sweep
from ricochet_env.datasets import load_suite
from ricochet_env.observations import encode
from ricochet_env.puzzles.splits import split_of
from ricochet_env.rules import pack

SWEPT = sweep(deal(1, "mini", split="train"))


@pytest.mark.parametrize(
    ("method", "steps"), [(pqn, 150_000), (dqn, 200_000), (ppo, 250_000), (imitation, 40_000)]
)
def test_each_method_learns_one_board_and_its_values_with_mlp(method, steps, tmp_path):
    run = method.train(
        method.Settings(network="mlp", steps=steps, val_steps=steps // 5), tmp_path, puzzles=SWEPT
    )
    first, last = run.history[0], run.history[-1]
    assert last["val/optimal"] > 0.7 and abs(last["val/value_bias"]) <= last["val/value_error"] < 0.8
    assert last["val/value_error"] < first["val/value_error"]
    assert evaluate(tmp_path, SWEPT, count=200, regret_effort=0)[str(tmp_path)]["optimal"]["value"] > 0.7
    assert len(plot_curves(run, "val/value_error").lines[0].get_ydata()) == len(run.history)


class OnState(nn.Module):
    observation = "state"

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(24, 8)

    def forward(self, state):
        return self.layer(state)


@pytest.mark.parametrize(
    ("method", "network", "options"),
    [
        *((method, OnState, {"num_envs": 8}) for method in (pqn, dqn, ppo)),
        (imitation, OnState, {"episodes": 50}),
        (dqn, "mlp", {"num_envs": 8, "her": True}),
        (pqn, "routes:rounds=1,width=8,action_width=8", {"reward": "sparse"}),
        (pqn, "resnet:blocks=1,width=4", {"reward": "shaped"}),
    ],
)
def test_other_networks_train_go_on_and_play(method, network, options, tmp_path):
    for steps in (320, 640):
        settings = method.Settings(variant="mini", steps=steps, val_puzzles=5, **options)
        run = method.train(settings, tmp_path, network=network)
        assert (run.first_step, run.step) == (steps - 320, steps)
    assert ("val/value_error" in run.history[-1]) == (method is not imitation)
    assert not evaluate(tmp_path, "mini", count=5, network=network)[str(tmp_path)]["errors"]


def test_lambda_returns_stop_at_a_win_and_at_a_cut():
    rewards, values = -torch.ones(3, 3), torch.tensor([-5.0, -4, -3, -2])[:, None].expand(4, 3)
    ends = torch.tensor([False, True, False])[:, None]
    found = pqn.lambda_returns(
        rewards,
        values,
        ends & torch.tensor([0, 1, 0]).bool(),
        ends & torch.tensor([0, 0, 1]).bool(),
        0.5,
        0.5,
    )
    assert found.T.tolist() == [[-2.5625, -2.25, -2], [-2.25, -1, -2], [-3, -4, -2]]


def test_mlp_gives_each_state_the_same_in_any_batch_and_treats_helpers_alike():
    few = Puzzle(Board.build(4, 4), {"green": (0, 0), "silver": (1, 1)}, ("silver", (3, 3)))
    puzzles, network = [few, *deal_many(3, 0, "full"), *deal_many(2, 0)], StateMLP(16, 2)
    nn.init.normal_(network.others)

    def logits(batch):
        return network(torch.from_numpy(encode(pack(batch), "state", (16, 16))).float())[0].detach()

    for puzzle, row in zip(puzzles, logits(puzzles), strict=True):
        torch.testing.assert_close(row[: len(puzzle.actions)], logits([puzzle])[0])
    three = Puzzle(Board.build(4, 4), {"red": (0, 0), "green": (1, 1), "blue": (2, 3)}, ("red", (3, 3)))
    before, after = logits(
        [three, three.replace(robots={"red": (0, 0), "green": (2, 3), "blue": (1, 1)})]
    ).view(2, 3, 4)
    torch.testing.assert_close(before[[0, 2, 1]], after)


@pytest.mark.parametrize(("suite", "longest"), [("board-easy", 11), ("board-medium", 15), ("board-long", 21)])
def test_a_boards_starts_are_spread_over_all_its_lengths(suite, longest):
    starts = load_suite(suite)
    assert len({(start.board, start.goal) for start in starts}) == 1 and split_of(starts[0].board) == "train"
    counts = np.bincount([start.metadata["length"] for start in starts])
    assert len(counts) == longest + 1 and set(counts[1:-1]) == {40} and len(set(starts)) == len(starts)
    assert all(start.play_all(start.metadata["solution"]).solved for start in starts)


def test_the_track_scores_play_and_values_of_runs_that_keep_its_rules(tmp_path):
    swept = sweep(load_suite("board-easy")[0])
    brief = {"network": "mlp:width=16", "steps": 4096, "val_puzzles": 5, "track": "one-board"}
    for method in (pqn, ppo):
        run = method.train(method.Settings(**brief), tmp_path / method.__name__, puzzles=swept)
        result = run_track("one-board", run.folder, suites=["board-easy"])
        assert verify_result(result)["board-easy-v1"]["value_error"]["value"] > 1
    with pytest.raises(RicochetError, match="not trained on sweep:board-long"):
        run_track("one-board", run.folder, suites=["board-long"])
    for settings, puzzles, cause in (
        ({"max_length": 5}, swept, "starts are chosen"),
        ({}, SWEPT, "not trained on"),
        ({}, "board-easy", "for scoring"),
    ):
        with pytest.raises(RicochetError, match=cause):
            pqn.train(pqn.Settings(**brief, **settings), tmp_path / "refused", puzzles=puzzles)

    result = run_track(
        "one-board",
        "random",
        suites=["board-easy"],
        values=lambda batch: 10 * (0.9 ** swept.lengths(batch) - 1) + 0.5,
    )
    found = verify_result(result)["board-easy-v1"]
    assert (found["value_bias"]["value"], found["value_error"]["value"]) == pytest.approx(
        (0.5, 0.5), abs=1e-4
    )
    assert found["by_distance"]["distance"] == list(range(1, 12))
    assert found["by_distance"]["value_bias"] == pytest.approx([0.5] * 11, abs=1e-4)
    assert found["constant_error"] == pytest.approx(1.57, abs=0.005)
    result = copy.deepcopy(result)
    result["suites"]["board-easy-v1"]["values"].pop()
    with pytest.raises(RicochetError, match="expected 440 values"):
        verify_result(result)
