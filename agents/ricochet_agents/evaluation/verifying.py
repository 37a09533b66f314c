"""Checking a track's result by replay. It needs neither the agent nor the solver."""

import gzip
import math
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ricochet_agents.diagnosis.report import Diagnosis, diagnose_values
from ricochet_agents.evaluation import intervals, scores, tables
from ricochet_agents.evaluation.episodes import Episode
from ricochet_agents.evaluation.track_rules import SCORED_VALUES, TRACKS, breach, search_breach
from ricochet_agents.evaluation.tracks import RESULT_FORMAT
from ricochet_agents.migrations import record_of_result
from ricochet_agents.players.loading import BUILT_IN
from ricochet_agents.records import Record
from ricochet_env.formats.json_text import strict_json
from ricochet_env.puzzles.suites import BOARDS, load_suite, move_limit
from ricochet_env.rules import Move, Puzzle, RicochetError, checks
from ricochet_env.rules.errors import brief

MAX_RESULT_BYTES = 16 << 20
_BY_DISTANCE = "distance", "count", "true_value", "value_bias", "value_error"

Result = str | os.PathLike[str] | Mapping[str, Any]
"""What `run_track` gives, or the path of its JSON."""


class Replayed(NamedTuple):
    """One suite of a result."""

    outcomes: scores.Outcomes
    record: Record | None
    diagnosis: Diagnosis | None
    value_errors: np.ndarray | None
    """Each start's estimated value less its true one, if the result has values."""

    @property
    def self_declared(self) -> bool:
        return not (self.record and self.record.complete)

    def scores(self) -> dict[str, Any]:
        found = scores.scores(self.outcomes)
        found = {key: found[key] for key in ("puzzles", "solved", "optimal", "extra_moves")}
        if self.diagnosis and (errors := self.value_errors) is not None:
            columns = self.diagnosis.by_distance
            found |= {
                "constant_error": self.diagnosis.overall["constant_error"],
                "by_distance": {name: columns[name].tolist() for name in _BY_DISTANCE},
                "value_bias": intervals.mean(errors),
                "value_error": intervals.mean(abs(errors), least=0),
            }
        return found | {"self_declared": self.self_declared}


