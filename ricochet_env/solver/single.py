"""Solving one puzzle, where making arrays for it would take about as long as a typical search."""

import math
import struct

import numpy as np

from ricochet_env.rules.batches import Batch
from ricochet_env.rules.packing import record_of
from ricochet_env.rules.puzzle import Puzzle
from ricochet_env.rules.state import MAX_CELLS, STATE
from ricochet_env.solver.deepening import DONE
from ricochet_env.solver.jobs import JOB, LIMIT, NO_EFFORT_LIMIT, Limits
from ricochet_env.solver.layout import MAX_BUDGET
from ricochet_env.solver.searcher import Searcher

_JOB_FIELDS = struct.Struct("=iiIB3x")  # JOB, with its flags off


class SingleSearcher(Searcher):
    """A searcher that also keeps the arrays for a batch of one, and fills them as bytes."""

    def __init__(self) -> None:
        super().__init__()
        sizes = MAX_CELLS, STATE.itemsize, JOB.itemsize, MAX_BUDGET
        self._grid, self._state, self._job, self._plan = map(bytearray, sizes)
        self._batch = Batch(np.frombuffer(self._grid, np.uint8)[None], np.frombuffer(self._state, STATE))
        self._jobs = np.frombuffer(self._job, JOB)
        self._first_slice = self.bind(self._batch, self._jobs, np.frombuffer(self._plan, np.int8)[None])

    def solve(self, puzzle: Puzzle, max_length: int, limits: Limits) -> tuple[int, int, bytes]:
        """The status, the length or its bound, and move codes that begin with the plan."""
        self._state[:] = record_of(puzzle, {})
        self._grid[: len(puzzle.board.grid)] = puzzle.board.grid
        self._job[:] = _JOB_FIELDS.pack(0, max_length, 0, LIMIT)
        # The quick first slice heeds neither limit.
        is_free = limits.timeout == math.inf and limits.effort == NO_EFFORT_LIMIT
        if is_free and self._first_slice() == DONE:
            codes = bytes(self._plan)
        else:
            codes = self.run(self._batch, self._jobs, limits, resume=is_free).tobytes()
        length, _, _, status = _JOB_FIELDS.unpack(self._job)
        return status, length, codes
