"""Race `examples/pqn_jax.py` against `ricochet train pqn`, and enter it in the track `one-board`.

Each run's curve is kept in results/compiled.jsonl. Keep the script to one core, as with `taskset -c 0`.
"""

import itertools
from functools import partial
from typing import Any

import numpy as np
from ledger import Ledger, Record, machines_of, with_range
from reporting import publish, store_result, table

from ricochet_agents import run_track
from ricochet_env.puzzles.suites import ONE_BOARD

LEDGER = Ledger("compiled")
COMPILED, RACE_BOARD, SEEDS = "examples/pqn_jax.py", "board-medium", range(3)
STEPS = 10_000_000
COMMON = {"steps": STEPS, "val_steps": STEPS, "val_puzzles": 5000, "track": "one-board"}


def enter(board: str, seed: int, run: Any) -> Record:
    for name, avoid_repeats in ("pqn-jax", True), ("pqn-jax-may-repeat", False):
        options: dict[str, Any] = {"name": "pqn-jax", "about": COMPILED, "avoid_repeats": avoid_repeats}
        store_result(f"one-board-{name}-{seed}", run_track("one-board", run, suites=[board], **options))
    return {}


def main() -> None:
    for seed, board in itertools.product(SEEDS, ONE_BOARD):
        options = COMMON | {"puzzles": f"sweep:{board}", "seed": seed}
        LEDGER.train(f"jax-{board}-{seed}", COMPILED, options, partial(enter, board, seed))
        if board == RACE_BOARD:
            LEDGER.train(f"torch-{board}-{seed}", "pqn", options | {"network": "mlp"})

    records, rows = LEDGER.read(), []
    runs = {kind: [records[f"{kind}-{RACE_BOARD}-{seed}"] for seed in SEEDS] for kind in ("torch", "jax")}
    seconds = {kind: np.array([run["cpu_seconds"] for run in seeds]) for kind, seeds in runs.items()}
    for kind, name in ("torch", "`pqn --network mlp`"), ("jax", f"`{COMPILED}`"):
        optimal = with_range([run["curve"]["val/optimal"][-1] for run in runs[kind]])
        rows.append([name, f"{round(STEPS / seconds[kind].mean(), -3):,.0f}", optimal])
    ratios = seconds["torch"] / seconds["jax"]
    publish(
        "compiled_learner",
        table(["`ricochet train`", "Steps a second", "Optimal, %"], rows),
        f"That is {seconds['torch'].sum() / seconds['jax'].sum():.1f} times as fast ({min(ratios):.1f} to "
        f"{max(ratios):.1f} by seed). Both took ten million steps on `{RACE_BOARD}` with three seeds, "
        f"in turn on one core of {machines_of(records)}. It is CPU time, with compiling and one validation.",
    )


if __name__ == "__main__":
    main()
