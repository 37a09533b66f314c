"""Makes Gymnasium's `np_random` and `np_random_seed` describe an engine's puzzles.

An environment's puzzles are a stream, named by a key, and it counts how many it has used. A seed
must fix both the puzzles and the numbers that a wrapper draws from `np_random`, so dealing draws nothing
from it. Instead the keys and counts are a part of its state, which saving and restoring thus cover.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from ricochet_env.rules import RicochetError
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.errors import brief

_STREAM = np.dtype([("key", np.uint64), ("deals", np.uint64)])
_PLAIN_STATE: Any = np.random.PCG64.state


def spread_seed(seed: int, count: int) -> list[int]:
    """A seed for each environment. The first gets this one, and the others some that no nearby seed gives."""
    others = scramble(seed_key(seed, "batch") + np.arange(1, count, dtype=np.uint64)) >> np.uint64(1)
    return [seed, *others.tolist()]


class PCG64(np.random.PCG64):
    """NumPy's, with the streams in its state. It has the same name, so that each takes the other's states."""

    slots: np.ndarray | None = None
    in_use = False
    """Whether `slots` are an engine's own. Those of a copy are not."""

    @property  # type: ignore[override]
    def state(self) -> dict[str, Any]:
        streams = {} if self.slots is None else {"puzzles": self.slots[["key", "deals"]].tolist()}
        return {**_PLAIN_STATE.__get__(self), **streams}

    @state.setter
    def state(self, value: Mapping[str, Any]) -> None:
        _PLAIN_STATE.__set__(self, value)
        streams = np.array([tuple(pair) for pair in value.get("puzzles", ())], _STREAM)
        if not self.in_use or self.slots is None:
            self.slots = streams if len(streams) else None
            return
        if len(streams) != len(self.slots):  # It is another generator's state, so it names new streams.
            keys = (seed_key(value["state"]["state"], "state", env) for env in range(len(self.slots)))
            streams = np.array([(key, 0) for key in keys], _STREAM)
        self.slots["key"], self.slots["deals"] = streams["key"], streams["deals"]


class Randomness:
    """Owns the `key` and `deals` of an engine's slots. Nothing is drawn until it is first needed."""

    def __init__(self, slots: np.ndarray, key_of: Callable[[int], np.uint64]) -> None:
        self.key_of = key_of
        self._slots = slots
        self._generator: np.random.Generator | None = None
        self._seeds = [-1] * len(slots)
        self._seed = -1
        self.is_foreign = False
        """Whether the generator is a user's own, from which every deal has to draw."""

    @property
    def generator(self) -> np.random.Generator:
        if self._generator is None:
            self.reseed(dict(enumerate(spread_seed(seeding.np_random()[1], len(self._slots)))))
        assert self._generator is not None
        return self._generator

    def seed_of(self, env: int | None = None) -> int:
        """The last seed of one environment, or of the generator; -1 if a generator was assigned since."""
        self.generator  # noqa: B018  (It draws the seeds, if there are none yet.)
        return self._seed if env is None else self._seeds[env]

    def reseed(self, seeds: Mapping[int, int]) -> None:
        """Restart some environments' streams. The generator takes the first of the seeds."""
        if len(seeds) < len(self._slots):
            self.before_dealing()
        keys, deals = self._slots["key"], self._slots["deals"]
        for env, seed in seeds.items():
            keys[env], deals[env], self._seeds[env] = self.key_of(seed), 0, seed
        if seeds:
            self._seed = next(iter(seeds.values()))
            self._use(np.random.Generator(PCG64(self._seed)))

    def assign(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise RicochetError(f"np_random: expected a numpy.random.Generator, got {brief(generator)}")
        if generator is self._generator:
            return
        self._seed, self._seeds = -1, [-1] * len(self._slots)
        bits = generator.bit_generator
        if isinstance(bits, PCG64) and not bits.in_use:  # a copy of an environment's generator
            state = bits.state
            self._use(generator)
            bits.state = state
        else:
            self._use(generator, foreign=True)

    def before_dealing(self) -> None:
        generator = self.generator
        if self.is_foreign:
            self._slots["key"] = generator.integers(2**64, size=len(self._slots), dtype=np.uint64)
            self._slots["deals"] = 0

    def _use(self, generator: np.random.Generator, foreign: bool = False) -> None:
        if self._generator is not None and not self.is_foreign:  # Whoever holds the old one holds a copy.
            vars(self._generator.bit_generator).update(
                slots=self._slots[["key", "deals"]].copy(), in_use=False
            )
        self._generator, self.is_foreign = generator, foreign
        if not foreign:
            vars(generator.bit_generator).update(slots=self._slots, in_use=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _generator=None)
        if state["_generator"] is not None:
            self._use(state["_generator"], self.is_foreign)
