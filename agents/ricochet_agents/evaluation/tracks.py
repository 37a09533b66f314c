"""Playing an agent through a track."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ricochet_agents import checkpoints, run_config
from ricochet_agents.evaluation.running import evaluate, search_options
from ricochet_agents.evaluation.track_rules import (
    SCORED_VALUES,
    TRACKS,
    breach,
    is_self_declared,
    search_breach,
)
from ricochet_agents.players.agent import Agent
from ricochet_agents.players.baselines import OptimalAgent, RandomAgent
from ricochet_agents.players.heuristic import heuristic_scorer
from ricochet_agents.players.loading import load_agent, module_of
from ricochet_agents.players.replies import reply_file
from ricochet_agents.players.scorer_agent import blind_scorer
from ricochet_env.formats.versions import Format
from ricochet_env.puzzles.suites import BOARDS, suite_version
from ricochet_env.rules import Batch, RicochetError, checks, pack

RESULT_FORMAT = Format("ricochet-result", 2)
SUITE_PLACE = "{suite}"


def run_track(
    track: str,
    agent: Any,
    *,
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
    training = {suite: _training_of(player) for suite, player in players.items()}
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
        player = players[suite]
        scores, episodes = games[suite], games.episodes[suite]
        if reason := search_breach(track, scores):
            raise RicochetError(f"agent: {reason}")
        played[suite] = {
            **{key: scores[key] for key in (*search_options(player), "errors")},
            **{key: scores[key]["value"] for key in ("solved", "optimal", "seconds", "nodes")},
            "training": training[suite],
            "self_declared": is_self_declared(training[suite]),
            "plans": [" ".join(map(str, each.moves)) if each.solved else None for each in episodes],
        }
        if suite in BOARDS and (estimate := values or _estimator_of(player, training[suite])):
            played[suite]["values"] = np.round(np.asarray(estimate(pack(games.puzzles)), float), 4).tolist()
    name = name or (os.fspath(agent) if isinstance(agent, str | os.PathLike) else players[chosen[0]].name)
    described = {"track": track, "agent": str(name), "about": str(about)}
    return RESULT_FORMAT.header | described | {"suites": played}


def for_suite(agent: Any, suite: str) -> Any:
    if isinstance(agent, str | os.PathLike) and SUITE_PLACE in os.fspath(agent):
        return os.fspath(agent).replace(SUITE_PLACE, suite.rpartition("-")[0])
    return agent


def _training_of(player: Agent) -> dict[str, Any] | None:
    """What is on record of an agent's training, however it was named."""
    if isinstance(player, OptimalAgent) or type(player) is RandomAgent:
        return {"method": "optimal" if isinstance(player, OptimalAgent) else "random"}
    if (scorer := getattr(player, "scorer", None)) is heuristic_scorer or scorer is blind_scorer:
        return {"method": "heuristic" if scorer is heuristic_scorer else "blind"}
    module = module_of(player)
    if module is None:
        return None
    if checkpoints.holds_weights(checkpoints.PRETRAINED / checkpoints.WEIGHTS, module.state_dict()):
        return {"method": "pretrained"}
    if (folder := _run_of(module)) is None:
        return None
    from safetensors.torch import load_file

    from ricochet_agents.training.state import STATE, read_position

    config = run_config.read_config(folder)
    record = {
        key: config.get(key)
        for key in ("method", "settings", "splits", "sweep", "starts_trained", "solver_chose")
    }
    # Only the state knows the steps taken, and only if the weights that play are those that it has.
    steps, weights = (
        (folder / STATE).is_file() and read_position(folder)["step"],
        folder / checkpoints.WEIGHTS,
    )
    holders = (module.state_dict(), load_file(folder / STATE)) if steps else ({},)
    return record | {
        "steps": steps if all(checkpoints.holds_weights(weights, each) for each in holders) else None
    }


def _run_of(module: Any) -> Path | None:
    marks = (vars(layer).get(checkpoints.STORED_IN) for layer in module.modules())
    return next((Path(mark) for mark in marks if mark and Path(mark, run_config.CONFIG).is_file()), None)


def _estimator_of(player: Agent, training: dict[str, Any] | None) -> Callable[[Batch], Any] | None:
    """A run's values, if they are in the track's units and its checkpoint has them."""
    if not (training and training.get("steps")):
        return None
    from ricochet_agents.training import state, validation

    module, settings = module_of(player), training["settings"]
    if (settings["reward"], settings["gamma"]) != SCORED_VALUES[:2] or settings.get("her"):
        return None
    if training["method"] != "ppo":
        return lambda batch: validation.q_estimates(module, batch)
    if not getattr(module, "has_value", False):  # Then its critic is a network apart.
        return None
    variance = state.read_position(_run_of(module) or Path())["notes"]["returns"]["var"]
    return lambda batch: validation.distance_estimates(module, batch) * variance**0.5
