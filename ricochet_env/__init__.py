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
    from ricochet_env.solver import Solution, optimal_moves, solve, solve_many
    from ricochet_env.table import table_env

__version__ = "0.1.0"

# Loaded on first use, so that `import ricochet_env` stays quick and needs no extra.
_LAZY = {
    "Solution": "solver",
    "load": "formats",
    "make_sb3_env": "envs.sb3",
    "save": "formats",
    "table_env": "table",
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
    "RicochetError",
    "Rules",
    "Solution",
    "deal",
    "deal_many",
    "load",
    "make_sb3_env",
    "optimal_moves",
    "save",
    "solve",
    "solve_many",
    "table_env",
]

register_envs()

__getattr__, __dir__ = lazy_exports(globals(), _LAZY)
