"""Every state of a sweep's environment, as arrays."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ricochet_env.envs.decoding import KnownBoards, as_numpy, decode
from ricochet_env.envs.returns import Returns
from ricochet_env.envs.values import CHUNK, successors_on
from ricochet_env.jit.compiling import kernel
from ricochet_env.observations import OBSERVATIONS, STATE_FIELDS
from ricochet_env.observations.encoder import Encoder, bounds
from ricochet_env.rules import Batch, RicochetError, pack
from ricochet_env.rules.state import ABSENT, STATE, WALLS

if TYPE_CHECKING:
    from ricochet_env.sweeps import Sweep

MAX_STATES = 20_000_000
_TOLERANCE = 1e-10


class Mdp:
    """A state for each way to put the robots on the open cells, colours told apart. `Sweep.mdp` makes one.

    A terminal state leads to itself for no reward. An illegal action leads back to its state, for a step's.
    """

    def __init__(self, swept: "Sweep", returns: Returns) -> None:
        grids, template = pack([swept.puzzle])
        cells, colors = (
            np.flatnonzero(grids[0] & WALLS != WALLS),
            np.flatnonzero(template["cells"][0] != ABSENT),
        )
        count, robots = math.perm(len(cells), len(colors)), len(colors)
        if count > MAX_STATES:
            raise RicochetError(
                f"mdp: {robots} robots on {len(cells)} cells have {count:,} states, and the limit is "
                f"{MAX_STATES:,}. An environment's q_values has no limit"
            )
        self._returns, self.gamma = returns, returns.gamma
        self._board, self._grids, self._cells, self._colors = swept.puzzle.board, grids, cells, colors
        self.observations = np.empty((count, len(STATE_FIELDS)), np.int16)
        """The `"state"` observation of each."""
        self.next_state = np.empty((count, 4 * robots), np.int32)
        self.lengths = np.empty(count, np.int16)
        """Each optimal length, or -1 for an unsolvable state."""

        places = np.indices((len(cells),) * robots, np.uint8).reshape(robots, -1)
        is_state = np.ones(places.shape[1], bool)
        for first, second in zip(*np.triu_indices(robots, 1), strict=True):
            is_state &= places[first] != places[second]
        numbers = (is_state.cumsum(dtype=np.int32) - 1).reshape((len(cells),) * robots)
        places, place_of = places[:, is_state], np.searchsorted(cells, np.arange(grids.shape[1]))
        successors = successors_on(grids, self._board.cols, 4 * robots)
        observe = Encoder("state", grids, self._board.rows, self._board.cols)
        for start in range(0, count, 4 * CHUNK):
            part = slice(start, start + 4 * CHUNK)
            states = template.repeat(places[:, part].shape[1])
            states["cells"][:, colors] = cells[places[:, part]].T
            after = successors(states).states["cells"]
            self.observations[part], self.lengths[part] = observe(states), swept.look_up(Batch(grids, states))
            self.next_state[part] = numbers[tuple(place_of[after[..., color]] for color in colors)]
        self.terminal = self.lengths == 0
        ends = np.flatnonzero(self.terminal)[:, None]
        self._terminal_masks = self.next_state[self.terminal] != ends
        self.next_state[self.terminal] = ends

    @functools.cached_property
    def action_mask(self) -> np.ndarray:
        """bool (states, actions): which actions are legal."""
        legal = self.next_state != np.arange(len(self.lengths), dtype=np.int32)[:, None]
        legal[self.terminal] = self._terminal_masks
        return legal

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """float64 (states,): the chance that an episode starts in each, without a length range."""
        return (self.lengths > 0) / max(1, int((self.lengths > 0).sum()))

    def index(self, observations: Any) -> np.ndarray:
        """int64 (...): the number of the state that each observation shows, of any kind."""
        rows, cols, given = self._board.rows, self._board.cols, as_numpy(observations)
        shapes = {name: bounds(name, rows, cols)[0].shape for name in OBSERVATIONS}
        kind = next((name for name, shape in shapes.items() if given.shape[-len(shape) :] == shape), "state")
        known = KnownBoards(Batch(self._grids, np.empty(0, STATE)), lambda: self._grids)
        batch, front = decode(given, kind, rows, cols, known)
        # States are in the order of their robots' places, and no place is taken twice.
        places, numbers = np.searchsorted(self._cells, batch.states["cells"][:, self._colors]), 0
        for robot, place in enumerate(places.T):
            taken = (places[:, :robot] < place[:, None]).sum(axis=1)
            numbers = numbers * (len(self._cells) - robot) + place - taken
        shown = Encoder("state", batch.grids, rows, cols)(batch.states)
        if (self.observations.take(numbers, axis=0, mode="clip") != shown).any():
            raise RicochetError("observations: one of them shows no state of this sweep")
        return np.reshape(numbers, front)

    @functools.cached_property
    def rewards(self) -> np.ndarray:
        """float64 (states, actions)."""
        return self._reward_for_length()[self.lengths[:, None], self.lengths[self.next_state]]

    @functools.cached_property
    def q(self) -> np.ndarray:
        """float64 (states, actions): Q*."""
        return self._returns.of_actions(self.lengths, self.lengths[self.next_state])

    def evaluate(self, probabilities: Any) -> np.ndarray:
        """float64 (states,): the value of the policy that is given as (states, actions), to within 1e-9."""
        policy = np.asarray(probabilities)
        if policy.shape != self.next_state.shape or policy.dtype.kind not in "biuf":
            raise RicochetError(
                f"probabilities: expected numbers of shape {self.next_state.shape}, got {policy.shape}"
            )
        policy = np.require(policy, np.float32 if policy.dtype == np.float32 else float, ["C", "W"])
        if not (policy.min() >= 0 and (self.terminal | (abs(policy.sum(axis=1) - 1) < 1e-4)).all()):
            raise RicochetError("probabilities: each state's must be at least 0 and add up to 1")
        if self.gamma == 1:
            raise RicochetError("gamma: a policy's value needs one below 1, as its episodes may never end")
        values, rewards = np.zeros(len(policy)), self._reward_for_length()
        # Nearest the goal first, so that one pass carries a good policy's values all the way.
        order = np.argsort(self.lengths.view(np.uint16), kind="stable").astype(np.int32)[
            self.terminal.sum() :
        ]
        game = self.next_state, self.lengths, rewards
        while (
            _improve(*game, policy, order, self.gamma, values) * self.gamma
            > _TOLERANCE * (1 - self.gamma) + 1e-13
        ):
            pass
        return values

    def _reward_for_length(self) -> np.ndarray:
        """By the length before and after. The last entry of each axis is for -1."""
        lengths = np.append(np.arange(self.lengths.max() + 1), -1)
        return self._returns.of_steps(lengths[:, None], lengths[None])

    def __repr__(self) -> str:
        return f"<Mdp of {len(self.lengths):,} states: {self._returns.reward} reward, γ = {self.gamma}>"


@kernel
def _improve(
    next_state: np.ndarray,
    lengths: np.ndarray,
    rewards: np.ndarray,
    policy: np.ndarray,
    order: np.ndarray,
    gamma: float,
    values: np.ndarray,
) -> float:
    """One Gauss-Seidel pass. Returns the greatest change."""
    change = 0.0
    for state in order:
        total, weight, staying = 0.0, 0.0, 0.0
        for action in range(policy.shape[1]):
            chance, after = policy[state, action], next_state[state, action]
            if chance:
                weight, staying = weight + chance, staying + chance * (after == state)
                total += chance * (
                    rewards[lengths[state], lengths[after]] + gamma * values[after] * (after != state)
                )
        value = total / (weight - gamma * staying)
        change, values[state] = max(change, abs(value - values[state])), value
    return change
