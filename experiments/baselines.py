"""Tune and train the baselines of the first three tracks: `experiments/baselines.py [TASK ...]`.

It keeps each run's curve in results/baselines.jsonl, and its plans in results/tracks. See ledger.py for
using several cores. `baseline_report.py` and `leaderboard.py` then write the pages.
"""

import argparse
import itertools
from functools import partial
from typing import Any, NamedTuple

from ledger import PLAIN_PPO, Ledger, Record
from reporting import store_result

from ricochet_agents import evaluate, run_track
from ricochet_agents.checkpoints import load_network
from ricochet_agents.evaluation.track_rules import BUDGET

LEDGER = Ledger("baselines")
SEEDS = range(3)
TRIAL_STEPS = 48_000

# For each network a shallow shape and a deep one, all small enough to train in minutes on one core.
SHAPES: dict[str, list[dict[str, Any]]] = {
    "transformer": [
        {"network": f"transformer:width={width},layers={layers},heads=2"}
        for width, layers in ((32, 2), (32, 3))
    ],
    "resnet": [{"network": f"resnet:width={width},blocks={blocks}"} for width, blocks in ((32, 5), (16, 12))],
    "recurrent": [
        {"network": f"recurrent:width={width},steps={steps}"} for width, steps in ((32, 3), (16, 8))
    ],
    "routes": [
        {"network": f"routes:rounds={rounds},width={width},action_width=32"}
        for width, rounds in ((32, 2), (16, 3))
    ],
}
COMMON: dict[str, dict[str, Any]] = {
    "imitation": {"focus_length": 1, "own_moves": 0.0},
    "ppo": PLAIN_PPO | {"gamma": 0.8},
}
RATES = {"imitation": (0.003, 0.008), "ppo": (0.0015, 0.004)}
THINKING = (0.5, 1, 2, 4)
"""Multiples of the recurrent network's steps in training."""


class Task(NamedTuple):
    method: str
    puzzles: dict[str, Any]
    plays: dict[str, list[str]]
    """The suites of each track that its runs enter."""


TASKS = {
    "imitation-mini": Task("imitation", {"variant": "mini"}, {"imitation": ["mini"]}),
    "imitation-classic": Task(
        "imitation", {"max_length": 8}, {"imitation": ["classic"], "short-to-long": ["hard", "long"]}
    ),
    "rewards-mini": Task("ppo", {"variant": "mini"}, {"rewards": ["mini"]}),
    "rewards-classic": Task("ppo", {"max_length": 5}, {"rewards": ["classic"]}),
}


def tuned(method: str, network: str) -> dict[str, Any]:
    """The best of four choices. PPO takes the shape that did best in imitation, and chooses its reward."""
    choices = SHAPES[network]
    if method == "ppo":
        shape = {key: value for key, value in tuned("imitation", network).items() if key in choices[0]}
        choices = [shape | {"reward": reward} for reward in ("sparse", "step")]
    grid = [COMMON[method] | choice | {"learning_rate": rate} for choice in choices for rate in RATES[method]]
    return LEDGER.best(f"trial-{method}-{network}", method, grid, TRIAL_STEPS)


def enter(task: Task, network: str, seed: int, run: Any) -> Record:
    """Play the task's suites, and add them to the result files."""
    about = "the slides built in" if network == "routes" else "raw planes"
    for track, suites in task.plays.items():
        result = run_track(track, run, suites=suites, name=network, about=about)
        store_result(f"{track}-{network}-{seed}", result)
    if network != "recurrent" or task.method != "imitation":
        return {}
    suites = [suite for suites in task.plays.values() for suite in suites if suite != "long"]
    return {"thinking": {suite: think_longer(run, suite) for suite in suites}}


def think_longer(run: Any, suite: str) -> dict[str, list[float]]:
    """The shares solved and optimal, by the number of thinking steps."""
    network, scores = load_network(run), {}
    for steps in [int(network.steps * factor) for factor in THINKING]:
        network.steps = steps
        played = evaluate({"net": network}, suite, count=300, regret_effort=0)["net"]
        scores[str(steps)] = [round(played[score]["value"], 4) for score in ("solved", "optimal")]
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    for name in parser.parse_args().tasks or TASKS:
        task = TASKS[name]
        for seed, network in itertools.product(SEEDS, SHAPES):
            whole = {"steps": BUDGET, "val_steps": BUDGET // 5, "val_puzzles": 300, "seed": seed}
            options = tuned(task.method, network) | task.puzzles | whole
            LEDGER.train(
                f"{name}-{network}-{seed}", task.method, options, partial(enter, task, network, seed)
            )


if __name__ == "__main__":
    main()
