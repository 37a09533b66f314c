import copy
import json
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from env_helpers import CLASSIC, GOAL, MINI, assert_same, odd_puzzles, rollout
from gymnasium.utils.env_checker import check_env

from ricochet_env import RicochetError, deal, deal_many, save, solve
from ricochet_env.envs.registration import ENV_IDS
from ricochet_env.observations import OBSERVATIONS, encode
from ricochet_env.render import to_pixels, to_text
from ricochet_env.rules import pack, variant_boards


@pytest.mark.parametrize("observation", OBSERVATIONS)
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_both_env_checkers_pass(env_id, observation):
    from stable_baselines3.common.env_checker import check_env as check_sb3_env

    env = gym.make(f"ricochet_env:{env_id}", observation=observation)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped, skip_render_check=observation != "planes")
        # SB3 takes any 3-D array for a photograph, and advises accordingly.
        warnings.filterwarnings("ignore", ".*image")
        check_sb3_env(env.unwrapped if env_id == GOAL else env)  # It seeks compute_reward on the outside.


def assert_follows_the_rules(env, puzzle, info, rng, steps):
    for _ in range(steps):
        legal = puzzle.legal_moves()
        mask = [move in legal for move in puzzle.actions] + [False] * (
            env.action_space.n - len(puzzle.actions)
        )
        assert info["action_mask"].tolist() == env.unwrapped.action_masks().tolist() == mask
        assert info["is_success"] is puzzle.solved
        action = rng.integers(env.action_space.n)
        puzzle = puzzle.play(action) if mask[action] else puzzle
        observation, reward, terminated, _, info = env.step(action)
        assert (env.unwrapped.puzzle, reward, terminated) == (puzzle, -1, puzzle.solved)
        if terminated:
            break
    assert_same(observation, encode(pack([puzzle]), size=observation.shape[1:])[0])


@pytest.mark.parametrize("barriers", ["deflect", "stop"])
@pytest.mark.parametrize("env_id", [name for name in ENV_IDS if name != GOAL])
def test_dealt_episodes_are_deal_many_played_by_the_rules(env_id, barriers):
    env, rng = gym.make(env_id, labels="none", barriers=barriers), np.random.default_rng(0)
    dealt = deal_many(8, 5, ENV_IDS[env_id]["variant"], split="train", barriers=barriers)
    for number, puzzle in enumerate(dealt):
        info = env.reset(seed=None if number else 5)[1]
        assert_follows_the_rules(env, puzzle, info, rng, 40)


def test_own_and_given_puzzles_are_played_by_the_rules():
    puzzles, rng = odd_puzzles(300, 1) + odd_puzzles(10, 2, longest_side=32), np.random.default_rng(0)
    env = gym.make(CLASSIC, puzzles=puzzles, labels="none")
    for seed, given in enumerate(puzzles):
        info = env.reset(seed=seed)[1]
        assert env.unwrapped.puzzle in puzzles
        assert_follows_the_rules(env, env.unwrapped.puzzle, info, rng, 15)
        assert_follows_the_rules(env, given, env.reset(options={"puzzle": given})[1], rng, 5)


@pytest.mark.parametrize(("reward", "last", "others"), [("step", -1, -1), ("sparse", 1, 0)])
def test_an_optimal_episode(reward, last, others):
    env = gym.make(CLASSIC, reward=reward, labels="step", min_length=3)
    info = env.reset(seed=0)[1]
    moves = solve(env.unwrapped.puzzle).moves
    assert info["optimal_length"] == info["distance"] == len(moves)
    for played, move in enumerate(moves, 1):
        _, paid, terminated, truncated, info = env.step(move.code)
        won = played == len(moves)
        assert (paid, terminated, truncated, info["is_success"]) == (last if won else others, won, False, won)
        assert (info["optimal_length"], info["distance"]) == (len(moves), len(moves) - played)


def test_illegal_actions_cost_steps_until_the_episode_truncates():
    env = gym.make(CLASSIC)
    env.reset(seed=0)
    action = env.unwrapped.action_masks().argmax()
    env.step(action)
    stuck = env.unwrapped.puzzle
    assert [env.step(action)[1:4] for _ in range(39)] == [(-1, False, False)] * 38 + [(-1, False, True)]
    assert env.unwrapped.puzzle == stuck


def test_without_labels_the_solver_never_runs(monkeypatch):
    monkeypatch.setattr("ricochet_env.solver.searcher.Searcher.join_in", lambda *_: pytest.fail("it ran"))
    for item in rollout(gym.make(CLASSIC, labels="none", observation="features"), 0, 90):
        assert item[-1].keys() == {"action_mask", "is_success"}


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_a_split_deals_its_own_boards(split):
    env, boards = gym.make(CLASSIC, split=split, labels="none"), set(variant_boards("classic", split))
    for seed in range(30):
        env.reset(seed=seed)
        assert env.unwrapped.puzzle.board in boards


def test_unseeded_environments_differ():
    first, second = (gym.make(CLASSIC, labels="none").reset()[0] for _ in range(2))
    assert not np.array_equal(first, second)


