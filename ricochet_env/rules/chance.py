"""A counter-based random generator for kernels, so that a seed means the same in every release."""

import hashlib
import secrets
from typing import Any

import numpy as np

from ricochet_env.jit.compiling import inline
from ricochet_env.rules import checks

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
MIXERS = _MIX_1, _MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def seed_key(seed: int | None, *purpose: object) -> np.uint64:
    """A generator state for a seed, unrelated to that of any other seed or purpose. None draws one."""
    seed = secrets.randbits(64) if seed is None else checks.integer("seed", seed, 0)
    text = ":".join(map(str, (seed, *purpose)))
    return np.uint64(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()))


@inline
def scramble(value: Any) -> Any:
    """SplitMix64's output function, of a uint64 or of an array of them."""
    value = (value ^ value >> np.uint64(30)) * _MIX_1
    value = (value ^ value >> np.uint64(27)) * _MIX_2
    return value ^ value >> np.uint64(31)


@inline
def draw(generator: np.uint64, bound: int) -> tuple[np.uint64, int]:
    """The generator's next state, and a number from 0 to `bound - 1`."""
    generator += _INCREMENT
    return generator, int(np.int64(scramble(generator) >> np.uint64(32)) * bound >> 32)
