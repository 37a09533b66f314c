"""The rules of the game: boards, puzzles, sliding, dealing and symmetries."""

from ricochet_env.rules.batches import Batch, check_batch
from ricochet_env.rules.board import FACES, Barrier, Board, Cell, Target, Wall
from ricochet_env.rules.dealing import Dealer, deal, deal_many
from ricochet_env.rules.errors import IllegalMoveError, PuzzleError, RicochetError
from ricochet_env.rules.moves import DIRECTIONS, MOVES, ROBOTS, Move
from ricochet_env.rules.packing import pack, unpack
from ricochet_env.rules.planning import Children, children, position_keys, puzzle_keys
from ricochet_env.rules.puzzle import Goal, Puzzle, Rules
from ricochet_env.rules.symmetry import SYMMETRIES, Symmetry
from ricochet_env.rules.variants import SPLITS, VARIANTS, variant_boards

__all__ = [
    "DIRECTIONS",
    "FACES",
    "MOVES",
    "ROBOTS",
    "SPLITS",
    "SYMMETRIES",
    "VARIANTS",
    "Barrier",
    "Batch",
    "Board",
    "Cell",
    "Children",
    "Dealer",
    "Goal",
    "IllegalMoveError",
    "Move",
    "Puzzle",
    "PuzzleError",
    "RicochetError",
    "Rules",
    "Symmetry",
    "Target",
    "Wall",
    "check_batch",
    "children",
    "deal",
    "deal_many",
    "pack",
    "position_keys",
    "puzzle_keys",
    "unpack",
    "variant_boards",
]
