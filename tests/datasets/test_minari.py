import json
import random

import minari
import numpy as np
import pytest
from scipy import stats

from ricochet_agents import load_agent
from ricochet_env import Board, Puzzle, RicochetError, deal, deal_many, sweep
from ricochet_env.cli import main
from ricochet_env.datasets import export_minari, iter_labelled, label
from ricochet_env.puzzles import open_puzzles, split_of


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


def test_the_store_may_be_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "store")
    assert export_minari(None, "a-v0", variant="mini", count=2).total_episodes == 2


def replayed_lengths(dataset_id):
    dataset = minari.load_dataset(dataset_id)
    env = dataset.recover_environment()
    starts = dataset.storage.get_episode_metadata(dataset.episode_indices)
    for episode, start in zip(dataset.iterate_episodes(), starts, strict=True):
        seen, info = env.reset(seed=start.get("seed"), options=start["options"])
        np.testing.assert_array_equal(seen, episode.observations[0])
        assert info["optimal_length"] == len(episode.actions)
        for step, action in enumerate(episode.actions):
            seen, *outcome, info = env.step(action)
            np.testing.assert_array_equal(seen, episode.observations[step + 1])
            np.testing.assert_array_equal(info["action_mask"], episode.infos["action_mask"][step + 1])
            assert outcome == [episode.rewards[step], episode.terminations[step], False]
        assert episode.terminations[-1]
        yield len(episode.actions)


@pytest.mark.parametrize("variant", ["classic", "full", "mini"])
def test_dealt_episodes_replay(tmp_path, variant):
    out = tmp_path / "labels"
    assert (
        main(["label", "--variant", variant, "--count", "8", "--out", str(out), "--minari", "rr/a-v0"]) == 0
    )
    assert list(replayed_lengths("rr/a-v0")) == [puzzle.metadata["length"] for puzzle in iter_labelled(out)]
    assert list(minari.list_local_datasets()) == ["rr/a-v0"]


def test_own_puzzles_of_mixed_sizes_replay(tmp_path):
    wide = Puzzle(Board.build(3, 20), {"green": (0, 0), "silver": (2, 3)}, ("silver", (0, 19)))
    unsolvable = Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (1, 1)))
    label(tmp_path / "labels", puzzles=[wide, unsolvable, *deal_many(2, 0, "silver")])
    export_minari(tmp_path / "labels", "own-v0", observation="state", reward="shaped")
    assert len(list(replayed_lengths("own-v0"))) == 3


def test_a_failed_export_leaves_nothing_and_a_name_is_not_reused(tmp_path, monkeypatch):
    label(tmp_path / "labels", 3, variant="mini")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("minari.dataset.minari_storage.MinariStorage.get_size", lambda *_: 1 / 0)
        export_minari(tmp_path / "labels", "mini-v0")
    assert export_minari(tmp_path / "labels", "mini-v0").total_episodes == 3
    with pytest.raises(RicochetError, match="exists already"):
        export_minari(tmp_path / "labels", "mini-v0")
    with pytest.raises(RicochetError, match="expected an ID"):
        export_minari(tmp_path / "labels", "../mini")


@pytest.mark.parametrize("source", ["sweep", "deals"])
@pytest.mark.parametrize("goal_conditioned", [False, True])
def test_a_policy_errs_as_often_as_stated_and_its_episodes_replay(source, goal_conditioned):
    game = (
        {"puzzles": sweep(deal(1, "mini", split="train"))}
        if source == "sweep"
        else {"puzzles": None, "variant": "mini"}
    )
    keywords = game | {"observation": "state", "goal_conditioned": goal_conditioned, "max_episode_steps": 12}
    dataset = export_minari(dataset_id="a-v0", count=1100, mistakes=0.3, **keywords)
    episodes, env = list(dataset.iterate_episodes()), dataset.recover_environment()
    distances = [episode.infos["distance"] for episode in episodes]
    erred = np.concatenate([(each[1:] != each[:-1] - 1)[each[:-1] > 0] for each in distances])
    assert len(episodes) == 1100 and erred.mean() == pytest.approx(0.3, abs=0.03)
    assert dataset.total_steps == sum(map(len, episodes)) and any(each.truncations[-1] for each in episodes)
    for episode, start in list(zip(episodes, dataset.storage.get_episode_metadata(range(1100)), strict=True))[
        ::20
    ]:
        steps = [env.reset(seed=start["seed"]), *map(env.step, episode.actions)]
        seen = episode.observations["observation"] if goal_conditioned else episode.observations
        np.testing.assert_array_equal(
            [s[0]["observation"] if goal_conditioned else s[0] for s in steps], seen
        )
        assert [step[-1]["distance"] for step in steps] == list(episode.infos["distance"])
        assert [step[1:4] for step in steps[1:]] == list(
            zip(episode.rewards, episode.terminations, episode.truncations, strict=True)
        )
    assert (
        0.3 < minari.get_normalized_score(dataset, np.mean([each.rewards.sum() for each in episodes])) < 0.9
    )


def played(dataset):
    """Each step's puzzle, move and logged probability."""
    starts = dataset.storage.get_episode_metadata(dataset.episode_indices)
    for episode, start in zip(dataset.iterate_episodes(), starts, strict=True):
        puzzle = Puzzle.from_dict(json.loads(start["options"]["puzzle"]))
        for action, chance in zip(episode.actions, episode.infos["action_probability"][:-1], strict=True):
            yield puzzle, (move := puzzle.actions[action]), chance
            puzzle = puzzle.play(move)


