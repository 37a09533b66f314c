"""Round after round on one board: the kernel's part in turning over the next chip."""

import numpy as np

from ricochet_env.jit.bits import has_bit
from ricochet_env.jit.compiling import inline, subroutine
from ricochet_env.rules.chance import draw, scramble
from ricochet_env.rules.deck import Deck
from ricochet_env.rules.play import is_solved
from ricochet_env.rules.state import MAX_ROBOTS, State


@inline
def other_chips(deck: Deck, state: State) -> int:
    """A bit for each of the board's targets but the goal."""
    chips = 0
    for chip in range(deck.goals.shape[1]):
        chips |= (deck.goals[state.board, chip, 0] != state.goal) << chip
    return chips


@subroutine
def turn_over_chip(deck: Deck, state: State, slot: State) -> None:
    """Start the next round where the robots stand, with one of the chips that are left."""
    for color in range(MAX_ROBOTS):
        state.axes[color] = 0
    state.must_turn = deck.must_turn
    generator, chosen, best_lot = scramble(scramble(slot.key + slot.deals) + np.uint64(slot.chips)), 0, -1
    for chip in range(deck.goals.shape[1]):
        if has_bit(slot.chips, chip):
            state.goal, state.goal_robot = deck.goals[state.board, chip, 0], deck.goals[state.board, chip, 1]
            generator, lot = draw(generator, 1 << 30)
            lot |= (not is_solved(state)) << 30  # A chip whose robot is already home waits for a later round.
            if lot > best_lot:
                chosen, best_lot = chip, lot
    state.goal, state.goal_robot = deck.goals[state.board, chosen, 0], deck.goals[state.board, chosen, 1]
    state.must_turn |= is_solved(state)  # If it cannot wait, the robot has to leave and come back.
    slot.chips ^= 1 << chosen
