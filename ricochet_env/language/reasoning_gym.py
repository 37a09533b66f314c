"""The game as a data set of reasoning-gym, which this module needs. Importing it registers the data set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from reasoning_gym.coaching import BaseCurriculum, RangeAttributeDefinition, ScalarAttributeDefinition
from reasoning_gym.dataset import ProceduralDataset
from reasoning_gym.factory import register_dataset

from ricochet_env.language.datasets import prompt_row
from ricochet_env.language.prompts import FORMS
from ricochet_env.language.scoring import score
from ricochet_env.puzzles import PuzzleList
from ricochet_env.puzzles.opening import open_puzzles
from ricochet_env.puzzles.ranges import LengthRange
from ricochet_env.puzzles.reading import as_puzzle
from ricochet_env.rules import Puzzle, RicochetError, checks
from ricochet_env.solver import solve

NAME = "ricochet_robots"


@dataclass
class RicochetConfig:
    puzzles: Any = "generate:size=6,robots=2"
    min_length: int | None = None
    max_length: int | None = None
    form: str = "list"
    seed: int | None = None
    size: int = 500
    split: str | None = None

    def validate(self) -> None:
        LengthRange.checked(self.min_length, self.max_length)
        checks.choice("form", self.form, FORMS)
        checks.integer("size", self.size, 0)


class RicochetCurriculum(BaseCurriculum):
    """Longer puzzles, and then or also larger boards with more robots."""

    def __init__(self) -> None:
        super().__init__(type(self).__name__, RicochetConfig)
        sources = [
            f"generate:size={size},robots={robots}" for size, robots in ((6, 2), (8, 2), (10, 3), (16, 4))
        ]
        self._define_attributes(
            RangeAttributeDefinition(
                name="length",
                levels=[1, 2, 4, 6, 9],
                lower_field_name="min_length",
                upper_field_name="max_length",
                ensure_interval=True,
            ),
            ScalarAttributeDefinition(name="puzzles", levels=sources, field_name="puzzles"),
        )


class RicochetDataset(ProceduralDataset):
    """Each seed is a stream of its own, so that nearby seeds share no run of items."""

    def __init__(self, config: RicochetConfig) -> None:
        super().__init__(config, config.seed, config.size)
        # It serves for scoring as well as for training, so a test suite may be named.
        split = config.split or ("train" if config.puzzles is None else None)
        source = open_puzzles(config.puzzles, split=split, default_split="all")
        self._source = source.within(config.min_length or 1, config.max_length)
        if isinstance(self._source, PuzzleList):
            if len(self._source) < self.size:
                raise RicochetError(f"size: there are only {len(self._source):,} such puzzles")
            self._source = self._source.shuffled(self.seed)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if index < 0:  # There is no upper end: `ReseedingDataset` reads past the size.
            raise IndexError(index)
        puzzle = self._puzzle(index)
        moves = solve(puzzle).moves
        row = prompt_row(puzzle, len(moves), self.config.form)
        difficulty = {
            "length": (self.config.min_length, self.config.max_length),
            "puzzles": self._source.origin,
        }
        question, origin = (
            row.pop("prompt"),
            {"source_dataset": NAME, "source_index": index, "difficulty": difficulty},
        )
        return {"question": question, "answer": ", ".join(map(str, moves)), "metadata": origin | row}

    def score_answer(self, answer: str | None, entry: dict[str, Any]) -> float:
        """The answer may still be in its tags, or already be taken out of them."""
        puzzle, length = as_puzzle("puzzle", entry["metadata"]["puzzle"]), entry["metadata"]["length"]
        return score(puzzle, answer, length=length, bare=True).reward

    def score_answer_cascade(self, answer: str | None, entry: dict[str, Any]) -> float:
        """The inherited one compares answers as mathematics, in which the moves' order is lost."""
        return self.score_answer(answer, entry)

    def _puzzle(self, index: int) -> Puzzle:
        source = self._source
        if isinstance(source, PuzzleList):
            return source[index % len(source)]
        return source.draw(source.key(self.seed) + np.array([index], np.uint64)).puzzles()[0]


register_dataset(NAME, RicochetDataset, RicochetConfig, RicochetCurriculum)
