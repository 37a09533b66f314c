"""Scoring agents against the optimum."""

import functools
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from tqdm import tqdm

from ricochet_agents.evaluation import regret
from ricochet_agents.evaluation.episodes import Episode, play_episodes
from ricochet_agents.evaluation.exam import MAX_PUZZLES, Exam, set_exam
from ricochet_agents.evaluation.results import Evaluation
from ricochet_agents.evaluation.seeds import group_seeds, shared_variant
from ricochet_agents.players.agent import MOST_MOVES, Agent
from ricochet_agents.players.baselines import SOLVER_TIMEOUT, OptimalAgent
from ricochet_agents.players.language import LanguageAgent
from ricochet_agents.players.loading import device_of, load_agent, record_of
from ricochet_agents.players.replies import ReplyLog, reply_file
from ricochet_agents.players.scorer_agent import ScorerAgent
from ricochet_agents.records import Record
from ricochet_env.puzzles import open_puzzles
from ricochet_env.puzzles.ranges import LengthRange
from ricochet_env.puzzles.splits import board_keys, splits_of
from ricochet_env.rules import Batch, RicochetError, checks, pack

# Further errors of an agent are counted and kept, but not logged.
_LOGGED_ERRORS = 3

_log = logging.getLogger("ricochet_agents")


