"""One kind of thing, whatever its form: a keyword means the same for each, and is obeyed or refused."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest

from ricochet_env import (
    Move,
    Puzzle,
    PuzzleGenerator,
    RicochetError,
    deal,
    deal_many,
    make_sb3_env,
    mutate,
    save,
    solve_many,
    sweep,
)
from ricochet_env.cli import main
from ricochet_env.datasets import iter_labelled, label, load_suite, take_puzzles
from ricochet_env.envs import shaping
from ricochet_env.functional import jax_env, torch_env
from ricochet_env.puzzles import open_puzzles, split_of
from ricochet_env.puzzles.splits import keys_of
from ricochet_env.rules import SPLITS, SYMMETRIES, VARIANTS, Board, variant_boards
from ricochet_env.solver import SolverLimitError

ID = "RicochetRobots-v0"


def any_mini(random):
    return deal(int(random.integers(2**31)), "mini", split="all")


FORMS = {
    "deals": {"variant": "mini"},
    "list": {"puzzles": deal_many(300, 0, "mini", split="all")},
    "generator": {"puzzles": "generate:size=6,robots=2"},
    "function": {"puzzles": any_mini},
}


def splits(puzzles):
    return {split_of(puzzle.board) for puzzle in puzzles}


@pytest.mark.parametrize("split", SPLITS)
def test_a_board_has_its_split_and_its_key_however_it_is_turned(split):
    boards = [variant_boards(variant, split)[5] for variant in VARIANTS]
    boards += [PuzzleGenerator(size=(7, 9), split=split).sample(1)[0].board]
    for board in boards:
        images = [symmetry.board(board) for symmetry in SYMMETRIES]
        assert set(map(split_of, images)) == {split} and len(set(keys_of(images))) == 1
    assert len(set(keys_of(variant_boards("full")))) == 6144 // 4


def test_a_mutant_of_a_real_board_stays_in_its_split():
    for split in SPLITS:
        assert splits(mutate(deal(seed, split=split), seed, parts="walls") for seed in range(20)) == {split}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("split", SPLITS)
def test_split_range_and_rules_hold_for_every_source_and_caller(form, split, tmp_path):
    keywords = FORMS[form] | {"split": split, "must_turn": True}
    lengths = {"min_length": 3, "max_length": 6}
    envs = gym.make_vec(ID, 6, **keywords, **lengths)
    envs.reset(seed=0)
    label(tmp_path, None if form == "list" else 6, **keywords, **lengths, workers=1)
    taken = open_puzzles(**keywords).within(**lengths).take(6)
    for puzzles in (
        envs.puzzles,
        list(iter_labelled(tmp_path)),
        list(taken),
        torch_env(**keywords, **lengths, levels=12).levels,
    ):
        assert puzzles and splits(puzzles) == {split} and all(puzzle.rules.must_turn for puzzle in puzzles)
        assert all(3 <= solution.length <= 6 for solution in solve_many(puzzles))
    assert [entry.length for entry in taken.entries] == [solution.length for solution in solve_many(taken)]


@pytest.mark.parametrize("form", FORMS)
def test_a_narrowed_source_survives_pickling(form):
    source = open_puzzles(**FORMS[form], barriers="stop").in_split("val").within(4, 5)
    assert list(pickle.loads(pickle.dumps(source)).take(5, 3)) == list(source.take(5, 3))


def test_a_sweep_is_of_one_split():
    swept = sweep(deal(0, "mini", split="val"))
    assert len(open_puzzles(swept, split="val").take(3)) == 3
    with pytest.raises(RicochetError, match="of a val board"):
        gym.make(ID, puzzles=swept, split="train")


def test_several_variants_are_dealt_in_their_shares():
    robots = [len(puzzle.robots) for puzzle in open_puzzles(variant="classic,classic,silver").take(900)]
    assert 250 < robots.count(5) < 350 and robots.count(4) + robots.count(5) == 900


@pytest.mark.parametrize(
    "make",
    [
        lambda **keywords: gym.make(ID, **keywords),
        lambda **keywords: gym.make_vec(ID, 2, **keywords),
        lambda **keywords: gym.make_vec(ID, 2, vectorization_mode="sync", **keywords),
        make_sb3_env,
        jax_env,
        torch_env,
        lambda **keywords: label("labels", 2, **keywords),
    ],
)
def test_what_makes_training_data_takes_a_test_suite_only_by_its_split(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split in ({}, {"split": "train"}, {"split": None}):
        with pytest.raises(RicochetError, match=r'split="test".*variant="mini"'):
            make(puzzles="mini", **split)
    with pytest.raises(RicochetError, match="test suite"):
        make(puzzles=["long-val", "HARD-v1"])
    with pytest.raises(RicochetError, match="variant: "):
        make(puzzles="long-val", variant="silver")
    assert make(puzzles="mini", split="test")


def test_set_puzzles_takes_no_test_suite_and_a_seed_is_not_ignored():
    with pytest.raises(RicochetError, match="test suite"):
        gym.make(ID).unwrapped.set_puzzles("classic")
    for keywords in ({}, {"puzzles": "long-val", "levels": 3}):
        with pytest.raises(RicochetError, match="level_seed"):
            gym.make(ID, level_seed=1, **keywords)


def test_prompts_are_dealt_on_train_boards(capsys):
    for flags, expected in (
        ("", {"train"}),
        ("--split all", set(SPLITS)),
        ("--puzzles mini --split test", {"test"}),
    ):
        assert not main(f"deal --prompts --count 60 --seed 0 {flags}".split())
        rows = map(json.loads, capsys.readouterr().out.splitlines())
        assert splits(Puzzle.from_dict(json.loads(row["puzzle"])) for row in rows) == expected
    assert main(["deal", "--prompts", "--puzzles", "mini"]) == 2


def test_whatever_deals_keeps_to_train_boards_unless_a_split_is_named(capsys):
    def by_command(split):
        assert not main(["deal", "--count", "80", "--seed", "0", *(["--split", split] if split else [])])
        return [Puzzle.from_dict(json.loads(line)) for line in capsys.readouterr().out.splitlines()]

    for make in (
        lambda split: [deal(seed, split=split) for seed in range(80)],
        lambda split: deal_many(80, 0, split=split),
        lambda split: take_puzzles(None, 80, split=split),
        lambda split: take_puzzles("generate:size=6,robots=2", 80, split=split),
        by_command,
    ):
        assert [splits(make(split)) for split in (None, "val", "all")] == [{"train"}, {"val"}, set(SPLITS)]
    with pytest.raises(RicochetError, match="test suite"):
        take_puzzles("classic", 5)
    assert main(["deal", "--puzzles", "classic"]) == 2


def test_a_shipped_name_wins_over_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "long").mkdir()
    save(deal(0), "long/a.json")
    save(deal(0), "hard", "json")
    for name in ("long", "hard"):
        assert take_puzzles(name, split="all") == load_suite(name) and take_puzzles(f"./{name}") == [deal(0)]


def test_a_list_that_broke_is_never_taken_for_a_shorter_one():
    source = open_puzzles(iter([deal(0), "no such file"]))
    for _ in range(2):
        with pytest.raises(RicochetError, match="no such file"):
            len(source)


@pytest.mark.parametrize(
    "make", [lambda: gym.make_vec(ID, 64, labels="none"), lambda: make_sb3_env(n_envs=64, labels="none")]
)
def test_batches_with_nearby_seeds_share_no_stream(make):
    def starts(seed):
        envs = make()
        envs.reset(seed=seed) if hasattr(envs, "call") else (envs.seed(seed), envs.reset())
        return envs.puzzles

    assert len({puzzle for seed in range(8) for puzzle in starts(seed)}) == 8 * 64
    assert starts(3) == starts(3) and starts(3)[0] == deal(3, split="train")
    assert starts(list(range(3, 67))) == [deal(seed, split="train") for seed in range(3, 67)]


def test_the_default_limit_lets_an_optimal_player_win():
    longest = max(load_suite("maze-val"), key=lambda puzzle: puzzle.metadata["length"])
    actions = [longest.actions.index(Move.parse(move)) for move in longest.metadata["solution"]]
    keywords = {"puzzles": "maze-val", "labels": "none"}
    for envs in (gym.make_vec(ID, 1, **keywords), gym.make_vec(ID, 1, vectorization_mode="sync", **keywords)):
        envs.reset(options={"puzzle": longest})
        _, _, won, cut_off, _ = zip(*(envs.step(np.array([action])) for action in actions), strict=True)
        assert won[-1] and not np.any(cut_off)
    limits = [gym.make(ID, limit, **keywords).spec.max_episode_steps for limit in (None, 40, 200, -1)]
    assert limits == [160, 40, 200, None]
    assert gym.make(ID, puzzles="long-val").spec.max_episode_steps == gym.spec(ID).max_episode_steps == 40


def test_puzzles_that_outgrow_the_default_limit_are_refused():
    for make in (gym.make, gym.make_vec):
        with pytest.raises(RicochetError, match="max_episode_steps"):
            make(ID).unwrapped.set_puzzles("maze-val")
        make(ID, max_episode_steps=40).unwrapped.set_puzzles("maze-val")


@pytest.mark.parametrize("keywords", [{"reward": "shaped"}, {"labels": "step"}])
def test_a_hopeless_search_ends_in_an_error(keywords, monkeypatch):
    monkeypatch.setattr(shaping, "LEAST_EFFORT", 1000)
    robots = {"red": (0, 0), "green": (0, 31), "blue": (31, 0), "yellow": (31, 31)}
    env = gym.make(
        ID, puzzles=[Puzzle(Board.build(32, 32), robots, ("red", (16, 16)))], effort=50_000, **keywords
    )
    with pytest.raises(SolverLimitError, match=r"50,000 search steps.*shaping_cap"):
        env.reset(seed=0)


def test_no_deal_is_given_up(monkeypatch):
    monkeypatch.setattr(shaping, "LEAST_EFFORT", 1)
    envs = gym.make_vec(ID, 20, variant="full", labels="step", effort=1)
    assert envs.reset(seed=0)[1]["distance"].tolist() == [found.length for found in solve_many(envs.puzzles)]
