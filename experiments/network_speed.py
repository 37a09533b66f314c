"""Times `pretrained` on a CUDA GPU, with the kernel and with the plain layer, against one core of the CPU."""

import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import torch
from machine import cpu_name
from reporting import table

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.checkpoints import load_network
from ricochet_agents.network.routes import gpu
from ricochet_env import deal_many
from ricochet_env.rules import Batch, pack

SEEDS, CPU_BATCH, GPU_BATCH = 4, 32, 256


def score(network: Any, batch: Batch) -> None:
    network.score(batch)


def learn(network: Any, batch: Batch) -> None:
    network(batch).distance.sum().backward()


def rate(use: Callable[[Any, Batch], None], device: str, size: int) -> float:
    network, seconds = load_network("pretrained").to(device), []
    for seed in range(1 + SEEDS):
        batch, start = pack(deal_many(size, seed)), time.perf_counter()
        use(network, batch)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return size / float(np.mean(seconds[1:]))  # The first batch compiles.


def row(name: str, use: Callable[[Any, Batch], None]) -> list[str]:
    on_cpu, kernel = rate(use, "cpu", CPU_BATCH), rate(use, "cuda", GPU_BATCH)
    with mock.patch.object(gpu, "fits", return_value=False):
        plain = rate(use, "cuda", GPU_BATCH)
    return [name, f"{on_cpu:,.0f}", *(f"{each:,.0f}: **{each / on_cpu:.1f}×**" for each in (plain, kernel))]


def main() -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    header = ["States a second, `pretrained`", "One core", "GPU, plain torch", "GPU, kernel"]
    print(
        table(header, [row("Scoring", score), row("Forward and backward", learn)]),
        f"{SEEDS} batches of classic deals, with their input to make: of {CPU_BATCH} on {cpu_name()}, and of "
        f"{GPU_BATCH} on {torch.cuda.get_device_name()}. From `experiments/network_speed.py`.",
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
