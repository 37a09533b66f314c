"""Does exact shaping help on unseen boards? PPO with each reward, with and without the curriculum.

It tunes each arm, trains five seeds of it, and writes the second table of docs/studies.md.
The curves are kept in results/shaping.jsonl. See ledger.py for using several cores.
"""

import itertools
from typing import Any

import numpy as np
from ledger import PLAIN_PPO, Ledger, Record, machines_of, with_range
from reporting import publish, table

LEDGER = Ledger("shaping")
COMMON = PLAIN_PPO | {"variant": "mini", "network": "resnet:blocks=3", "learning_rate": 0.003}
REWARDS = ("sparse", "step", "shaped")
CURRICULA = {"without": 0, "with": 3}
SEEDS = range(5)
STEPS, TRIAL_STEPS = 80_000, 32_000
HORIZONS = [{"gamma": gamma, "gae_lambda": weight} for gamma, weight in ((0.97, 0.0), (0.8, 0.5), (0.7, 0.9))]


def options_of(curriculum: str, reward: str) -> dict[str, Any]:
    return COMMON | {"reward": reward, "start_length": CURRICULA[curriculum]}


def tuned(curriculum: str, reward: str) -> dict[str, Any]:
    choices = [options_of(curriculum, reward) | horizon for horizon in HORIZONS]
    return LEDGER.best(f"trial-{curriculum}-{reward}", "ppo", choices, TRIAL_STEPS)


def row_of(arm: tuple[str, str], records: list[Record]) -> list[str]:
    choice = tuned(*arm)
    last = {key: [record["curve"][key][-1] for record in records] for key in records[0]["curve"]}
    scores = (with_range(last[key]) for key in ("val/solved", "val/optimal"))
    return [
        *arm,
        f"{choice['gamma']}, {choice['gae_lambda']}",
        *scores,
        f"{np.median(last['seconds']):.0f} s",
    ]


def main() -> None:
    names = list(itertools.product(CURRICULA, REWARDS))
    for wait, seed, arm in itertools.product((False, True), SEEDS, names):
        whole = {"steps": STEPS, "val_steps": STEPS // 5, "val_puzzles": 500, "seed": seed}
        LEDGER.train("-".join((*arm, str(seed))), "ppo", tuned(*arm) | whole, wait=wait)
    records = LEDGER.read()
    arms = {arm: [records["-".join((*arm, str(seed)))] for seed in SEEDS] for arm in names}
    header = ["Curriculum", "Reward", "γ, λ", "Solved, %", "Optimal, %", "Training time"]
    publish(
        "shaping",
        table(header, itertools.starmap(row_of, arms.items())),
        "Greedy play on 500 validation puzzles at the end: means of five seeds with their range, and the "
        f"median time. One thread of {machines_of(records)}, from `experiments/shaping_study.py`.",
    )


if __name__ == "__main__":
    main()
