import random

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from ricochet_env import Board, Puzzle, RicochetError, solve
from ricochet_env.language import MoveTool, score

TEXT = "RicochetRobots-Text-v0"
PUZZLE = Puzzle(Board.build(4, 4), {"red": (0, 0), "blue": (3, 3)}, ("red", (2, 3)))


def test_gymnasium_accepts_it_and_it_deals_as_the_others():
    env, plain = gym.make(TEXT, variant="mini"), gym.make("RicochetRobots-Mini-v0")
    check_env(env.unwrapped)
    text, _ = env.reset(seed=3)
    plain.reset(seed=3)
    assert env.unwrapped.puzzle == plain.unwrapped.puzzle and not env.step(text)[2]
    with pytest.raises(RicochetError, match="observation"):
        gym.make(TEXT, observation="planes")


@pytest.mark.parametrize(
    "reward, paid",
    [("step", [-1, -1, -2, -1, 0]), ("shaped", [-1, -1, -1, 0, 0]), ("sparse", [0, 0, 0, 1, 0])],
)
def test_a_game_turn_by_turn(reward, paid):
    env = gym.make(TEXT, puzzles=[PUZZLE], reward=reward)
    env.reset()
    turns = [
        "Hmm…",
        "<answer>green:N</answer>",
        "<answer>red:E, red:E, red:S</answer>",
        "red down, red up",
        "red:N",
    ]
    texts, rewards, won, _, infos = zip(*map(env.step, turns), strict=True)
    assert list(rewards) == paid and won == (False, False, False, True, True)
    assert [(info["regret"], info["distance"]) for info in infos] == [(1, 2), (1, 2), (1, 1), (0, 0), (0, 0)]
    assert "no green robot" in texts[1] and all(text in env.observation_space for text in texts)
    assert all(part in texts[2] for part in ("Played: red:E.", "red:E is illegal", "red at (0,3)"))


def test_the_regret_is_the_solvers():
    env, rng = gym.make(TEXT, variant="mini", reward="shaped"), random.Random(0)
    for seed in range(40):
        env.reset(seed=seed)
        before = env.unwrapped.puzzle
        _, reward, _, _, info = env.step(" ".join(map(str, rng.choices(before.actions, k=3))))
        assert (
            -reward
            == info["regret"]
            == info["moves"] + solve(env.unwrapped.puzzle).length - solve(before).length
        )


def test_the_tool_pays_for_progress_and_in_the_end_as_score_does():
    tool = MoveTool()
    assert "red at (0,0)" in tool.reset(puzzle=PUZZLE.to_dict(), prompt="") and tool.get_reward() == 0
    assert "red at (0,3)" in tool.move(["red:E"]) and tool.get_reward() == 1 / 2
    assert "solved" in tool.move(
        **dict.fromkeys(tool.schema["function"]["parameters"]["required"], "blue:W blue:E red:S")
    )
    assert tool.get_reward() == score(PUZZLE, "red:E blue:W blue:E red:S", bare=True).reward == 1 / 2
