from collections import UserList
from dataclasses import replace

import gymnasium as gym
import pytest

from ricochet_env import Board, Puzzle, RicochetError, deal, make_sb3_env
from ricochet_env.puzzles import open_puzzles
from ricochet_env.puzzles.adapters import FunctionSource

ID = "RicochetRobots-v0"
IDS = [name for name in gym.registry if name.startswith("RicochetRobots")]


@pytest.mark.parametrize("limit", [None, 7])
def test_making_an_environment_changes_no_registered_spec(limit):
    before = [gym.spec(name).max_episode_steps for name in IDS]
    mazes, mini = gym.make(ID, limit, puzzles="maze-val"), gym.make("RicochetRobots-Mini-v0", limit)
    rounds = gym.make(ID, limit, rounds=True)
    assert [gym.spec(name).max_episode_steps for name in IDS] == before
    limits = [env.spec.max_episode_steps for env in (mazes, mini, rounds)]
    assert limits == ([limit] * 3 if limit else [160, 40, 680])


def test_each_maker_finds_the_default_limit_and_keeps_a_specs_own():
    assert gym.make("RicochetRobots-Text-v0", puzzles="maze-val").spec.max_episode_steps == 160
    assert make_sb3_env(puzzles="maze-val").spec.max_episode_steps == 160
    for make in gym.make, gym.make_vec:
        assert make(make(ID, puzzles="maze-val").spec).spec.max_episode_steps == 160
        assert make(replace(gym.spec(ID), max_episode_steps=9)).spec.max_episode_steps == 9


def test_a_slice_of_a_list_is_a_list():
    puzzles = open_puzzles("long-val").take(6)
    for part in slice(2), slice(None, None, -2), slice(4, 99), slice(0):
        assert list(puzzles[part]) == list(puzzles)[part]
    assert puzzles[1:3].entries == puzzles.entries[1:3]
    assert gym.make(ID, puzzles=puzzles[1:3]).unwrapped.levels == list(puzzles)[1:3]


def configured(value):
    """As OmegaConf holds it, whose lists are sequences and no `list`s."""
    if isinstance(value, dict):
        return {key: configured(item) for key, item in value.items()}
    return UserList(map(configured, value)) if isinstance(value, list | tuple) else value


def test_any_sequence_does_for_a_list():
    dealt = deal(0, "full")
    assert Puzzle.from_dict(configured(dealt.to_dict())) == dealt
    walls, robots, goal = [(0, 1, "E")], {"red": (0, 0)}, ("red", (0, 1))
    puzzle = Puzzle(Board.build(3, 4, configured(walls)), configured(robots), configured(goal))
    assert puzzle == Puzzle(Board.build(3, 4, walls), robots, goal)
    assert FunctionSource(lambda random: puzzle, size=configured([3, 5])).cols == 5
    envs = gym.make_vec(ID, 2, puzzles=configured([puzzle.to_dict(), dealt]), levels="all")
    infos = envs.reset(seed=configured([1, 2]), options={"level": configured([1, 0])})[1]
    assert list(infos["level"]) == [1, 0]
    assert make_sb3_env(n_envs=2).seed(configured([3, 4])) == [3, 4]
    with pytest.raises(RicochetError, match="expected"):
        Puzzle(puzzle.board, {"red": b"\0\0"}, goal)
