"""Tune and train the baselines of the track `one-board`, and the arms of the shaping study.

It keeps each run's curve in results/one-board.jsonl, and its plans in results/tracks. See ledger.py for
using several cores. `one_board_report.py` and `leaderboard.py` then write the pages.
"""

import itertools
import json
from functools import partial
from typing import Any

from ledger import Ledger, Record
from reporting import store_result

from ricochet_agents import run_track
from ricochet_env import deal
from ricochet_env.puzzles.suites import ONE_BOARD

LEDGER = Ledger("one-board")
SEEDS, STUDY_SEEDS = range(3), range(5)
STUDY_BOARD, STUDY_METHODS = "board-medium", ("pqn", "ppo")
STEPS, TRIAL_STEPS = 10_000_000, 1_000_000
RATES = (0.008, 0.016)
# For each method, the setting that decides how it explores.
EXPLORING = {
    "pqn": ("exploration", (0.1, 0.3)),
    "ppo": ("entropy", (0.25, 0.5)),
    "dqn": ("exploration", (0.1, 0.3)),
}


def tuned(method: str, reward: str) -> dict[str, Any]:
    """The best of four choices, on a board that is none of the track's."""
    name, values = EXPLORING[method]
    common = {"network": "mlp", "reward": reward} | ({"shaping_cap": 100} if reward == "shaped" else {})
    grid = [common | {"learning_rate": rate, name: value} for rate in RATES for value in values]
    board = "sweep:" + json.dumps(deal(0, split="train").to_dict())
    return LEDGER.best(f"trial-{method}-{reward}", method, grid, TRIAL_STEPS, puzzles=board, val_puzzles=5000)


def enter(board: str, method: str, seed: int, run: Any) -> Record:
    result = run_track("one-board", run, suites=[board], name=method, about="mlp on the state")
    store_result(f"one-board-{method}-{seed}", result)
    return {}


def main() -> None:
    entries = [(board, method, "step", seed) for seed in SEEDS for board in ONE_BOARD for method in EXPLORING]
    study = [
        (STUDY_BOARD, method, reward, seed)
        for seed, method, reward in itertools.product(STUDY_SEEDS, STUDY_METHODS, ("step", "shaped"))
    ]
    for board, method, reward, seed in entries + study:
        options = {
            "puzzles": f"sweep:{board}",
            "steps": STEPS,
            "val_steps": STEPS // 10,
            "val_puzzles": 5000,
            "seed": seed,
        }
        is_entry = (board, method, reward, seed) in entries
        LEDGER.train(
            f"{board}-{method}-{reward}-{seed}",
            method,
            tuned(method, reward) | options | ({"track": "one-board"} if is_entry else {}),
            partial(enter, board, method, seed) if is_entry else lambda run: {},
        )


if __name__ == "__main__":
    main()
