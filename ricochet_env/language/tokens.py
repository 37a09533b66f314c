"""Splitting an answer into tokens. A word or a sign that is not listed here is UNKNOWN, and fails it.

Every pattern has a greatest length, so the work is linear in the answer's.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ricochet_env.rules import ROBOTS


class Kind(Enum):
    ROBOT = auto()
    DIRECTION = auto()
    """Also R and S, which may be robots, and →, which may be a link."""
    BREAK = auto()
    LABEL = auto()
    """The number of a step."""
    PLACE = auto()
    COLON = auto()
    DASH = auto()
    OPEN = auto()
    CLOSE = auto()
    COMMENT = auto()
    OUTCOME = auto()
    """A word that starts to say how a move ends."""
    HEADING = auto()
    """A word that announces a plan, so that between two moves it may start another."""
    ROBOT_KEY = auto()
    DIRECTION_KEY = auto()
    FILLER = auto()
    UNKNOWN = auto()


class Token(NamedTuple):
    kind: Kind
    text: str


class Spelling(NamedTuple):
    direction: str
    style: str


NAMES = {name: name for name in ROBOTS} | {"grey": "silver", "gray": "silver"}
INITIALS = {name[0]: name for name in ROBOTS}
ARROWS = "↑ → ↓ ←"
DIRECTIONS = {
    word: Spelling(direction, style)
    for style in ("n e s w", "u r d l", "north east south west", "up right down left", ARROWS)
    for direction, word in zip("NESW", style.split(), strict=True)
}

_VOCABULARY = {
    Kind.ROBOT: " ".join(NAMES | INITIALS),
    Kind.DIRECTION: " ".join(DIRECTIONS),
    Kind.BREAK: ", ; . & then and next finally lastly",
    Kind.COLON: ":",
    Kind.DASH: "- / |",
    Kind.OPEN: "(",
    Kind.CLOSE: ")",
    Kind.OUTCOME: """until till against behind beside above below blocked blocker block blocks hit hits
        hitting bump bumps bumping stop stops stopped stopping land lands landing end ends ending reach
        reaches reached reaching arrives rests wall edge border corner barrier deflected goal target done
        solved solves wins win finish finishes setup set sets setting helper puzzle""",
    Kind.HEADING: "answer solution plan sequence optimal shortest first is are",
    Kind.FILLER: """move moves moved moving slide slides sliding go goes going step steps action actions
        robot robots direction directions dir color colour cell position start the a it its to from at on onto
        in into of by as for with along across get gets just all way now this final second third total
        * _ ` ' " „ • · [ ] { } + = > ⇒ $ ! @ \\ ✓ ✔ ✅""",
}
_KINDS = {word: kind for kind, words in _VOCABULARY.items() for word in words.split()} | {"\n": Kind.BREAK}
_SIGNS = dict(zip("⬆➡⬇⬅➔➜⟶−、。", "↑→↓←→→→-,.", strict=True))
_SYNONYMS = {
    **dict(zip("🔴🟢🔵🟡⚪", ROBOTS, strict=True)),
    **{r"\uparrow": "↑", r"\rightarrow": "→", r"\to": "→", r"\downarrow": "↓", r"\leftarrow": "←"},
    **{word + ending: word for word in DIRECTIONS if len(word) > 1 for ending in ("ward", "wards")},
}

_NAME, _WAY = "|".join(NAMES), "|".join(word for word in DIRECTIONS if len(word) > 1)
_NUMBER, _KEY_END = r"[0-9]{1,4}(?![0-9])", r"[\"'*]{0,2} ?[:=]"
_CELL = rf"(?:row )?{_NUMBER} ?, ?(?:col |column )?{_NUMBER}"
# What is more than one word or sign. The first that matches counts.
_PHRASES = [
    (Kind.FILLER, r"```(?:json|ya?ml|text|plaintext|python)?|\[x\]|[-=]{1,3}>|&gt;|(?<=\w)'s\b"),
    (Kind.FILLER, r"\\(?:boxed|text(?:bf|tt|it)?|mathrm|q?quad|[()])"),
    (Kind.FILLER, r"first(?=,? (?:and )?then\b)"),
    (Kind.BREAK, r"</?(?:br|li|ol|ul|p|code|move) ?/?>|<move\b|\\n\b|\\\\"),
    (Kind.UNKNOWN, rf"\.\.|from (?:the )?(?:{_WAY})\b"),
    (Kind.PLACE, rf"\( ?{_CELL} ?\)|{_CELL}|(?:row|col|column)[\"': ]{{1,4}}{_NUMBER}"),
    (Kind.FILLER, rf"(?:total|number of)(?: moves| steps)?{_KEY_END}[ *]{{0,3}}{_NUMBER}(?: moves?\b)?"),
    (Kind.FILLER, rf"{_NUMBER}[ -](?:move|step|cell|square)s?\b(?! (?:the )?(?:{_NAME}))"),
    (Kind.LABEL, rf"(?:#{{1,6}} ?)?(?:step|move|turn)[\"':#= ]{{0,4}}{_NUMBER}(?! (?:cell|square))"),
    (Kind.LABEL, rf"\({_NUMBER}\)|#?{_NUMBER}(?:st\b|nd\b|rd\b|th\b|[.)]|(?= ?[-:|\]]))|^#?{_NUMBER}"),
    (Kind.LABEL, r"^[ivx]{1,5}[.)]"),
    (Kind.OUTCOME, rf"(?:{_WAY}|top|bottom)(?:ern)? (?:wall|edge|border|of)\b|next to\b"),
    (Kind.OUTCOME, rf"(?:to|at|on|onto|into|of|by|for|with|from) (?:the )?(?=(?:{_NAME})\b)"),
    (Kind.ROBOT_KEY, rf"(?:robot|colou?r){_KEY_END}"),
    (Kind.DIRECTION_KEY, rf"(?:direction|dir|move){_KEY_END}"),
    (Kind.COMMENT, "#|//"),
    (Kind.ROBOT, rf"(?:{_NAME})(?=(?:{_WAY}|[neswurdl])\b)"),
]
_ANY_PHRASE = "|".join(f"({pattern})" for _, pattern in _PHRASES)
_TOKEN = re.compile(rf"(?! )(?:{_ANY_PHRASE}|\\?[^\W_]{{1,30}}|[^ ])", re.MULTILINE)
_LETTER_LABEL = re.compile(rf"(?:^[a-z]\.|(?<!\S)[a-z]\))(?= (?:{_NAME}))", re.MULTILINE)


