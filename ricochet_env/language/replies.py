"""Reading the moves in a reply. Every word of the answer must have a meaning, so nothing is guessed."""

import json
import re
from typing import Any

from ricochet_env.rules import ROBOTS, Move, RicochetError
from ricochet_env.rules.errors import brief

LONGEST_REPLY = 1_000_000
"""Only this many characters are read, from the end."""
LONGEST_ANSWER = 20_000

_OPENING, _CLOSING = (re.compile(f"<{slash}answer>", re.IGNORECASE) for slash in ("", "/"))
_ROBOTS = {word: name for name in ROBOTS for word in (name, name[0])} | {"grey": "silver", "gray": "silver"}
_SPELLINGS = {"N": "north up n u ↑", "E": "east right e r →", "S": "south down s d ↓", "W": "west left w l ←"}
_DIRECTIONS = {word: direction for direction, words in _SPELLINGS.items() for word in words.split()}
_BEFORE_A_ROBOT = {"move", "moves", "step", "the", "then", "and", "→"}
_BEFORE_A_DIRECTION = {"robot", "move", "moves", "slides", "goes", "to", "the"}
_FENCE = re.compile(r"```(?:json|text|txt|plaintext|python)?")
# Numbering, a word, punctuation that only separates, or anything else.
_TOKEN = re.compile(r"(\d{1,4} ?[.):])|([^\W_]+|[↑→↓←])|[-=]>|[\s,;:.*_`'\"“”‘’•()\[\]\-–—]|(.)", re.DOTALL)


class ReplyError(RicochetError):
    """A reply holds no list of moves."""


def has_answer_tag(text: str) -> bool:
    return _OPENING.search(text[-LONGEST_REPLY:]) is not None


def read_reply(reply: Any) -> list[Move]:
    """The moves between the last `</answer>` and the `<answer>` before it."""
    if not isinstance(reply, str):
        raise ReplyError(f"the reply is {type(reply).__name__}, not text")
    reply = reply[-LONGEST_REPLY:]
    end = max((found.start() for found in _CLOSING.finditer(reply)), default=0)
    start = max((found.end() for found in _OPENING.finditer(reply, 0, end)), default=None)
    if start is None:
        raise ReplyError("the reply has no <answer>...</answer>")
    if end - start > LONGEST_ANSWER:
        raise ReplyError(f"the answer has more than {LONGEST_ANSWER:,} characters")
    return _read_words(_flatten_objects(_FENCE.sub(" ", reply[start:end].lower())))


def _flatten_objects(text: str) -> str:
    """A JSON list of `{"robot": ..., "direction": ...}` as plain words. Any other text stays as it is."""
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if isinstance(items, list) and all(
        isinstance(i, dict) and i.keys() == {"robot", "direction"} for i in items
    ):
        return ", ".join(f"{item['robot']} {item['direction']}" for item in items)
    return text


def _read_words(text: str) -> list[Move]:
    """Robots and directions take turns, which tells R and S as robots from R and S as directions."""
    moves: list[Move] = []
    robot = None
    for numbering, word, other in _TOKEN.findall(text):
        if robot is None and word in _ROBOTS:
            robot = _ROBOTS[word]
        elif robot is not None and word in _DIRECTIONS:
            moves.append(Move(robot, _DIRECTIONS[word]))
            robot = None
        elif robot is None and (other or (word and word not in _BEFORE_A_ROBOT)):
            raise ReplyError(f"move {len(moves) + 1}: expected a robot, got {brief(word or other)}")
        elif robot is not None and (other or numbering or (word and word not in _BEFORE_A_DIRECTION)):
            raise ReplyError(
                f"move {len(moves) + 1}: expected a direction, got {brief(word or other or numbering)}"
            )
    if robot is not None:
        raise ReplyError(f"move {len(moves) + 1}: {robot} has no direction")
    return moves
