"""Checking a track's result by replay. It needs neither the agent nor the solver."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ricochet_agents.evaluation import scores, tables
from ricochet_agents.evaluation.episodes import Episode
from ricochet_agents.evaluation.tracks import RESULT_FORMAT, TRACKS
from ricochet_env.puzzles.suites import load_suite, move_limit
from ricochet_env.rules import Move, Puzzle, RicochetError, checks
from ricochet_env.rules.errors import brief

MAX_RESULT_BYTES = 16 << 20

Result = str | os.PathLike[str] | Mapping[str, Any]
"""What `run_track` gives, or the path of its JSON."""


def load_result(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read what `ricochet benchmark` wrote, without checking it."""
    with Path(path).open("rb") as file:
        text = file.read(MAX_RESULT_BYTES + 1)
    if len(text) > MAX_RESULT_BYTES:
        raise RicochetError(f"{path}: larger than {MAX_RESULT_BYTES >> 20} MiB, so it is no result")
    return RESULT_FORMAT.parse(text, path)


def verify_result(result: Result) -> dict[str, dict[str, Any]]:
    """By suite, the scores that a result's plans earn. It raises if a plan fails, or a claim is not met."""
    return _read_and_verify(result)[1]


def result_to_text(given: Result) -> str:
    """Verify a result, and describe it."""
    result, verified = _read_and_verify(given)
    track = result["track"]
    rows = [
        [
            tables.agent_label(
                {"beam": None, "avoid_repeats": None} | result["suites"][suite] | {"agent": suite}
            ),
            str(found["puzzles"]),
            *(tables.format_estimate(found[score], 100, 1) for score in ("solved", "optimal")),
            tables.format_estimate(found["extra_moves"], 1, 2),
        ]
        for suite, found in verified.items()
    ]
    title = f"{result.get('agent')} in the {track} track, by replay, with 95% intervals"
    table = tables.Table(title, ["suite", "puzzles", "solved %", "optimal %", "extra moves"], rows)
    missing = ", ".join(suite for suite in TRACKS[track].suites if suite not in verified)
    notes = [missing and f"Not played: {missing}.", result.get("about") and f"About: {result['about']}"]
    return "\n".join([tables.align(table), *filter(None, notes)])


def _read_and_verify(given: Result) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    if isinstance(given, Mapping):
        where, result = "result", RESULT_FORMAT.parse(json.dumps(given).encode(), "result")
    else:
        where, result = os.fspath(given), load_result(given)
    try:
        track = result["track"] = checks.choice("track", result.get("track"), tuple(TRACKS))
        if not checks.mapping("suites", result.get("suites")):
            raise RicochetError("suites: there are none")
        return result, {
            suite: _verify_suite(track, suite, claims) for suite, claims in result["suites"].items()
        }
    except RicochetError as error:
        raise RicochetError(f"{where}: {error}") from None


def _verify_suite(track: str, suite: str, claims: Any) -> dict[str, Any]:
    rules = TRACKS[track]
    longest = rules.suites[checks.choice(f"{track} track: suite", suite, tuple(rules.suites))] or math.inf
    played = [puzzle for puzzle in load_suite(suite) if puzzle.metadata["length"] <= longest]
    plans = checks.items(f"{suite}: plans", checks.mapping(suite, claims).get("plans"))
    if len(plans) != len(played):
        raise RicochetError(f"{suite}: expected {len(played):,} plans, got {len(plans):,}")
    if claims.get("beam") and rules.methods:
        raise RicochetError(f"{suite}: it was played with a beam, but the {track} track allows no search")
    episodes = [
        _replay(puzzle, plan, move_limit(suite, puzzle)) for puzzle, plan in zip(played, plans, strict=True)
    ]
    optima = [scores.Optimum("optimal", puzzle.metadata["length"], []) for puzzle in played]
    outcomes = scores.outcomes_of(episodes, optima)
    found = scores.scores(outcomes)
    for score in ("solved", "optimal"):
        claimed, earned = claims.get(score), found[score]["value"]
        if not (isinstance(claimed, int | float) and math.isclose(claimed, earned, abs_tol=1e-6)):
            raise RicochetError(
                f"{suite}: {score} is given as {brief(claimed)}, but the plans earn {earned:.6g}"
            )
    return {key: found[key] for key in ("puzzles", "solved", "optimal", "extra_moves")}


def _replay(puzzle: Puzzle, plan: Any, limit: int) -> Episode:
    if plan is None:
        return Episode(False, [], 0.0)
    try:
        if not isinstance(plan, str):
            raise RicochetError(f"expected moves such as 'red:N red:E', or null; got {brief(plan)}")
        if len(words := plan.split()) > limit:
            raise RicochetError(f"its plan has {len(words):,} moves, and {limit} are allowed")
        moves = list(map(Move.parse, words))
        if not puzzle.play_all(moves).solved:
            raise RicochetError("its plan does not solve it")
    except RicochetError as error:
        raise RicochetError(f"{puzzle.metadata['id']}: {error}") from None
    return Episode(True, moves, 0.0)