def evaluate(
    agents: Any,
    puzzles: Any = None,
    *,
    beam: int | None = None,
    nodes: int | None = None,
    avoid_repeats: bool | None = None,
    max_moves: int | None = None,
    variant: str | None = None,
    split: str | None = None,
    count: int | None = None,
    seed: int | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    network: Any = None,
    device: Any = None,
    timeout: float | None = SOLVER_TIMEOUT,
    regret_effort: int = regret.EFFORT,
    replies: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Evaluation:
    """Play every agent on the same puzzles.

    Args:
        agents: Anything that `load_agent` takes, a list of such, or a dict of them by name. In a dict, a
            list holds the seeds of one method. Runs that differ only in their seed are grouped by themselves.
        puzzles: Whatever the environments take as `puzzles`. Without it, the suite of the runs' variant
            is played, or `classic`; but with a `variant`, `split` or `seed`, puzzles are dealt.
        beam: The search width for `heuristic`, networks and checkpoints.
        nodes: Instead of a beam: the most states that they may score for one puzzle.
        avoid_repeats: Whether agents that give logits avoid going back to a state of the episode (default).
        max_moves: The moves allowed per puzzle (default: a suite's own limit; otherwise 40, or twice the
            longest optimum if that would not do).
        variant: What to deal (default: classic).
        split: Play only on these boards. Deals, and generators that name no split, default to test.
        count: How many puzzles to deal or generate (default: 1,000), or to take from the start of a list.
        seed: For dealing and generating, and for `random` (default: 0).
        min_length: Play only puzzles whose optimal length is at least this.
        max_length: And at most this.
        network: For checkpoints of a network of your own: see `checkpoints.load_network`.
        device: Where checkpoints and modules run: see `load_agent`.
        timeout: The seconds that the solver may spend on one puzzle's optimum.
        regret_effort: The solver's steps for a position that a regret needs. With 0, every lost
            episode counts as no progress, and there are no scores by robots.
        replies: A file that keeps language models' replies as they come. Those in it are not asked for again.
            By default a temporary one, whose path is logged if the evaluation stops early.
        progress: Whether to show progress bars.
    """
    max_moves = None if max_moves is None else checks.integer("max_moves", max_moves, 1, MOST_MOVES)
    count = None if count is None else checks.integer("count", count, 1, MAX_PUZZLES)
    seed = None if seed is None else checks.integer("seed", seed, 0)
    regret_effort = checks.integer("regret_effort", regret_effort, 0)
    lengths = LengthRange.checked(min_length, max_length)
    timeout = None if timeout is None else checks.number("timeout", timeout, 0)
    load = functools.partial(
        load_agent,
        beam=beam,
        nodes=nodes,
        avoid_repeats=avoid_repeats,
        seed=seed or 0,
        network=network,
        device=device,
    )
    players, groups = _load_players(agents, load, timeout)
    if puzzles is None and variant is None:
        variant = shared_variant(map(record_of, players.values()))
        if (split, seed) == (None, None):
            puzzles, variant = variant, None
    source = open_puzzles(puzzles, variant=variant, split=split, default_split="test")
    exam = set_exam(source, lengths, count, seed, max_moves, timeout, progress)
    for agent in players.values():
        if isinstance(agent, OptimalAgent):
            agent.stored_plans = exam.stored_plans
    with reply_file(replies) as path:
        for name, agent in players.items():
            if isinstance(agent, LanguageAgent):
                players[name] = agent.keeping(ReplyLog(path, name))
        episodes = {name: _play(name, agent, exam, progress) for name, agent in players.items()}
    batch = pack(exam.puzzles)
    options = {
        name: search_options(agent) | _familiar_boards(record_of(agent), batch)
        for name, agent in players.items()
    }
    return Evaluation(exam, episodes, options, groups, regret_effort)


def _load_players(
    agents: Any, load: Callable[[Any], Agent], timeout: float | None
) -> tuple[dict[str, Agent], dict[str, list[str]]]:
    """The agents by name, and by method the names of its seeds."""
    players: dict[str, Agent] = {}
    groups: dict[str, list[str]] = {}
    ungrouped = {}
    for group, wanted_name, given in _list_agents(agents):
        agent = load(given)
        if isinstance(agent, OptimalAgent) and isinstance(given, str):
            agent.timeout = timeout
        name = agent.name if wanted_name is None else wanted_name
        candidates = itertools.chain([name], (f"{name} #{number}" for number in itertools.count(2)))
        name = next(candidate for candidate in candidates if candidate not in players)
        players[name] = agent
        if group is None:
            ungrouped[name] = record_of(agent)
        else:
            groups.setdefault(group, []).append(name)
    if not players:
        raise RicochetError("agents: give at least one")
    return players, group_seeds(ungrouped) | groups


def _list_agents(agents: Any) -> Iterable[tuple[str | None, str | None, Any]]:
    """Each agent as it was given, after its group and its name if it was given any."""
    for part in agents if checks.is_list(agents) else [agents]:
        if not isinstance(part, Mapping):
            yield None, None, part
            continue
        for name, given in part.items():
            if not checks.is_list(given):
                yield None, str(name), given
                continue
            if not given:
                raise RicochetError(f"agents: {name!r} has no seed")
            for number, seed in enumerate(given, 1):
                yield str(name), None if isinstance(seed, str | os.PathLike) else f"{name} #{number}", seed


def search_options(agent: Agent) -> dict[str, Any]:
    """How an agent searches, to be kept with its scores. None where that does not apply."""
    beam, rule = getattr(agent, "beam", None), getattr(agent, "avoid_repeats", None)
    beam = int(beam) if isinstance(beam, Integral) else None
    budget = agent.nodes if isinstance(agent, ScorerAgent) else None
    searches = {
        "beam": beam,
        "node_budget": budget,
        "avoid_repeats": None if beam or budget or rule is None else bool(rule),
    }
    return searches | {"scores_children": agent.scores_children, "device": device_of(agent)}


def _familiar_boards(record: Record | None, batch: Batch) -> dict[str, int]:
    """How many puzzles are on boards that a run trained on, or on a split of which it saw unlisted ones."""
    if record is None:
        return {}
    if record.boards is None:
        return {"on_training_splits": int(np.isin(splits_of(batch), list(record.training_splits)).sum())}
    return {"on_training_boards": sum(key in record.boards for key in board_keys(batch).tolist())}


def _play(name: str, agent: Agent, exam: Exam, progress: bool) -> list[Episode]:
    puzzles, limits = exam.puzzles, exam.limits
    episodes: list[Episode] = []
    errors = 0
    with tqdm(
        total=len(puzzles), desc=repr(name)[1:-1], unit=" puzzles", leave=False, disable=not progress
    ) as bar:
        for index, episode in enumerate(play_episodes(agent, puzzles, exam.told_limit)):
            if len(episode.moves) >= limits[index] + episode.solved:
                episode = episode._replace(solved=False, moves=episode.moves[: limits[index]], error=None)
            episodes.append(episode)
            errors += episode.error is not None
            if episode.error and errors <= _LOGGED_ERRORS:
                bar.clear()
                _log.warning("%r loses puzzle %d: %r", name, index, episode.error)
            bar.update()
    if errors > _LOGGED_ERRORS:
        _log.warning("%r lost %d puzzles to errors in all", name, errors)
    return episodes
