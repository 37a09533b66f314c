"""Making puzzles: generated boards, other endless sources, mutation and mining. See docs/generation.md."""

from ricochet_env.generation.adapters import FunctionSource
from ricochet_env.generation.generator import PuzzleGenerator
from ricochet_env.generation.mutation import mine, mutate
from ricochet_env.generation.source import Drawn, Source
from ricochet_env.generation.splits import generated_split

__all__ = ["Drawn", "FunctionSource", "PuzzleGenerator", "Source", "generated_split", "mine", "mutate"]
