"""Ricochet Robots as a reinforcement-learning benchmark."""

from typing import TYPE_CHECKING

from ricochet_env.envs.registration import register_envs
from ricochet_env.lazy import lazy_exports
from ricochet_env.rules import (
    Board,
    Goal,
    IllegalMoveError,
    Move,
    Puzzle,
    PuzzleError,
    RicochetError,
    Rules,
    deal,
    deal_many,
)

if TYPE_CHECKING:
    from ricochet_env.envs.sb3 import make_sb3_env
    from ricochet_env.formats import load, save
    from ricochet_env.generation import PuzzleGenerator, mine, mutate
    from ricochet_env.solver import Solution, action_values, count_plans, optimal_moves, solve, solve_many
    from ricochet_env.sweeps import Sweep, sweep
    from ricochet_env.table import table_env

__version__ = "0.1.0"

# Loaded on first use, so that `import ricochet_env` stays quick and needs no extra.
_LAZY = {
    "PuzzleGenerator": "generation",
    "mine": "generation",
    "mutate": "generation",
    "Sweep": "sweeps",
    "sweep": "sweeps",
    "Solution": "solver",
    "load": "formats",
    "make_sb3_env": "envs.sb3",
    "save": "formats",
    "table_env": "table",
    "action_values": "solver",
    "count_plans": "solver",
    "optimal_moves": "solver",
    "solve": "solver",
    "solve_many": "solver",
}

__all__ = [
    "Board",
    "Goal",
    "IllegalMoveError",
    "Move",
    "Puzzle",
    "PuzzleError",
    "PuzzleGenerator",
    "RicochetError",
    "Rules",
    "Solution",
    "Sweep",
    "action_values",
    "count_plans",
    "deal",
    "deal_many",
    "load",
    "make_sb3_env",
    "mine",
    "mutate",
    "optimal_moves",
    "save",
    "solve",
    "solve_many",
    "sweep",
    "table_env",
]

register_envs()

__getattr__, __dir__ = lazy_exports(globals(), _LAZY)
