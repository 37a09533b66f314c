"""`ricochet play`, through Textual's test driver and through a real pseudo-terminal."""

import asyncio
import os
import select
import subprocess
import sys

import pytest
from textual.events import Key

from ricochet_env import Board, Puzzle, RicochetError, deal, save
from ricochet_env.cli import build_parser, main
from ricochet_env.cli.play import new_session
from ricochet_env.render.scene import scene_of
from ricochet_env.rules import Wall
from ricochet_env.table import Phase, shortest_plan
from ricochet_env.terminal.app import PlayApp
from ricochet_env.terminal.board import draw_board
from ricochet_env.terminal.solo import Solo

ARROWS = {"N": "up", "E": "right", "S": "down", "W": "left"}
CORNER = Puzzle(Board.build(3, 3, [Wall(1, 0, "S")]), {"red": (0, 0), "blue": (1, 1)}, ("red", (2, 2)))


def session_for(*flags):
    return new_session(build_parser("play").parse_args(["play", *flags]))


def keys_for(plan):
    return [key for move in plan for key in (move.robot[0], ARROWS[move.direction])]


class Keyboard:
    """The app on an 80×24 screen, with a clock that moves only when told."""

    def __init__(self, session):
        self.time = 0.0
        self.app = PlayApp(session, lambda: self.time)

    def run(self, script):
        async def drive():
            async with self.app.run_test(size=(80, 24)) as self.pilot:
                await script()

        asyncio.run(drive())

    async def press(self, *keys):
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))
        return await self.screen()

    async def wait(self, seconds):
        self.time += seconds
        await self.app.inbox.join()
        self.app.tick()
        return await self.screen()

    async def screen(self):
        await self.pilot.pause(0)
        await self.app.inbox.join()
        await self.pilot.pause(0)
        lines = self.app.screen._compositor.render_strips()
        return " ".join(" ".join(line.text for line in lines).split())


def test_a_whole_match_against_a_bot():
    match = session_for("--bots", "master", "--seed", "3")
    keyboard = Keyboard(match)

    async def script():
        # The first round: a bid that is too low, so the bot takes the chip.
        assert "Hourglass 1:00" in await keyboard.press("1", "enter")
        assert "Hourglass 0:15" in await keyboard.wait(45)
        assert "You: show it in 1 move" in await keyboard.wait(15)
        assert "You: failed" in await keyboard.press(*keys_for(match.start.legal_moves()[:1]))
        assert match.table.puzzle == match.start
        while match.table.phase == Phase.DEMONSTRATING:
            screen = await keyboard.wait(1)
        assert "The chip goes to master" in screen
        assert f"The optimum: {len(shortest_plan(match.start))}" in await keyboard.wait(30)
        for _ in range(8):
            await keyboard.press("n")
            plan = shortest_plan(match.start)
            screen = await keyboard.press(*str(len(plan)), "enter", "space", *keys_for(plan))
            assert "The chip goes to You" in screen
        assert "Game over. Winner: You!" in screen and "You 8" in screen and "master 1" in screen
        assert "game is over" in await keyboard.press("n")

    keyboard.run(script)
    assert match.table.scores == (8, 1)


@pytest.mark.parametrize("no_color", [False, True])
def test_the_fullest_table_fits_the_screen_and_names_stay_text(monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", "1") if no_color else monkeypatch.delenv("NO_COLOR", raising=False)
    names = ["[b]Ann[/b]", "\x1b[2JBob", *["Christopher Robin"] * 6]
    match = session_for("--variant", "barriers", "--barriers", "stop", "--seed", "0", "--people", *names)
    keyboard = Keyboard(match)

    async def script():
        screen = await keyboard.press("9", "enter", "tab", "8", "enter", "tab", "7")
        for part in (
            "[b]Ann[/b] 0 9",
            r"\x1b[2JBob 0 8",
            "Christophe 6",
            ": 7_",
            " 0┃",
            "15┃",
            "★",
            "q quit",
        ):
            assert part in screen
        assert "Enlarge" not in screen

    keyboard.run(script)


def test_a_board_that_does_not_fit_says_so():
    keyboard = Keyboard(Solo(CORNER.replace(board=Board.build(32, 32))))

    async def script():
        assert "Enlarge the terminal to 128×40" in await keyboard.screen()

    keyboard.run(script)


def test_the_compact_board_shows_every_wall_without_colour():
    puzzle = deal(0, "full")
    board = puzzle.board
    lines = draw_board(scene_of(puzzle), "red", (52, 18), color=False).split()[2:]
    for row, line in enumerate(lines):
        for col in range(board.cols):
            at = 3 + 3 * col
            underlined = any(span.start <= at < span.end and span.style.underline for span in line.spans)
            assert (line.plain[at] == "▁" or underlined) == board.has_wall((row, col), "S")
            assert (line.plain[at + 2] in "┃█") == board.has_wall((row, col), "E")
    assert all(lines[row].plain[3 + 3 * col] == name[0].upper() for name, (row, col) in puzzle.robots.items())


def press(session, *keys, now=0):
    for key in keys:
        session.press(key, now)
    return session.view()


def test_hints_come_in_three_grades():
    solo = Solo(CORNER)
    assert press(solo, "h").message == "Hint 1 of 3: the best takes 2 moves from here."
    assert press(solo, "h").message.endswith("from here; it moves red.")
    assert press(solo, "h").message.endswith("it moves red; next is red →.")
    assert press(solo, "right", "h").message == "Hint 1 of 3: the best takes 1 move from here."
    assert (
        "no solution" in press(Solo(Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (1, 1)))), "h").message
    )


