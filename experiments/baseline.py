"""The yardstick for speed: classic.c, compiled with gcc -O3. It knows walls only."""

import ctypes
import functools
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from ricochet_env import Puzzle


class Baseline:
    def __init__(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "classic.so")
            source = Path(__file__).with_name("classic.c")
            subprocess.run(["gcc", "-O3", "-shared", "-fPIC", "-o", library, source], check=True)
            self._classic = ctypes.CDLL(str(library)).classic

    def prepare(self, puzzle: Puzzle, limit: int = 40) -> Callable[[], int]:
        """A call that solves the puzzle and does nothing else. It gives -1 past the limit.

        The C program has no vortex, so for that it tries each robot: pass the optimum as the limit.
        """
        board = puzzle.board
        if board.barriers or puzzle.rules.must_turn:
            raise ValueError("the baseline knows neither barriers nor must_turn")
        calls = []
        for finisher in puzzle.robots if puzzle.goal.robot == "any" else [puzzle.goal.robot]:
            order = sorted(puzzle.robots, key=lambda name: name != finisher)
            cells = (ctypes.c_int * len(order))(*(board.index(puzzle.robots[name]) for name in order))
            goal = board.index(puzzle.goal.cell)
            calls.append(
                functools.partial(self._classic, board.grid, board.rows, board.cols, cells, len(order), goal)
            )
        if len(calls) == 1:
            return functools.partial(calls[0], limit)
        return lambda: min((length for call in calls if (length := call(limit)) >= 0), default=-1)
