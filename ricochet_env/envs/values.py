"""Exact answers by action number: from a source's look-up if it has one, and otherwise from the solver."""

from collections.abc import Callable
from typing import Any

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


@kernel
def _write_successors(grids: np.ndarray, shortcuts: Shortcuts, states: np.ndarray, after: np.ndarray) -> None:
    for row in range(len(states)):
        for action in range(after.shape[1]):
            after[row, action] = states[row]
        action = 0
        for color in range(MAX_ROBOTS):
            if states[row].cells[color] != ABSENT and action < after.shape[1]:
                runs = runs_of(shortcuts, states[row], color)
                for direction in range(4):
                    move_robot(shortcuts, grids, after[row, action + direction], color, runs, direction)
                action += 4


def successors_on(grids: np.ndarray, cols: int, actions: int) -> Callable[[np.ndarray], np.ndarray]:
    """From valid states on these grids to (states, actions) next ones. An illegal action changes nothing."""
    shortcuts = make_shortcuts(grids, cols)

    def successors(states: np.ndarray) -> np.ndarray:
        after = np.empty((len(states), actions), STATE)
        _write_successors(grids, shortcuts, states, after)
        return after

    return successors


def q_values(batch: Batch, actions: int, known: KnownLengths, settings: Settings) -> np.ndarray:
    """float64 (states, actions)."""
    lengths, after = _look_up(batch, actions, known) or _solve(batch, actions, settings)
    return settings.returns.of_actions(lengths, after)


def optimal_actions(batch: Batch, actions: int, known: KnownLengths, settings: Settings) -> np.ndarray:
    """bool (states, actions). A solved or unsolvable state has none."""
    if found := _look_up(batch, actions, known):
        lengths = found[0][:, None]
        return (found[1] == lengths - 1) & (lengths > 0)
    labels = solve_batch(batch, first_moves=True, **_limits(batch, settings))
    _require_all(labels.distance)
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
        after[part] = np.reshape(known(Batch(grids, successors(states[part]).ravel())), (-1, actions))  # type: ignore[arg-type]
    return None if after.min() == NOT_FOUND else (lengths, after)


def _solve(batch: Batch, actions: int, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    going = ~solved(batch.states)
    found = action_values_batch(batch.take(going), **_limits(batch, settings))
    _require_all(found.values)
    own = found.values.min(axis=1, keepdims=True)
    by_code = np.column_stack([np.where(found.legal, found.values - 1, own), own])
    table = np.zeros((batch.size, by_code.shape[1]), np.int64)
    table[going] = np.where(np.isinf(by_code), NO_SOLUTION, by_code)
    return table[:, -1], np.take_along_axis(table, action_codes(batch.states)[:, :actions], axis=1)


def _limits(batch: Batch, settings: Settings) -> dict[str, Any]:
    """A search in the real game is known to end."""
    return {
        "effort": None if is_real_game(batch) else max(settings.effort, LEAST_EFFORT),
        "threads": settings.threads,
    }


def _require_all(distances: np.ndarray) -> None:
    if np.isnan(distances).any():
        raise SolverLimitError(
            "the solver reached its limit on a state whose exact value is needed; raise effort"
        )
