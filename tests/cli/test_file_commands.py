"""`deal`, `show`, `solve` and `convert`, and how the dispatcher ends."""

import io
import json
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest
from format_samples import SMALL
from PIL import Image

from ricochet_env import deal_many, load, save, solve_many
from ricochet_env.cli import COMMANDS, main
from ricochet_env.formats import dumps

RICOCHET = [sys.executable, "-m", "ricochet_env"]
ID = "0123+40+00112233+14"
UNSOLVABLE = SMALL.replace(robots={"green": (0, 0)}, goal=("green", (1, 2)))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(SMALL, "small.asp")
    save([SMALL, UNSOLVABLE], "two.jsonl")

    def run(command, code=0):
        assert main(command.split()) == code
        out, err = capsys.readouterr()
        return err if code else out

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: ricochet {command}" in capsys.readouterr().out


def test_deal_gives_the_puzzles_of_the_python_function(run):
    run("deal --count 4100 --seed 3 --variant Mini --split val --must-turn --out dealt.jsonl")
    assert load("dealt.jsonl") == deal_many(4100, 3, "mini", split="val", must_turn=True)
    assert run("deal") != run("deal")


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("source", ["-", "many.json"])
def test_solve_answers_in_order(run, monkeypatch, threads, source):
    puzzles = deal_many(70, 1, "mini")
    save(puzzles, "many.json")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(dumps(puzzles).encode("utf-8-sig"))))
    lines = [json.loads(line) for line in run(f"solve {source} --json --threads {threads}").splitlines()]
    assert [line["length"] for line in lines] == [solution.length for solution in solve_many(puzzles)]
    for puzzle, line in zip(puzzles, lines, strict=True):
        assert puzzle.play_all(line["moves"]).solved == (line["status"] == "optimal")


def test_solve_words_each_status_and_names_each_source(run):
    assert run("solve small.asp two.jsonl").splitlines() == [
        "small.asp #1: 2 moves: green:E green:N",
        "two.jsonl #1: 2 moves: green:E green:N",
        "two.jsonl #2: unsolvable",
    ]
    limited = {"status": "limit", "length": None, "moves": [], "lower_bound": 2}
    assert json.loads(run("solve small.asp --max-length 1 --json")) == limited
    assert json.loads(run(f"solve {ID} --json"))["status"] == "optimal"


def test_solve_prints_what_came_before_a_broken_line(run, tmp_path, capsys):
    (tmp_path / "broken").write_text(dumps([SMALL] * 5) + "{")
    assert main(["solve", "broken"]) == 2
    out, err = capsys.readouterr()
    assert len(out.splitlines()) == 5
    assert "broken, line 6" in err


def test_solve_shows_a_bar_only_beside_redirected_output(run, monkeypatch, capsys):
    monkeypatch.setattr("ricochet_env.cli.solve._SECONDS_BEFORE_BAR", 0)
    for on_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=on_terminal: answer)
        main(["solve", "two.jsonl"])
        assert ("solving" in capsys.readouterr().err) == on_terminal


def test_an_id_cannot_steer_the_terminal(run):
    save(SMALL.replace(metadata={"id": "\x1b[2J\nx"}), "sly.json")
    for command in ("solve", "show"):
        assert run(f"{command} sly.json").startswith("\\x1b[2J\\nx")


def test_show_draws_by_suffix(run, tmp_path):
    assert "solved in 2 moves" in run("show small.asp --solution").lower()
    assert "solved" not in run("show small.asp --moves green:E,red:S").lower()
    for name in ("a.svg", "a.PNG", "a.gif", "a.txt"):
        run(f"show small.asp --out {name}")
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    with Image.open("a.PNG") as still, Image.open("a.gif") as film:
        assert still.format == "PNG"
        assert film.n_frames > 2
    assert (tmp_path / "a.txt").read_text("utf-8") == run("show small.asp")


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437", "gbk", "utf-8"])
def test_show_falls_back_to_ascii(run, monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), encoding))
    run(f"show {ID}")
    shown = stdout.buffer.getvalue()
    assert b"\\u" not in shown
    assert shown.isascii() == (b"+-----" in shown) == (encoding != "utf-8")


def test_several_puzzles_go_to_numbered_files_or_one_is_chosen(run, tmp_path):
    run("convert two.jsonl --out p{n}.pddl")
    assert load("p1.pddl") + load("p2.pddl") == [SMALL, UNSOLVABLE]
    assert run("convert two.jsonl --number 2 --to pddl") == (tmp_path / "p2.pddl").read_text()
    run("show two.jsonl --out p{n}.gif")
    assert sorted(path.name for path in tmp_path.glob("*.gif")) == ["p1.gif", "p2.gif"]


def test_convert_can_overwrite_its_own_input(run):
    run("convert two.jsonl small.asp --out two.jsonl")
    assert load("two.jsonl") == [SMALL, UNSOLVABLE, SMALL]


def test_a_suite_by_name(run):
    assert "length" in json.loads(run("convert Mini --number 1"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("solve small.asp missing.json", "missing.json: no such file"),
        ("solve 0123+40+0011+14", "4 robots"),
        ("solve small.asp --timeout -1", "timeout"),
        ("solve small.asp --threads 0", "--threads"),
        ("deal --count 0", "--count"),
        ("deal --seed -1", "seed"),
        ("deal --out nowhere/a.json", "nowhere/a.json"),
        ("deal --variant barriers --to id", "diagonal barriers"),
        ("show small.asp --out a.jpg", ".svg"),
        ("show small.asp --moves red:N", "illegal"),
        ("show two.jsonl --out a.png", "{n}"),
        ("convert two.jsonl --to asp", "{n}"),
        ("convert two.jsonl --number 3", "1 to 2"),
    ],
)
def test_a_mistake_gets_one_line_and_code_2(run, command, cause):
    (message,) = run(command, code=2).splitlines()
    assert cause in message


def test_ctrl_c_ends_without_a_traceback(run, monkeypatch):
    def interrupt(args):
        raise KeyboardInterrupt

    monkeypatch.setattr("ricochet_env.cli.deal.run", interrupt)
    assert run("deal", code=130).strip() == ""


def test_a_closed_pipe_ends_quietly():
    deal_many(1, 0, "mini")  # A first run would say that it compiles.
    command = [*RICOCHET, "deal", "--variant", "mini", "--count", "1000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_solve_answers_each_line_of_a_pipe_before_the_next():
    command = [*RICOCHET, "solve", "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(300, process.kill)  # Fail rather than hang.
        watchdog.start()
        try:
            for _ in range(12):
                print(dumps(SMALL), end="", file=process.stdin, flush=True)
                assert json.loads(process.stdout.readline())["length"] == 2
        finally:
            watchdog.cancel()


def test_solve_imports_nothing_heavy():
    script = f"import sys, ricochet_env.cli as cli; cli.main(['solve', '{ID}']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "ricochet_env.solver" in loaded.split()
    assert not {"tqdm", "pyarrow", "PIL", "torch", "textual"} & set(loaded.split())
