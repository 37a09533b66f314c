"""Labelled states as arrays, from the solver or from a sweep, and the states around a solution."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ricochet_env.datasets.settings import STATES, Settings
from ricochet_env.rules import Batch
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import landings, play_moves
from ricochet_env.solver import LIMIT, OPTIMAL, UNSOLVABLE, action_values_batch, solve_batch
from ricochet_env.solver.jobs import NO_SOLUTION, NOT_FOUND
from ricochet_env.sweeps import Sweep

START, PATH, NEAR = range(len(STATES))

# A running shard notices that it was cancelled between solver calls of this size.
_STATES_PER_CALL = 128


class Rows(NamedTuple):
    """Every field has one item per row. Labels that were not asked for have no columns."""

    number: np.ndarray
    """int64: of the puzzle that the row stems from."""
    kind: np.ndarray
    step: np.ndarray
    states: np.ndarray
    status: np.ndarray
    bound: np.ndarray
    """The optimal length, or a lower bound at a limit."""
    plans: np.ndarray
    """int8 (rows, longest), padded with -1."""
    optimal_mask: np.ndarray
    move_values: np.ndarray
    """int16 (rows, 20)."""
    what_if: np.ndarray
    """int16 (rows, robots × cells)."""

    @staticmethod
    def of(states: np.ndarray, *labels: np.ndarray) -> "Rows":
        """Starts that are yet to be numbered."""
        zeros = (np.zeros(len(states), dtype) for dtype in (np.int64, np.int8, np.int32))
        return Rows._make([*zeros, states, *labels])

    def take(self, rows: Any) -> "Rows":
        return Rows._make(field[rows] for field in self)

    @staticmethod
    def join(parts: "Sequence[Rows]") -> "Rows":
        longest = max(part.plans.shape[1] for part in parts)
        padded = [part._replace(plans=_widened(part.plans, longest)) for part in parts]
        # Without the dtype, NumPy would drop the padding that kernels expect in a state.
        return Rows._make(np.concatenate(field, dtype=field[0].dtype) for field in zip(*padded, strict=True))

    def in_order(self) -> "Rows":
        return self.take(np.lexsort((self.step, self.kind, self.number)))


Labeller: TypeAlias = Callable[[Batch, int | None], Rows]
"""Labels a batch. It need not look for plans that are longer than the second argument."""


def stop_if_cancelled(cancelled: threading.Event | None) -> None:
    if cancelled and cancelled.is_set():
        raise CancelledError


def by_search(settings: Settings, cancelled: threading.Event | None) -> Labeller:
    def label_part(batch: Batch, longest: int | None) -> Rows:
        stop_if_cancelled(cancelled)
        found = solve_batch(batch, longest, effort=settings.effort, first_moves=True)
        values = np.zeros((batch.size, MOVE_CODES if settings.move_values else 0), np.int16)
        if settings.move_values:
            wanted = np.ones(batch.size, bool) if longest is None else found.lower_bound <= longest
            worth, legal, _ = action_values_batch(batch.take(wanted), effort=settings.effort)
            values[wanted] = np.where(legal, np.nan_to_num(worth, nan=NOT_FOUND, posinf=NO_SOLUTION), 0)
        no_maps = np.empty((batch.size, 0), np.int16)
        return Rows.of(
            batch.states, found.status, found.lower_bound, found.moves, found.first_moves, values, no_maps
        )

    def label(batch: Batch, longest: int | None) -> Rows:
        firsts = range(0, max(1, batch.size), _STATES_PER_CALL)
        return Rows.join([label_part(batch.take(slice(k, k + _STATES_PER_CALL)), longest) for k in firsts])

    return label


def by_sweep(settings: Settings, swept: Sweep) -> Labeller:
    """For positions in which no robot is walled in."""

    def label(batch: Batch, longest: int | None) -> Rows:
        lengths, values, first_moves, plans = swept.answers(batch)
        maps = np.empty((batch.size, 0), np.int16)
        if settings.what_if:
            maps = swept.what_if(batch)
            maps = maps.reshape(batch.size, np.prod(maps.shape[1:]))
        return Rows.of(
            batch.states,
            np.where(lengths == NO_SOLUTION, UNSOLVABLE, OPTIMAL).astype(np.uint8),
            lengths.astype(np.int32),
            plans,
            first_moves,
            values if settings.move_values else values[:, :0],
            maps,
        )

    return label


def label_puzzles(
    settings: Settings, label: Labeller, batch: Batch, numbers: np.ndarray, *, sift: bool
) -> Rows:
    """The rows of some puzzles, in order. With `sift`, those out of the length range get none."""
    starts = label(batch, settings.max_length)._replace(number=numbers)
    if sift and settings.has_range:
        starts = starts.take(_in_range(settings, starts))
    if settings.states == "start" or not starts.plans.size:
        return starts
    owners, kinds, steps, states = _states_around(settings, batch.grids, starts)
    later = label(Batch(batch.grids, states), None)._replace(number=owners, kind=kinds, step=steps)
    return Rows.join([starts, later]).in_order()


def _in_range(settings: Settings, rows: Rows) -> np.ndarray:
    """Which puzzles to keep. One that hit the limit stays unless it is proved to be too long."""
    low, high = settings.min_length, settings.max_length
    long_enough = (rows.status == OPTIMAL) & (rows.bound >= (low or 0)) | (rows.status == LIMIT)
    return long_enough if high is None else long_enough & (rows.bound <= high)


def _states_around(settings: Settings, grids: np.ndarray, starts: Rows) -> tuple[np.ndarray, ...]:
    """The puzzle's number, the kind, the step and the state of each row that `settings.states` adds."""
    owners, states = np.arange(len(starts.number)), starts.states
    groups = [(owners[:0], PATH, 0, states[:0])]
    for step in range(starts.plans.shape[1]):
        unfinished = starts.plans[owners, step] >= 0
        owners, here = owners[unfinished], Batch(grids, states[unfinished])
        planned = starts.plans[owners, step]
        if step:
            groups.append((owners, PATH, step, here.states))
        if settings.states == "near":
            others = _other_moves(settings, here, planned, starts.number[owners], step)
            groups.append((owners[others >= 0], NEAR, step + 1, play_moves(here, others).states[others >= 0]))
        states = play_moves(here, planned).states
    sizes = [len(group[0]) for group in groups]
    all_owners, kinds, steps, all_states = zip(*groups, strict=True)
    numbers, joined = (
        starts.number[np.concatenate(all_owners)],
        np.concatenate(all_states, dtype=states.dtype),
    )
    return numbers, np.repeat(kinds, sizes), np.repeat(steps, sizes), joined


def _other_moves(
    settings: Settings, batch: Batch, planned: np.ndarray, numbers: np.ndarray, step: int
) -> np.ndarray:
    """For each state a random legal move other than the planned one, or -1 if there is none."""
    allowed = (landings(batch) >= 0) & (np.arange(MOVE_CODES) != planned[:, None])
    tickets = (numbers[:, None] * MOVE_CODES + np.arange(MOVE_CODES)).astype(np.uint64)
    random_bits = np.where(allowed, scramble(tickets + seed_key(settings.seed, "near", step)), 0)
    return np.where(allowed.any(axis=1), random_bits.argmax(axis=1), -1)


def _widened(plans: np.ndarray, longest: int) -> np.ndarray:
    return np.pad(plans, ((0, 0), (0, longest - plans.shape[1])), constant_values=-1)
