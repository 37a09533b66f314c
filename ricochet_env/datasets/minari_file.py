"""Writing episodes in the HDF5 layout that Minari documents. Its own writer takes ten times as long."""

import functools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5s, h5t

from ricochet_env.rules import Puzzle

# Many episodes have equal arrays of these, so all but the first get a link.
_OFTEN_EQUAL = (
    "action_probability",
    "rewards",
    "terminations",
    "truncations",
    "is_success",
    "optimal_length",
    "distance",
)
_MOST_SHARED = 10_000

_type_of = functools.cache(lambda dtype: h5t.py_create(dtype, logical=True))
_space_of = functools.cache(lambda shape: h5s.create_simple(shape) if shape else h5s.create(h5s.SCALAR))


def write_episodes(path: Path, episodes: Iterable[dict[str, Any]]) -> dict[str, int]:
    """Returns the totals for the data set's metadata."""
    count, steps, shared = 0, 0, dict[Any, Any]()
    with h5py.File(path, "w", libver=("v108", "latest")) as file:
        for count, episode in enumerate(episodes, 1):
            group, start = h5g.create(file.id, b"episode_%d" % (count - 1)), episode.pop("start")
            numbers = {b"id": count - 1, b"total_steps": len(episode["actions"])}
            if isinstance(start, Puzzle):  # Attributes hold text, but no nested lists.
                h5py.Group(group).attrs["options/puzzle"] = json.dumps(start.to_dict())
            else:
                numbers[b"seed"] = start
            for name, number in numbers.items():
                value = np.array(number, np.int64)
                h5a.create(group, name, _type_of(value.dtype), _space_of(())).write(
                    value, _type_of(value.dtype)
                )
            steps += len(episode["actions"])
            _write_arrays(group, episode, shared)
    return {"total_episodes": count, "total_steps": steps}


def _write_arrays(group: Any, arrays: dict[str, Any], shared: dict[Any, Any]) -> None:
    for name, array in arrays.items():
        if isinstance(array, dict):
            _write_arrays(h5g.create(group, name.encode()), array, shared)
        elif (key := name in _OFTEN_EQUAL and (name, array.tobytes())) in shared:
            group.links.create_hard(name.encode(), shared[key], name.encode())
        else:
            stored = h5d.create(group, name.encode(), _type_of(array.dtype), _space_of(array.shape))
            stored.write(h5s.ALL, h5s.ALL, array, _type_of(array.dtype))
            if key and len(shared) < _MOST_SHARED:
                shared[key] = group
