"""The JAX environment in Jumanji's terms."""

from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jumanji import Environment, specs
from jumanji.types import StepType, TimeStep, restart

from ricochet_env.functional.exact import Array
from ricochet_env.functional.for_jax import JaxEnv
from ricochet_env.functional.game import State
from ricochet_env.render import to_pixels


class KeyedState(NamedTuple):
    episode: State
    key: Array
    """Jumanji's wrappers reset with it."""


class Observation(NamedTuple):
    board: Array
    """The planes, or the integers of `"state"`."""
    action_mask: Array


class JumanjiEnv(Environment):
    """A win ends an episode with the discount 0, and a truncation with the discount 1."""

    def __init__(self, env: JaxEnv) -> None:
        self.env = env
        super().__init__()

    def reset(self, key: Array) -> tuple[KeyedState, TimeStep]:
        key, first = jax.random.split(key)
        episode, board = self.env.reset(first)
        return KeyedState(episode, key), restart(
            Observation(board, episode.action_mask), self.env.info(episode)
        )

    def step(self, state: KeyedState, action: Array) -> tuple[KeyedState, TimeStep]:
        episode, board, reward, terminated, truncated, info = self.env.step(state.episode, action)
        kind: Array = jnp.where(terminated | truncated, StepType.LAST, StepType.MID)
        return KeyedState(episode, state.key), TimeStep(
            step_type=kind,
            reward=reward,
            discount=1 - terminated.astype(reward.dtype),
            observation=Observation(board, episode.action_mask),
            extras=info,
        )

    def render(self, state: KeyedState) -> Array:
        """The board as uint8 (height, width, 3)."""
        return to_pixels(self.env.to_puzzle(state.episode))

    @cached_property
    def observation_spec(self) -> specs.Spec:
        box, actions = self.env.observation_space, int(self.env.action_space.n)
        return specs.Spec(
            Observation,
            "ObservationSpec",
            board=specs.BoundedArray(box.shape, box.dtype, box.low, box.high, "board"),
            action_mask=specs.BoundedArray((actions,), bool, False, True, "action_mask"),
        )

    @cached_property
    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(int(self.env.action_space.n), name="action")
