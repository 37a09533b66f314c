"""The array environment for JAX, and the wrapper that resets it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from ricochet_env.functional import levels
from ricochet_env.functional.exact import Array
from ricochet_env.functional.game import Game, State
from ricochet_env.functional.levels import Level
from ricochet_env.functional.meshes import on_any_mesh
from ricochet_env.functional.tables import Pool, Statics, Tables
from ricochet_env.rules import ROBOTS, Board, Puzzle, RicochetError, Rules, checks
from ricochet_env.rules.packing import GOAL_ROBOTS
from ricochet_env.rules.puzzle import AXES, BARRIER_RULES

Info = dict[str, Any]


@dataclass(frozen=True)
class _OnHost:
    """All are equal, so that `jit` compiles once for all pools of one shape."""

    puzzles: list[Puzzle] = field(compare=False)
    stamp: int = field(compare=False)


@dataclass
class _InBounds:
    """A table whose indices need no check and are never negative, which speeds up a step."""

    array: Array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Array:
        parts = index if isinstance(index, tuple) else (index,)
        unsigned = (each if isinstance(each, int) else each.astype(jnp.uint32) for each in parts)
        return self.array.at[tuple(unsigned)].get(mode="promise_in_bounds")


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class JaxEnv:
    """One environment. It is a pytree, so a compiled function may close over it or take it as an argument."""

    _tables: Tables
    _stamp: Array
    _layout: Statics = field(metadata={"static": True})
    _host: _OnHost = field(metadata={"static": True})

    @property
    def levels(self) -> Sequence[Any]:
        """The pool's puzzles, by index. Compiled code serves many pools, and so gets only the indices."""
        if isinstance(self._stamp, jax.core.Tracer):
            return range(len(self._host.puzzles))
        if int(self._stamp) != self._host.stamp:
            raise RicochetError(
                "levels: a compiled function returned this environment, so ask the one that went in"
            )
        return list(self._host.puzzles)

    @property
    def observation_space(self) -> spaces.Box:
        return self._layout.spaces()[0]

    @property
    def action_space(self) -> spaces.Discrete:
        return self._layout.spaces()[1]

    @on_any_mesh
    def reset(self, key: Array) -> tuple[State, Array]:
        """The state and the observation of a puzzle drawn evenly from the pool, or from all of a sweep."""
        if not self._layout.draws_positions:
            return self.reset_to(jax.random.randint(key, (), 0, len(self._host.puzzles), jnp.int32))
        state = self._game().draw(jax.random.bits(key, (1 + self._layout.robots,), jnp.uint32))
        return state, self._game().observe(state)

    @on_any_mesh
    def reset_to(self, index: Level | Array) -> tuple[State, Array]:
        """The same for a `Level`, or for one puzzle of the pool. A traced index is clipped."""
        last = len(self._host.puzzles) - 1
        if isinstance(index, Level):
            own, zero = levels.pool_of(self._layout, self._recipe("reset_to"), index), index.goal * 0
            own = own._replace(landings=self._game(own).landings(zero, own.cells[0])[None])
            state = self._game(own).start(zero)._replace(own=own)
        else:
            index = checks.integer("index", index, 0, last) if isinstance(index, int | np.integer) else index
            state = self._game().start(jnp.clip(_integers("index", index), 0, last))
        return state, self._game(state.own).observe(state)

    @on_any_mesh
    def step(self, state: State, action: Array) -> tuple[State, Array, Array, Array, Array, Info]:
        """The next state, its observation, the reward, terminated, truncated and `info`. It never resets."""
        game = self._game(state.own)
        action = _integers("action", action, state.level.shape)
        state, reward, terminated, truncated = game.step(state, action)
        return state, game.observe(state), reward, terminated, truncated, game.info(state)

    @on_any_mesh
    def info(self, state: State) -> Info:
        """What `step` would say of a state, such as one that `reset` gave."""
        return self._game(state.own).info(state)

    @on_any_mesh
    def q_values(self, state: State | Array) -> Array:
        """float32 (actions,): Q* for this reward and γ. On a sweep it takes stored observations too."""
        if isinstance(state, State):
            return self._game(state.own).q_values(state)
        return self._game().q_values_of(jnp.asarray(state), lambda array: isinstance(array, jax.core.Tracer))

    @on_any_mesh
    def sample_level(self, key: Array) -> Level:
        """A new level, drawn as the generator would: in its split, and solvable if it checks."""
        return levels.sample_level(self._layout, self._recipe("sample_level"), key)

    @on_any_mesh
    def mutate_level(self, key: Array, level: Level, changes: int = 1) -> Level:
        """Move a robot or the goal, or add or remove a wall. It stays in the split, but may be unsolvable."""
        changes = checks.integer("changes", changes, 1, 10_000) if isinstance(changes, int) else changes
        return levels.mutate_level(self._layout, self._recipe("mutate_level"), key, level, changes)

    @on_any_mesh
    def solve_level(self, level: Level) -> Level:
        """A level that you have edited, with its lengths found again."""
        self._recipe("solve_level")
        return levels.solve_level(self._layout, level)

    def to_puzzle(self, level: Level | State) -> Puzzle:
        """One level, or one state of the pool's puzzles, on the host."""
        level, cols = jax.device_get(level), self._layout.cols
        if level.cells.ndim != 1:
            raise RicochetError("level: expected one; of a batch, take jax.tree.map(lambda x: x[0], levels)")
        cells = [divmod(cell, cols) for cell in level.cells.tolist() if cell >= 0]
        if isinstance(level, State):
            if level.own is not None:
                raise RicochetError(
                    "level: this state is on a Level, so give level._replace(cells=state.cells)"
                )
            start = self.levels[level.level]
            used = {name: AXES[axes] for name, axes in zip(start.robots, level.axes, strict=False) if axes}
            return start.replace(
                robots=dict(zip(start.robots, cells, strict=True)), axes_used=used, metadata=None
            )
        (height, width), (must_turn, stop) = level.size.tolist(), self._recipe("to_puzzle").rules.tolist()
        return Puzzle(
            Board(height, width, level.grid[:height, :width].tobytes()),
            dict(zip(ROBOTS, cells, strict=False)),
            (GOAL_ROBOTS[level.goal_robot], divmod(int(level.goal), cols)),
            Rules(BARRIER_RULES[stop], bool(must_turn)),
        )

    def auto_reset(self) -> "AutoReset":
        return AutoReset(self)

    def _game(self, own: Any = None) -> Game:
        pool = Pool._make(map(_InBounds, self._tables.pool if own is None else own))
        return Game(
            jnp, self._tables._replace(pool=pool, one_hot=_InBounds(self._tables.one_hot)), self._layout
        )

    def _recipe(self, method: str) -> Any:
        if self._layout.no_levels:
            raise RicochetError(f"{method}: {self._layout.no_levels}")
        return self._tables.recipe


