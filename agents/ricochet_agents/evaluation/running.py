"""Scoring agents against the optimum."""

import functools
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from tqdm import tqdm

from ricochet_agents.evaluation import regret
from ricochet_agents.evaluation.episodes import Episode, play_episodes
from ricochet_agents.evaluation.results import Evaluation
from ricochet_agents.evaluation.scores import Optimum
from ricochet_agents.evaluation.seeds import group_seeds
from ricochet_agents.players.agent import MAX_MOVES, MOST_MOVES, Agent
from ricochet_agents.players.baselines import SOLVER_TIMEOUT, OptimalAgent
from ricochet_agents.players.loading import load_agent
from ricochet_env.datasets.dealing import deal_within
from ricochet_env.datasets.sources import (
    Pool,
    is_label_folder,
    is_suite,
    iter_source,
    open_puzzles,
    resolve,
    take_pool,
)
from ricochet_env.datasets.suites import move_limit, suite_version
from ricochet_env.generation import PuzzleGenerator, Source
from ricochet_env.generation.adapters import SweepSource
from ricochet_env.generation.ranges import NOT_FOUND, LengthRange
from ricochet_env.rules import Dealer, Move, Puzzle, RicochetError, checks
from ricochet_env.solver import solve

DEALT_COUNT = 1000
MAX_PUZZLES = 1_000_000
# Further errors of an agent are counted and kept, but not logged.
_LOGGED_ERRORS = 3

_log = logging.getLogger("ricochet_agents")


def evaluate(
    agents: Any,
    puzzles: Any = None,
    *,
    beam: int | None = None,
    avoid_repeats: bool | None = None,
    max_moves: int | None = None,
    variant: str | None = None,
    split: str | None = None,
    count: int | None = None,
    seed: int | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    network: Any = None,
    timeout: float | None = SOLVER_TIMEOUT,
    regret_effort: int = regret.EFFORT,
    progress: bool = False,
) -> Evaluation:
    """Play every agent on the same puzzles.

    Args:
        agents: Anything that `load_agent` takes, a list of such, or a dict of them by name. In a dict, a
            list holds the seeds of one method. Runs that differ only in their seed are grouped by themselves.
        puzzles: Whatever the environments take as `puzzles`. Without it, puzzles are dealt if `variant`,
            `split` or `seed` is given, and otherwise the `classic` suite is played.
        beam: The search width for `heuristic`, networks and checkpoints.
        avoid_repeats: Whether agents that give logits avoid going back to a state of the episode.
            By default all do but SB3 models.
        max_moves: The moves allowed per puzzle (default: a suite's own limit, and otherwise 40).
        variant: What to deal (default: classic).
        split: Whose boards to deal on (default: test), or to generate on (default: the generator's).
        count: How many puzzles to deal or generate (default: 1,000), or to take from the start of a list.
        seed: For dealing and generating, and for `random` (default: 0).
        min_length: Play only puzzles whose optimal length is at least this.
        max_length: And at most this.
        network: For checkpoints of a network of your own: see `checkpoints.load_network`.
        timeout: The seconds that the solver may spend on one puzzle's optimum.
        regret_effort: The solver's steps for a position that a regret needs. With 0, only solved
            episodes have a regret.
        progress: Whether to show progress bars.
    """
    max_moves = None if max_moves is None else checks.integer("max_moves", max_moves, 1, MOST_MOVES)
    count = None if count is None else checks.integer("count", count, 1, MAX_PUZZLES)
    seed = None if seed is None else checks.integer("seed", seed, 0)
    regret_effort = checks.integer("regret_effort", regret_effort, 0)
    lengths = LengthRange.checked(min_length, max_length)
    if timeout is not None and not (isinstance(timeout, Real) and timeout >= 0):
        raise RicochetError(f"timeout: expected a number of seconds, at least 0, got {timeout!r}")
    if puzzles is None and (variant, split, seed) == (None, None, None):
        puzzles = "classic"

    description, pool = (
        _deal(variant, split, count, seed or 0, lengths)
        if puzzles is None
        else _take(puzzles, variant, split, count, seed or 0, lengths)
    )
    description += f" ({lengths})" * lengths.filters
    load = functools.partial(
        load_agent, beam=beam, avoid_repeats=avoid_repeats, seed=seed or 0, network=network
    )
    players, groups = _load_players(agents, load, timeout)
    chosen = pool.puzzles
    optima = _optima(pool, is_suite(puzzles) or is_label_folder(puzzles), timeout, progress)
    limits, told = _limits(puzzles, chosen, max_moves)
    description += " (each with twice its optimum allowed)" * (min(limits) < max(limits))
    episodes = {name: _play(name, agent, chosen, limits, told, progress) for name, agent in players.items()}
    options = {name: _options(agent) for name, agent in players.items()}
    return Evaluation(description, max(limits), chosen, optima, episodes, options, groups, regret_effort)


def _deal(
    variant: str | None, split: str | None, count: int | None, seed: int, lengths: LengthRange
) -> tuple[str, Pool]:
    """A description of the puzzles, and the puzzles."""
    dealer = Dealer("classic" if variant is None else variant, "test" if split is None else split)
    dealt = deal_within(dealer, seed, count or DEALT_COUNT, lengths).puzzles
    return f"{dealer.variant} dealt from the {dealer.split} split with seed {seed}", _without_lengths(dealt)


