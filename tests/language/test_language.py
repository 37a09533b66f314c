import json
import random
import re

import pytest
from env_helpers import odd_puzzles, wander

from ricochet_agents import LanguageAgent, evaluate
from ricochet_env import Board, Puzzle, Rules, deal, deal_many, solve
from ricochet_env.cli import main
from ricochet_env.language import picture, prompt, prompt_row, score, trl_reward
from ricochet_env.rules import VARIANTS, Barrier, Wall

CELL = r"\((\d+),(\d+)\)"
PUZZLE = Puzzle(Board.build(4, 4), {"red": (0, 0), "blue": (3, 3)}, ("red", (2, 3)))
PLAN = ["red:E", "red:S"]
RIGHT = "<answer>red:E, red:S</answer>"


def cells_in(text):
    return [(int(row), int(col)) for row, col in re.findall(CELL, text)]


def walls_in(text):
    if "In this map" not in text:
        lists = re.findall(r"on their (east|south) side: (.*)", text)
        return [Wall(*cell, side[0].upper()) for side, listed in lists for cell in cells_in(listed)]
    walls, row = [], None
    for line in text.splitlines():
        if found := re.match(r" ?(\d+)\|", line):
            row = int(found[1])
            walls += [Wall(row, col, "E") for col, mark in enumerate(line[5::3]) if mark == "|"]
        elif row is not None and set(line) == {" ", "-"}:
            walls += [Wall(row, col, "S") for col, mark in enumerate(line[3::3]) if mark == "-"]
    return walls


def rebuild(text):
    """The puzzle, from the prompt alone."""
    rows, cols = map(int, re.search(r"(\d+) rows and (\d+) columns", text).groups())
    barriers = [
        Barrier(int(r), int(c), slant, color)
        for color, slant, r, c in re.findall(rf"(\w+) ([/\\]) at {CELL}", text)
    ]
    robots = {
        name: (int(r), int(c))
        for name, r, c in re.findall(rf"(\w+) at {CELL}", re.search("Robots: .*", text)[0])
    }
    finisher, *goal = re.search(rf"Goal: (\w+).* rest on {CELL}", text).groups()
    rules = Rules("stop" if "stops on the cell before" in text else "deflect", "must have begun" in text)
    axes = {name: word.removesuffix("ly") for name, word in re.findall(r"So far (\w+) has moved (\w+)", text)}
    return Puzzle(
        Board.build(rows, cols, walls_in(text), barriers),
        robots,
        (finisher, tuple(map(int, goal))),
        rules,
        axes,
    )


@pytest.mark.parametrize("form", ["list", "grid"])
def test_a_prompt_holds_the_whole_puzzle_and_no_solution(form):
    rng = random.Random(0)
    dealt = [
        p
        for variant in VARIANTS
        for rule in ("deflect", "stop")
        for p in deal_many(4, 0, variant, barriers=rule)
    ]
    for puzzle in (wander(each, rng) for each in dealt + odd_puzzles(200, 0) + odd_puzzles(5, 1, 32)):
        text, board = prompt(puzzle, form), puzzle.board
        rules = puzzle.rules if board.barriers else puzzle.rules._replace(barriers="deflect")
        assert rebuild(text) == puzzle.replace(board=Board(board.rows, board.cols, board.grid), rules=rules)
        assert text.isascii() and ("barrier" in text) == bool(board.barriers)
        echoed = score(puzzle, text)
        assert len(echoed.moves) == 2 and echoed.reward == 0


def test_the_picture_goes_with_a_prompt_without_walls():
    puzzle = deal(0)
    assert "picture" in prompt(puzzle, "picture") and "east side" not in prompt(puzzle, "picture")
    assert picture(puzzle).tobytes() != picture(puzzle.play(puzzle.legal_moves()[0])).tobytes()