def _integers(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Array:
    """As int32. Another shape would be broadcast into the state, and a float be rounded."""
    array = jnp.asarray(given)
    if not jnp.issubdtype(array.dtype, jnp.integer) or shape not in (None, array.shape):
        wanted = "integers" if shape is None else f"integers of shape {shape}" if shape else "one integer"
        raise RicochetError(f"{name}: expected {wanted}, got shape {array.shape} and dtype {array.dtype}")
    return (array.clip(-1, 2**31 - 1) if array.dtype.itemsize > 4 else array).astype(jnp.int32)


def on_device(tables: Tables, layout: Statics, puzzles: list[Puzzle]) -> JaxEnv:
    stamp = zlib.crc32(tables.pool.cells.tobytes() + tables.pool.goal.tobytes())
    return JaxEnv(tables.map(jnp.asarray), jnp.uint32(stamp), layout, _OnHost(puzzles, stamp))


class Stream(NamedTuple):
    episode: State
    key: Array
    """It decides the puzzles to come, together with `ended`."""
    ended: Array
    """uint32: the episodes so far."""

    @property
    def action_mask(self) -> Array:
        return self.episode.action_mask


def _new_stream(episode: State, key: Array) -> Stream:
    # Under `shard_map` a constant is the same on all devices, and a scan's carry may not then come to differ.
    return Stream(episode, key, episode.steps.astype(jnp.uint32))


class AutoReset(NamedTuple):
    """Starts a new episode in the step that ends one, as Gymnasium's `SameStep` does.

    In every step, `info` has the state that the action led to as `final_state`, `final_obs` and `final_info`.
    """

    env: JaxEnv

    @on_any_mesh
    def reset(self, key: Array) -> tuple[Stream, Array]:
        key, first = jax.random.split(key)
        episode, observation = self.env.reset(first)
        return _new_stream(episode, key), observation

    @on_any_mesh
    def reset_to(self, level: Level) -> tuple[Stream, Array]:
        """Play this level again and again."""
        if not isinstance(level, Level):
            raise RicochetError("level: expected a Level, such as sample_level gives")
        episode, observation = self.env.reset_to(level)
        return _new_stream(episode, jax.random.key(0)), observation

    @on_any_mesh
    def step(self, state: Stream, action: Array) -> tuple[Stream, Array, Array, Array, Array, Info]:
        moved, final, reward, terminated, truncated, info = self.env.step(state.episode, action)
        game, ends = self.env._game(moved.own), terminated | truncated
        lots = _quick_bits(
            state.key, state.ended + jnp.arange(1 + game.layout.robots, dtype=jnp.uint32) * _FAR_APART
        )
        episode = game.choose(ends, game.draw(lots), moved)
        # The same again, but the compiler can then drop both sets that were chosen from.
        episode = episode._replace(landings=game.landings(episode.level, episode.cells))
        info = game.info(episode) | {"final_state": moved, "final_obs": final, "final_info": info}
        state = Stream(episode, state.key, state.ended + ends.astype(jnp.uint32))
        return state, game.observe(episode), reward, terminated, truncated, info


_FAR_APART = 0x2545F491


def _quick_bits(key: Array, number: Array) -> Array:
    """A hash, by MurmurHash3's finaliser. Every step pays for it, and `jax.random` would double its cost."""
    bits = number
    for word in jax.random.key_data(key):
        bits = bits + word
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            bits = (bits ^ bits >> shift) * jnp.uint32(factor)
    return bits