def tokenise(answer: str) -> list[Token]:
    """Without the fillers, which are words such as "moves" and the signs of Markdown, JSON and LaTeX."""
    lines = "".join(map(_plain, answer)).splitlines()
    text = "\n".join(" ".join(line.split()) for line in lines).strip()
    if text.startswith(("a)", "a.")):  # Only then is "b)" no robot.
        text = _LETTER_LABEL.sub(lambda label: f"{ord(label[0][0]) - ord('a') + 1})", text)
    uses_initials = not any(name in text for name in NAMES)
    return [token for token in _split(text, uses_initials) if token.kind is not Kind.FILLER]


def _split(text: str, uses_initials: bool) -> Iterator[Token]:
    for found in _TOKEN.finditer(text):
        word = _SYNONYMS.get(found[0], found[0])
        if found.lastindex:
            yield Token(_PHRASES[found.lastindex - 1][0], word)
        elif uses_initials and len(word) == 2 and word[0] in INITIALS and word[1] in DIRECTIONS:
            yield from (Token(Kind.ROBOT, word[0]), Token(Kind.DIRECTION, word[1]))
        else:
            yield Token(_KINDS.get(word, Kind.UNKNOWN), word)


@functools.lru_cache(4096)
def _plain(character: str) -> str:
    """Without typography. One at a time, as normalising a long run of accents takes quadratic time."""
    category = unicodedata.category(character)
    if category == "Cf" or character in "\ufe0e\ufe0f":  # These do not show.
        return ""
    if category == "Pd":
        return "-"
    if category in ("Pi", "Pf"):
        return "'"
    return _SIGNS.get(character) or unicodedata.normalize("NFKC", character).lower()
