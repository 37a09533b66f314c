"""The puzzles of an evaluation, with their optima and the moves allowed."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from tqdm import tqdm

from ricochet_agents.evaluation.scores import Optimum
from ricochet_env.envs.shaping import KnownLengths
from ricochet_env.puzzles import PuzzleList, Source
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.puzzles.drawn import Entry
from ricochet_env.puzzles.ranges import LengthRange, moves_allowed
from ricochet_env.puzzles.source import HELD_OUT_SEED, SplitSource
from ricochet_env.puzzles.splits import splits_of
from ricochet_env.puzzles.suites import move_limit
from ricochet_env.rules import SPLITS, Move, Puzzle, RicochetError
from ricochet_env.solver import solve
from ricochet_env.solver.jobs import NO_SOLUTION

DEALT_COUNT = 1000
MAX_PUZZLES = 1_000_000
_EXAM_SEED = HELD_OUT_SEED + 1  # Runs validate with the other one.


class Exam(NamedTuple):
    description: str
    puzzles: list[Puzzle]
    optima: list[Optimum]
    limits: list[int]
    """The moves allowed for each puzzle."""
    told_limit: int
    """The one that agents are told, as a maze's own would give its optimum away."""
    splits: dict[str, int]
    """How many puzzles are on the boards of each split."""
    passed_over: int
    """How many were not taken, as their length or their being solvable could not be proved."""
    stored_plans: Mapping[Puzzle, Callable[[], list[Move]]]
    """For each puzzle whose length is stored: a way to get a shortest plan, however long that takes."""
    known_lengths: KnownLengths
    """The source's look-up for other positions, which a sweep has."""


def set_exam(
    source: Source,
    lengths: LengthRange,
    count: int | None,
    seed: int | None,
    max_moves: int | None,
    timeout: float | None,
    progress: bool,
) -> Exam:
    description, passed_over = source.origin, list[int]()
    in_range = source.changed(passed_over=passed_over).within(*lengths)
    passed_over.clear()  # So far it has only been probed.
    if isinstance(source, PuzzleList):
        taken = in_range.take(count or MAX_PUZZLES + 1)
    else:
        if seed is None:  # Where no split keeps them apart, seed 0 would give the puzzles that `label` does.
            seed = 0 if isinstance(source, SplitSource) and source.split in ("val", "test") else _EXAM_SEED
        taken = in_range.take(count or DEALT_COUNT, seed)
        description += " with a held-out seed" if seed == _EXAM_SEED else f" with seed {seed}"
    if not 1 <= len(taken) <= MAX_PUZZLES:
        raise RicochetError(f"puzzles: there are {'too many, so give a count' if len(taken) else 'none'}")
    if lengths.filters:
        description += f" ({lengths})"

    entries = taken.entries
    bar = tqdm(entries, "solving", unit=" puzzles", leave=False, disable=not progress)
    optima = [_optimum(entry, timeout) for entry in bar]
    outside_suites = [found.length or 0 for e, found in zip(entries, optima, strict=True) if not e.suite]
    usual = moves_allowed(max(outside_suites, default=0))
    limits = [max_moves or (move_limit(e.suite, e.puzzle) if e.suite else usual) for e in entries]
    told = max_moves or max(move_limit(suite) if suite else usual for suite in {e.suite for e in entries})
    counts = Counter(splits_of(taken.drawn.batch).tolist())
    splits = {split: counts[split] for split in SPLITS if counts[split]}
    plans = {
        entry.puzzle: partial(_stored_plan, source, entry.puzzle, found)
        for entry, found in zip(entries, optima, strict=True)
        if entry.stored and found.length
    }
    return Exam(
        description, list(taken), optima, limits, told, splits, sum(passed_over), plans, source.known_lengths
    )


def _stored_plan(source: Source, puzzle: Puzzle, found: Optimum) -> list[Move]:
    return found.moves or (
        source.swept.plan(puzzle) if isinstance(source, SweepSource) else solve(puzzle).moves
    )


def _optimum(entry: Entry, timeout: float | None) -> Optimum:
    if not entry.stored:  # Solving gives a plan too.
        found = solve(entry.puzzle, timeout=timeout)
        if found.status != "limit" or entry.length < 0:
            return Optimum(found.status, found.length, list(found.moves))
    if entry.length < 0:
        return Optimum("unsolvable" if entry.length == NO_SOLUTION else "limit", None, [])
    plan = entry.puzzle.metadata.get("solution") if entry.stored else None
    return Optimum("optimal", entry.length, list(map(Move.parse, plan or ())))
