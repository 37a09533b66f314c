"""Runs every example of the manual, and the notebooks. A block fenced as `py` is only an illustration."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    str(page.relative_to(ROOT)): "\n".join(blocks)
    for page in [ROOT / "README.md", *ROOT.glob("agents/**/*.md"), *sorted((ROOT / "docs").rglob("*.md"))]
    if (
        blocks := re.findall(
            r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
        )
    )
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text(EXAMPLES[page], encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_every_result_is_in_its_page():
    text = "".join(
        page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))
    )
    results = re.findall(r"<!-- result: (\w+) -->(.*?)<!-- end of result -->", text, re.DOTALL)
    scripts = "".join(script.read_text(encoding="utf-8") for script in (ROOT / "experiments").glob("*.py"))
    published = re.findall(r'publish\(\s*"(\w+)"', scripts)
    assert sorted(name for name, _ in results) == sorted(published)
    assert all(written.strip() for _, written in results) and "--8<--" not in text


def test_every_page_is_in_the_navigation():
    """The docs' build would publish a page that no menu leads to, without a warning."""
    listed = re.findall(r"[\w-]+\.md", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").rglob("*.md"))


def pictures(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return sum(any(kind.startswith("image/") for kind in output.get("data", {})) for output in outputs)


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb")))
def test_the_notebooks_run_and_draw_what_was_saved(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = nbformat.read(ROOT / "notebooks" / name, 4)
    saved = pictures(notebook)
    for cell in notebook.cells:  # A tenth of the training takes the same paths.
        cell.source = re.sub(
            r"(steps|deals)=([\d_]+)", lambda found: f"{found[1]}={int(found[2]) // 10}", cell.source
        )
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (folder := tmp_path / "notebooks").mkdir()
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    assert pictures(notebook) == saved > 0
