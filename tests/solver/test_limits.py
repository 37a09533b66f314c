import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ricochet_env import Puzzle, RicochetError, deal, deal_many, optimal_moves, solve, solve_many
from ricochet_env.datasets import load_suite
from ricochet_env.rules import pack
from ricochet_env.solver import LIMIT, OPTIMAL, SolverLimitError, searcher, solve_batch
from ricochet_env.solver.jobs import Limits, new_jobs

CORNERS = {"red": [0, 0], "green": [0, 31], "blue": [31, 0], "yellow": [31, 31], "silver": [0, 1]}


def open_board(walls=(), goal=(15, 16), **rules):
    board = {"rows": 32, "cols": 32, "walls": [{"row": r, "col": c, "sides": sides} for r, c, sides in walls]}
    return Puzzle.from_dict(
        {"board": board, "robots": CORNERS, "goal": {"robot": "red", "cell": list(goal)}, "rules": rules}
    )


ENDLESS = open_board()


def test_max_length_gives_a_true_bound():
    for exact in solve_many(deal_many(60, 0, "full")):
        assert solve(exact.puzzle, max_length=exact.length) == exact
        short = solve(exact.puzzle, max_length=exact.length - 1)
        assert (short.status, short.length, short.moves, short.lower_bound) == (
            "limit",
            None,
            [],
            exact.length,
        )


def test_a_timeout_ends_a_hopeless_search_and_not_its_neighbours():
    solutions = solve_many(
        [deal(0), ENDLESS, deal(1)], timeout=0
    )  # The easy two end within their first slice.
    assert [solution.status for solution in solutions] == ["optimal", "limit", "optimal"]
    with pytest.raises(SolverLimitError):
        optimal_moves(ENDLESS, timeout=0.05)


def test_more_effort_proves_a_higher_bound():
    little, more = (solve_batch(pack([ENDLESS]), effort=effort) for effort in (1000, 200_000))
    assert little.status[0] == more.status[0] == LIMIT
    assert more.lower_bound[0] > max(little.lower_bound[0], 8)


def test_effort_gives_the_same_answers_in_any_company():
    puzzles = deal_many(300, 0, "silver")
    forwards = solve_batch(pack(puzzles), effort=2000, first_moves=True)
    backwards = solve_batch(pack(puzzles[::-1]), effort=2000, first_moves=True, threads=2)
    assert 0 < (forwards.status == LIMIT).sum() < 100
    assert all((a == b[::-1]).all() for a, b in zip(forwards, backwards, strict=True))


def test_a_goal_that_is_cut_off_needs_no_search():
    corridor = [(0, col, "S") for col in range(20)] + [(0, 19, "E")]
    for puzzle in open_board([(15, 16, "NESW")]), open_board(corridor, goal=(0, 10), must_turn=True):
        assert solve(puzzle, max_length=1).status == "unsolvable"


def test_a_full_transposition_table_keeps_the_optimum(monkeypatch):
    dealt = pack(deal_many(400, 0, "full"))
    lengths = solve_batch(dealt).length
    chosen = (lengths >= 8) & (lengths <= 11)
    monkeypatch.setattr(searcher, "_USUAL_ENTRIES", 16)
    jobs = new_jobs(chosen.sum(), 99)
    searcher.Searcher().run(dealt.take(chosen), jobs, Limits(memory_mb=0))
    assert len(jobs) > 50
    assert (jobs["status"] == OPTIMAL).all()
    assert (jobs["length"] == lengths[chosen]).all()


def run_python(code):
    prelude = (
        f"from ricochet_env import Puzzle, deal, solve, solve_many\nsolve(deal(0))\npuzzle = {ENDLESS!r}\n"
    )
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_memory_limit_holds():
    solve(deal(0))  # Fills the cache, so that the child does not compile.
    child = run_python(
        "def peak(): return int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) >> 10\n"
        "from ricochet_env.rules import pack\nfrom ricochet_env.solver import solve_batch\n"
        "solve_batch(pack([puzzle]), effort=200_000)\nbefore = peak()\n"
        "solve_batch(pack([puzzle]), effort=3_000_000, memory_mb=32)\nprint(peak() - before)"
    )
    assert int(child.communicate(timeout=300)[0]) < 32


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_search(threads):
    child = run_python(
        "import threading\nthreading.Timer(0.3, print, kwargs=dict(flush=True)).start()\n"
        f"solve_many([puzzle] * 4, {threads})"
    )
    try:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
    finally:
        child.kill()


def test_a_puzzle_alone_gets_the_answer_that_it_gets_in_a_batch():
    puzzles = [*load_suite("hard")[:20], *deal_many(20, 0, "mini"), *deal_many(20, 0, "full")]
    for max_length in None, 5:
        assert [solve(p, max_length) for p in puzzles] == solve_many(puzzles, max_length=max_length)
    assert solve(ENDLESS, timeout=0.05).status == "limit"
    assert solve(puzzles[0]).length == puzzles[0].metadata["length"]


def test_threads_agree():
    puzzles = deal_many(200, 0, "barriers")
    expected = solve_many(puzzles)
    assert solve_many(puzzles, threads=None) == solve_many(puzzles, threads=3) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solve, puzzles)) == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", *(["fork"] if hasattr(os, "fork") else [])])
def test_processes_agree(method):
    puzzles = deal_many(20, 0)
    expected = solve_many(puzzles, threads=2)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(solve, puzzles) == expected


@pytest.mark.parametrize(
    "keywords",
    [{"max_length": -1}, {"timeout": "1"}, {"timeout": float("nan")}, {"memory_mb": 1}, {"threads": 0}],
)
def test_a_bad_limit_is_named(keywords):
    with pytest.raises(RicochetError, match=next(iter(keywords))):
        solve_many([deal(0)], **keywords)


def test_no_puzzles_give_no_solutions():
    assert solve_many([]) == []
