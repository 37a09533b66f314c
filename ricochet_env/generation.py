"""Making puzzles of your own: generated boards, functions, mutation and mining. See docs/puzzles.md."""

from ricochet_env.puzzles import Drawn, Source
from ricochet_env.puzzles.adapters import FunctionSource
from ricochet_env.puzzles.generator import PuzzleGenerator
from ricochet_env.puzzles.mutation import mine, mutate
from ricochet_env.puzzles.splits import generated_split as generated_split

__all__ = ["Drawn", "FunctionSource", "PuzzleGenerator", "Source", "mine", "mutate"]