def test_an_agent_is_recorded_as_it_is_given():
    puzzles, agent = open_puzzles(variant="mini").sample(12, min_length=8), load_agent("heuristic")

    def export(name, **keywords):
        return export_minari(puzzles, name, observation="state", max_episode_steps=12, **keywords)

    greedy = export("greedy-v0", agent=agent)
    assert greedy.storage.metadata["algorithm_name"] == "heuristic"
    assert all(move == agent.act(puzzle) and chance == 1 for puzzle, move, chance in played(greedy))
    assert len({puzzle for puzzle, *_ in played(greedy)}) < greedy.total_steps  # It does repeat itself.
    for puzzle, move, chance in played(export("mixed-v0", agent="heuristic", mistakes=0.25)):
        others = len(puzzle.legal_moves()) - 1
        assert chance == pytest.approx(0.75 if move == agent.act(puzzle) else 0.25 / others)
    steps = list(played(export("sampled-v0", agent=agent, sample=True)))
    assert all(chance == pytest.approx(agent.probabilities(puzzle)[move]) for puzzle, move, chance in steps)
    assert any(move != agent.act(puzzle) for puzzle, move, _ in steps)
    for puzzle, _, chance in played(export("random-v0", agent="random")):
        assert chance == pytest.approx(1 / len(puzzle.legal_moves()))
    draw = random.Random(0).choice
    for secretive in (
        export("secretive-v0", agent=lambda puzzle: draw(puzzle.legal_moves())),
        export("secretive-v1", policy=lambda seen: [draw(range(8)) for _ in seen]),
    ):
        assert all(np.isnan(episode.infos["action_probability"][:-1]).all() for episode in secretive)
    with pytest.raises(RicochetError, match="gives no probabilities"):
        export("b-v0", agent=lambda puzzle: None, sample=True)
    with pytest.raises(RicochetError, match="test suite"):
        export_minari("mini", "b-v0")


@pytest.mark.parametrize("behaviour", ["solver", "policy"])
def test_importance_sampling_finds_the_true_value(behaviour):
    swept = sweep(Puzzle(Board.build(3, 4), {"red": (0, 0), "green": (2, 2)}, ("red", (0, 1))))
    mdp = swept.mdp(reward="sparse", gamma=0.8)

    def softmax(sharpness):
        weights = np.exp(sharpness * mdp.q) * mdp.action_mask
        return weights / weights.sum(axis=1, keepdims=True)

    own, target = softmax(8), softmax(20)
    player = {"policy": lambda seen: own[mdp.index(seen)]} if behaviour == "policy" else {}
    dataset = export_minari(
        swept, "a-v0", count=1500, mistakes=0.3, observation="state", reward="sparse", **player
    )
    returns, weights = np.zeros((2, 1500))
    for row, episode in enumerate(dataset.iterate_episodes()):
        wanted = target[mdp.index(episode.observations[:-1]), episode.actions]
        weights[row] = wanted.prod() / episode.infos["action_probability"].prod()
        returns[row] = episode.rewards @ 0.8 ** np.arange(len(episode))
    true, error = mdp.starts @ mdp.evaluate(target), stats.sem(weights * returns)
    assert abs(np.mean(weights * returns) - true) < 3 * error < abs(returns.mean() - true) / 1.5


def test_lists_of_ordinary_deals_recover_their_variant_and_combine():
    puzzles = deal_many(40, 0, "mini", split="val")
    halves = [export_minari(puzzles[half::2], f"half-v{half}", observation="state") for half in (0, 1)]
    env = minari.combine_datasets(halves, "whole-v0").recover_environment()
    lengths = [env.reset(seed=seed)[1]["optimal_length"] for seed in range(1000)]
    assert split_of(env.unwrapped.puzzle.board) == "val"
    assert minari.get_normalized_score(halves[0], -np.mean(lengths)) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda: open_puzzles("generate:size=4..6,robots=2").sample(9),
        lambda: open_puzzles(variant="mini").sample(20, min_length=10),
        lambda: sweep(deal(0, "mini")).sample(5, 6),
    ],
    ids=["generated", "long", "one goal"],
)
def test_any_other_list_recovers_itself(make):
    puzzles = [puzzle.replace(metadata=None) for puzzle in make()]
    parts = [export_minari(puzzles, f"a-v{n}", mistakes=n / 2, observation="state") for n in (0, 1)]
    assert minari.combine_datasets(parts, "both-v0").recover_environment().unwrapped.levels == puzzles
    assert parts[1].storage.metadata["ref_max_score"] == -parts[0].total_steps / len(puzzles)


@pytest.mark.parametrize(
    "keywords",
    [{"reward": "shaped"}, {"reward": "sparse", "max_episode_steps": 3}, {"goal_conditioned": True}],
    ids=str,
)
def test_optimal_play_earns_the_upper_reference_score(keywords):
    puzzles = open_puzzles("generate:size=5,robots=2").take(12)
    dataset = export_minari(puzzles, "a-v0", observation="state", **keywords)
    earned = np.mean([episode.rewards.sum() for episode in dataset])
    assert dataset.storage.metadata["ref_max_score"] == pytest.approx(earned)
