"""Counting the search's work in *steps*, which are the same on every machine."""

import numpy as np

from ricochet_env.jit.compiling import inline
from ricochet_env.solver.layout import Workspace, part

EFFORT = part(
    ("steps", np.int64),  # since the workspace was made
    ("pause_at", np.int64),
    # The count when each of these began.
    ("at_arena", np.int64),
    ("at_puzzle", np.int64),
    ("at_round", np.int64),  # a round is the search with one budget
    ("last_round_steps", np.int64),
    ("steps_before_probe", np.int64),  # what the puzzle had cost at its last breadth-first search
)

_LEAST_STEPS_BEFORE_PROBE = 1024


@inline
def spend(ws: Workspace, steps: int) -> None:
    ws.effort.steps += steps


@inline
def spent_on_arena(ws: Workspace) -> int:
    return ws.effort.steps - ws.effort.at_arena


@inline
def spent_on_puzzle(ws: Workspace) -> int:
    return ws.effort.steps - ws.effort.at_puzzle


@inline
def must_pause(ws: Workspace) -> bool:
    return ws.effort.steps >= ws.effort.pause_at


@inline
def begin_arena(ws: Workspace) -> None:
    ws.effort.at_arena = ws.effort.steps


@inline
def begin_puzzle(ws: Workspace) -> None:
    effort = ws.effort
    effort.at_puzzle = effort.at_round = effort.steps
    effort.last_round_steps = effort.steps_before_probe = 0


@inline
def begin_slice(ws: Workspace, slice_steps: int, puzzle_steps: int) -> None:
    """Pause after a slice, or sooner if the puzzle has had all its steps."""
    ws.effort.pause_at = min(ws.effort.steps + slice_steps, ws.effort.at_puzzle + puzzle_steps)


@inline
def begin_round(ws: Workspace) -> None:
    ws.effort.at_round = ws.effort.steps


@inline
def end_round(ws: Workspace) -> bool:
    """Whether this round cost little more than the last, and the last probe was long enough ago."""
    effort = ws.effort
    steps = effort.steps - effort.at_round
    is_flat = 2 * steps <= 3 * effort.last_round_steps
    effort.last_round_steps, effort.at_round = steps, effort.steps
    return is_flat and spent_on_puzzle(ws) >= 2 * effort.steps_before_probe


@inline
def begin_probe(ws: Workspace) -> None:
    ws.effort.steps_before_probe = max(spent_on_puzzle(ws), _LEAST_STEPS_BEFORE_PROBE)


def steps_on_puzzle(spaces: np.ndarray) -> int:
    """`spent_on_puzzle`, from Python."""
    effort = spaces[0]["effort"]
    return int(effort["steps"] - effort["at_puzzle"])
