"""How far can one board be learned? It trains `examples/pqn_jax.py` for 200 million steps.

Each run's curve is kept in results/one-board-limit.jsonl. See ledger.py for using several cores.
"""

import itertools
import json
from typing import Any

import numpy as np
from curve_pictures import STYLES, save_figure
from ledger import Ledger, machines_of
from matplotlib.figure import Figure
from reporting import publish, table

from ricochet_env import deal

LEDGER = Ledger("one-board-limit")
LEARNER = "examples/pqn_jax.py"
BOARDS, WIDTHS = ("board-medium", "board-long"), (64, 256)
STEPS, TRIAL_STEPS = 200_000_000, 10_000_000
COMMON = {"num_envs": 4096, "minibatches": 32, "val_puzzles": 5000}
TRIALS: list[dict[str, Any]] = [
    {"width": 128},
    {"width": 128, "layers": 2, "learning_rate": 0.008},
    {"width": 128, "layers": 2, "learning_rate": 0.008, "q_lambda": 0.0},
    {"width": 64, "layers": 3, "learning_rate": 0.008},
]


def train_all() -> None:
    other_board = "sweep:" + json.dumps(deal(0, split="train").to_dict())
    choices = [COMMON | trial for trial in TRIALS]
    tuned = LEDGER.best("trial", LEARNER, choices, TRIAL_STEPS, puzzles=other_board)
    for width, board in itertools.product(WIDTHS, BOARDS):
        task = {"puzzles": f"sweep:{board}", "steps": STEPS, "val_steps": STEPS // 20}
        LEDGER.train(f"{board}-{width}", LEARNER, tuned | task | {"width": width})


def report() -> None:
    records, rows = LEDGER.read(), []
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    for (board, (color, _)), width in itertools.product(zip(BOARDS, STYLES, strict=False), WIDTHS):
        curve = records[f"{board}-{width}"]["curve"]
        steps, optimal = np.array(curve["step"]) / 1e6, 100 * np.array(curve["val/optimal"])
        style = {"color": color, "linestyle": "-" if width == max(WIDTHS) else ":"}
        left.plot(steps, optimal, label=f"{board}, width {width}", **style)
        right.plot(steps, curve["val/value_error"], **style)
        last = f"{optimal[-1]:.1f}", f"{curve['val/value_error'][-1]:.3f}"
        rows.append([f"`{board}`", str(width), *last])
    left.set(title="Played optimally, %", xlabel="million steps", ylim=(None, 100))
    right.set(title="True value error, |V − V*|", xlabel="million steps", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    save_figure(figure, "one-board-limit")
    publish(
        "one_board_limit",
        table(["Board", "Width", "Optimal, %", "Value error"], rows),
        f"One seed each, on {machines_of(records)}, from `experiments/one_board_limit.py`.",
    )


if __name__ == "__main__":
    train_all()
    report()
