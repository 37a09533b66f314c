"""Reading and writing puzzle files: ours, and those of other tools."""

from ricochet_env.formats.errors import FormatError
from ricochet_env.formats.reading import iter_puzzles, load
from ricochet_env.formats.writing import FORMATS as FORMATS, dumps, save

__all__ = ["FormatError", "dumps", "iter_puzzles", "load", "save"]