def test_a_seed_gives_the_same_episodes_in_another_process():
    keywords = {"reward": "shaped", "min_length": 2, "max_length": 5}
    script = (
        "import sys, pickle, gymnasium, env_helpers; sys.stdout.buffer.write(pickle.dumps("
        f"env_helpers.rollout(gymnasium.make('ricochet_env:{CLASSIC}', **{keywords}), 7, 100)))"
    )
    root = Path(__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=root, capture_output=True, check=True, timeout=600
    )
    assert_same(pickle.loads(done.stdout), rollout(gym.make(CLASSIC, **keywords), 7, 100))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [
        (MINI, {"render_mode": "rgb_array", "reward": "shaped", "labels": "step", "max_length": 4}),
        (MINI, {"render_mode": "human", "puzzles": deal_many(5, 0, "mini"), "observation": "state"}),
        (GOAL, {"render_mode": "ansi", "observation": "features"}),
    ],
)
def test_a_copy_made_after_rendering_goes_on_alike_and_apart(clone, env_id, keywords):
    env = gym.make(env_id, **keywords)
    rollout(env, 0, 5)
    for options in (None, {"puzzle": deal(9, "mini", split="test")}):
        env.reset(options=options)
        env.step(0)
        env.render()
        twin = clone(env)
        assert_same(rollout(twin, None, 50), rollout(env, None, 50))


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_save_and_restore(observation):
    env = gym.make("RicochetRobots-Full-v0", observation=observation, labels="none")
    for seed in range(3):
        seen, *_, info = rollout(env, seed, 20)[-1]
        saved = env.unwrapped.puzzle
        assert any(saved.axes)
        onward = rollout(env, None, 5)
        for form in (saved, saved.to_dict(), json.dumps(saved.to_dict())):
            assert_same(env.reset(options={"puzzle": form}), (seen, info))
            assert_same(rollout(env, None, 5), onward)


def test_puzzles_from_a_file_a_suite_or_dicts(tmp_path):
    from ricochet_env.datasets import load_suite

    puzzles = deal_many(3, 0, "mini")
    save(puzzles, tmp_path / "mine.jsonl")
    sources = [
        tmp_path / "mine.jsonl",
        str(tmp_path / "mine.jsonl"),
        [puzzle.to_dict() for puzzle in puzzles],
    ]
    for source, expected in [*((source, puzzles) for source in sources), ("Mini", load_suite("mini"))]:
        env, seen = gym.make(CLASSIC, puzzles=source, split="test" if source == "Mini" else None), set()
        assert (env.action_space.n, env.observation_space.shape[1:]) == (8, (8, 8))
        for seed in range(20):
            assert env.reset(seed=seed)[1]["optimal_length"] == solve(env.unwrapped.puzzle).length
            seen.add(env.unwrapped.puzzle)
        assert len(seen) >= 3 and seen <= set(expected)


def test_rule_keywords_override_own_puzzles():
    puzzle = deal(0, "full", barriers="stop")
    for keywords, rules in [
        ({}, ("stop", True)),
        ({"barriers": "deflect", "must_turn": False}, ("deflect", False)),
    ]:
        env = gym.make(CLASSIC, puzzles=[puzzle], labels="none", **keywords)
        env.reset()
        assert env.unwrapped.puzzle.rules == rules


def test_rendering(capsys):
    text, pixels, human = (gym.make(MINI, render_mode=mode) for mode in ("ansi", "rgb_array", "human"))
    for env in (text, pixels, human):
        env.reset(seed=0)
    puzzle = text.unwrapped.puzzle
    assert text.render() == to_text(puzzle)
    assert_same(pixels.render(), to_pixels(puzzle))
    move = puzzle.legal_moves()[0]
    human.step(move.code)
    assert capsys.readouterr().out == f"{to_text(puzzle)}\n{to_text(puzzle.play(move))}\n"


@pytest.mark.filterwarnings("ignore:.*render_mode")
@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("observation", "pixels"),
        ("observation", None),
        ("reward", 1),
        ("gamma", 1.5),
        ("gamma", float("nan")),
        ("gamma", "0.9"),
        ("shaping_cap", 0),
        ("labels", True),
        ("min_length", -1),
        ("max_length", 2.5),
        ("split", "dev"),
        ("barriers", "bounce"),
        ("must_turn", "yes"),
        ("render_mode", "window"),
        ("puzzles", []),
        ("puzzles", 3),
        ("puzzles", [{"board": {}}]),
        ("puzzles", "no-such-file.json"),
        ("rewards", "step"),
    ],
)
def test_a_bad_keyword_is_named(make, name, value):
    with pytest.raises(RicochetError, match=f"^{name}"):
        make(CLASSIC, **{name: value})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda env: env.step(8), "action: .* 0 to 7, got 8"),
        (lambda env: env.step(-1), "action"),
        (lambda env: env.step(1.0), "action"),
        (lambda env: env.step(2**70), "action"),
        (lambda env: env.reset(seed=-1), "seed"),
        (lambda env: env.reset(options={"puzle": None}), "options.*puzle"),
        (lambda env: env.reset(options={"puzzle": "{"}), "options.puzzle"),
        (lambda env: env.reset(options={"puzzle": deal(0)}), "options.puzzle: 4 robots on a 16×16"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(call, message):
    env = gym.make(MINI)
    rollout(env, 0, 3)
    twin = copy.deepcopy(env.unwrapped)
    with pytest.raises(RicochetError, match=message):
        call(env)
    assert_same(rollout(env.unwrapped, None, 20), rollout(twin, None, 20))


def test_there_is_no_state_before_the_first_reset():
    env = gym.make(MINI).unwrapped
    for call in (lambda: env.step(0), lambda: env.puzzle):
        with pytest.raises(gym.error.ResetNeeded):
            call()