@pytest.mark.parametrize(
    "answer",
    [
        "red:E, red:S",
        "Red right; RED down.",
        "red east then red south",
        "\r\n1. Red robot moves right\r\n2) **red** - DOWN\r\n",
        "Step 1: move the red robot to the right\nStep 2: R D",
        "- R→\n- R↓",
        "red:E -> red:S",
        "red:E → red:S",
        '```json\n["red:E", "red:S"]\n```',
        '[["red", "E"], ["red", "S"]]',
        '[{"direction": "east", "robot": "red"}, {"robot": "red", "direction": "south"}]',
        "[{'robot': 'red', 'direction': 'E'}, {'robot': 'red', 'direction': 'S'}]",
        '{"moves": [{"step": 1, "color": "red", "move": "E"}, {"step": 2, "color": "red", "move": "S"}]}',
        '{"red": ["E", "S"]}',
        "```yaml\n- red: E\n- red: S\n```",
        "1. Red → Right\n2. Red → Down",
        "Red ➡️, Red ⬇️",
        "🔴→\n🔴↓",
        "Step 1 - red E\nStep 2 - red S",
        "1 - red E\n2 - red S",
        "Move #1: red=E. Move #2: red=S.",
        "+ red:E\n+ red:S",
        "> red/E | red/S",
        "red: E, S",
        "R→ R↓",
        "Red moves right first, then down. This is optimal.",
        "red:E (moves right), red:S (red slides down to (2,3), blocked by blue)",
        "1. red:E — red slides east to (0,3)\n2. red:S – down until it hits blue",
        "red:E (0,0) → (0,3), red:S ((0,3) → (2,3))",
        "ｒｅｄ：Ｅ，red\u2011\u200bS",
        "Red’s move: “E”; red’s move: “S”",
        "- dir: E\n  robot: red\n- dir: S\n  robot: red",
        "red E S",
        "red: E → S",
        "red: → ↓",
        "Red goes right, then down.",
        "First, slide red eastward. Finally, move red downwards to reach the goal!",
        "RE, RS",
        "a) red E b) red S",
        "i. red E\nii. red S",
        "1st: red E & 2nd: red S ✓",
        "red E (to column 3), red S to row 2, column 3\nTotal moves: 2",
        "The red robot slides right until it hits the wall, and then it moves down // done",
        '<move robot="red" dir="E"/><move robot="red" dir="S"/>',
        "redE red_down",
        "red:E (0,3), red:S (2,3)",
        "red E → (0, 3); red S -> [2, 3]",
        "red from (0,0) east to (0,3), red south to (row 2, col 3)",
        "red:E (right), red:S (down)",
        "(red, E), (red, S)",
        "red (E), red (S)",
        "red:E (hits the east wall)\nred:S (stops at (2,3))\n(2 moves)",
        "red:E  # to the corner\nred:S  # blocked by blue",
        "### Solution in 2 moves\n| # | Robot | Direction |\n|---|---|---|\n| 1 | red | E |\n| 2 | red | S |",
        "$\\boxed{\\text{red:E} \\rightarrow \\text{red:S}}$",
        "<ol><li>red:E</li><li>red:S</li></ol>",
    ],
)
def test_ordinary_spellings(answer):
    result = score(PUZZLE, f"Not <answer>blue:N</answer> but <ANSWER>{answer}</Answer>, in <answer> tags.")
    assert (result.solved, result.optimal, result.reward, result.error) == (True, True, 1, None)
    assert list(map(str, result.moves)) == PLAN


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("red:E, red:S", "no <answer>"),
        (f"<think>Perhaps {RIGHT}. That seems off, so", "no <answer>"),
        (f"Perhaps {RIGHT}. That seems off.</think>I found no plan.", "no <answer>"),
        (f"<think>{RIGHT} No.</think><answer>blue:N, blue:W", "red ends on"),
        (f"<THINKING>a</THINKING> <reasoning>{RIGHT}</reasoning>", "no <answer>"),
        pytest.param("<think>" + "x" * 2 * 10**6 + RIGHT, "no <answer>", id="long thought"),
        (f"{RIGHT} No: <answer>blue:N", "red ends on"),
        (f"{RIGHT} No: <answer>", "empty"),
        (f"{RIGHT} No: <answer>impossible</answer>", "expected a robot"),
        ("<answer>red:E, red:S (or blue:N)</answer>", "got 'or'"),
        ("<answer>red:E, red:S (not this one)</answer>", "got 'not'"),
        ("<answer>red:E (S)</answer>", "further move or a remark"),
        ("<answer>red:E, red:S (scratch that)</answer>", "got 'scratch'"),
        ("<answer>red:E, red:S (red:W</answer>", "further move or a remark"),
        ("<answer>red:E (hits the wall, red:E</answer>", "not closed"),
        ("<answer>red:E → (0,3) → (2,3)</answer>", "red ends on"),
        ("<answer>red → (0,3), red:S</answer>", "only a link"),
        ("<answer>red:E down</answer>", "further move"),
        ("<answer>red east-south</answer>", "further move"),
        ("<answer>red:E/S</answer>", "further move"),
        ("<answer>red:E - red:E - red:S</answer>", "move 2: red:E is illegal"),
        ("<answer>red:E to the wall red:E, red:S</answer>", "further move"),
        ("<answer>red moves from the east, red:S</answer>", "got 'from the east'"),
        ("<answer>red:E, …, red:S</answer>", "expected a robot"),
        ("<answer>red:E. Final answer: red:S</answer>", "another plan"),
        ("<answer>1. red:E\n1. red:S</answer>", "step 1 follows step 1"),
        ("<answer>B: U R D L</answer>", "may be a robot"),
        (f"{RIGHT} No: <answer>impossible", "expected a robot"),
        (f"{RIGHT} No: <answer >Step 1: R up", "illegal"),
        ("<answer>red:E, ~~red:S~~</answer>", "got '~'"),
        ("<answer>red right R D</answer>", "further move"),
        ("<answer>red → ↓</answer>", "may be a move to the right"),
        ("<answer>blue ← → red ↓</answer>", "may be a move to the right"),
        ("<answer>" + "blue:W blue:E " * 20 + "red:E red:S</answer>", "more than 40 moves"),
        ("<answer>red:E, red:S</answer> No: <answer>red:E</answer>", r"red ends on \(0, 3\)"),
        ("<answer></answer>", "empty"),
        ("<answer>not red:E, red:S</answer>", "move 1: expected a robot, got 'not'"),
        ("<answer>red:E or red:S</answer>", "move 2: expected a robot"),
        ("<answer>red:E 3, red:S</answer>", "expected a robot, got '3'"),
        ("<answer>red:E, red:S?</answer>", "got '?'"),
        ("<answer>red:E, red</answer>", "no direction"),
        ("<answer>red northeast</answer>", "expected a direction"),
        ("<answer>red:N, red:E, red:S</answer>", "move 1: red:N is illegal"),
        ("<answer>green:S</answer>", "no green robot"),
        ("<answer>red:E, red:S, red:W</answer>", "red ends on"),
        (None, "not text"),
        pytest.param("<answer>" + "red:E " * 10**5 + "</answer>", "characters", id="long"),
        pytest.param("<answer>" * 10**6, "empty", id="openings"),
        pytest.param("<answer>" + "[" * 19_000 + "</answer>", "empty", id="nested"),
        pytest.param("<answer>" + "9" * 19_000 + "</answer>", "expected a robot", id="number"),
    ],
)
def test_a_failure_says_why_and_earns_nothing(reply, why):
    result = score(PUZZLE, reply)
    assert (result.solved, result.optimal, result.reward) == (False, False, 0) and re.search(
        why, result.error
    )


