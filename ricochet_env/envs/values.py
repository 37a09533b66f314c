"""Exact answers by action number: from a source's look-up if it has one, and otherwise from the solver."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.envs.settings import Settings
from ricochet_env.envs.shaping import LEAST_EFFORT, KnownLengths
from ricochet_env.envs.shortcuts import Shortcuts, make_shortcuts, move_robot, runs_of
from ricochet_env.jit.compiling import kernel
from ricochet_env.puzzles.splits import is_real_game
from ricochet_env.rules import Batch
from ricochet_env.rules.play import action_codes, mask_bits, solved
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS, STATE
from ricochet_env.solver import SolverLimitError, action_values_batch, solve_batch
from ricochet_env.solver.jobs import NO_SOLUTION, NOT_FOUND

CHUNK = 1024


class Successors(NamedTuple):
    """Each array is (states, actions)."""

    states: np.ndarray
    """An illegal action changes nothing."""
    legal: np.ndarray


@kernel
def _write_successors(
    grids: np.ndarray, shortcuts: Shortcuts, states: np.ndarray, after: np.ndarray, legal: np.ndarray
) -> None:
    for row in range(len(states)):
        for action in range(after.shape[1]):
            after[row, action], legal[row, action] = states[row], False
        action = 0
        for color in range(MAX_ROBOTS):
            if states[row].cells[color] != ABSENT and action < after.shape[1]:
                runs = runs_of(shortcuts, states[row], color)
                for direction in range(4):
                    moved = after[row, action + direction]
                    move_robot(shortcuts, grids, moved, color, runs, direction)
                    legal[row, action + direction] = moved.cells[color] != states[row].cells[color]
                action += 4


def successors_on(grids: np.ndarray, cols: int, actions: int) -> Callable[[np.ndarray], Successors]:
    """A function from valid states on these grids to their successors."""
    shortcuts = make_shortcuts(grids, cols)

    def successors(states: np.ndarray) -> Successors:
        found = Successors(np.empty((len(states), actions), STATE), np.empty((len(states), actions), bool))
        _write_successors(grids, shortcuts, states, *found)
        return found

    return successors


def q_values(batch: Batch, actions: int, known: KnownLengths, settings: Settings) -> np.ndarray:
    """float64 (states, actions)."""
    lengths, after = _look_up(batch, actions, known) or _solve(batch, actions, _limits(batch, settings))
    _require_all(after)
    return settings.returns.of_actions(lengths, after)


def lengths_around(
    batch: Batch, actions: int, known: KnownLengths, limits: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """The lengths (states,) before and (states, actions) after each action; -2 where a limit came first."""
    return _look_up(batch, actions, known) or _solve(batch, actions, limits)


def optimal_actions(batch: Batch, actions: int, known: KnownLengths, settings: Settings) -> np.ndarray:
    """bool (states, actions). A solved or unsolvable state has none."""
    if found := _look_up(batch, actions, known):
        lengths = found[0][:, None]
        return (found[1] == lengths - 1) & (lengths > 0)
    labels = solve_batch(batch, first_moves=True, **_limits(batch, settings))
    _require_all(labels.length)
    return np.take_along_axis(mask_bits(labels.first_moves), action_codes(batch.states)[:, :actions], axis=1)


def _look_up(batch: Batch, actions: int, known: KnownLengths) -> tuple[np.ndarray, np.ndarray] | None:
    """The lengths before and after each action, if the source knows them all."""
    lengths = known(batch)
    if lengths is None or not batch.size or lengths.min() == NOT_FOUND:
        return None
    grids, states = batch
    if len(grids) > 1 and (grids[states["board"]] == grids[states["board"][0]]).all():
        grids, states = grids[states["board"][:1]], states.copy()
        states["board"] = 0
    successors, after = (
        successors_on(grids, int(states["cols"][0]), actions),
        np.empty((batch.size, actions), np.int16),
    )
    for first in range(0, batch.size, CHUNK):
        part = slice(first, first + CHUNK)
        after[part] = np.reshape(known(Batch(grids, successors(states[part]).states.ravel())), (-1, actions))  # type: ignore[arg-type]
    return None if after.min() == NOT_FOUND else (lengths, after)


def _solve(batch: Batch, actions: int, limits: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    going = ~solved(batch.states)
    found = action_values_batch(batch.take(going), **limits)
    own = found.values.min(axis=1, keepdims=True)
    by_code = np.column_stack([np.where(found.legal, found.values - 1, own), own])
    table = np.zeros((batch.size, by_code.shape[1]), np.int64)
    table[going] = np.nan_to_num(by_code, nan=NOT_FOUND, posinf=NO_SOLUTION)
    return table[:, -1], np.take_along_axis(table, action_codes(batch.states)[:, :actions], axis=1)


def _limits(batch: Batch, settings: Settings) -> dict[str, Any]:
    """A search in the real game is known to end."""
    return {
        "effort": None if is_real_game(batch) else max(settings.effort, LEAST_EFFORT),
        "threads": settings.threads,
    }


def _require_all(lengths: np.ndarray) -> None:
    if NOT_FOUND in lengths:
        raise SolverLimitError(
            "the solver reached its limit on a state whose exact value is needed; raise effort"
        )
