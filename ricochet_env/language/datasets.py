"""Rows of a data set of prompts, and their reward as TRL wants it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ricochet_env.language.prompts import prompt
from ricochet_env.language.scoring import score
from ricochet_env.puzzles.reading import as_puzzle
from ricochet_env.rules import Puzzle


def prompt_row(puzzle: Puzzle, length: int, form: str = "list", *, chat: bool = False) -> dict[str, Any]:
    """A data set's row: the `prompt`, as text or as a chat, the `puzzle` as JSON text, and its `length`."""
    text = prompt(puzzle, form)
    asked = [{"role": "user", "content": text}] if chat else text
    return {"prompt": asked, "puzzle": json.dumps(puzzle.to_dict(), separators=(",", ":")), "length": length}


def trl_reward(
    completions: Sequence[Any],
    puzzle: Sequence[Any],
    length: Sequence[int | None] | None = None,
    **others: Any,
) -> list[float]:
    """A reward function for TRL, on the columns of `prompt_row`. A completion is text or chat messages."""
    rows = zip(completions, puzzle, [None] * len(puzzle) if length is None else length, strict=True)
    return [
        score(as_puzzle("puzzle", asked), _text_of(said), length=known).reward for said, asked, known in rows
    ]


def _text_of(completion: Any) -> Any:
    """Of a chat, what the assistant said last."""
    if not isinstance(completion, list):
        return completion
    said = [
        each
        for each in completion
        if isinstance(each, Mapping) and each.get("role", "assistant") == "assistant"
    ]
    content = said[-1].get("content") if said else None
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, Mapping))
    return content
