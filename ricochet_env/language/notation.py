"""Reading a list of moves as people write it. A word that has no meaning here, or two, fails it."""

import re
from collections.abc import Collection

from ricochet_env.rules import ROBOTS, Move, RicochetError
from ricochet_env.rules.errors import brief

_NAMES = {name: name for name in ROBOTS} | {"grey": "silver", "gray": "silver"}
_ROBOTS = _NAMES | {name[0]: name for name in ROBOTS}
_SPELLINGS = {"N": "north up n u ↑", "E": "east right e r →", "S": "south down s d ↓", "W": "west left w l ←"}
_DIRECTIONS = {word: direction for direction, words in _SPELLINGS.items() for word in words.split()}
_SYMBOLS = str.maketrans(
    dict(zip("⬆➡⬇⬅➔⟶⇒：，\ufe0f", "↑→↓←→→>:, ", strict=True))
    | {emoji: f" {name} " for emoji, name in zip("🔴🟢🔵🟡⚪", ROBOTS, strict=True)}
)
_NAME, _WAY = "|".join(_NAMES), "north|east|south|west|up|right|down|left"
_BREAK, _NUMBER = ",", "№"

# Applied in this order, these leave only robots, directions, colons and breaks; or what fails the answer.
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in {
        rf"```(?:(?!{_NAME})\w+$|json|text)?|</?(?:br|li|ol|ul|p|code|move)/?>|\\n\b|\\\\": "\n",
        r"\\(?:boxed|text\w*|mathrm|q?quad)|&gt;|[-=]{1,3}>": " ",
        r"</?move\b|[&»@✓✔✅]|\[[x ]\]": " ",
        r"\b(?:total|number of)(?: moves| steps)? ?[:=] ?\d+\b(?! (?:move|step))": " ",
        r"^ *[ivx]+[.)]|\b\d+(?:st|nd|rd|th)\b:?": _NUMBER,
        r"\\(?:rightarrow|to)\b": "→",
        r"\\uparrow": "↑",
        r"\\downarrow": "↓",
        r"\\leftarrow": "←",
        r"[(\[] ?(?:row )?\d{1,2}, ?(?:col\w* )?\d{1,2} ?[)\]]": " ",  # A cell says no more than the move.
        r"\b(?:row|col|column) \d{1,2}\b": " ",
        r"\b\d{1,4}[ -](?:moves?|steps?)\b(?![ :]+(?:the )?(?:" + _NAME + "))": " ",
        r"\b(?:step|move|turn)\W{0,3}\d{1,4}\b:?|^[ \t|*#>(\[-]*\d{1,4}\b:?": _NUMBER,
        r"\b\d{1,4} ?[.):]|\b\d{1,4}(?= - )": _NUMBER,
        rf"\b({_WAY})wards?\b": r"\1",
        rf"\b({_NAME})({_WAY}|[neswurdl])\b": r"\1 \2",
        rf"\b(?:{_WAY}|top|bottom)(?:ern)? (?:wall|edge|border)\b": "wall",
        r"\b(?:then|and|next|finally|lastly)\b|[;.\n]": _BREAK,
    }.items()
]
_DIRECTION_FIRST = re.compile(r"""(direction["']? ?:\W*\w+)(\W+)((?:robot|colou?r)["']? ?:\W*\w+)""")
_GLOSS = re.compile(r"(\b\w+|[↑→↓←])\W{0,3}\( ?(\w+|[↑→↓←]) ?\)")
_REMARK = re.compile(
    r"\(([^()]{0,200})\)|(?<=[\w)] )#([^\n]*)|(?<=[\w)]  )#([^\n]*)|//([^\n]*)|\buntil\b([^\n,;.]*)"
)
_DOUBT = re.compile(
    r"\b(?:not?|or|maybe|optional\w*|instead|undo|skip|ignore|twice|again|times|x?\dx?|wrong)\b|\?"
)
_TOKEN = re.compile(r"[^\W_]+|[^\s*_`'\"“”‘’•·()\[\]{}\-–—+|=>#$!/\\]")
_FILLER = re.compile(
    r"(?:move|step|slide|go|stop|land|end|reach|action|robot|direction)(?:e?s|ing)?|dir|colou?r|the|to|from|at|on"
    r"|in|is|it|are|of|goal|target|first|second|third|final|total|answer|solution|plan|sequence|optimal|shortest"
)


