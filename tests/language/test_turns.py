import random

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from ricochet_agents import LanguageAgent, evaluate
from ricochet_env import Board, Puzzle, RicochetError, solve
from ricochet_env.language import MoveTool, prompt_row, score, trl_reward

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
        "red down",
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


def test_every_interface_pays_a_plan_alike():
    rng, paid = random.Random(0), []
    env, tool = gym.make(TEXT, puzzles=[PUZZLE], reward="sparse"), MoveTool()
    pieces = [
        "red:E red:S",
        "red:E red:S",
        "red:N",
        "red:S",
        "blue:W",
        "blue:W blue:E " * 10,
        "green:N",
        "or",
    ]
    for _ in range(150):
        reply = f"<answer>{' '.join(rng.choices(pieces, k=rng.randint(1, 4)))}</answer>"
        result = score(PUZZLE, reply)
        env.reset()
        assert env.step(reply)[1:3] == (result.solved, result.solved), reply
        assert trl_reward([reply], [prompt_row(PUZZLE, 2)["puzzle"]]) == [result.reward]
        agent = LanguageAgent(lambda _, reply=reply: reply)
        assert evaluate({"a": agent}, [PUZZLE]).episodes["a"][0].solved == result.solved
        tool.reset(PUZZLE)
        assert ("solved" in tool.move(reply)) == result.solved
        if result.solved or tool.get_reward() > 1 / 2:  # Less is pay for progress.
            assert tool.get_reward() == result.reward
        paid.append(result.reward)
    assert {0, 1, 2 / 3, 2 / 22} <= set(paid)


def test_a_turn_that_passes_the_goal_is_not_played():
    tool = MoveTool()
    tool.reset(PUZZLE)
    assert "red at (0,0)" in tool.move("red:E, red:S, red:N") and tool.get_reward() == 0


def test_the_turns_of_a_game_share_the_moves_allowed():
    env = gym.make(TEXT, puzzles=[PUZZLE], max_moves=4)
    env.reset()
    assert env.step("blue:W blue:E blue:W")[2:4] == (False, False)
    assert "more than 4 moves" in env.step("blue:E red:E red:S")[0]
    assert env.step("blue:E")[2:4] == (False, True)


def test_the_tool_deals_where_it_gets_no_puzzle():
    tool = MoveTool(variant="mini")
    tasks = [tool.reset(prompt="", seed=seed) for seed in (0, 0, 1)]
    assert tasks[0] == tasks[1] != tasks[2] and "8 rows" in tasks[0]


def test_an_async_batch_gives_the_texts_of_a_sync_one():
    played = []
    for mode in ("sync", "async"):
        envs = gym.make_vec(TEXT, 2, vectorization_mode=mode, variant="mini")
        played.append([envs.reset(seed=0)[0], envs.step(("red:N", "Hmm…"))[0]])
        envs.close()
    assert played[0] == played[1]
