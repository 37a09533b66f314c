"""Properties of the reader, over plans that are written in random styles."""

import random
import re
import sys

import pytest

from ricochet_env import Move, deal
from ricochet_env.language import notation, replies, score, tokens

PUZZLES = [deal(0), deal(0, "silver")]
SPELLINGS = [
    "NESW",
    "URDL",
    "↑→↓←",
    "⬆➡⬇⬅",
    ["up", "right", "down", "left"],
    ["north", "east", "south", "west"],
]
NAMES = [str, str.title, str.upper, lambda robot: robot[0].upper()]
MOVES = [
    *(
        f"<robot>{link}<way>"
        for link in (":", ": ", " ", "-", " - ", " → ", " -> ", " goes ", " robot slides ")
    ),
    "**<robot>**: <way>",
    "(<robot>, <way>)",
    "<robot> (<way>)",
    '["<robot>", "<way>"]',
    "| <robot> | <way> |",
    "<robot> from (1,2) <way>",
    '{"robot": "<robot>", "direction": "<way>"}',
    '{"dir": "<way>", "robot": "<robot>"}',
]
LABELS = ["", "", "<n>. ", "<n>) ", "Step <n> - ", "Move <n>: ", "- ", "• "]
REMARKS = [
    *[""] * 4,
    " (3,<n>)",
    " → (3,<n>)",
    " (0,0) → (3,<n>)",
    " to [3, <n>]",
    " (hits blue)",
    " (moves <word>)",
    " - <name> slides <word> to (3,<n>)",
    " until it hits the east wall",
    " next to green",
]
BETWEEN = [", ", " ", "\n", "\r\n", "; ", " → ", " then ", " -> ", " - ", ",\n"]
TYPOGRAPHY = {
    "-": "‐‑–—−",
    " ": "\u00a0\u2009\u202f\u3000",
    ":": "：",
    ",": "，",
    "(": "（",
    ")": "）",
    '"': "“”",
    "e": ["ｅ", "e\u200b", "e\u00ad"],
    "3": "３",
}


def random_plan(rng):
    puzzle = rng.choice(PUZZLES)
    robots = rng.sample(list(puzzle.robots), 2)
    return puzzle, [Move(rng.choice(robots), rng.choice("NESW")) for _ in range(rng.randint(1, 5))]


def write(moves, rng):
    spelling, name, form, label, remark, between = map(
        rng.choice, (SPELLINGS, NAMES, MOVES, LABELS, REMARKS, BETWEEN)
    )
    words = rng.choice([each for each in SPELLINGS[-2:] if each != spelling])
    # "R U, R D" and "red ↑ → ↓" have one usual meaning, so nobody would write them for another.
    names_once = rng.random() < 0.3 and name("red") != "R" and "→" not in between + remark
    items = []
    for number, move in enumerate(moves):
        goes_on = names_once and number and moves[number - 1].robot == move.robot
        way = "NESW".index(move.direction)
        parts = {"robot": name(move.robot), "way": spelling[way], "name": move.robot, "word": words[way]}
        item = label + ("<way>" if goes_on else form) + remark
        for part, text in (parts | {"n": str(number + 1)}).items():
            item = item.replace(f"<{part}>", text)
        items.append(item)
    return between.join(items)


def typeset(answer, rng):
    return "".join(rng.choice([plain, *TYPOGRAPHY.get(plain, "")]) for plain in answer)


def read(puzzle, answer):
    return score(puzzle, f"<answer>{answer}</answer>").moves


def test_a_plan_is_read_as_it_was_meant_or_not_at_all():
    rng, understood = random.Random(0), 0
    for _ in range(5000):
        puzzle, meant = random_plan(rng)
        answer = write(meant, rng)
        found = read(puzzle, answer)
        assert found in (meant, []), answer
        assert read(puzzle, typeset(answer, rng)) == found, answer
        understood += found == meant
    assert understood > 3750


def test_a_doubt_anywhere_fails_the_answer():
    rng = random.Random(0)
    doubts = [
        "or",
        "not",
        "?",
        "(twice)",
        "x2",
        "(undo)",
        "# cancelled",
        "❌",
        "~~",
        "…",
        "(illegal)",
        "nein",
    ]
    for _ in range(2000):
        puzzle, meant = random_plan(rng)
        words = write(meant, rng).split(" ")
        words.insert(rng.randint(0, len(words)), rng.choice(doubts))
        assert not read(puzzle, " ".join(words)), words


def test_any_order_of_known_tokens_is_read_or_refused():
    rng = random.Random(0)
    known = [
        "red",
        "R",
        "S",
        "N",
        "→",
        "↓",
        "down",
        "dir:",
        "robot:",
        "1.",
        "(3,0)",
        "hits",
        "plan",
        *"(),:-#\n",
    ]
    for _ in range(5000):
        result = score(PUZZLES[1], " ".join(rng.choices(known, k=rng.randrange(9))), bare=True)
        assert result.solved == (result.error is None)


@pytest.mark.parametrize("module", [tokens, notation, replies])
def test_no_pattern_can_look_arbitrarily_far(module):
    for pattern in vars(module).values():
        if isinstance(pattern, re.Pattern):
            assert "MAXREPEAT" not in repr(re._parser.parse(pattern.pattern))


def lines_run(answer):
    count, before = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        read(PUZZLES[1], answer)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize(
    "piece", ["(", "- ", "→ ", "# 1", "(hits blue) ", ", red:N", "R - - ", "\u0301", "<answer>"]
)
def test_the_work_is_linear(piece):
    short, long = (lines_run("red:N " + piece * times) for times in (100, 1000))
    assert long < 11 * short
