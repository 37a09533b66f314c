"""Playing an agent through a track."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ricochet_agents.evaluation.running import evaluate, search_options
from ricochet_agents.evaluation.samples import plays_like
from ricochet_agents.evaluation.track_rules import SCORED_VALUES, TRACKS, breach, search_breach
from ricochet_agents.players.agent import Agent
from ricochet_agents.players.learned import learned_of
from ricochet_agents.players.loading import load_agent, record_of
from ricochet_agents.players.replies import reply_file
from ricochet_agents.players.scorer_agent import ScorerAgent
from ricochet_agents.records import Record, checkpoint_folder
from ricochet_agents.run_folder import read_position, read_record
from ricochet_env.formats.versions import Format
from ricochet_env.puzzles.suites import BOARDS, suite_version
from ricochet_env.rules import Batch, RicochetError, checks, pack

RESULT_FORMAT = Format("ricochet-result", 3)
SUITE_PLACE = "{suite}"


def run_track(
    track: str,
    agent: Any,
    *,
    run: Any = None,
    suites: Sequence[str] | None = None,
    name: str | None = None,
    about: str = "",
    beam: int | None = None,
    nodes: int | None = None,
    avoid_repeats: bool | None = None,
    network: Any = None,
    device: Any = None,
    values: Callable[[Batch], Any] | None = None,
    replies: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Play an agent through a track's suites. The result is JSON, which `verify_result` can replay.

    Args:
        track: `"imitation"`, `"rewards"`, `"short-to-long"`, `"one-board"`, `"search"` or `"open"`.
        agent: Anything that `load_agent` takes. In a path, `{suite}` stands for each suite's name.
        run: The `Run` that trained the agent, or its folder, likewise. A checkpoint brings its own record.
        suites: Only these of the track's suites.
        name: The agent's name in the result.
        about: In your words: the agent's inputs, data, compute, and any search of its own.
        beam: As for `evaluate`, and only in the open track.
        nodes: As for `evaluate`: 100 or 1,000 in the search track, and any in the open one.
        avoid_repeats: As for `evaluate`.
        network: As for `evaluate`.
        device: As for `evaluate`.
        values: For `one-board`: the agent's estimate of V* for each state of a batch, under the step reward
            with γ = 0.9. A run that was trained with those brings its own.
        replies: As for `evaluate`.
        progress: Whether to show progress bars.
    """
    track = checks.choice("track", track, tuple(TRACKS))
    rules = TRACKS[track]
    if values is not None and track != "one-board":
        raise RicochetError("values: only the one-board track scores them")
    chosen = [suite_version(suite) for suite in checks.items("suites", suites or list(rules.suites))]
    given = {
        checks.choice(f"{track} track: suite", s, tuple(rules.suites)): for_suite(agent, s) for s in chosen
    }
    options: dict[str, Any] = {
        "beam": beam,
        "nodes": nodes,
        "avoid_repeats": avoid_repeats,
        "network": network,
        "device": device,
    }
    players = {suite: load_agent(each, **options) for suite, each in given.items()}
    training = {suite: _record_of(player, for_suite(run, suite)) for suite, player in players.items()}
    for suite, record in training.items():  # Whatever is wrong shows before the first suite is played.
        planned = search_options(players[suite]) | ({"beam": beam} if beam else {})
        if reason := search_breach(track, planned) or (record and breach(track, record, suite)):
            raise RicochetError(f"{players[suite].name} cannot enter the {track} track: {reason}")
    with reply_file(replies) as path:
        evaluations = {
            suite: evaluate(
                {suite: player},
                suite,
                max_length=rules.suites[suite],
                avoid_repeats=avoid_repeats,
                regret_effort=0,
                replies=path,
                progress=progress,
            )
            for suite, player in players.items()
        }
    played = {}
    for suite, games in evaluations.items():
        player, record = players[suite], training[suite]
        scores, episodes = games[suite], games.episodes[suite]
        if reason := search_breach(track, scores):
            raise RicochetError(f"agent: {reason}")
        played[suite] = {
            **{key: scores[key] for key in (*search_options(player), "errors")},
            **{key: scores[key]["value"] for key in ("solved", "optimal", "seconds", "nodes")},
            "training": record and replace(record, boards=None).to_json(),
            "self_declared": not (record and record.complete),
            "plans": [" ".join(map(str, each.moves)) if each.solved else None for each in episodes],
        }
        if suite in BOARDS and (estimate := values or _estimator_of(player, record)):
            played[suite]["values"] = np.round(np.asarray(estimate(pack(games.puzzles)), float), 4).tolist()
    name = name or (os.fspath(agent) if isinstance(agent, str | os.PathLike) else players[chosen[0]].name)
    described = {"track": track, "agent": str(name), "about": str(about)}
    return RESULT_FORMAT.header | described | {"suites": played}


def for_suite(agent: Any, suite: str) -> Any:
    if isinstance(agent, str | os.PathLike) and SUITE_PLACE in os.fspath(agent):
        return os.fspath(agent).replace(SUITE_PLACE, suite.rpartition("-")[0])
    return agent


def _record_of(player: Agent, run: Any) -> Record | None:
    """A run's record counts for an agent that plays as the run's own did when it was saved."""
    own = record_of(player)
    if run is None or own is not None:
        return own
    record, sample = read_record(run), read_position(checkpoint_folder(run)).get("sample")
    if plays_like(ScorerAgent(player.scorer) if isinstance(player, ScorerAgent) else player, sample):
        return record
    logging.getLogger("ricochet_agents").warning(
        "%s does not play as the agent that %s watched last, so its result is self-declared.",
        player.name,
        checkpoint_folder(run),
    )
    return replace(record, complete=False, value=None)


def _estimator_of(player: Agent, record: Record | None) -> Callable[[Batch], Any] | None:
    """An agent's own values, if they are in the track's units."""
    learned = learned_of(player)
    meaning = learned and (learned.value or (record and record.value))
    if not (learned and meaning) or meaning.returns._replace(shaping_cap=None) != SCORED_VALUES:
        return None
    return learned.state_values if learned.value or meaning.per_action else None
