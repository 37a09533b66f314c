"""Offline data of a stated quality, as a Minari data set."""

import itertools
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from ricochet_env.datasets import recording
from ricochet_env.datasets.folder import MANIFEST, open_folder
from ricochet_env.datasets.stand_ins import dealing_of, spanning_sample
from ricochet_env.envs.engine import Engine
from ricochet_env.envs.randomness import spread_seed
from ricochet_env.envs.returns import Returns
from ricochet_env.envs.settings import read_settings
from ricochet_env.extras import require_extra
from ricochet_env.puzzles import PuzzleList, open_puzzles
from ricochet_env.puzzles.ranges import LONGEST, moves_allowed
from ricochet_env.puzzles.reading import shipped_name
from ricochet_env.rules import VARIANTS, RicochetError, checks
from ricochet_env.rules.errors import brief
from ricochet_env.solver.jobs import NO_SOLUTION

_DATASET_ID = re.compile(r"([-\w]{2,}/)*[-\w]+-v\d+")
_BATCH = 1024
_REFERENCE_EPISODES = 500
_OF_THE_SOURCE = ("variant", "split", "barriers", "must_turn")


def export_minari(
    puzzles: Any,
    dataset_id: str,
    *,
    count: int | None = None,
    mistakes: float = 0.0,
    agent: Any = None,
    sample: bool = False,
    policy: Callable[[Any], Any] | None = None,
    seed: int = 0,
    progress: bool = False,
    **keywords: Any,
) -> Any:
    """Store episodes with each step's `distance` and `action_probability`, as a `minari.MinariDataset`.

    Each episode's metadata holds the `options` or the `seed` with which `reset` starts it again.

    Args:
        puzzles: A label folder or any other source; None to deal.
        dataset_id: A new name in Minari's local store, such as `"ricochet/mini-v0"`.
        count: How many episodes. By default, one for each puzzle of a list that has a solution to play.
        mistakes: The chance of each move to be one that the player does not rank first.
        agent: Plays instead of the solver: anything that `load_agent` takes, without the rule against
            repeats. If it has no move at all, there is no episode.
        sample: Whether the agent draws its moves by its probabilities, instead of playing the likeliest.
        policy: Plays instead: a function from a batch of observations to probabilities, or to actions.
        seed: Decides the starts and the moves.
        progress: Whether to show a progress bar.
        **keywords: The environment's, such as `observation`, `reward` and `goal_conditioned`.
    """
    target, random = check_new_dataset(dataset_id), np.random.default_rng(checks.integer("seed", seed, 0))
    mistakes = checks.number("mistakes", mistakes, 0, 1)
    behaviour = _behaviour(agent, checks.boolean("sample", sample), policy, seed)
    is_solver = behaviour.policy is recording.optimally
    quality = behaviour.name
    if mistakes or is_solver:
        quality += f", with mistakes in {mistakes:.1%} of its moves"
    if fixed := keywords.keys() & {"labels", "rounds", "optimal_actions"}:
        raise RicochetError(f"{min(fixed)}: a data set has single puzzles, with the labels of each step")
    count = None if count is None else checks.integer("count", count, 1, 100 * LONGEST)
    starts, scored, keywords = _starts(puzzles, count, seed, keywords | {"labels": "step"})
    env = gym.make("RicochetRobots-v0", **keywords)
    limit = env.spec.max_episode_steps if env.spec else None

    def play(starts: Iterable[Any], policy: recording.Policy, **changes: Any) -> Iterator[dict[str, Any]]:
        settings = read_settings(
            {name: keywords[name] for name in keywords.keys() - {"max_episode_steps"}} | changes
        )
        engine, starts = None, iter(starts)
        while batch := list(itertools.islice(starts, _BATCH)):
            if engine is None or engine.count != len(batch):
                engine = Engine(settings, len(batch), max_episode_steps=limit)
            yield from recording.record(engine, batch, policy, random)

    def recorded() -> Iterator[dict[str, Any]]:
        mixed = recording.with_mistakes(behaviour.policy, mistakes)
        for episode in play(starts, mixed, optimal_actions=is_solver):
            if not behaviour.knows_probabilities():
                episode["infos"]["action_probability"][:-1] = np.nan
            yield episode

    returns = read_settings({name: keywords[name] for name in keywords.keys() & Returns._fields}).returns
    references = _reference_scores(play(scored, recording.at_random, labels="start"), returns, limit)
    bar = tqdm(recorded(), "recording", len(starts), unit=" episodes", disable=not progress)
    return _store(dataset_id, target, env, bar, quality, references)


