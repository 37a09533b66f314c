"""The widget: its Python half alone, both halves in Chromium, and what a saved notebook keeps."""

import json

import nbformat
import pytest
from browser import page  # noqa: F401
from format_samples import SMALL
from nbclient import NotebookClient
from playwright.sync_api import expect

from ricochet_env import IllegalMoveError, Move, RicochetError, deal_many, optimal_moves, solve, solve_many
from ricochet_env.solver import Solution
from ricochet_env.widget import PuzzleWidget
from ricochet_env.widget.analysis import analyse

# Stands in for Jupyter: the part of a model that the widget uses, with `kernel` as the line to Python.
HOST = """async ([source, shown]) => {
    const listeners = new Set();
    const model = {
        get: () => shown,
        on: (_, listener) => listeners.add(listener),
        off: (_, listener) => listeners.delete(listener),
        send: async (message) => { shown = await kernel(message); listeners.forEach((call) => call()); },
    };
    const widget = await import(URL.createObjectURL(new Blob([source], {type: "text/javascript"})));
    widget.default.render({model, el: document.querySelector("main")});
}"""


class Keen:
    def probabilities(self, puzzle):
        return {Move("green", "E"): 0.75, "red:S": 0.25}


class Broken:
    def probabilities(self, puzzle):
        raise RuntimeError("<img src=x onerror=boom()>")


@pytest.fixture
def mount(page):  # noqa: F811
    def mount(widget):
        def kernel(message):
            widget._handle_custom_msg(message, [])
            return json.loads(json.dumps(widget._shown))

        page.expose_function("kernel", kernel)
        page.set_content(
            f"<style>{widget._css}</style><div>{widget._still()['text/html']}</div><main></main>"
        )
        expect(page.get_by_alt_text("The board")).to_be_visible()
        page.evaluate(HOST, [widget._esm, kernel({})])
        expect(page.get_by_alt_text("The board")).to_be_hidden()
        return page

    return mount


def test_verdicts_agree_with_the_solver():
    for puzzle in deal_many(10, 4, "mini"):
        solution, verdicts = analyse(puzzle, None)
        assert {move for move in verdicts if verdicts[move].kind == "optimal"} == set(optimal_moves(puzzle))
        for move, (kind, text) in verdicts.items():
            if kind == "worse":
                assert solve(puzzle.play(move)).length + 1 == solution.length + int(text)


def test_a_limit_is_never_shown_as_a_verdict(monkeypatch):
    def give_up(puzzles, timeout) -> list[Solution]:
        return [solve(puzzle, max_length=0) for puzzle in puzzles]

    monkeypatch.setattr("ricochet_env.widget.analysis.solve_many", give_up)
    verdicts = analyse(SMALL, 1).verdicts
    assert verdicts.pop(Move("green", "E")).text == "optimal"
    assert all(text == "unknown" or text.startswith("≥") for _, text in verdicts.values())


def test_playing_from_python():
    widget = PuzzleWidget(SMALL)
    widget.undo()
    widget.play("red:S")
    with pytest.raises(IllegalMoveError):
        widget.play("red:S")
    assert (widget.moves, widget.puzzle) == ([("red", "S")], SMALL.play("red:S"))
    widget.reset()
    for _ in range(3):
        widget.step()
    assert widget.puzzle.solved
    assert len(widget.moves) == 2


def test_bad_arguments_are_named():
    with pytest.raises(RicochetError, match="puzzle"):
        PuzzleWidget([SMALL])
    with pytest.raises(RicochetError, match="agent"):
        PuzzleWidget(SMALL, object())
    with pytest.raises(RicochetError, match="heuristc"):
        PuzzleWidget(SMALL, "heuristc")


@pytest.mark.parametrize("name", ["heuristic", "random", "optimal"])
def test_an_agent_may_be_named(name):
    shown = PuzzleWidget(SMALL, name)._shown
    chances = {move["move"]: move["chance"] for robot in shown["robots"] for move in robot["moves"]}
    assert sum(chances.values()) == pytest.approx(1) and chances["green:E"] == max(chances.values())


def test_it_says_when_the_solver_gave_up(monkeypatch):
    assert PuzzleWidget(SMALL)._shown["notice"] == ""
    monkeypatch.setattr(
        "ricochet_env.widget.analysis.solve_many", lambda puzzles, timeout: solve_many(puzzles, max_length=0)
    )
    others = len(SMALL.legal_moves()) - 1
    assert f"gave up on {others} of these moves" in PuzzleWidget(SMALL)._shown["notice"]
    monkeypatch.setattr("ricochet_env.widget.analysis.solve", lambda puzzle, timeout: solve(puzzle, 1))
    widget = PuzzleWidget(SMALL)
    assert "gave up on this position" in widget._shown["notice"] and "at least 2" in widget._shown["status"]
    widget.play("green:E")
    widget.step()
    assert "the optimum is unknown" in widget._shown["notice"]


def test_playing_in_a_browser(mount):
    widget = PuzzleWidget(SMALL, Keen())
    tab = mount(widget)
    status = tab.get_by_role("status")
    expect(tab.get_by_title("green:E")).to_have_accessible_name("green:E optimal 75%")
    expect(tab.get_by_title("red:N")).to_be_disabled()

    tab.get_by_title("red:S").click()
    expect(status).to_have_text("1 played, 2 to go. The optimum is 2.")
    tab.keyboard.press("ArrowDown")
    expect(tab.get_by_role("alert")).to_contain_text("red:S is illegal")
    tab.get_by_title("Undo").click()
    expect(status).to_contain_text("0 played")
    tab.get_by_title("Draw optimum").click()
    expect(tab.locator("main svg")).to_have_accessible_name(
        "3 by 3 board, green robot to (0, 2), solved in 2 moves"
    )

    tab.locator("[data-robot=green]").click()
    tab.keyboard.press("ArrowRight")
    expect(status).to_contain_text("1 played, 1 to go")
    tab.get_by_title("Optimal move").click()
    expect(status).to_contain_text("Solved in 2 moves")
    assert widget.puzzle == SMALL.play_all(["green:E", "green:N"])


def test_an_agents_error_is_shown_as_text(mount):
    tab = mount(PuzzleWidget(SMALL, Broken()))
    expect(tab.get_by_role("alert")).to_contain_text("<img src=x onerror=boom()>")
    expect(tab.get_by_title("green:E")).to_have_accessible_name("green:E optimal")


def test_a_saved_notebook_keeps_a_picture_of_the_latest_position(page):  # noqa: F811
    solve(SMALL)  # A first run would add its notice about compiling.
    first = f"from ricochet_env import Puzzle, widget\nw = widget.PuzzleWidget({SMALL!r})\nw"
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(code) for code in (first, "w.step()")]
    )
    # Playwright holds this thread's event loop, which nbclient copes with by using another thread.
    NotebookClient(notebook, store_widget_state=False).execute()
    still, live = (output.data for output in notebook.cells[0].outputs)
    assert "application/vnd.jupyter.widget-view+json" in live
    assert still["text/plain"].startswith("1 played")
    page.set_content(still["text/html"])
    assert page.get_by_alt_text("The board").evaluate("image => image.naturalWidth") > 300
