"""No command destroys what it reads, and none leaves a mess when it fails or is stopped."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from format_samples import SMALL

from ricochet_env import deal_many, load, save
from ricochet_env.cli import main
from ricochet_env.formats import dumps

RICOCHET = [sys.executable, "-m", "ricochet_env"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    puzzles = deal_many(12, 0, "mini")
    for number, puzzle in enumerate(puzzles, 1):
        save(puzzle, f"p-{number}.json")
    save(puzzles, "all.jsonl")
    save([SMALL, SMALL.replace(goal=("any", (0, 0)))], "vortex-last.jsonl")
    Path("rules.lp").write_text(dumps(SMALL, "asp") + "moved(R) :- go(R).\n")
    Path("soft.svg").symlink_to("p-1.json")
    Path("hard.svg").hardlink_to("p-1.json")
    Path("twin-1.json").symlink_to("twin-2.json")
    Path("old-1.lp").write_text("mine")


def contents():
    return {path.name: path.exists() and path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("convert p-1.json p-10.json p-11.json p-2.json --out p-{n}.json", "the input p-1.json"),
        ("convert all.jsonl p-12.json --out p-{n}.json", "the input p-12.json"),
        ("show p-2.json p-3.json --to svg --out p-{n}.json", "the input p-2.json"),
        ("show p-1.json --to svg --out p-1.json", "the input p-1.json"),
        ("show p-1.json --to text --out ./p-1.json/", "the input p-1.json"),
        ("show p-1.json --to png --out nowhere/../p-1.json", "the input p-1.json"),
        ("show p-1.json --out soft.svg", "the input p-1.json"),
        ("show soft.svg --out hard.svg", "the input soft.svg"),
        ("convert all.jsonl --number 2 --out all.jsonl", "the input all.jsonl"),
        ("convert p-1.json --to pddl --out p-1.json", "the input p-1.json"),
        ("convert rules.lp --out rules.lp", "the input rules.lp"),
        ("convert rules.lp --to json --out rules.lp", "the input rules.lp"),
        ("convert - --number 1 --out all.jsonl", "standard input"),
        ("deal --variant mini --count 2 --out twin-{n}.json", "also given as --out twin-1.json"),
        ("convert vortex-last.jsonl --out old-{n}.lp", "vortex"),
        ("deal --to json --out .", "is a folder"),
    ],
)
def test_a_refusal_changes_no_file(command, cause, capsys, monkeypatch):
    before = contents()
    with open("all.jsonl") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert main(command.split()) == 2
    assert cause in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "convert all.jsonl",
        "solve all.jsonl",
        "show all.jsonl",
        "label --puzzles all.jsonl --out labels",
        "convert all.jsonl p-1.json --out all.jsonl",
        "deal --out all.jsonl",
    ],
)
def test_appending_to_a_file_that_the_command_uses_is_refused(command, capsys, monkeypatch):
    before = contents()
    with open("all.jsonl", "a") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        assert main(command.split()) == 2
    assert "standard output" in capsys.readouterr().err
    assert contents() == before


def test_a_write_protected_file_stays(monkeypatch, capsys):
    monkeypatch.setattr(os, "access", lambda path, _: os.path.isdir(path))  # Root may write anything.
    assert main(["deal", "--out", "all.jsonl"]) == 2
    assert "write-protected" in capsys.readouterr().err
    with pytest.raises(PermissionError):
        save(SMALL, "all.jsonl")
    assert len(load("all.jsonl")) == 12


@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_descriptor_is_written_where_it_stands(mode):
    with open("log", mode, buffering=0) as log:
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        log.write(b"before\n")
        assert main(["convert", "p-1.json", "--to", "jsonl", "--out", "link"]) == 0
        log.write(b"after\n")
    assert Path("log").read_text() == f"before\n{Path('p-1.json').read_text()}after\n"


def test_dev_stdout_appends():
    before = load("all.jsonl")
    with open("all.jsonl", "a") as stdout:
        command = [*RICOCHET, "convert", "rules.lp", "--to", "jsonl", "--out", "/dev/stdout"]
        subprocess.run(command, stdout=stdout, check=True)
    assert load("all.jsonl") == [*before, SMALL]


@pytest.mark.parametrize(("number", "out"), [(signal.SIGTERM, "all.jsonl"), (signal.SIGHUP, "p-{n}.json")])
def test_a_signal_leaves_the_old_files_and_no_others(number, out):
    before = contents()
    with subprocess.Popen(
        [*RICOCHET, "deal", "--variant", "mini", "--count", "100000000", "--out", out],
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # The tests may run under nohup.
    ) as run:
        while not any(Path().glob(".*.tmp")):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(number)
    assert run.returncode == 128 + number
    assert contents() == before
