from .envs.sb3 import make_sb3_env as make_sb3_env
from .formats import load as load, save as save
from .generation import PuzzleGenerator as PuzzleGenerator, mine as mine, mutate as mutate
from .rules import (
    Board as Board,
    Goal as Goal,
    IllegalMoveError as IllegalMoveError,
    Move as Move,
    Puzzle as Puzzle,
    PuzzleError as PuzzleError,
    RicochetError as RicochetError,
    Rules as Rules,
    deal as deal,
    deal_many as deal_many,
)
from .solver import (
    Solution as Solution,
    action_values as action_values,
    count_plans as count_plans,
    optimal_moves as optimal_moves,
    optimal_plans as optimal_plans,
    solve as solve,
    solve_many as solve_many,
)
from .sweeps import Sweep as Sweep, sweep as sweep
from .table import table_env as table_env

__version__: str
