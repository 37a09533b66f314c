"""The array environment for JAX, and the wrapper that resets it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from ricochet_env.functional.game import Game, State
from ricochet_env.functional.tables import Array, Layout, Tables
from ricochet_env.rules import Puzzle, checks

Info = dict[str, Array]


class _Levels(list[Puzzle]):
    """Compared by identity, so that `jit` need not hash thousands of puzzles at each call."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # type: ignore[assignment]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class JaxEnv:
    """One environment. It is a pytree, so a compiled function may close over it or take it as an argument."""

    _tables: Tables
    _layout: Layout = field(metadata={"static": True})
    _levels: _Levels = field(metadata={"static": True})

    @property
    def levels(self) -> list[Puzzle]:
        """The pool's puzzles, by index."""
        return list(self._levels)

    @property
    def observation_space(self) -> spaces.Box:
        return self._layout.spaces()[0]

    @property
    def action_space(self) -> spaces.Discrete:
        return self._layout.spaces()[1]

    def reset(self, key: Array) -> tuple[State, Array]:
        """The state and the observation of a puzzle drawn evenly from the pool."""
        return self.reset_to(jax.random.randint(key, (), 0, len(self._levels), jnp.int32))

    def reset_to(self, index: Array) -> tuple[State, Array]:
        """The same for one puzzle of the pool. A traced index cannot be checked, and is clipped."""
        last = len(self._levels) - 1
        if isinstance(index, int | np.integer):
            checks.integer("index", index, 0, last)
        state = self._game.start(jnp.clip(jnp.asarray(index, jnp.int32), 0, last))
        return state, self._game.observe(state)

    def step(self, state: State, action: Array) -> tuple[State, Array, Array, Array, Array, Info]:
        """The next state, its observation, the reward, terminated, truncated and `info`. It never resets."""
        game = self._game
        state, reward, terminated, truncated = game.step(state, jnp.asarray(action))
        return state, game.observe(state), reward, terminated, truncated, game.info(state)

    def info(self, state: State) -> Info:
        """What `step` would say of a state, such as one that `reset` gave."""
        return self._game.info(state)

    def auto_reset(self) -> "AutoReset":
        return AutoReset(self)

    @property
    def _game(self) -> Game:
        return Game(jnp, self._tables, self._layout)


def on_device(tables: Tables, layout: Layout, puzzles: list[Puzzle]) -> JaxEnv:
    return JaxEnv(Tables(*map(jnp.asarray, tables)), layout, _Levels(puzzles))


class Stream(NamedTuple):
    episode: State
    key: Array
    """It decides the puzzles to come, together with `ended`."""
    ended: Array
    """uint32: the episodes so far."""

    @property
    def action_mask(self) -> Array:
        return self.episode.action_mask


class AutoReset(NamedTuple):
    """Starts a new episode in the step that ends one, as Gymnasium's `SameStep` does.

    `info["final_obs"]` and `info["final_info"]` describe the state that the action led to, in every step.
    """

    env: JaxEnv

    def reset(self, key: Array) -> tuple[Stream, Array]:
        key, first = jax.random.split(key)
        episode, observation = self.env.reset(first)
        return Stream(episode, key, jnp.uint32(0)), observation

    def step(self, state: Stream, action: Array) -> tuple[Stream, Array, Array, Array, Array, Info]:
        moved, final, reward, terminated, truncated, info = self.env.step(state.episode, action)
        game, ends = self.env._game, terminated | truncated
        level = _quick_bits(state.key, state.ended) % len(game.tables.goal)
        episode = game.choose(ends, game.start(level.astype(jnp.int32)), moved)
        # The same again, but the compiler can then drop both sets that were chosen from.
        episode = episode._replace(landings=game.landings(episode.level, episode.cells))
        info = game.info(episode) | {"final_obs": final, "final_info": info}
        state = Stream(episode, state.key, state.ended + ends)
        return state, game.observe(episode), reward, terminated, truncated, info


def _quick_bits(key: Array, number: Array) -> Array:
    """A hash, by MurmurHash3's finaliser. Every step pays for it, and `jax.random` would double its cost."""
    bits = number
    for word in jax.random.key_data(key):
        bits = bits + word
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            bits = (bits ^ bits >> shift) * jnp.uint32(factor)
    return bits
