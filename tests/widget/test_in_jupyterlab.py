"""The widget and the shipped notebooks in a real JupyterLab, on loopback, with a real kernel."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from browser import page  # noqa: F401
from playwright.sync_api import expect

from ricochet_env import deal, solve

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
WITH_WIDGETS = [
    path for path in sorted(NOTEBOOKS.glob("*.ipynb")) if "PuzzleWidget" in path.read_text("utf-8")
]
PATIENCE = 180_000  # Milliseconds; other tests share the cores.
OFFLINE = (
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--ServerApp.jpserver_extensions=jupyter_lsp=False",
)
PUZZLE = deal(3, "full")
SAVED_PICTURE = "This is a saved picture. To play, run the notebook up to this cell."


@pytest.fixture
def open_notebook(page, tmp_path):  # noqa: F811
    """Opens a notebook of `tmp_path` in a JupyterLab that has no settings and trusts nothing yet."""
    home, token = tmp_path / ".jupyter", secrets.token_hex()
    folders = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")}
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
    ]
    environment = os.environ | folders | {"JUPYTER_TOKEN": token}
    page.set_viewport_size({"width": 1280, "height": 720})
    page.set_default_timeout(PATIENCE)
    page.on("dialog", lambda dialog: dialog.accept())  # Leaving a page with unsaved changes.
    expect.set_options(timeout=PATIENCE)
    with subprocess.Popen([*command, *OFFLINE], cwd=tmp_path, env=environment) as server:
        try:
            wait_for(page, lambda: server.poll() is not None or any(home.glob("jpserver-*-open.html")))
            url = json.loads(next(home.glob("jpserver-*.json")).read_text())["url"]

            def open_notebook(name):
                page.goto(f"{url}lab/tree/{name}?token={token}")
                expect(page.get_by_text("| Idle")).to_be_visible()
                return page

            yield open_notebook
            page.goto("about:blank")
        finally:
            expect.set_options(timeout=None)
            server.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(10)
            server.kill()  # It can hang on a kernel that is restarting. Kernels end with their parent.


def wait_for(tab, condition):
    deadline = time.monotonic() + PATIENCE / 1000
    while not condition():
        assert time.monotonic() < deadline
        tab.wait_for_timeout(100)


def test_playing_saving_reloading_and_shutting_down(open_notebook, tmp_path):
    path, moves = tmp_path / "game.ipynb", solve(PUZZLE).length
    code = f"from ricochet_env import Puzzle, widget\nwidget.PuzzleWidget({PUZZLE!r}, timeout=None)"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(code), nbformat.v4.new_markdown_cell("The end")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)
    tab = open_notebook(path.name)
    widget, status = tab.locator(".ricochet-widget"), tab.locator(".ricochet-status")

    def press(key, outcome):
        status.click()
        tab.keyboard.press(key)
        expect(widget).to_contain_text(outcome)

    def save(outcome):
        status.click()
        tab.keyboard.press("ControlOrMeta+s")
        wait_for(tab, lambda: outcome in path.read_text("utf-8"))

    tab.locator(".jp-CodeCell .cm-content").click()
    tab.keyboard.press("Control+Enter")
    press("x", "0 played")  # Outside the widget this key cuts the cell.
    press("n", "1 played")
    board, panel = (tab.locator(f".ricochet-{part}").bounding_box() for part in ("board", "panel"))
    assert panel["x"] >= board["x"] + board["width"] - 1 and panel["y"] == board["y"]
    assert (
        widget.bounding_box()["height"] < tab.locator(".jp-NotebookPanel-notebook").bounding_box()["height"]
    )
    expect(tab.get_by_alt_text("The board")).to_be_hidden()
    save("1 played")

    press("n", "2 played")
    tab.reload()
    expect(status).to_contain_text("2 played")
    save("2 played")
    for played in range(3, moves):
        press("n", f"{played} played")
    press("n", "Solved")
    for key in ("ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight"):
        press(key, "It is solved")
    press("u", f"{moves - 1} played, 1 to go")
    save(f"{moves - 1} played")
    expect(tab.get_by_alt_text("The board")).to_be_hidden()

    tab.keyboard.press("Escape")
    tab.keyboard.press("ArrowDown")
    expect(tab.locator(".jp-Cell.jp-mod-active")).to_contain_text("The end")

    expect(widget).not_to_contain_text(SAVED_PICTURE)
    choose(tab, "Kernel", "Shut Down Kernel")
    expect(widget).to_contain_text(SAVED_PICTURE)
    expect(widget.get_by_title("Undo")).to_be_disabled()

    tab.reload()  # The notebook is trusted, as it was run here, but its widget has gone.
    expect(tab.get_by_text("model not found")).to_be_attached()
    expect(tab.get_by_text("model not found")).to_be_hidden()
    expect(tab.get_by_alt_text("The board")).to_be_visible()
    expect(tab.get_by_text(SAVED_PICTURE)).to_be_visible()


def choose(tab, menu, item):
    tab.get_by_role("menuitem", name=menu, exact=True).click()
    tab.locator(".lm-Menu").get_by_text(item, exact=True).click()


@pytest.mark.parametrize("path", WITH_WIDGETS, ids=lambda path: path.name)
def test_run_all_then_play_a_move_then_restart(open_notebook, tmp_path, path):
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("print('The', 'end')"))
    nbformat.write(notebook, tmp_path / path.name)
    tab = open_notebook(path.name)
    choose(tab, "Run", "Run All Cells")
    expect(tab.get_by_text("The end", exact=True)).to_be_visible()
    assert not tab.locator(".jp-OutputArea [data-mime-type='application/vnd.jupyter.error']").count()
    widget = tab.locator(".ricochet-widget").last
    tab.get_by_text("The end", exact=True).hover()
    # Some versions hide distant cells.
    wait_for(tab, lambda: widget.is_visible() or tab.mouse.wheel(0, -200))
    widget.get_by_title("Optimal move").click()
    expect(widget).to_contain_text("1 played")

    choose(tab, "Kernel", "Restart Kernel…")
    tab.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(widget).to_contain_text(SAVED_PICTURE)
    expect(widget.get_by_title("Optimal move")).to_be_disabled()


def test_the_shipped_notebooks_show_their_pictures_untrusted(open_notebook, tmp_path):
    # Their saved outputs, as one notebook, so that JupyterLab starts once.
    notebooks = [nbformat.read(path, 4) for path in sorted(NOTEBOOKS.glob("*.ipynb"))]
    outputs = [out for each in notebooks for cell in each.cells for out in cell.get("outputs", [])]
    drawn = [out for out in outputs if any(kind.startswith("image/") for kind in out.get("data", {}))]
    drawn += [out for out in outputs if "<img" in out.get("data", {}).get("text/html", "")]
    for output in drawn:
        output.pop("execution_count", None)
        output.output_type = "display_data"
    notebooks[0].cells = [nbformat.v4.new_code_cell(outputs=drawn)]
    nbformat.write(notebooks[0], tmp_path / "all.ipynb")
    pictures = open_notebook("all.ipynb").locator(".jp-OutputArea img")
    expect(pictures).to_have_count(len(drawn))
    assert len(drawn) > 8
    expect(pictures.page.get_by_text(SAVED_PICTURE).first).to_be_attached()
    assert min(pictures.evaluate_all("images => images.map(image => image.naturalWidth)")) > 300
