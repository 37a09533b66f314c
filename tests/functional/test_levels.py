"""Levels and exact values in array code, against the native environment."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import pytest
import torch
from scipy import stats

from ricochet_env import Board, Puzzle, PuzzleGenerator, RicochetError, solve, sweep
from ricochet_env.functional import jax_env, torch_env
from ricochet_env.observations import encode
from ricochet_env.puzzles.splits import split_of
from ricochet_env.rules import pack

MIXED = "generate:size=4..6x5..6,robots=1..3,walls=random,density=0.1..0.45,vortex=0.3"


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def puzzles_of(env, levels):
    levels = jax.device_get(levels)
    return [env.to_puzzle(type(levels)(*parts)) for parts in zip(*levels, strict=True)]


def traits(puzzle):
    board, cells = puzzle.board, puzzle.robots
    return {
        "size": (board.rows, board.cols),
        "robots": len(cells),
        "walls": len(board.walls) // 2,
        "finisher": puzzle.goal.robot,
        "goal's walls": board.grid[board.index(puzzle.goal.cell)],
        "goal's row": puzzle.goal.cell[0],
        "red's column": cells["red"][1],
        "last one's row": list(cells.values())[-1][0],
        "a cell": board.grid[board.cols + 1],
        "length": min(solve(puzzle).length or 0, 8),
        "split": split_of(board),
    }


@pytest.mark.parametrize("settings", ["", ",goal=anywhere,check=false,split=test"])
def test_sampled_levels_are_distributed_as_the_generators(settings):
    env = jax_env(MIXED + settings, levels=3000, labels="none")
    sample = jax.jit(jax.vmap(env.sample_level))  # In parts, since a GPU solves a whole batch at once.
    ours = [traits(each) for part in keys(3000).reshape(12, -1) for each in puzzles_of(env, sample(part))]
    theirs = list(map(traits, env.levels))
    for name in theirs[0]:
        counts = [Counter(each[name] for each in side) for side in (ours, theirs)]
        table = [[side[value] for value in counts[0] + counts[1]] for side in counts]
        assert stats.chi2_contingency(table).pvalue > 0.001, name


@pytest.mark.parametrize("text", ["size=32,robots=5,split=val", "size=9x20,robots=4,split=train"])
def test_large_levels_and_their_mutants_stay_in_the_split(text):
    env = jax_env(f"generate:walls=random,check=false,{text}", levels=1, labels="none")
    levels = jax.vmap(env.sample_level)(keys(30))
    mutants = jax.vmap(env.mutate_level)(keys(30, 1), levels)
    changed = Counter()
    for old, new in zip(puzzles_of(env, levels), puzzles_of(env, mutants), strict=True):
        assert split_of(old.board) == split_of(new.board) == text.rpartition("=")[2] and not new.solved
        (part,) = (name for name in ("board", "robots", "goal") if getattr(old, name) != getattr(new, name))
        changed[part] += 1
    assert len(changed) >= 2 and (levels.optimal_length == -2).all()


def play(env, starts, actions):
    """(levels, steps + 1) of each observation, reward, distance and Q*."""

    def episode(start, actions):
        def step(state, action):
            state, seen, reward, *_, info = env.step(state, action)
            return state, (seen, reward, info["distance"], env.q_values(state))

        state, seen = env.reset_to(start)
        first = seen, 0, env.info(state)["optimal_length"], env.q_values(state)
        return first, jax.lax.scan(step, state, actions)[1]

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        first, rest = jax.jit(jax.vmap(episode))(starts, actions)
    return [np.concatenate([np.asarray(a)[:, None], b], axis=1) for a, b in zip(first, rest, strict=True)]


def play_natively(source, puzzles, actions, **keywords):
    env, episodes = gym.make("RicochetRobots-v0", puzzles=source, **keywords), []
    for puzzle, row in zip(puzzles, actions, strict=True):
        seen, info = env.reset(options={"puzzle": puzzle})
        steps = [(seen, 0, info["optimal_length"], env.unwrapped.q_values(seen))]
        for action in row:
            seen, reward, *_, info = env.step(action)
            steps.append((seen, reward, info["distance"], env.unwrapped.q_values(seen)))
        episodes.append(list(zip(*steps, strict=True)))
    return [np.array(column) for column in zip(*episodes, strict=True)]


def assert_equal(ours, theirs):
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, expected, atol=2e-5)


@pytest.mark.parametrize(
    "source, keywords",
    [
        (MIXED + ",check=false", {"observation": "state", "reward": "shaped", "gamma": 0.9}),
        (MIXED + ",check=false,barriers=stop", {"reward": "shaped", "shaping_cap": 3}),
        ("generate:size=16,robots=2,walls=random,density=0.3,check=false", {"reward": "sparse"}),
    ],
)
def test_levels_play_and_are_valued_as_natively(source, keywords):
    count, keywords = 8 if "16" in source else 60, keywords | {"labels": "step"}
    env = jax_env(source, levels=count, **keywords)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        levels = jax.vmap(lambda key: env.mutate_level(key, env.sample_level(key), 3))(keys(count))
    actions = np.random.default_rng(0).integers(env.action_space.n, size=(count, 10), dtype=np.int32)
    for starts, puzzles in (levels, puzzles_of(env, levels)), (np.arange(count), env.levels):
        expected = play_natively(source, puzzles, actions, **keywords)
        assert expected[2].min() == -1 and expected[2].max() > 4
        assert_equal(play(env, starts, actions), expected)


def test_three_robots_on_eight_by_eight_and_an_edited_level():
    env = jax_env("generate:size=8,robots=3,walls=random", levels=1, labels="step", min_length=4)
    level = env.sample_level(jax.random.key(0))
    assert level.optimal_length == solve(env.to_puzzle(level)).length >= 4
    edited = env.solve_level(level._replace(cells=level.cells[::-1]))
    assert edited.optimal_length == solve(env.to_puzzle(edited)).length != level.optimal_length


def test_auto_reset_plays_a_level_again():
    env = jax_env(MIXED, levels=1, max_episode_steps=2)
    auto = env.auto_reset()
    state, first = auto.reset_to(env.sample_level(jax.random.key(3)))
    action = state.action_mask.argmax()
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        state, moved, *_ = jax.jit(auto.step)(state, action)
        _, again, _, _, truncated, info = jax.jit(auto.step)(state, action)
    assert truncated and (again == first).all() and (moved != first).any()
    assert (info["final_obs"] == moved).all() and info["final_state"].steps == 2


@pytest.mark.parametrize(
    "robots, vortex, observation",
    [(1, 0, "state"), (2, 1, "planes"), (3, 0, "planes"), (4, 0, "state"), (4, 1, "state")],
)
def test_a_sweep_is_looked_up_on_the_device(robots, vortex, observation):
    swept = sweep(PuzzleGenerator((5, 7), robots, "random", density=0.3, vortex=vortex).sample(1, seed=2)[0])
    keywords = {"labels": "step", "reward": "shaped", "gamma": 0.9, "observation": observation}
    env = jax_env(swept, levels=40, **keywords)
    actions = np.random.default_rng(0).integers(4 * robots, size=(40, 6), dtype=np.int32)
    expected = play_natively(swept, env.levels, actions, **keywords)
    assert_equal(play(env, np.arange(40), actions), expected)
    assert_equal([env.q_values(expected[0])], expected[3:])

    envs = torch_env(swept, 40, autoreset_mode="Disabled", levels=40, **keywords)
    envs.reset(options={"level": np.arange(40)})
    for step, column in enumerate(actions.T, 1):
        seen, reward, *_, info = envs.step(column)
        assert_equal((seen, reward, info["distance"], envs.q_values()), [each[:, step] for each in expected])
    assert_equal([envs.q_values(torch.from_numpy(expected[0]))], expected[3:])


@pytest.mark.parametrize("observation", ["state", "planes"])
def test_q_values_of_stored_observations_are_right_or_refused(observation):
    board = Board.build(12, 12, [(11, 0, "NE"), (9, 9, "NW")])  # One cell is closed.
    start = Puzzle(board, {"red": (11, 11), "green": (11, 5)}, ("red", (9, 9)))
    keywords = {"puzzles": sweep(start), "observation": observation, "levels": 4}
    others = [
        start.replace(goal=("red", (0, 0))),
        start.replace(goal=("green", (9, 9))),
        start.replace(robots={"red": (11, 11), "green": (11, 0)}),
        start.replace(robots={"red": (11, 11), "blue": (11, 5)}),
        start.replace(board=Board.build(12, 12)),
    ]
    seen = encode(pack([start, *others]), observation).astype(np.int8)
    right = gym.make("RicochetRobots-v0", **keywords).unwrapped.q_values(seen[:1])
    stored = np.concatenate([seen, seen[:1] / 15, seen[:1] * 0, seen[:1] * np.nan]).astype(np.float32)
    env, envs = jax_env(**keywords), torch_env(**keywords)
    for q_values in env.q_values, envs.q_values:
        np.testing.assert_allclose(q_values(seen[:1]), right, atol=1e-5)
        for wrong in stored[1:]:
            with pytest.raises(RicochetError, match="no position of this sweep"):
                q_values(wrong)
    compiled = torch.compile(envs.q_values, backend="eager", fullgraph=True)
    for found in jax.jit(env.q_values)(stored), compiled(torch.from_numpy(stored)):
        np.testing.assert_allclose(found[:1], right, atol=1e-5)
        assert np.isnan(np.asarray(found[1:])).all()


def test_starts_are_drawn_evenly_from_all_of_a_sweep():
    swept = sweep(PuzzleGenerator(8, 4, vortex=0).sample(1)[0])
    auto, count = jax_env(swept, min_length=2, max_episode_steps=1).auto_reset(), 20_000
    first = jax.vmap(auto.reset)(keys(count))[0]
    later = jax.jit(jax.vmap(auto.step))(first, np.zeros(count, np.int32))[0]
    envs = torch_env(swept, count, min_length=2)
    envs.reset(seed=0)
    shares = np.array([*swept.counts[2:7], sum(swept.counts[7:])]) / sum(swept.counts[2:])
    for state in first.episode, later.episode, envs.state:
        assert len(np.unique(state.cells, axis=0)) > 0.95 * count
        found = np.bincount(np.minimum(np.asarray(state.optimal_length), 7))
        assert not found[:2].any() and stats.chisquare(found[2:], count * shares).pvalue > 0.001


@pytest.mark.parametrize(
    "source, message",
    [
        ("generate:size=6,robots=2", "walls=random"),
        ("generate:size=6,robots=2,walls=random,barrier_count=1", "no barriers"),
        ("generate:size=8,robots=4,walls=random", "check=false"),
    ],
)
def test_what_cannot_be_sampled_is_refused(source, message):
    with pytest.raises(RicochetError, match=message):
        jax_env(source, levels=2).sample_level(jax.random.key(0))


def test_the_level_replay_example_learns():
    script = Path(__file__).parents[2] / "examples" / "level_replay.py"
    printed = subprocess.check_output([sys.executable, script, "--updates", "12"])
    assert json.loads(printed)["any length"]["optimal"] > 0.1  # Random moves get about 0.02.
