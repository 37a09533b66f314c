"""Labelling a list's long puzzles from sweeps, where enough of them share a board and a goal.

Such puzzles may lie anywhere in the list, and be turned or mirrored. So each goal is swept before any shard
is made, and its rows wait in a hidden folder, where a run that goes on finds them too.
"""

import hashlib
import io
import itertools
import threading
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ricochet_env.datasets.rows import Labeller, Rows, by_sweep, label_puzzles
from ricochet_env.datasets.settings import Settings
from ricochet_env.files import write_atomically
from ricochet_env.rules import SYMMETRIES, Batch, Puzzle, Symmetry, pack
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, WALLS
from ricochet_env.solver import LIMIT, solve_batch
from ricochet_env.sweeps import sweep
from ricochet_env.sweeps.sweeper import obstacle, stored_bits

WINDOW = 32_768
"""Goals are shared among this many puzzles in a row, which bounds the memory."""

# A sweep's cost in the solver's steps, and what labelling a puzzle costs in plain searches.
_STEPS_TO_SET_UP, _BITS_PER_STEP = 30_000, 200
_SEARCHES = {"start": 2, "path": 3, "near": 6}
_SEARCHES_FOR_VALUES = 4
_PUZZLES_PER_PROBE, _MOST_PROBES = 4, 8


class SharedGoal(NamedTuple):
    """The puzzles that one sweep answers."""

    settings: Settings
    puzzle: Puzzle
    """The one to sweep."""
    numbers: np.ndarray
    batch: Batch
    symmetries: np.ndarray
    """For each, the index of the symmetry that takes it to the sweep's board."""

    @property
    def name(self) -> str:
        return f"{self.numbers[0] // WINDOW}-{self.numbers[0]}.npz"


def find_goals(settings: Settings, puzzles: Iterable[Puzzle], wanted: set[int]) -> Iterator[SharedGoal]:
    """The goals that are worth a sweep, and have a puzzle in one of the wanted shards."""
    unread = iter(puzzles)
    for first in range(0, settings.count, WINDOW):
        window = list(itertools.islice(unread, WINDOW))
        shards = (first + np.arange(len(window))) // settings.shard_size
        if wanted.isdisjoint(shards.tolist()):
            continue
        batch = pack(window)
        for rows, symmetries in _alike(batch):
            example, members = window[rows[0]], batch.take(rows)
            if wanted.isdisjoint(shards[rows].tolist()) or not _pays(settings, example, members):
                continue
            upright = SYMMETRIES[symmetries[0]].puzzle(example)
            yield SharedGoal(settings, upright, first + rows, Batch.join([members]), symmetries)


def _alike(batch: Batch) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of each game, and the symmetry that takes each to the same board and goal."""
    states, views = batch.states, []
    for number, symmetry in enumerate(SYMMETRIES):
        grids, images = symmetry.batch(batch)
        boards = [grid.tobytes() for grid in grids]
        views.append(
            [(boards[b], cols, goal, number) for b, cols, goal in images[["board", "cols", "goal"]].tolist()]
        )
    present = states["cells"] != ABSENT
    walled_in = present & (batch.grids[states["board"][:, None], states["cells"]] & WALLS == WALLS)
    rules = np.column_stack([present.sum(axis=1), states["goal_robot"] == ANY_ROBOT, states["must_turn"]])
    games = defaultdict(list)
    for row in np.flatnonzero(~walled_in.any(axis=1)).tolist():
        *place, number = min(view[row] for view in views)
        games[*place, *rules[row].tolist()].append((row, number))
    for members in games.values():
        if len(members) >= _PUZZLES_PER_PROBE:
            rows, symmetries = np.array(members).T
            yield rows, symmetries


def _pays(settings: Settings, example: Puzzle, batch: Batch) -> bool:
    """Whether a sweep is quicker than searching. It counts steps, so that every machine decides alike."""
    cells = example.board.rows * example.board.cols
    sweep_steps = _STEPS_TO_SET_UP + stored_bits(cells, len(example.robots)) // _BITS_PER_STEP
    searches = batch.size * _SEARCHES[settings.states] * (_SEARCHES_FOR_VALUES if settings.move_values else 1)
    fair_share = 1 + sweep_steps // searches
    if fair_share > settings.effort or obstacle(example):
        return False
    probes = batch.take(slice(min(batch.size // _PUZZLES_PER_PROBE, _MOST_PROBES)))
    found = solve_batch(probes, settings.max_length, effort=fair_share)
    gave_up = found.status == LIMIT
    if settings.max_length is not None:
        gave_up &= found.lower_bound <= settings.max_length
    return bool(gave_up.mean() >= 1 / 3)  # The hardest few take most of the time.


def label_goal(goal: SharedGoal, cancelled: threading.Event | None = None) -> tuple[str, bytes]:
    """The name and the content of the file with a goal's rows."""
    upright, parts = by_sweep(goal.settings, sweep(goal.puzzle, progress=False)), []
    for number in np.unique(goal.symmetries):
        label, rows = _through(SYMMETRIES[number], upright), goal.symmetries == number
        parts.append(
            label_puzzles(goal.settings, label, goal.batch.take(rows), goal.numbers[rows], sift=True)
        )
    file = io.BytesIO()
    np.savez(file, goal.numbers, *Rows.join(parts))
    return goal.name, file.getvalue()


def _through(symmetry: Symmetry, upright: Labeller) -> Labeller:
    """Labels positions by their images."""
    back = np.append(symmetry.inverse.codes, -1).astype(np.int8)  # The padding stays.

    def label(batch: Batch, longest: int | None) -> Rows:
        rows = upright(symmetry.batch(batch), longest)
        bits = (rows.optimal_mask[:, None] >> symmetry.codes & 1) << np.arange(len(symmetry.codes))
        values = rows.move_values[:, symmetry.codes] if rows.move_values.size else rows.move_values
        return rows._replace(
            states=batch.states,
            plans=back[rows.plans],
            optimal_mask=bits.sum(axis=1).astype(np.uint32),
            move_values=values,
        )

    return label


class Waiting:
    """The rows of the goals that have been swept."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.path = folder / f".swept-{hashlib.sha256(repr(settings).encode()).hexdigest()[:16]}"
        self._window, self._goals = -1, list[tuple[np.ndarray, Rows]]()

    def has(self, goal: SharedGoal) -> bool:
        return _load(self.path / goal.name) is not None

    def add(self, name: str, content: bytes) -> None:
        self.path.mkdir(exist_ok=True)
        write_atomically(self.path / name, content)

    def of(self, numbers: range) -> tuple[np.ndarray, Rows] | None:
        """Which of some puzzles have been labelled, and their rows."""
        done, parts = [], []
        for window in range(numbers[0] // WINDOW, numbers[-1] // WINDOW + 1):
            if window != self._window:
                files = self.path.glob(f"{window}-*.npz")
                self._window, self._goals = window, list(filter(None, map(_load, files)))
            for members, rows in self._goals:
                if len(own := members[(members >= numbers.start) & (members < numbers.stop)]):
                    done.append(own)
                    parts.append(rows.take((rows.number >= numbers.start) & (rows.number < numbers.stop)))
        return (np.concatenate(done), Rows.join(parts)) if done else None


def _load(path: Path) -> tuple[np.ndarray, Rows] | None:
    """None if the file is missing or damaged."""
    try:
        with open(path, "rb") as file:
            numbers, *fields = np.load(file).values()
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        return None
    return numbers, Rows._make(fields)
