"""Text that survives Gymnasium's async batches.

They read their shared memory once, before anything is in it, and return a deep copy of that at every step.
That suits a view such as an array, but a string would stay as it was. So this space is read as a view too.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import read_from_shared_memory


class SharedText(gym.spaces.Text):
    """A `Text` space."""


class _Texts(Sequence[str]):
    def __init__(self, space: SharedText, memory: Any, n: int = 1) -> None:
        self._space = space
        self._codes = np.frombuffer(memory.get_obj(), np.int32).reshape(n, space.max_length)

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        codes, characters = self._codes[index], self._space.character_list
        return "".join(characters[code] for code in codes[codes < len(characters)].tolist())

    def __deepcopy__(self, memo: Any) -> tuple[str, ...]:
        return tuple(self)


read_from_shared_memory.register(SharedText, _Texts)  # type: ignore[arg-type]