def _reference_scores(
    at_random: Iterable[dict[str, Any]], returns: Returns, limit: int | None
) -> dict[str, Any]:
    """The summed rewards of random play, and those of optimal play, which follow from the starts' lengths."""
    lowest, highest = [], []
    for episode in at_random:
        length = episode["infos"]["optimal_length"][0]
        if length > 0:
            on_the_way = np.arange(length, 0, -1)[:limit]
            highest.append(returns.of_steps(on_the_way, on_the_way - 1).sum())
        elif length == NO_SOLUTION:  # No play does better than any other.
            highest.append(episode["rewards"].sum())
        else:
            continue
        lowest.append(episode["rewards"].sum())
    return {
        "ref_min_score": float(np.mean(lowest)),
        "ref_max_score": float(np.mean(highest)),
        "num_episodes_average_score": len(lowest),
    }


def _behaviour(agent: Any, sample: bool, policy: Any, seed: int) -> recording.Behaviour:
    if agent is not None:
        from ricochet_agents.diagnosis.behaviour import behaviour_of  # Only they can load an agent's name.

        if policy is not None:
            raise RicochetError("agent and policy: each of them would play, so give one")
        return behaviour_of(agent, sample, seed)
    if policy is None:
        return recording.Behaviour("the exact solver", recording.optimally)
    if not callable(policy):
        raise RicochetError(f"policy: expected a function of a batch of observations, got {brief(policy)}")
    name = getattr(policy, "__name__", type(policy).__name__)
    return recording.on_observations(name, policy)


def _store(
    name: str, target: Path, env: Any, episodes: Iterable[Any], quality: str, scores: dict[str, Any]
) -> Any:
    """It is built aside and then moved, so that an interrupted export cannot pass for a whole data set."""
    import minari
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    from ricochet_env.datasets.minari_file import write_episodes

    store = get_dataset_path().absolute()  # Minari cannot measure a data set's size on a relative path.
    with env, tempfile.TemporaryDirectory(prefix=".", dir=store) as draft:
        with mock.patch.dict(os.environ, MINARI_DATASETS_PATH=draft), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"`\w+` is set to None")  # It wants an author and a URL.
            about = {"algorithm_name": quality, "description": f"Ricochet Robots, played by {quality}."}
            storage = minari.create_dataset_from_buffers(name, [], env, data_format="hdf5", **about).storage
        totals = write_episodes(storage.data_path / "main_data.hdf5", episodes)
        if not totals["total_episodes"]:
            raise RicochetError(f"agent: {quality} played no move, so there is nothing to store")
        storage.update_metadata(totals | scores | {"dataset_size": storage.get_size()})
        namespace = name.rpartition("/")[0]
        if namespace and namespace not in list_local_namespaces():
            create_namespace(namespace)
        Path(draft, name).rename(target)
    return minari.load_dataset(name)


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


def _starts(
    puzzles: Any, count: int | None, seed: int, keywords: dict[str, Any]
) -> tuple[Any, Any, dict[str, Any]]:
    """The starts to record and those to score, as puzzles or seeds; and the keywords of the environment.

    Minari stores those keywords, and the environment must play what the reference scores are of.
    """
    source = open_puzzles(puzzles, **{name: keywords[name] for name in keywords.keys() & _OF_THE_SOURCE})
    seeds = spread_seed(seed, _REFERENCE_EPISODES)
    if not isinstance(source, PuzzleList):
        if count is None:
            raise RicochetError("count: these puzzles never run out, so say how many episodes to record")
        return spread_seed(seed, count), seeds, keywords | {"puzzles": puzzles}
    source = source.within(1).within(keywords.get("min_length"), keywords.get("max_length")).take(count)
    if len(source) < (count or 1):
        raise RicochetError(f"count: there are only {len(source):,} puzzles with a solution to play")
    keywords = {"max_episode_steps": moves_allowed(source.longest())} | keywords
    if shipped_name(puzzles):
        return source, seeds, keywords | {"puzzles": shipped_name(puzzles)}
    if isinstance(puzzles, str | os.PathLike) and Path(puzzles, MANIFEST).is_file():
        settings = open_folder(puzzles).settings
        keywords = {"effort": settings.effort} | keywords
        if settings.variant in VARIANTS:
            game = {name: getattr(settings, name) for name in (*_OF_THE_SOURCE, "min_length", "max_length")}
            return source, seeds, game | keywords
    if dealing := dealing_of(source, keywords):
        return source, seeds, keywords | dealing
    scored = spanning_sample(source, _REFERENCE_EPISODES)
    return (
        source,
        scored,
        keywords | {"puzzles": [puzzle.replace(metadata=None).to_dict() for puzzle in scored]},
    )
