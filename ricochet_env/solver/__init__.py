"""The exact solver. docs/internals.md gives its argument for exactness."""

from ricochet_env.solver.batch import STATUSES as STATUSES, Labels as Labels, solve_batch
from ricochet_env.solver.facts import PlanFacts as PlanFacts, fewest_robots, plan_facts
from ricochet_env.solver.jobs import LIMIT as LIMIT, OPTIMAL as OPTIMAL, UNSOLVABLE as UNSOLVABLE
from ricochet_env.solver.planning import (
    ActionValues as ActionValues,
    action_values,
    action_values_batch,
)
from ricochet_env.solver.plans import count_plans, optimal_plans
from ricochet_env.solver.solutions import Solution, SolverLimitError, optimal_moves, solve, solve_many
from ricochet_env.solver.tracking import DistanceTracker

__all__ = [
    "DistanceTracker",
    "Solution",
    "SolverLimitError",
    "action_values",
    "action_values_batch",
    "count_plans",
    "fewest_robots",
    "optimal_moves",
    "optimal_plans",
    "plan_facts",
    "solve",
    "solve_batch",
    "solve_many",
]
