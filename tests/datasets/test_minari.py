import minari
import numpy as np
import pytest

from ricochet_env import Board, Puzzle, RicochetError, deal_many
from ricochet_env.cli import main
from ricochet_env.datasets import export_minari, iter_labelled, label, minari_export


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
        patch.setattr(minari_export, "_record", lambda *_: 1 / 0)
        export_minari(tmp_path / "labels", "mini-v0")
    assert export_minari(tmp_path / "labels", "mini-v0").total_episodes == 3
    with pytest.raises(RicochetError, match="exists already"):
        export_minari(tmp_path / "labels", "mini-v0")
    with pytest.raises(RicochetError, match="expected an ID"):
        export_minari(tmp_path / "labels", "../mini")
