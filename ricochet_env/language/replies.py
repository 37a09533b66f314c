"""Finding the answer in a reply. Reasoning is never the answer."""

import re
from typing import Any

from ricochet_env.language.notation import ReplyError, read_moves
from ricochet_env.rules import Move, Puzzle

LONGEST_REPLY = 1_000_000
"""Only this many characters after the last reasoning are read, from the end."""
LONGEST_ANSWER = 20_000

_REASONING = re.compile(r"[<\[](/?)(?:think|thinking|thought|reasoning|scratchpad)[>\]]")
# Not one that is only spoken of, as in "I put it in <answer></answer> tags".
_OPENING = re.compile(
    r"< ?answer\b[^<>]{0,40}>(?!(?:[ `'\".…]{0,6}(?:and )?`?</answer>)?[ `'\"]{1,2}tags?\b)"
)
# A stop sequence or the limit on tokens may have taken some or all of the closing tag.
_CLOSING = re.compile(r"</ ?answer\s{0,9}>|<\||</[a-z]{0,20}>?\Z|<\Z|\Z")


def read_reply(reply: Any, puzzle: Puzzle, *, bare: bool = False, thinks: bool = False) -> list[Move]:
    """The moves of the last `<answer>` outside the reasoning. With `bare`, it need not have tags."""
    if not isinstance(reply, str):
        raise ReplyError(f"the reply is {type(reply).__name__}, not text")
    text = _without_reasoning(reply.lower(), thinks)[-LONGEST_REPLY:].rstrip()
    starts = [found.end() for found in _OPENING.finditer(text)] or [0] * bare
    if not starts:
        raise ReplyError("the reply has no <answer>...</answer> outside its reasoning")
    start = starts[-1]
    end = next(_CLOSING.finditer(text, start)).start()
    if end - start > LONGEST_ANSWER:
        raise ReplyError(f"the answer has more than {LONGEST_ANSWER:,} characters")
    return read_moves(text[start:end], puzzle.robots)


def _without_reasoning(text: str, is_open: bool) -> str:
    """A closing tag without an opening one ends reasoning that the chat template began."""
    first, *rest = _REASONING.split(text)
    kept = [] if is_open else [first]
    for closes, after in zip(rest[::2], rest[1::2], strict=True):
        if closes and not is_open:
            kept.clear()
        if closes:
            kept.append(after)
        is_open = not closes
    return "\n".join(kept)
