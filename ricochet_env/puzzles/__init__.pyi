from .drawn import Drawn as Drawn
from .lists import PuzzleList as PuzzleList
from .opening import open_puzzles as open_puzzles
from .source import Source as Source
from .splits import split_of as split_of
