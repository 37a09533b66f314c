"""Write the tables and pictures of docs/studies.md from the runs of `one_board.py`."""

import numpy as np
from curve_pictures import STYLES, save_figure
from ledger import Record, machines_of, with_range
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from one_board import EXPLORING, LEDGER, ONE_BOARD, SEEDS, STUDY_BOARD, STUDY_METHODS, STUDY_SEEDS, tuned
from reporting import publish, table

from ricochet_env.datasets import load_suite
from ricochet_env.render import to_image

RECORDS = LEDGER.read()
OPTIMAL, ERROR = "val/optimal", "val/value_error"


def runs(board: str, method: str, reward: str, seeds: range) -> list[Record]:
    return [RECORDS[f"{board}-{method}-{reward}-{seed}"] for seed in seeds]


def draw_seeds(axes: Axes, seeds: list[Record], key: str, label: str, style: int) -> None:
    color, line = STYLES[style]
    for number, curve in enumerate(seed["curve"] for seed in seeds):
        values = np.array(curve[key]) * (100 if key == OPTIMAL else 1)
        axes.plot(
            np.array(curve["step"]) / 1e6,
            values,
            line,
            color=color,
            linewidth=1,
            label=None if number else label,
        )


def row_of(seeds: list[Record], reward: str = "step") -> list[str]:
    method, last = (
        seeds[0]["method"],
        {key: [seed["curve"][key][-1] for seed in seeds] for key in seeds[0]["curve"]},
    )
    chosen = (str(tuned(method, reward)[name]) for name in ("learning_rate", EXPLORING[method][0]))
    errors = (f"{np.mean(last[key]):.2f}" for key in ("val/value_bias", ERROR))
    return [
        method.upper(),
        ", ".join(chosen),
        with_range(last[OPTIMAL]),
        *errors,
        f"{np.median(last['seconds']):.0f} s",
    ]


def draw_headline(board: str = "board-long") -> None:
    """The README's picture."""
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    left.imshow(to_image(max(load_suite(board), key=lambda puzzle: puzzle.metadata["length"])))
    left.set(title="656 million states, all solved")
    left.set_axis_off()
    for style, method in enumerate(EXPLORING):
        for axes, key in (middle, OPTIMAL), (right, ERROR):
            draw_seeds(axes, runs(board, method, "step", SEEDS), key, method.upper(), style)
    middle.set(title="Played optimally, %", xlabel="million steps", ylim=(0, 100))
    right.set(title="True value error, |V − V*|", xlabel="million steps", ylim=(0, None))
    right.legend()
    save_figure(figure, "true-values")


def main() -> None:
    draw_headline()
    header = ["Method", "Rate, exploration", "Optimal, %", "Value bias", "Value error", "Time"]
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    for (upper, lower), board in zip(figure.subplots(2, 3, sharex=True).T, ONE_BOARD, strict=True):
        for style, method in enumerate(EXPLORING):
            draw_seeds(upper, runs(board, method, "step", SEEDS), OPTIMAL, method.upper(), style)
            draw_seeds(lower, runs(board, method, "step", SEEDS), ERROR, method.upper(), style)
        upper.set(title=board, ylabel="played optimally, %", ylim=(0, 100))
        lower.set(xlabel="million steps", ylabel="mean |V − V*|", ylim=(0, None))
    figure.axes[0].legend(loc="lower right")
    save_figure(figure, "one-board")
    rows = (
        [f"`{board}`", *row_of(runs(board, method, "step", SEEDS))]
        for board in ONE_BOARD
        for method in EXPLORING
    )
    timing = f"The median wall time on one thread of {machines_of(RECORDS)}, beside other work."
    publish("one_board", table(["Board", *header], rows), timing)

    figure, rewards = Figure(figsize=(8, 3.2), layout="constrained"), ("step", "shaped")
    for axes, method in zip(figure.subplots(1, 2, sharey=True), STUDY_METHODS, strict=True):
        for style, reward in enumerate(rewards):
            draw_seeds(axes, runs(STUDY_BOARD, method, reward, STUDY_SEEDS), OPTIMAL, reward, style)
        axes.set(title=method.upper(), xlabel="million steps", ylabel="played optimally, %")
    figure.axes[0].legend(title="reward")
    save_figure(figure, "shaping")
    arms = (
        [reward, *row_of(runs(STUDY_BOARD, method, reward, STUDY_SEEDS), reward)]
        for method in STUDY_METHODS
        for reward in rewards
    )
    publish("shaping_one_board", table(["Reward", *header], arms))


if __name__ == "__main__":
    main()
