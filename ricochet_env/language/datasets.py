"""Rows of a data set of prompts, and their reward as TRL wants it."""

import json
from collections.abc import Mapping, Sequence
from numbers import Real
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
    puzzle: Sequence[Any] | None = None,
    length: Sequence[float | None] | None = None,
    *,
    thinks: bool = False,
    **others: Any,
) -> list[float | None]:
    """A reward function for TRL, on the columns of `prompt_row`. A completion is text or chat messages.

    A row without a puzzle is of another task, and gets None. A missing length is found by the solver.
    """
    columns = ([None] * len(completions) if column is None else column for column in (puzzle, length))
    rows = zip(completions, *columns, strict=True)
    return [_reward(said, asked, known, thinks) for said, asked, known in rows]


def _reward(completion: Any, puzzle: Any, length: Any, thinks: bool) -> float | None:
    # In a table a gap is None or NaN, and it turns a column of integers into floats.
    if puzzle is None or puzzle == "" or isinstance(puzzle, float):
        return None
    known = (
        int(float(length))
        if isinstance(length, Real) and float(length) >= 0 and float(length).is_integer()
        else None
    )
    return score(as_puzzle("puzzle", puzzle), _text_of(completion), length=known, thinks=thinks).reward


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
        spoken = (
            part for part in content if isinstance(part, Mapping) and part.get("type", "text") == "text"
        )
        return "".join(str(part.get("text", "")) for part in spoken)
    return content
