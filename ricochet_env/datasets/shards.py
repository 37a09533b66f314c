"""Making one shard: a pure function of the settings and the shard's number, so any worker may run it."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from ricochet_env.datasets.columns import Rows, to_parquet
from ricochet_env.datasets.provenance import stamp
from ricochet_env.datasets.settings import MAX_COUNT, STATES, Settings
from ricochet_env.formats.json_text import strict_json
from ricochet_env.puzzles import Source
from ricochet_env.rules import Batch, Puzzle, pack, unpack
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import landings, play_moves
from ricochet_env.solver import LIMIT, OPTIMAL, Labels, solve_batch
from ricochet_env.solver.jobs import NOT_FOUND

# A running shard notices that it was cancelled between solver calls of this size.
_STATES_PER_CALL = 128


class Job(NamedTuple):
    settings: Settings
    shard: int
    puzzles: Sequence[Puzzle] | None = None
    """The shard's part of the user's puzzles, or None to draw or deal them."""
    source: Source | None = None


def make_shard(job: Job, cancelled: threading.Event | None = None) -> tuple[int, bytes]:
    """The shard's number, and the content of its Parquet file."""
    rows = _ShardMaker(job.settings, cancelled).rows(job)
    return job.shard, stamp(to_parquet(rows), job.settings, job.shard)


class _ShardMaker(NamedTuple):
    settings: Settings
    cancelled: threading.Event | None

    def rows(self, job: Job) -> Rows:
        settings = self.settings
        numbers = np.array(settings.numbers(job.shard))
        is_dealt = settings.variant is not None
        if job.source is None:
            puzzles = list(job.puzzles or ())
        else:
            tickets = job.source.key(settings.seed) + numbers.astype(np.uint64)
            puzzles = self.deal(job.source, tickets) if is_dealt else job.source.draw(tickets).puzzles()
        batch = pack(puzzles)
        labels = self.solve(batch, self.settings.max_length)
        kept = np.ones(len(numbers), bool) if is_dealt else self.in_range(labels)
        owners, kinds, steps, states = self.states_around(batch, labels, numbers, np.flatnonzero(kept))
        later = self.solve(Batch(batch.grids, states[kinds > 0]), None)
        labels = _join([Labels(*(field[kept] for field in labels)), later])
        order = np.lexsort((steps, kinds, owners))
        owners, kinds, steps, states = owners[order], kinds[order], steps[order], states[order]
        positions = [
            unpack(state, puzzles[owner].board) if kind else puzzles[owner]
            for owner, kind, state in zip(owners, kinds, states, strict=True)
        ]
        return Rows(
            index=numbers[owners],
            kind=[STATES[kind] for kind in kinds],
            step=steps,
            id=[_id_of(puzzles[owner]) for owner in owners],
            puzzle=[_to_json(position) for position in positions],
            grid=[position.board.grid for position in positions],
            states=states,
            labels=Labels(*(field[order] for field in labels)),
        )

    def deal(self, deals: Source, tickets: np.ndarray) -> list[Puzzle]:
        """Each ticket's puzzle, dealt again from a stream of its own until it is in range."""

        def retry(tickets: np.ndarray, tries: np.ndarray) -> np.ndarray:
            self.stop_if_cancelled()
            return tickets + tries * np.uint64(MAX_COUNT)

        settings = self.settings
        if settings.has_range:
            deals = deals.changed(effort=settings.effort, keeps_unproved=True)
            drawn = deals.within(settings.min_length, settings.max_length).seek(tickets, retry)[0]
        else:
            drawn = deals.draw(tickets)
        return drawn._replace(lengths=np.full(len(tickets), NOT_FOUND)).puzzles()  # The columns have them.

    def stop_if_cancelled(self) -> None:
        if self.cancelled and self.cancelled.is_set():
            raise CancelledError

    def solve(self, batch: Batch, longest: int | None) -> Labels:
        parts = []
        for first in range(0, max(1, len(batch.states)), _STATES_PER_CALL):
            self.stop_if_cancelled()
            part = Batch(batch.grids, batch.states[first : first + _STATES_PER_CALL])
            labels = solve_batch(part, longest, effort=self.settings.effort, first_moves=True)
            parts.append(labels)
        return _join(parts)

    def in_range(self, labels: Labels) -> np.ndarray:
        """Which puzzles to keep. One that hit the limit stays unless it is proved to be too long."""
        low, high = self.settings.min_length, self.settings.max_length
        if not self.settings.has_range:
            return np.ones(len(labels.status), bool)
        long_enough = (labels.status == OPTIMAL) & (labels.length >= (low or 0)) | (labels.status == LIMIT)
        return long_enough if high is None else long_enough & (labels.lower_bound <= high)

    def states_around(
        self, batch: Batch, labels: Labels, numbers: np.ndarray, owners: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Each row's puzzle, kind, step and state: the starts first, then what `settings.states` adds."""
        states = batch.states[owners]
        groups = [(owners, 0, 0, states)]
        for step in range(0 if self.settings.states == "start" else labels.moves.shape[1]):
            unfinished = labels.moves[owners, step] >= 0
            owners, here = owners[unfinished], Batch(batch.grids, states[unfinished])
            planned = labels.moves[owners, step]
            if step:
                groups.append((owners, 1, step, here.states))
            if self.settings.states == "near":
                others = self.other_moves(here, planned, numbers[owners], step)
                groups.append(
                    (owners[others >= 0], 2, step + 1, play_moves(here, others).states[others >= 0])
                )
            states = play_moves(here, planned).states
        sizes = [len(group[0]) for group in groups]
        all_owners, kinds, steps, all_states = zip(*groups, strict=True)
        # Without the dtype, NumPy would drop the padding that kernels expect in a state.
        joined = np.concatenate(all_states, dtype=batch.states.dtype)
        return np.concatenate(all_owners), np.repeat(kinds, sizes), np.repeat(steps, sizes), joined

    def other_moves(self, batch: Batch, planned: np.ndarray, numbers: np.ndarray, step: int) -> np.ndarray:
        """For each state a random legal move other than the planned one, or -1 if there is none."""
        allowed = (landings(batch) >= 0) & (np.arange(MOVE_CODES) != planned[:, None])
        tickets = (numbers[:, None] * MOVE_CODES + np.arange(MOVE_CODES)).astype(np.uint64)
        lots = np.where(allowed, scramble(tickets + seed_key(self.settings.seed, "near", step)), 0)
        return np.where(allowed.any(axis=1), lots.argmax(axis=1), -1)


def _join(parts: list[Labels]) -> Labels:
    longest = max(part.moves.shape[1] for part in parts)
    padded = [
        part._replace(
            moves=np.pad(part.moves, ((0, 0), (0, longest - part.moves.shape[1])), constant_values=-1)
        )
        for part in parts
    ]
    return Labels(*map(np.concatenate, zip(*padded, strict=True)))


def _id_of(puzzle: Puzzle) -> str | None:
    name = puzzle.metadata.get("id")
    return None if name is None else str(name).encode(errors="backslashreplace").decode()


def _to_json(puzzle: Puzzle) -> str:
    return strict_json(puzzle.to_dict(metadata=True), separators=(",", ":"), default=str, skipkeys=True)
