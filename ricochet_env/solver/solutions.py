"""The solver for `Puzzle` objects."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ricochet_env.rules.errors import RicochetError
from ricochet_env.rules.moves import MOVES, Move
from ricochet_env.rules.notebook import DrawsItself
from ricochet_env.rules.packing import pack
from ricochet_env.rules.puzzle import Puzzle
from ricochet_env.solver.batch import STATUSES, check_limits, run_jobs, run_single, solve_batch
from ricochet_env.solver.jobs import DEFAULT_MEMORY_MB, LIMIT, OPTIMAL, new_jobs


class SolverLimitError(RicochetError):
    """The solver reached a limit where only a proved answer would do."""


@dataclass(slots=True)
class Solution(DrawsItself):
    """What the solver found out about a puzzle."""

    puzzle: Puzzle = field(repr=False)
    status: str
    """`"optimal"`, `"unsolvable"` (proved) or `"limit"` (it gave up)."""
    length: int | None
    """The fewest moves; None unless the status is `"optimal"`."""
    moves: list[Move]
    """One shortest plan; empty unless the status is `"optimal"`."""
    lower_bound: int
    """No plan is shorter than this."""


def solve_many(
    puzzles: Iterable[Puzzle],
    threads: int | None = 1,
    *,
    max_length: int | None = None,
    timeout: float | None = None,
    effort: int | None = None,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> list[Solution]:
    """Solve puzzles, in order. `threads=None` uses every core.

    `timeout` and `effort` are per puzzle. `memory_mb` is shared between the threads.
    """
    if isinstance(puzzles, Puzzle):
        raise RicochetError("puzzles: expected a list of puzzles; solve() takes a single one")
    puzzles = list(puzzles)
    longest, limits, threads = check_limits(max_length, timeout, effort, threads, memory_mb)
    if len(puzzles) == 1:
        return [_solution(puzzles[0], *run_single(puzzles[0], longest, limits))]
    jobs = new_jobs(len(puzzles), longest)
    plans = run_jobs(pack(puzzles), jobs, limits, threads)
    codes, starts = plans.tobytes(), range(0, plans.size, plans.shape[1])
    return [
        _solution(puzzle, status, length, codes, start)
        for puzzle, (length, _, _, status, *_), start in zip(puzzles, jobs.tolist(), starts, strict=True)
    ]


def _solution(puzzle: Puzzle, status: int, length: int, codes: bytes, start: int = 0) -> Solution:
    if status != OPTIMAL:
        return Solution(puzzle, STATUSES[status], None, [], length)
    moves = [MOVES[code] for code in codes[start : start + length]]
    return Solution(puzzle, "optimal", length, moves, length)


def solve(
    puzzle: Puzzle,
    max_length: int | None = None,
    timeout: float | None = None,
    *,
    effort: int | None = None,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> Solution:
    """A shortest plan, a proof that there is none, or a lower bound if a limit comes first.

    Args:
        puzzle: Any puzzle, under any rules.
        max_length: Give up once the optimum is known to be longer.
        timeout: Give up after this many seconds.
        effort: Give up after this many search steps, of which a core makes one to four million a second.
            Unlike a timeout, it gives the same answer on every machine.
        memory_mb: The most memory that the search may take, in MiB; at least 32.
    """
    return solve_many([puzzle], max_length=max_length, timeout=timeout, effort=effort, memory_mb=memory_mb)[0]


def optimal_moves(
    puzzle: Puzzle,
    max_length: int | None = None,
    timeout: float | None = None,
    *,
    effort: int | None = None,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> list[Move]:
    """Every first move of a shortest plan; none if the puzzle is solved or unsolvable.

    Raises:
        SolverLimitError: If a limit comes first.
    """
    labels = solve_batch(
        pack([puzzle]), max_length, timeout, effort=effort, first_moves=True, memory_mb=memory_mb
    )
    if labels.status[0] == LIMIT:
        raise SolverLimitError(
            f"the solver reached its limit; the optimum is at least {labels.lower_bound[0]}"
        )
    bits = int(labels.first_moves[0])
    return [move for code, move in enumerate(MOVES) if bits >> code & 1]
