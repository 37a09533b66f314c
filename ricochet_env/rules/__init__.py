"""The rules of the game: boards, puzzles, sliding, dealing and symmetries."""

from ricochet_env.rules.batches import Batch, check_batch
from ricochet_env.rules.board import (
    FACES as FACES,
    Barrier as Barrier,
    Board,
    Cell as Cell,
    Target as Target,
    Wall as Wall,
)
from ricochet_env.rules.dealing import Dealer as Dealer, deal, deal_many
from ricochet_env.rules.errors import IllegalMoveError, PuzzleError, RicochetError
from ricochet_env.rules.moves import DIRECTIONS as DIRECTIONS, MOVES as MOVES, ROBOTS as ROBOTS, Move
from ricochet_env.rules.packing import pack, unpack
from ricochet_env.rules.planning import Children as Children, children, position_keys, puzzle_keys
from ricochet_env.rules.puzzle import Goal, Puzzle, Rules
from ricochet_env.rules.symmetry import SYMMETRIES, Symmetry as Symmetry
from ricochet_env.rules.variants import (
    SPLITS as SPLITS,
    VARIANTS as VARIANTS,
    variant_boards as variant_boards,
)

__all__ = [
    "SYMMETRIES",
    "Batch",
    "Board",
    "Goal",
    "IllegalMoveError",
    "Move",
    "Puzzle",
    "PuzzleError",
    "RicochetError",
    "Rules",
    "check_batch",
    "children",
    "deal",
    "deal_many",
    "pack",
    "position_keys",
    "puzzle_keys",
    "unpack",
]
