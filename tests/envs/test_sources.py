import copy
import json
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from env_helpers import CLASSIC, MINI, assert_same, odd_puzzles, rollout
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

from ricochet_env import (
    PuzzleGenerator,
    RicochetError,
    deal,
    deal_many,
    load,
    make_sb3_env,
    save,
    solve,
    sweep,
)
from ricochet_env.cli import main
from ricochet_env.datasets import iter_labelled, label, load_suite, take_puzzles
from ricochet_env.generation import Drawn, FunctionSource, Source
from ricochet_env.observations import encode
from ricochet_env.rules import pack, variant_boards

MIXED = PuzzleGenerator((range(4, 8), range(4, 7)), range(1, 4), "random", "anywhere", barrier_count=range(3))
ODD = odd_puzzles(20, 3, longest_side=4, most_robots=3)


def some_odd_puzzle(rng):
    return ODD[rng.integers(len(ODD))]


class Minis(Source):
    rows = cols = 8
    robots = 2

    def propose(self, tickets):
        return Drawn.of([deal(ticket, "mini") for ticket in tickets.tolist()])


SOURCES = {
    "generator": MIXED,
    "unchecked": MIXED.replace(check=False),
    "function": some_odd_puzzle,
    "class": Minis(),
}


@pytest.mark.parametrize("keywords", [{}, {"min_length": 2, "max_length": 3}])
@pytest.mark.parametrize("name", SOURCES)
def test_an_environment_plays_the_sample_of_its_seed_by_the_rules(name, keywords):
    env, rng = gym.make(CLASSIC, puzzles=SOURCES[name], **keywords), np.random.default_rng(0)
    for number, puzzle in enumerate(take_puzzles(SOURCES[name], 12, seed=4, **keywords)):
        observation, info = env.reset(seed=None if number else 4)
        length = solve(puzzle).length
        assert info["optimal_length"] == (-1 if length is None else length)
        assert not keywords or length in (2, 3)
        for _ in range(6):
            assert env.unwrapped.puzzle == puzzle and info["is_success"] == puzzle.solved
            assert [puzzle.actions[a] for a in np.flatnonzero(info["action_mask"])] == puzzle.legal_moves()
            assert_same(observation, encode(pack([puzzle]), size=observation.shape[1:])[0])
            action = rng.integers(env.action_space.n)
            puzzle = puzzle.play(action) if info["action_mask"][action] else puzzle
            observation, _, terminated, _, info = env.step(action)
            if terminated:
                break


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    "keywords",
    [
        {"puzzles": MIXED, "observation": "state", "reward": "shaped", "labels": "step"},
        {"puzzles": MIXED, "must_turn": True, "levels": 5},
        {"puzzles": SOURCES["unchecked"], "observation": "features", "barriers": "stop"},
        {"puzzles": some_odd_puzzle, "max_length": 2},
        {"puzzles": f"sweep:{json.dumps(deal(0, 'mini').to_dict())}", "reward": "shaped"},
    ],
)
def test_a_batch_equals_single_environments(keywords, mode):
    mode = gym.vector.AutoresetMode(mode)
    ours = gym.make_vec(CLASSIC, 3, autoreset_mode=mode, max_episode_steps=3, **keywords)
    theirs = gym.make_vec(CLASSIC, 3, "sync", {"autoreset_mode": mode}, max_episode_steps=3, **keywords)
    assert_same(ours.reset(seed=range(1, 1 + ours.num_envs)), theirs.reset(seed=1))
    for step, actions in enumerate(np.random.default_rng(0).integers(8, size=(14, 3))):
        ours = pickle.loads(pickle.dumps(ours)) if step == 5 and not callable(keywords["puzzles"]) else ours
        assert_same(ours.step(actions), theirs.step(actions))
        assert ours.get_attr("puzzle") == theirs.get_attr("puzzle")
    for name in set(keywords) & {"must_turn", "barriers"}:
        assert {getattr(puzzle.rules, name) for puzzle in ours.puzzles} == {keywords[name]}


