import minari
import numpy as np
import pytest

from ricochet_agents import load_agent
from ricochet_env import Board, Puzzle, RicochetError, deal, deal_many, sweep
from ricochet_env.cli import main
from ricochet_env.datasets import export_minari, iter_labelled, label


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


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


def test_any_agent_can_be_recorded():
    puzzles = deal_many(20, 0, "mini", split="train")
    dataset = export_minari(puzzles, "a-v0", agent="heuristic")
    for puzzle, episode in zip(puzzles, dataset.iterate_episodes(), strict=True):
        assert [puzzle.actions[action] for action in episode.actions] == load_agent("heuristic").plan(puzzle)
    assert dataset.storage.metadata["algorithm_name"] == "heuristic"
    with pytest.raises(RicochetError, match="test suite"):
        export_minari("mini", "b-v0")