def _take(
    puzzles: Any, variant: str | None, split: str | None, count: int | None, seed: int, lengths: LengthRange
) -> tuple[str, Pool]:
    """Likewise from a source. Only lengths that spare a long search are kept, as solving gives a plan too."""
    opened = resolve(puzzles)
    # A long file is read only as far as needed.
    if not (isinstance(opened, Source | Pool) or lengths.filters):
        opened = _without_lengths(list(itertools.islice(iter_source(opened), count or MAX_PUZZLES + 1)))
    opened = open_puzzles(opened)
    if isinstance(opened, PuzzleGenerator) and split is not None and variant is None:
        puzzles = opened = opened.replace(split=split)
    elif split is not None or variant is not None:
        raise RicochetError("variant and split are for dealing, so they cannot go with puzzles")
    endless = isinstance(opened, Source)
    pool = take_pool(opened, count or (DEALT_COUNT if endless else MAX_PUZZLES + 1), seed, lengths)
    if not 1 <= len(pool.puzzles) <= MAX_PUZZLES:
        raise RicochetError(f"puzzles: there are {'too many, so give a count' if pool.puzzles else 'none'}")
    if is_suite(puzzles):
        description = suite_version(puzzles)
    elif isinstance(puzzles, str | os.PathLike | PuzzleGenerator):
        description = os.fspath(puzzles) if isinstance(puzzles, os.PathLike) else str(puzzles)
    else:
        description = "the given source" if endless else "the given puzzles"
    if not (isinstance(opened, SweepSource) or isinstance(puzzles, Pool)):
        pool = _without_lengths(pool.puzzles)
    return description + f" with seed {seed}" * endless, pool


def _without_lengths(puzzles: list[Puzzle]) -> Pool:
    return Pool(puzzles, np.full(len(puzzles), NOT_FOUND))


def _limits(source: Any, chosen: list[Puzzle], max_moves: int | None) -> tuple[list[int], int]:
    """Each puzzle's limit, and the one that agents are told: a maze's own would give its optimum away."""
    if max_moves or not is_suite(source):
        return [max_moves or MAX_MOVES] * len(chosen), max_moves or MAX_MOVES
    return [move_limit(source, puzzle) for puzzle in chosen], move_limit(source)


def _optima(pool: Pool, labelled: bool, timeout: float | None, progress: bool) -> list[Optimum]:
    if labelled:  # Anybody can write a length into a file, so only our own labels are believed.
        return list(map(_stored_optimum, pool.puzzles))
    bar = tqdm(pool.puzzles, "solving", unit=" puzzles", leave=False, disable=not progress)
    return [
        Optimum("optimal", length, []) if length >= 0 else _find_optimum(puzzle, timeout)
        for puzzle, length in zip(bar, pool.lengths.tolist(), strict=True)
    ]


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
            ungrouped[name] = given
        else:
            groups.setdefault(group, []).append(name)
    if not players:
        raise RicochetError("agents: give at least one")
    return players, group_seeds(ungrouped) | groups


def _list_agents(agents: Any) -> Iterable[tuple[str | None, str | None, Any]]:
    """Each agent as it was given, after its group and its name if it was given any."""
    for part in agents if isinstance(agents, list | tuple) else [agents]:
        if not isinstance(part, Mapping):
            yield None, None, part
            continue
        for name, given in part.items():
            if not isinstance(given, list | tuple):
                yield None, str(name), given
                continue
            if not given:
                raise RicochetError(f"agents: {name!r} has no seed")
            for number, seed in enumerate(given, 1):
                yield str(name), None if isinstance(seed, str | os.PathLike) else f"{name} #{number}", seed


def _options(agent: Agent) -> dict[str, Any]:
    """How an agent searches, to be kept with its scores. None where that does not apply."""
    beam, rule = getattr(agent, "beam", None), getattr(agent, "avoid_repeats", None)
    beam = int(beam) if isinstance(beam, Integral) else None
    return {"beam": beam, "avoid_repeats": None if beam or rule is None else bool(rule)}


def _stored_optimum(puzzle: Puzzle) -> Optimum:
    labels = puzzle.metadata
    moves = list(map(Move.parse, labels.get("solution") or ()))
    return Optimum(labels.get("status", "optimal"), labels["length"], moves)


def _find_optimum(puzzle: Puzzle, timeout: float | None) -> Optimum:
    solution = solve(puzzle, timeout=timeout)
    return Optimum(solution.status, solution.length, list(solution.moves))


def _play(
    name: str, agent: Agent, puzzles: list[Puzzle], limits: list[int], told: int, progress: bool
) -> list[Episode]:
    episodes: list[Episode] = []
    errors = 0
    with tqdm(
        total=len(puzzles), desc=repr(name)[1:-1], unit=" puzzles", leave=False, disable=not progress
    ) as bar:
        for index, episode in enumerate(play_episodes(agent, puzzles, told)):
            if len(episode.moves) >= limits[index] + episode.solved:
                episode = Episode(False, episode.moves[: limits[index]], episode.seconds)
            episodes.append(episode)
            errors += episode.error is not None
            if episode.error and errors <= _LOGGED_ERRORS:
                bar.clear()
                _log.warning("%r loses puzzle %d: %r", name, index, episode.error)
            bar.update()
    if errors > _LOGGED_ERRORS:
        _log.warning("%r lost %d puzzles to errors in all", name, errors)
    return episodes