def test_solo_moves_undo_and_replay():
    solo = Solo(CORNER, [CORNER.play("red:E")])
    assert press(solo, "B", "up").scene.puzzle.robots["blue"] == (0, 1)
    assert press(solo, "u").scene.puzzle == CORNER
    assert "Solved in 3 moves. The optimum is 2" in press(solo, "left", "r", "right", "down").message
    solo.tick(60)
    assert [str(step.move) for step in solo.view().scene.steps] == ["red:E", "red:S"]
    assert press(solo, "n", "down").message == "Solved in 1 move, the optimum!"
    assert "last puzzle" in press(solo, "n").message
    assert solo.results == {1: False, 2: True}


@pytest.mark.parametrize("key, message", [("up", "blocked"), ("s", "no silver robot"), ("u", "no move")])
def test_a_refused_key_changes_nothing_in_solo(key, message):
    solo = Solo(CORNER)
    before = solo.view()
    after = press(solo, key)
    assert message in after.message and after._replace(message=before.message) == before


def test_a_refused_key_changes_nothing_in_a_match(tmp_path):
    save([CORNER], tmp_path / "corner.json")
    match = session_for(str(tmp_path / "corner.json"), "--people", "Ann", "Bob")
    for setup, keys, message in [
        ([], ["enter"], "at least 1"),
        ([], ["right"], "Robots stay put"),
        (["4", "enter"], ["5", "enter"], "5 is not below 4"),
        (["space"], ["up"], "blocked"),
        ([], ["3"], "Bidding is closed"),
        (["right", "u"], ["u"], "no move to undo"),
        (["x"], ["right"], "round is over"),
    ]:
        press(match, *setup)
        before = match.table
        assert message in press(match, *keys).message
        assert match.table == before


@pytest.mark.parametrize(
    "flags, message", [(["--hourglass", "0"], "hourglass"), (["--people"], "1 to 8"), (["-"], "keyboard")]
)
def test_bad_flags_are_named(flags, message):
    with pytest.raises(RicochetError, match=message):
        session_for(*flags)


def test_without_a_terminal_it_says_so(capsys):
    assert main(["play"]) == 2
    assert "needs a terminal" in capsys.readouterr().err


@pytest.mark.parametrize("key", [b"q", b"\x03"])
def test_quitting_leaves_the_terminal_clean(key):
    termios = pytest.importorskip("termios")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    settings, output = termios.tcgetattr(theirs), b""
    command = [sys.executable, "-m", "ricochet_env", "play", "--variant", "mini"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            for awaited, reply in (b"Puzzle 1", key), (b"\x1b[?1049l", b""):
                while awaited not in output:
                    assert select.select([ours], [], [], 300)[0], output
                    output += os.read(ours, 65536)
                os.write(ours, reply)
            assert process.wait(60) == 0
        finally:
            process.kill()
    while select.select([ours], [], [], 0)[0]:
        output += os.read(ours, 65536)
    assert termios.tcgetattr(theirs) == settings
    assert output.rfind(b"\x1b[?25h") > output.rfind(b"\x1b[?25l")  # The cursor is back.
    os.close(ours)
    os.close(theirs)


def test_escape_cancels_a_hint_and_those_typed_ahead():
    corners = {"red": (0, 0), "green": (0, 31), "blue": (31, 0), "yellow": (31, 31), "silver": (0, 1)}
    keyboard = Keyboard(Solo(Puzzle(Board.build(32, 32), corners, ("red", (15, 16)))))

    async def script():
        assert "The search was cancelled." in await keyboard.press("h", "H", "escape")
        assert "Your moves: 1" in await keyboard.press("down")

    keyboard.run(script)