def test_the_checker_and_sb3_take_a_generator():
    check_env(gym.make(CLASSIC, puzzles=MIXED, levels=9).unwrapped, skip_render_check=True)
    venv = make_sb3_env(n_envs=2, seed=0, puzzles=MIXED, max_episode_steps=1)
    first = venv.reset()
    assert first.shape == (2, 21, 7, 6) and venv.action_space.n == 12
    ended = venv.step(np.zeros(2, int))[3][0]["terminal_observation"]
    assert_same(ended[:4], first[0, :4])
    assert venv.puzzles[0] == MIXED.sample(2, seed=0)[1]


def test_a_function_is_held_to_its_spaces():
    def seldom_large(rng):
        return deal(0) if rng.random() < 0.001 else deal(0, "mini")

    with pytest.raises(RicochetError, match="FunctionSource"):
        gym.make_vec(CLASSIC, 5000, puzzles=seldom_large).reset(seed=0)
    assert gym.make(CLASSIC, puzzles=FunctionSource(seldom_large, 16, 4)).reset()[0].shape == (21, 16, 16)
    assert all(solve(p).length is not None for p in FunctionSource(some_odd_puzzle, check=True).sample(30))
    with pytest.raises(RicochetError, match="must return a Puzzle"):
        gym.make(CLASSIC, puzzles=lambda rng: None)


@pytest.mark.parametrize("puzzles", [None, MIXED, deal_many(9, 0, "mini")])
def test_levels_are_fixed_numbered_and_weighted(puzzles):
    envs = gym.make_vec(MINI, 600, puzzles=puzzles, levels=4, labels="none")
    levels, info = envs.levels, envs.reset(seed=0)[1]
    assert levels == (deal_many(4, 0, "mini", split="train") if puzzles is None else take_puzzles(puzzles, 4))
    assert envs.puzzles == [levels[level] for level in info["level"]] and set(info["level"]) == {0, 1, 2, 3}
    envs.set_level_weights([3, 0, 1e-30, 1])
    drawn = Counter(envs.reset()[1]["level"].tolist())
    assert drawn.keys() == {0, 3} and 410 < drawn[0] < 490
    assert set(envs.reset(options={"level": 1})[1]["level"]) == {1} and set(envs.puzzles) == {levels[1]}
    assert set(envs.reset(options={"puzzle": levels[0]})[1]["level"]) == {-1}
    for weights in ([1, 1], [0] * 4, [1, 1, 1, -1], [1, 1, 1, np.nan], "even"):
        with pytest.raises(RicochetError, match=r"^weights"):
            envs.set_level_weights(weights)
    envs.set_level_weights(None)
    assert set(envs.reset()[1]["level"]) == {0, 1, 2, 3}


def test_levels_follow_their_seed_and_range():
    env = gym.make(MINI, levels=6, level_seed=3, min_length=5).unwrapped
    endless = gym.make(MINI, min_length=5).unwrapped
    assert env.levels == [endless.reset(seed=None if n else 3) and endless.puzzle for n in range(6)]
    for keywords in ({"levels": "all"}, {"levels": 0}, {"levels": 3, "puzzles": ODD[:2]}):
        with pytest.raises(RicochetError, match=r"^levels"):
            gym.make(MINI, **keywords)
    for call in (lambda: endless.set_level_weights([1]), lambda: endless.reset(options={"level": 0})):
        with pytest.raises(RicochetError, match="levels=N"):
            call()


@pytest.mark.parametrize("before", [{}, {"puzzles": Minis()}, {"levels": 3}])
@pytest.mark.parametrize("after", [ODD[:1] + deal_many(2, 9, "mini"), MIXED.replace(robots=2)])
def test_new_puzzles_wait_for_the_next_episode(before, after):
    after = [p for p in after if len(p.robots) < 3] if isinstance(after, list) else after
    envs = gym.make_vec(MINI, 4, reward="shaped", observation="state", **before)
    envs.reset(seed=0)
    twin = copy.deepcopy(envs)
    envs.call("set_puzzles", after)
    with pytest.raises(RicochetError, match=r"^puzzles: .* do not fit"):
        envs.set_puzzles([deal(0)])
    envs = copy.deepcopy(envs)
    assert_same(envs.step([1, 2, 5, 6]), twin.step([1, 2, 5, 6]))
    assert envs.puzzles == twin.puzzles
    envs.reset(seed=0)
    assert all(p in after if isinstance(after, list) else p.board.rows < 8 for p in envs.puzzles)