@pytest.mark.parametrize(
    "reply",
    [
        RIGHT.removesuffix("</answer>"),
        RIGHT.removesuffix("wer>"),
        RIGHT.replace("</answer>", "<|im_end|>"),
        f"{RIGHT}\nI closed it with </answer>, as you asked.",
        f"{RIGHT} It is in <answer></answer> tags.",
        f"<think><answer>blue:N</answer></think>{RIGHT}<think>Done: <answer>blue:W",
        f"<answer>blue:N</answer></think>{RIGHT}",
    ],
)
def test_the_answer_is_found(reply):
    assert score(PUZZLE, reply).reward == 1


def test_a_reply_may_begin_inside_its_reasoning():
    assert trl_reward([f"{RIGHT} or", f"hm</think>{RIGHT}"], [PUZZLE] * 2, thinks=True) == [0, 1]


def test_evaluate_and_score_agree():
    rng, replies = random.Random(0), {}
    puzzles = deal_many(200, 0, "mini")
    for puzzle in puzzles:
        plan, more = solve(puzzle).moves, rng.choices(puzzle.actions, k=rng.choice([0, 1, 2, 45]))
        replies[prompt(puzzle)] = f"<answer>{' '.join(map(str, rng.choice([plan + more, more + plan])))}"
    sizes = []

    def ask(prompts):
        sizes.append(len(prompts))
        return map(replies.get, prompts)

    result = evaluate(LanguageAgent(ask, batch_size=64), puzzles)
    scores = [score(puzzle, replies[prompt(puzzle)]) for puzzle in puzzles]
    assert [episode.solved for episode in result.episodes["ask"]] == [each.solved for each in scores]
    assert result["ask"]["optimal"]["value"] == sum(each.optimal for each in scores) / 200
    assert sizes == [64, 64, 64, 8] and 50 < sum(each.solved for each in scores) < 150
    assert len(list(result.records(regrets=True))) == 200


