"""The exact solver. docs/solver.md gives its argument for exactness."""

from ricochet_env.solver.batch import STATUSES, Labels, solve_batch
from ricochet_env.solver.deepening import LIMIT, OPTIMAL, UNSOLVABLE
from ricochet_env.solver.solutions import Solution, SolverLimitError, optimal_moves, solve, solve_many
from ricochet_env.solver.tracking import DistanceTracker

__all__ = [
    "LIMIT",
    "OPTIMAL",
    "STATUSES",
    "UNSOLVABLE",
    "DistanceTracker",
    "Labels",
    "Solution",
    "SolverLimitError",
    "optimal_moves",
    "solve",
    "solve_batch",
    "solve_many",
]
