"""The kernel that deals: a random board, a random target, and robots on free cells."""

from typing import NamedTuple

import numpy as np

from ricochet_env.jit.compiling import kernel, subroutine
from ricochet_env.rules.chance import draw, scramble
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS, NO_CHECKSUM, State


class Deck(NamedTuple):
    """A variant's boards and rules, as arrays."""

    grids: np.ndarray
    """uint8 (boards, cells)."""
    free: np.ndarray
    """bool (boards, cells): where a robot may be dealt."""
    goals: np.ndarray
    """int16 (boards, targets, 2): each target's cell and robot."""
    side: int
    robots: int
    barriers_stop: bool
    must_turn: bool


@subroutine
def deal_state(deck: Deck, generator: np.uint64, state: State) -> np.uint64:
    """Deal into `state`, and return the generator's next state."""
    generator, board = draw(generator, len(deck.grids))
    generator, target = draw(generator, deck.goals.shape[1])
    state.board, state.checksum = board, NO_CHECKSUM
    state.goal = deck.goals[board, target, 0]
    state.goal_robot = deck.goals[board, target, 1]
    state.rows = state.cols = deck.side
    state.barriers_stop = deck.barriers_stop
    state.must_turn = deck.must_turn
    for color in range(MAX_ROBOTS):
        state.cells[color] = ABSENT
        state.axes[color] = 0
    placed = 0
    while placed < deck.robots:
        generator, cell = draw(generator, deck.side * deck.side)
        free = deck.free[board, cell]
        for other in range(placed):
            free &= state.cells[other] != cell
        if free:
            state.cells[placed] = cell
            placed += 1
    return generator


@kernel
def deal_tickets(deck: Deck, tickets: np.ndarray, states: np.ndarray) -> None:
    """Deal a puzzle for each uint64, which alone decides it."""
    for index in range(len(states)):
        deal_state(deck, scramble(tickets[index]), states[index])