class ReplyError(RicochetError):
    """A reply holds no list of moves."""


def read_moves(text: str, present: Collection[str]) -> list[Move]:
    """From text in lower case. A robot's name holds for all the directions up to the next one."""
    words, moves = _words_of(text), list[Move]()
    arrows_are_moves = bool({*words} & {*"↑↓←"}) or not {*words} & _DIRECTIONS.keys() - {*"→rs"}
    name, awaits = None, False  # The last robot as it was written, and whether it has yet to move.
    for place, word in enumerate(words):
        before, after = words[place - 1] if place else _BREAK, [*words[place + 1 : place + 2], _BREAK][0]
        where, is_robot = f"move {len(moves) + 1}", word in _ROBOTS
        if word in (_BREAK, _NUMBER, ":"):
            continue
        if word == "→":
            could_link = (after in _DIRECTIONS and before != ":") if awaits else after in (*_ROBOTS, _NUMBER)
            could_move = arrows_are_moves and (after in "↑→↓←" or not awaits)
            begins_next = (
                awaits and after in "rs" and words[place + 2 : place + 3] in ([":"], *map(list, "↑→↓←"))
            )
            if could_link and (could_move or (begins_next and name not in _NAMES)):
                raise ReplyError(f"{where}: → may be a move to the right or only a link")
            if could_link or not (awaits or arrows_are_moves or (after == _BREAK and before == "→")):
                continue
        elif is_robot and word in _DIRECTIONS:  # R and S are directions too, as in "red: U R D".
            may_begin = after == ":" or (
                after in _DIRECTIONS and (before in (_BREAK, _NUMBER) or name not in _NAMES)
            )
            if may_begin and after == "→" and name in _NAMES and not awaits:
                raise ReplyError(f"{where}: {word.upper()} may be a robot or a direction")
            is_robot = not awaits and may_begin and (word == "r" or "silver" in present)
        if is_robot and not awaits:
            name, awaits = word, True
        elif name and word in _DIRECTIONS:
            moves.append(Move(_ROBOTS[name], _DIRECTIONS[word]))
            awaits = False
        else:
            raise ReplyError(f"{where}: expected a {'direction' if awaits else 'robot'}, got {brief(word)}")
    if name and awaits:
        raise ReplyError(f"move {len(moves) + 1}: {_ROBOTS[name]} has no direction")
    return moves


def _words_of(text: str) -> list[str]:
    text = text.translate(_SYMBOLS)
    if re.match(r"(?:(?!robot|colo).)*?direction[\"']? ?:", text, re.DOTALL):
        text = _DIRECTION_FIRST.sub(r"\3\2\1", text)
    if re.match(r"\s*a[.)]", text):  # Only then is "b)" no robot.
        text = re.sub(r"(?<!\S)[a-z]\)|(?<![^\n])[a-z]\.", _NUMBER, text)
    text = _REMARK.sub(_without_remark, _GLOSS.sub(_without_gloss, text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    if not re.search(_NAME, text):
        text = re.sub(r"\b([rgbys])([neswurdl])\b", r"\1:\2", text)
    return [word for word in _TOKEN.findall(text) if not _FILLER.fullmatch(word)]


def _without_gloss(found: re.Match[str]) -> str:
    """As in "N (up)" or "red (R)"."""
    said, gloss = found.groups()
    if said in _DIRECTIONS and gloss in _DIRECTIONS and said not in "rs":
        return said if _DIRECTIONS[said] == _DIRECTIONS[gloss] else f"{said} or {gloss}"
    return said if (said, gloss) in (("s", "south"), ("s", "down"), ("r", "right")) else found[0]


def _without_remark(found: re.Match[str]) -> str:
    """As in "(stops against green)". One that may hold a move or a doubt stays, and so is read or fails."""
    remark = re.sub(
        rf"(?:{_WAY})\w* (?:wall|edge|border)|\d+, ?\d+|\d+ (?:move|step|cell)",
        "",
        found[found.lastindex or 0],
    )
    words = {*_TOKEN.findall(remark)}
    return found[0] if _DOUBT.search(remark) or words & _DIRECTIONS.keys() or words <= _ROBOTS.keys() else " "
