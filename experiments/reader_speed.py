"""How the time to read an answer grows with its length, on plans and on text that degenerates."""

import time
import timeit

from machine import cpu_name
from reporting import publish, table

from ricochet_env import deal
from ricochet_env.language import score

SIZES = (200, 2_000, 19_900)
ANSWERS = {
    "Moves": ("", "red:N, blue:E, "),
    "Moves with remarks": ("", "red moves up (to (0,3), blocked by blue)\n"),
    "Digits in a remark": ("red:N # ", "1"),
    "Open brackets": ("red:N ", "("),
    "Arrows": ("red: ↑", "→"),
}


def milliseconds(start: str, piece: str, size: int) -> float:
    puzzle, reply = deal(0), f"<answer>{start}{piece * (size // len(piece))}</answer>"
    return 1000 * min(timeit.repeat(lambda: score(puzzle, reply), timer=time.process_time, number=1))


def main() -> None:
    rows = [
        [name, *(f"{milliseconds(*parts, size):.1f}" for size in SIZES)] for name, parts in ANSWERS.items()
    ]
    publish(
        "reader_speed",
        table(["Answer", *(f"{size:,} characters" for size in SIZES)], rows),
        f"Milliseconds of CPU time for `score`, the least of 5, on {cpu_name()}. "
        "From `experiments/reader_speed.py`.",
    )


if __name__ == "__main__":
    main()