def load_result(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read what `ricochet benchmark` wrote, or that as a `.gz`, without checking it."""
    with (gzip.open if Path(path).suffix.lower() == ".gz" else open)(path, "rb") as file:
        try:
            text = file.read(MAX_RESULT_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise RicochetError(f"{path}: not valid gzip ({error})") from None
    if len(text) > MAX_RESULT_BYTES:
        raise RicochetError(f"{path}: larger than {MAX_RESULT_BYTES >> 20} MiB, so it is no result")
    return RESULT_FORMAT.parse(text, path)


def verify_result(result: Result) -> dict[str, dict[str, Any]]:
    """By suite, the scores that a result's plans earn, and whether it is `self_declared`.

    It raises if a plan fails, a claim is not met, or the training on record breaks the track's rules.
    """
    return {suite: found.scores() for suite, found in replay_result(result)[1].items()}


def result_to_text(given: Result) -> str:
    """Verify a result, and describe it."""
    result, replayed = replay_result(given)
    track, verified = result["track"], {suite: found.scores() for suite, found in replayed.items()}
    means = {"extra_moves": "extra moves when solved"} | (
        {"value_error": "value error"} if track == "one-board" else {}
    )
    rows = [
        [
            tables.agent_label(result["suites"][suite] | found | {"agent": suite}),
            str(found["puzzles"]),
            *(tables.format_estimate(found[score], 100, 1) for score in ("solved", "optimal")),
            *(tables.format_estimate(found.get(score, {"value": None}), 1, 2) for score in means),
        ]
        for suite, found in verified.items()
    ]
    title = f"{result.get('agent')} in the {track} track, by replay, with 95% intervals"
    table = tables.TextTable(title, ["suite", "puzzles", "solved %", "optimal %", *means.values()], rows)
    missing = ", ".join(suite for suite in TRACKS[track].suites if suite not in verified)
    notes = [missing and f"Not played: {missing}.", result.get("about") and f"About: {result['about']}"]
    if any(found["self_declared"] for found in verified.values()):
        notes.append("Self-declared: its training is not on record, so the track's rules were not checked.")
    if any(found.record and found.record.reported for found in replayed.values()):
        notes.append("Its steps were counted by its method, and not by the run.")
    by_distance = [
        _distance_table(suite, found) for suite, found in verified.items() if "by_distance" in found
    ]
    return "\n\n".join(
        ["\n".join([tables.align(table), *filter(None, notes)]), *map(tables.align, by_distance)]
    )


def _distance_table(suite: str, found: dict[str, Any]) -> tables.TextTable:
    rows = [
        [str(distance), str(count), f"{true:.2f}", f"{bias:+z.2f}", f"{error:.2f}"]
        for distance, count, true, bias, error in zip(*found["by_distance"].values(), strict=True)
    ]
    title = f"Values on {suite}, where the best constant has an error of {found['constant_error']:.2f}"
    return tables.TextTable(title, ["distance", "starts", "true value", "bias", "error"], rows)


def replay_result(given: Result) -> tuple[dict[str, Any], dict[str, Replayed]]:
    """The result, and what each of its suites really earns."""
    if isinstance(given, Mapping):
        where, result = "result", RESULT_FORMAT.parse(strict_json(given, default=str).encode(), "result")
    else:
        where, result = os.fspath(given), load_result(given)
    try:
        track = result["track"] = checks.choice("track", result.get("track"), tuple(TRACKS))
        if not checks.mapping("suites", result.get("suites")):
            raise RicochetError("suites: there are none")
        replayed = {}
        for suite, claims in result["suites"].items():
            training = _training_in(result, checks.mapping(suite, claims))
            if reason := training and breach(track, training, suite):
                raise RicochetError(f"{suite}: its agent cannot enter the {track} track: {reason}")
            replayed[suite] = _verify_suite(track, suite, claims, training)
        return result, replayed
    except RicochetError as error:
        raise RicochetError(f"{where}: {error}") from None


def _training_in(result: Mapping[str, Any], claims: Mapping[str, Any]) -> Record | None:
    training, version = claims.get("training"), result["format_version"]
    if training is None and version == 1 and (name := str(result.get("agent")).lower()) in BUILT_IN:
        training = {"method": name}
    if training is None:
        return None
    training = checks.mapping("training", training)
    return Record.from_json(training) if version >= 3 else record_of_result(training, version)


def _verify_suite(track: str, suite: str, claims: Mapping[str, Any], record: Record | None) -> Replayed:
    rules = TRACKS[track]
    longest = rules.suites[checks.choice(f"{track} track: suite", suite, tuple(rules.suites))] or math.inf
    played = [puzzle for puzzle in load_suite(suite) if puzzle.metadata["length"] <= longest]
    plans = checks.items(f"{suite}: plans", claims.get("plans"))
    if len(plans) != len(played):
        raise RicochetError(f"{suite}: expected {len(played):,} plans, got {len(plans):,}")
    if reason := search_breach(track, claims):
        raise RicochetError(f"{suite}: {reason}")
    episodes = [
        _replay(puzzle, plan, move_limit(suite, puzzle)) for puzzle, plan in zip(played, plans, strict=True)
    ]
    optima = [scores.Optimum("optimal", puzzle.metadata["length"], []) for puzzle in played]
    outcomes = scores.outcomes_of(episodes, optima, scores.clusters_of(played))
    for score in ("solved", "optimal"):
        claimed, earned = claims.get(score), getattr(outcomes, score).mean()
        if not (isinstance(claimed, int | float) and math.isclose(claimed, earned, abs_tol=1e-6)):
            raise RicochetError(
                f"{suite}: {score} is given as {brief(claimed)}, but the plans earn {earned:.6g}"
            )
    if suite not in BOARDS or claims.get("values") is None:
        return Replayed(outcomes, record, None, None)
    values = [
        checks.number(f"{suite}: values", value, -1e6, 1e6)
        for value in checks.items("values", claims["values"])
    ]
    if len(values) != len(played):
        raise RicochetError(f"{suite}: expected {len(played):,} values, got {len(values):,}")
    lengths = np.array([optimum.length for optimum in optima])
    return Replayed(
        outcomes,
        record,
        diagnose_values(np.array(values), lengths, SCORED_VALUES, suite),
        values - SCORED_VALUES.of_states(lengths),
    )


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
