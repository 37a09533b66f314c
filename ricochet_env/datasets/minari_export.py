"""Optimal play as a Minari data set."""

import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from ricochet_env.datasets.folder import open_folder
from ricochet_env.datasets.reading import iter_labelled
from ricochet_env.datasets.settings import Settings
from ricochet_env.extras import require_extra
from ricochet_env.puzzles.ranges import moves_allowed
from ricochet_env.rules import Move, Puzzle, RicochetError
from ricochet_env.rules.errors import brief

_DATASET_ID = re.compile(r"([-\w]{2,}/)*[-\w]+-v\d+")


def export_minari(
    folder: str | os.PathLike[str],
    dataset_id: str,
    *,
    observation: str = "planes",
    reward: str = "step",
    progress: bool = False,
) -> Any:
    """Store an episode of optimal play for each solvable puzzle of a label folder.

    Each episode's metadata holds the `options` with which `reset` starts it again.

    Args:
        folder: What `ricochet label` wrote.
        dataset_id: A new name in Minari's local store, such as `"ricochet/mini-v0"`.
        observation: The environment's keyword.
        reward: The environment's keyword.
        progress: Whether to show a progress bar.

    Returns:
        The `minari.MinariDataset`.
    """
    target = check_new_dataset(dataset_id)
    import minari
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    settings = open_folder(folder).settings
    env, episodes = _make_env(folder, settings, observation=observation, reward=reward)
    puzzles = tqdm(_playable(folder), "exporting", episodes, unit=" episodes", disable=not progress)
    # Built aside and then moved, so that an interrupted export cannot pass for a whole data set.
    with env, tempfile.TemporaryDirectory(prefix=".", dir=get_dataset_path()) as draft:
        with mock.patch.dict(os.environ, MINARI_DATASETS_PATH=draft), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"`\w+` is set to None")  # It wants an author and a URL.
            minari.create_dataset_from_buffers(
                dataset_id,
                (_record(env, puzzle) for puzzle in puzzles),
                env,
                algorithm_name="ricochet-env's exact solver",
                description="Ricochet Robots, played in the fewest moves.",
                data_format="hdf5",
            )
        namespace = dataset_id.rpartition("/")[0]
        if namespace and namespace not in list_local_namespaces():
            create_namespace(namespace)
        Path(draft, dataset_id).rename(target)
    return minari.load_dataset(dataset_id)


def check_new_dataset(dataset_id: str) -> Path:
    """Where Minari would keep a data set. Raises if its name is malformed or taken."""
    require_extra("minari", "minari", "h5py")
    from minari.storage import get_dataset_path

    if not isinstance(dataset_id, str) or not _DATASET_ID.fullmatch(dataset_id):
        raise RicochetError(f"minari: expected an ID such as ricochet/mini-v0, got {brief(dataset_id)}")
    path = get_dataset_path(dataset_id)
    if path.exists():
        raise RicochetError(f"minari: {dataset_id} exists already, in {path}: choose another name or version")
    return path


def _playable(folder: str | os.PathLike[str]) -> Iterator[Puzzle]:
    return (puzzle for puzzle in iter_labelled(folder) if puzzle.metadata["solution"])


def _make_env(
    folder: str | os.PathLike[str], settings: Settings, **keywords: Any
) -> tuple[gym.Env[Any, Any], int]:
    """An environment that every episode fits, and their number."""
    count, longest = 0, 0
    largest: dict[int, tuple[int, Puzzle]] = {}
    for puzzle in _playable(folder):
        count, longest = count + 1, max(longest, puzzle.metadata["length"])
        for measure, size in enumerate((puzzle.board.rows, puzzle.board.cols, len(puzzle.robots))):
            if size > largest.get(measure, (0,))[0]:
                largest[measure] = size, puzzle
    if not count:
        raise RicochetError(f"{folder} holds no puzzle with a solution to play")
    if settings.variant is None:
        # An environment takes its spaces from its puzzles, and Minari stores these with its keywords.
        keywords["puzzles"] = [puzzle.to_dict() for puzzle in dict.fromkeys(p for _, p in largest.values())]
    else:
        for name in ("split", "barriers", "must_turn", "min_length", "max_length"):
            keywords[name] = getattr(settings, name)
    suffix = "" if settings.variant in (None, "classic") else f"-{settings.variant}".title()
    return gym.make(f"RicochetRobots{suffix}-v0", moves_allowed(longest), **keywords), count


def _record(env: gym.Env[Any, Any], puzzle: Puzzle) -> Any:
    from minari.data_collector import EpisodeBuffer

    options = {"puzzle": json.dumps(puzzle.to_dict())}  # HDF5 attributes hold text, but no nested lists.
    first_observation, first_info = env.reset(options=options)
    actions = [puzzle.actions.index(Move.parse(move)) for move in puzzle.metadata["solution"]]
    observations, rewards, terminations, truncations, infos = zip(*map(env.step, actions), strict=True)
    return EpisodeBuffer(
        options=options,
        observations=np.stack([first_observation, *observations]),
        actions=actions,
        rewards=list(rewards),
        terminations=list(terminations),
        truncations=list(truncations),
        infos={key: np.array([info[key] for info in (first_info, *infos)]) for key in first_info},
    )
