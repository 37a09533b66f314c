"""Scoring agents against the optimum."""

import itertools
import logging
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

from tqdm import tqdm

from ricochet_agents.evaluation.episodes import Episode, play_episodes
from ricochet_agents.evaluation.results import Evaluation
from ricochet_agents.evaluation.scores import Optimum
from ricochet_agents.players.agent import MAX_MOVES, MOST_MOVES, Agent
from ricochet_agents.players.baselines import SOLVER_TIMEOUT, OptimalAgent
from ricochet_agents.players.loading import load_agent
from ricochet_env.datasets.sources import PuzzleSource, is_label_folder, is_suite, iter_source
from ricochet_env.datasets.suites import suite_version
from ricochet_env.rules import Dealer, Move, Puzzle, RicochetError, checks
from ricochet_env.solver import solve

DEALT_COUNT = 1000
MAX_PUZZLES = 1_000_000
# Further errors of an agent are counted and kept, but not logged.
_LOGGED_ERRORS = 3

_log = logging.getLogger("ricochet_agents")


def evaluate(
    agents: Any,
    puzzles: PuzzleSource | None = None,
    *,
    beam: int | None = None,
    avoid_repeats: bool = True,
    max_moves: int = MAX_MOVES,
    variant: str | None = None,
    split: str | None = None,
    count: int | None = None,
    seed: int | None = None,
    timeout: float | None = SOLVER_TIMEOUT,
    progress: bool = False,
) -> Evaluation:
    """Play every agent on the same puzzles.

    Args:
        agents: Anything that `load_agent` takes, a list of such, or a dict of them by name.
        puzzles: A suite's name, a file, a label folder or a list. Without it, puzzles are dealt if
            `variant`, `split` or `seed` is given, and otherwise the `classic` suite is played.
        beam: The search width for `heuristic`, `pretrained` and checkpoints.
        avoid_repeats: Whether those, without a beam, avoid going back to a state of the episode.
        max_moves: The moves allowed per puzzle.
        variant: What to deal (default: classic).
        split: Whose boards to deal on (default: test).
        count: How many puzzles to deal (default: 1,000), or to take from the start of `puzzles`.
        seed: For dealing and for `random` (default: 0).
        timeout: The seconds that the solver may spend on one puzzle's optimum.
        progress: Whether to show progress bars.
    """
    max_moves = checks.integer("max_moves", max_moves, 1, MOST_MOVES)
    count = None if count is None else checks.integer("count", count, 1, MAX_PUZZLES)
    seed = None if seed is None else checks.integer("seed", seed, 0)
    if timeout is not None and not (isinstance(timeout, Real) and timeout >= 0):
        raise RicochetError(f"timeout: expected a number of seconds, at least 0, got {timeout!r}")
    if puzzles is None and (variant, split, seed) == (None, None, None):
        puzzles = "classic"
    source, chosen = _choose_puzzles(puzzles, variant, split, count, seed or 0)
    players = _load_players(agents, beam, avoid_repeats, seed or 0, timeout)
    # Anybody can write a length into a file, so only our own labels are believed.
    labelled = puzzles is not None and (is_suite(puzzles) or is_label_folder(puzzles))
    optima = [
        _stored_optimum(puzzle) if labelled else _find_optimum(puzzle, timeout)
        for puzzle in tqdm(chosen, "solving", unit=" puzzles", leave=False, disable=labelled or not progress)
    ]
    episodes = {name: _play(name, agent, chosen, max_moves, progress) for name, agent in players.items()}
    return Evaluation(
        source, max_moves, chosen, optima, episodes, {n: _options(a) for n, a in players.items()}
    )


def _choose_puzzles(
    puzzles: PuzzleSource | None, variant: str | None, split: str | None, count: int | None, seed: int
) -> tuple[str, list[Puzzle]]:
    """A description of the puzzles, and the puzzles."""
    if puzzles is None:
        dealer = Dealer("classic" if variant is None else variant, "test" if split is None else split)
        dealt = dealer.unpack(dealer.batch(seed, count or DEALT_COUNT).states)
        return f"{dealer.variant} dealt from the {dealer.split} split with seed {seed}", dealt
    if variant is not None or split is not None:
        raise RicochetError("variant and split are for dealing, so they cannot go with puzzles")
    chosen = list(itertools.islice(iter_source(puzzles), count or MAX_PUZZLES + 1))
    if not 1 <= len(chosen) <= MAX_PUZZLES:
        raise RicochetError(f"puzzles: there are {'too many, so give a count' if chosen else 'none'}")
    if is_suite(puzzles):
        return suite_version(str(puzzles)), chosen
    return os.fspath(puzzles) if isinstance(puzzles, str | os.PathLike) else "the given puzzles", chosen


def _load_players(
    agents: Any, beam: int | None, avoid_repeats: bool, seed: int, timeout: float | None
) -> dict[str, Agent]:
    if isinstance(agents, Mapping):
        named = list(agents.items())
    else:
        named = [(None, agent) for agent in (agents if isinstance(agents, list | tuple) else [agents])]
    if not named:
        raise RicochetError("agents: give at least one")
    players: dict[str, Agent] = {}
    for given_name, given in named:
        agent = load_agent(given, beam, avoid_repeats=avoid_repeats, seed=seed)
        if isinstance(agent, OptimalAgent) and isinstance(given, str):
            agent.timeout = timeout
        name = agent.name if given_name is None else str(given_name)
        candidates = itertools.chain([name], (f"{name} #{number}" for number in itertools.count(2)))
        players[next(candidate for candidate in candidates if candidate not in players)] = agent
    return players


def _options(agent: Agent) -> dict[str, Any]:
    """How an agent searches, to be kept with its scores. None where that does not apply."""
    beam = getattr(agent, "beam", None)
    return {"beam": beam, "avoid_repeats": None if beam else getattr(agent, "avoid_repeats", None)}


def _stored_optimum(puzzle: Puzzle) -> Optimum:
    labels = puzzle.metadata
    return Optimum(
        labels.get("status", "optimal"), labels["length"], list(map(Move.parse, labels["solution"]))
    )


def _find_optimum(puzzle: Puzzle, timeout: float | None) -> Optimum:
    solution = solve(puzzle, timeout=timeout)
    return Optimum(solution.status, solution.length, list(solution.moves))


def _play(name: str, agent: Agent, puzzles: list[Puzzle], max_moves: int, progress: bool) -> list[Episode]:
    episodes: list[Episode] = []
    errors = 0
    with tqdm(
        total=len(puzzles), desc=repr(name)[1:-1], unit=" puzzles", leave=False, disable=not progress
    ) as bar:
        for index, episode in enumerate(play_episodes(agent, puzzles, max_moves)):
            episodes.append(episode)
            errors += episode.error is not None
            if episode.error and errors <= _LOGGED_ERRORS:
                bar.clear()
                _log.warning("%r loses puzzle %d: %r", name, index, episode.error)
            bar.update()
    if errors > _LOGGED_ERRORS:
        _log.warning("%r lost %d puzzles to errors in all", name, errors)
    return episodes