def test_trl_rows_with_gaps():
    text = prompt_row(PUZZLE, 2)["puzzle"]
    columns = {"puzzle": [text, text, None, float("nan")], "length": [2.0, float("nan"), None, 7]}
    assert trl_reward(prompts=[""] * 4, completions=[RIGHT] * 4, **columns) == [1, 1, None, None]
    assert trl_reward(completions=[RIGHT], answer=["42"]) == [None]
    thought = [{"role": "assistant", "content": [{"type": "reasoning", "text": RIGHT}]}]
    assert trl_reward([thought], [text]) == [0]


def test_random_text_raises_nothing():
    rng = random.Random(0)
    pieces = [
        "<answer>",
        "</answer>",
        "red",
        "blue",
        ":",
        "E",
        "S",
        " ",
        "[",
        "]",
        "{",
        '"',
        "1.",
        "İ",
        "\0",
        "\ud800",
        "٣",
    ]
    for _ in range(3000):
        result = score(PUZZLE, f"<answer>{''.join(rng.choices(pieces, k=rng.randrange(12)))}</answer>")
        assert result.solved == (result.error is None) == (result.reward > 0)


def test_the_reward_rises_to_the_optimum():
    detours = ["blue:W, blue:E, " * times + ", ".join(PLAN) for times in range(3)]
    results = [score(PUZZLE, f"<answer>{answer}</answer>") for answer in detours]
    assert [(each.optimal, each.reward) for each in results] == [(True, 1), (False, 2 / 4), (False, 2 / 6)]
    assert score(PUZZLE, f"<answer>{detours[0]}</answer>", length=9).reward == 1
    straight = Puzzle(PUZZLE.board, {"red": (0, 0)}, ("red", (0, 3)), Rules(must_turn=True))
    assert "both vertically" in score(straight, "<answer>red:E</answer>").error


@pytest.mark.parametrize(
    "source",
    [["--variant", "mini"], ["--puzzles", "generate:size=6"], ["--puzzles", "mini", "--split", "test"]],
)
def test_dealt_prompts_go_with_the_reward_function(source, tmp_path):
    out = tmp_path / "prompts.jsonl"
    assert (
        main(["deal", *source, "-n", "5", "--max-length", "3", "--prompts", "grid", "--chat", "-o", str(out)])
        == 0
    )
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    plans = [solve(rebuild(row["prompt"][0]["content"])).moves for row in rows]
    assert [row["length"] for row in rows] == list(map(len, plans)) and max(map(len, plans)) <= 3
    columns = {name: [row[name] for row in rows] for name in ("puzzle", "length")}
    texts = [f"<answer>{' '.join(map(str, plan))}</answer>" for plan in plans]
    assert trl_reward(completions=texts, prompts=None, **columns) == [1] * 5
    chats = [
        [{"role": "assistant", "content": text}, {"role": "tool", "content": "<answer></answer>"}]
        for text in texts
    ]
    assert trl_reward(completions=[*chats[:4], []], **columns) == [1, 1, 1, 1, 0]
    assert main(["deal", "--prompts", "-o", str(tmp_path / "prompts.pddl")]) == 2


def test_an_agent_wraps_any_function():
    def reader(text):
        return f"<answer>{' '.join(map(str, solve(rebuild(text)).moves))}</answer>"

    result = evaluate(
        [LanguageAgent(reader, "grid"), LanguageAgent(lambda text, image: "No idea.", "picture", "mute")],
        "mini",
        count=10,
    )
    assert result["reader"]["optimal"]["value"] == 1 and result["mute"]["solved"]["value"] == 0
    assert "no <answer>" in result.episodes["mute"][0].error