def test_folders_lists_of_paths_and_specs(tmp_path):
    puzzles = deal_many(11, 0, "mini")
    (folder := tmp_path / "levels").mkdir()
    paths = [folder / f"{number}.json" for number in range(11)]
    for puzzle, path in zip(puzzles, paths, strict=True):
        save([puzzle], path)
    (folder / "README.md").write_text("My levels")
    label(tmp_path / "labels", puzzles=folder)
    lists = [
        folder,
        str(folder),
        paths,
        [str(path) for path in paths],
        tmp_path / "labels",
        puzzles,
        iter(puzzles),
    ]
    for source in [*lists, MIXED, sweep(puzzles[0]), puzzles[0]]:
        env = gym.make(MINI, puzzles=source)
        assert env.unwrapped.levels == puzzles or not any(source is each for each in lists)
        assert_same(rollout(gym.make(EnvSpec.from_json(env.spec.to_json())), 0, 9), rollout(env, 0, 9))
    assert json.loads(gym.make_vec(MINI, 2, puzzles=puzzles[:1]).spec.to_json())["kwargs"]["puzzles"] == [
        puzzles[0].to_dict()
    ]
    with pytest.raises(RicochetError, match="no JSON form"):
        gym.make(MINI, puzzles=lambda rng: puzzles[0]).spec.to_json()
    with pytest.raises(RicochetError, match="holds no puzzle file"):
        gym.make(MINI, puzzles=tmp_path)


def test_deal_and_label_take_every_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_tasks.py").write_text(
        "from ricochet_env import deal\ndef mini(rng): return deal(int(rng.integers(999)), 'mini')"
    )
    save([deal(0, "mini")], "p.json")
    for number, source in enumerate([str(MIXED), "my_tasks.py:mini", "sweep:p.json"]):
        flags = ["--puzzles", source, "--count", "7", "--seed", "2", "--min-length", "3"]
        expected = take_puzzles(source, 7, seed=2, min_length=3)
        assert main(["deal", *flags, "--out", "dealt.jsonl"]) == 0 and load("dealt.jsonl") == expected
        assert main(["label", *flags, "--out", f"labels{number}", "--shard-size", "3"]) == 0
        assert list(iter_labelled(f"labels{number}")) == expected
        assert min(puzzle.metadata["length"] for puzzle in iter_labelled(f"labels{number}")) >= 3
    assert main(["label", "--puzzles", str(MIXED), *flags[2:], "--out", "labels2", "--shard-size", "3"]) == 2
    assert main(["label", "--puzzles", str(MIXED), "--out", "endless"]) == 2
    assert main(["deal", "--puzzles", "sweep:p.json", "--out", "p.json"]) == 2
    assert main(["deal", "--puzzles", "dealt.jsonl", "-n", "7", "--out", "again.jsonl"]) == 0
    assert set(load("again.jsonl")) == set(load("dealt.jsonl"))
    assert main(["deal", "--puzzles", "dealt.jsonl", "-n", "8"]) == 2


def test_the_pool_of_long_puzzles(tmp_path, monkeypatch):
    pool = load_suite("long-train")
    lengths = Counter(puzzle.metadata["length"] for puzzle in pool)
    assert len(set(pool)) >= 20_000 and set(lengths) >= set(range(13, 24)) and min(lengths) == 13
    assert {puzzle.board for puzzle in pool} <= set(variant_boards("classic", "train"))
    assert len({(puzzle.board, puzzle.goal) for puzzle in pool}) > 700
    label(tmp_path, 8, puzzles="long-train", max_length=14)
    expected = take_puzzles("long-train", 8, max_length=14)
    assert [p.metadata["length"] for p in iter_labelled(tmp_path)] == [p.metadata["length"] for p in expected]

    monkeypatch.setattr(
        "ricochet_env.solver.searcher.Searcher.join_in", lambda *_: pytest.fail("it searched")
    )
    assert (
        gym.make_vec(CLASSIC, 50, puzzles="long-train", min_length=20).reset()[1]["optimal_length"].min()
        >= 20
    )


def test_a_range_too_rare_to_deal_points_to_the_pool(tmp_path):
    for call in (lambda: gym.make(MINI, min_length=70), lambda: label(tmp_path, 1, min_length=21)):
        with pytest.raises(RicochetError, match="long-train"):
            call()
