"""Times our networks and their training on a CUDA GPU, against one core of the CPU."""

import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import torch
from machine import cpu_name
from reporting import publish, table

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.checkpoints import load_network
from ricochet_agents.network.routes import gpu
from ricochet_agents.training import imitation, ppo, pqn
from ricochet_env import deal_many
from ricochet_env.rules import Batch, pack

SEEDS, CPU_BATCH, GPU_BATCH, SECONDS = 6, 32, 256, 5
RUNS: dict[str, tuple[Any, dict[str, Any]]] = {
    "`imitation`": (imitation, {}),
    "`ppo`": (ppo, {}),
    "`pqn` with `mlp`, on one board": (pqn, {"network": "mlp", "puzzles": "sweep:board-medium"}),
}

Use = Callable[[Any, Batch], object]


def score(network: Any, batch: Batch) -> None:
    network.score(batch)


def learn(network: Any, batch: Batch) -> None:
    network(batch).value.sum().backward()


def states_a_second(use: Use, device: str, size: int) -> float:
    network, seconds = load_network("pretrained").to(device), []
    for seed in range(1 + SEEDS):
        batch, start = pack(deal_many(size, seed)), time.perf_counter()
        use(network, batch)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return size / float(np.mean(seconds[1:]))  # The first batch compiles.


def steps_a_second(method: Any, keywords: dict[str, Any], device: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        settings = method.Settings(**keywords, minutes=SECONDS / 60, val_puzzles=1, device=device)
        logged = method.train(settings, folder).metrics
    first = logged[0] if len(logged) > 1 else {"step": 0, "seconds": 0}  # The first round warms up.
    return (logged[-1]["step"] - first["step"]) / (logged[-1]["seconds"] - first["seconds"])


def row(name: str, on_cpu: float, on_gpu: float) -> list[str]:
    return [name, f"{on_cpu:,.0f}", f"{on_gpu:,.0f}: **{on_gpu / on_cpu:.1f}×**"]


def network_rows(name: str, use: Use) -> list[list[str]]:
    on_cpu, kernel = states_a_second(use, "cpu", CPU_BATCH), states_a_second(use, "cuda", GPU_BATCH)
    with mock.patch.object(gpu, "fits", return_value=False):
        plain = states_a_second(use, "cuda", CPU_BATCH)
    return [row(f"`pretrained` {name}", on_cpu, kernel), row("… without the GPU's kernel", on_cpu, plain)]


def main() -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    rows = network_rows("scores", score) + network_rows("learns", learn)
    for name, run in RUNS.items():
        rows.append(row(name, *(steps_a_second(*run, device) for device in ("cpu", "cuda"))))
    publish(
        "network_speed",
        table(["States or steps a second", "One core", "With the GPU"], rows),
        f"`pretrained` gets {SEEDS} batches of classic deals, of {GPU_BATCH} with the GPU's kernel and of "
        f"{CPU_BATCH} otherwise. Each method runs for {SECONDS} s with its defaults. On {cpu_name()} and "
        f"{torch.cuda.get_device_name()}, from `experiments/network_speed.py`.",
    )


if __name__ == "__main__":
    main()
