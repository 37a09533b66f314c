"""The benchmark's tracks, and playing an agent through one. docs/tracks.md has their rules in words."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ricochet_agents import run_config
from ricochet_agents.evaluation.running import evaluate
from ricochet_agents.players.loading import load_agent
from ricochet_env import __version__
from ricochet_env.formats.versions import Format
from ricochet_env.puzzles.suites import suite_version
from ricochet_env.rules import RicochetError, checks

RESULT_FORMAT = Format("ricochet-result", 1)
BUDGET = 200_000
SUITE_PLACE = "{suite}"


class Track(NamedTuple):
    suites: dict[str, int | None]
    """Each with the greatest optimal length that is played, if there is one."""
    methods: tuple[str, ...] = ()
    """Which of our trainers keep to its rules. A track without any has no rules for training or search."""
    longest_trained: int | None = None


def _whole(*names: str) -> dict[str, int | None]:
    return {f"{name}-v1": None for name in names}


TRACKS = {
    "imitation": Track(_whole("mini", "classic"), ("imitation",)),
    "rewards": Track({"mini-v1": None, "classic-v1": 5}, ("ppo", "dqn")),
    "short-to-long": Track(_whole("hard", "long"), ("imitation", "ppo", "dqn"), longest_trained=8),
    "open": Track(
        _whole("classic", "silver", "barriers", "full", "hard", "long", "anywhere", "walls", "large", "maze")
    ),
}


def run_track(
    track: str,
    agent: Any,
    *,
    suites: Sequence[str] | None = None,
    name: str | None = None,
    about: str = "",
    beam: int | None = None,
    avoid_repeats: bool | None = None,
    network: Any = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Play an agent through a track's suites. The result is JSON, which `verify_result` can replay.

    Args:
        track: `"imitation"`, `"rewards"`, `"short-to-long"` or `"open"`.
        agent: Anything that `load_agent` takes. In a path, `{suite}` stands for each suite's name.
        suites: Only these of the track's suites.
        name: The agent's name in the result.
        about: In your words: the agent's inputs, data, compute, and any search of its own.
        beam: As for `evaluate`, and only in the open track.
        avoid_repeats: As for `evaluate`.
        network: As for `evaluate`.
        progress: Whether to show progress bars.
    """
    track = checks.choice("track", track, tuple(TRACKS))
    rules = TRACKS[track]
    if beam is not None and rules.methods:
        raise RicochetError(f"beam: the {track} track allows no search; the open track does")
    chosen = [suite_version(suite) for suite in checks.items("suites", suites or list(rules.suites))]
    given = {
        checks.choice(f"{track} track: suite", s, tuple(rules.suites)): for_suite(agent, s) for s in chosen
    }
    # Whatever is wrong with an agent shows before the first suite is played.
    training = {suite: _training_of(each, track) for suite, each in given.items()}
    options: dict[str, Any] = {"beam": beam, "avoid_repeats": avoid_repeats, "network": network}
    players = {suite: load_agent(each, **options) for suite, each in given.items()}
    played = {}
    for suite, player in players.items():
        games = evaluate(
            {suite: player},
            suite,
            max_length=rules.suites[suite],
            avoid_repeats=avoid_repeats,
            regret_effort=0,
            progress=progress,
        )
        scores, episodes = games[suite], games.episodes[suite]
        if scores["beam"] and rules.methods:
            raise RicochetError(f"agent: it has a beam, but the {track} track allows no search")
        played[suite] = {
            **{key: scores[key] for key in ("beam", "avoid_repeats", "errors")},
            **{key: scores[key]["value"] for key in ("solved", "optimal", "seconds")},
            "training": training[suite],
            "plans": [" ".join(map(str, each.moves)) if each.solved else None for each in episodes],
        }
    name = name or (os.fspath(agent) if isinstance(agent, str | os.PathLike) else players[chosen[0]].name)
    described = {"release": __version__, "track": track, "agent": str(name), "about": str(about)}
    return RESULT_FORMAT.header | described | {"suites": played}


def for_suite(agent: Any, suite: str) -> Any:
    if isinstance(agent, str | os.PathLike) and SUITE_PLACE in os.fspath(agent):
        return os.fspath(agent).replace(SUITE_PLACE, suite.rpartition("-")[0])
    return agent


def _training_of(agent: Any, track: str) -> dict[str, Any] | None:
    """The method and settings of a run of ours, which must keep to the track's rules."""
    if not (isinstance(agent, str | os.PathLike) and Path(agent, run_config.CONFIG).is_file()):
        return None
    config, rules = run_config.read_config(Path(agent)), TRACKS[track]
    method, settings = config.get("method"), checks.mapping("settings", config.get("settings"))
    steps, longest = (checks.integer(key, settings.get(key) or 0, 0) for key in ("steps", "max_length"))
    for breaks, reason in (
        (method not in rules.methods, f"it is trained by {method}"),
        (steps > BUDGET, f"its {steps:,} steps exceed the budget of {BUDGET:,}"),
        (settings.get("init"), "it starts from other weights"),
        (
            track == "rewards" and settings.get("reward") == "shaped",
            "the shaped reward comes from the solver",
        ),
        (
            rules.longest_trained and not 0 < longest <= rules.longest_trained,
            f"it needs a max_length of at most {rules.longest_trained}",
        ),
    ):
        if breaks and rules.methods:
            raise RicochetError(f"{agent} cannot enter the {track} track: {reason}")
    return {"method": method, "settings": settings}
