"""What a run changes for the whole process while it lasts."""

import contextlib
import os
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

_FEW_WEIGHTS = 1_000_000


@contextlib.contextmanager
def seeded_globally(seed: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
            torch.manual_seed(seed)
        yield


@contextlib.contextmanager
def torch_threads(wanted: int | None, modules: list[Any]) -> Iterator[None]:
    """More threads gain a small network little, and beside a busy process they all wait for the slowest."""
    with contextlib.ExitStack() as stack:
        if modules:
            torch = sys.modules["torch"]
            sizes = (sum(weight.numel() for weight in module.parameters()) for module in modules)
            if wanted or ("OMP_NUM_THREADS" not in os.environ and max(sizes) < _FEW_WEIGHTS):
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(wanted or 1)
        yield
