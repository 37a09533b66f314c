"""The grammar of an answer. Whatever it does not cover, or covers in two ways, fails the answer.

answer    = { [label] move { remark } }
move      = robot direction | direction | "direction:" direction "robot:" robot
remark    = "(" ... ")" | "#" ... end of line | outcome ... break | "-" the move in other words ... break

A direction alone belongs to the robot before it, and must be in the style of the direction before it.
A remark holds known words, and no direction but that of its own move.
"""

from collections.abc import Collection
from typing import NoReturn

from ricochet_env.language.tokens import ARROWS, DIRECTIONS, INITIALS, NAMES, Kind, Spelling, Token, tokenise
from ricochet_env.rules import Move, RicochetError
from ricochet_env.rules.errors import brief

_ROBOTS = NAMES | INITIALS
_END = Token(Kind.BREAK, "\n")
_LINKED = (Kind.ROBOT, Kind.PLACE, Kind.LABEL, Kind.ROBOT_KEY, Kind.DIRECTION_KEY, Kind.OUTCOME)
"""What an arrow may lead to."""
_WAYS = (Kind.DIRECTION, Kind.DIRECTION_KEY)
_IN_VIEW = 8


class ReplyError(RicochetError):
    """A reply holds no list of moves."""


def read_moves(answer: str, present: Collection[str]) -> list[Move]:
    """The moves of an answer, for a puzzle with these robots."""
    return _Parser(tokenise(answer), present).read()


class _Parser:
    """One pass over the tokens, with a few of them in view."""

    def __init__(self, tokens: list[Token], present: Collection[str]) -> None:
        self._tokens, self._place = tokens, -1
        self._robot_letters = {"r", "s"} if "silver" in present else {"r"}
        self._has_arrows = any(token.text in ("↑", "↓", "←") for token in tokens)
        self._moves: list[Move] = []
        self._robot: str | None = None
        """As it was written, while further directions can be its own."""
        self._spelling: Spelling | None = None
        """Of that robot's last direction."""
        self._label: int | None = None
        self._in_brackets = self._moved_in_brackets = self._has_ended = False

    def read(self) -> list[Move]:
        while self._place + 1 < len(self._tokens):
            self._read_token(self._take())
        if self._needs_direction:
            self._fail(f"{_ROBOTS[self._robot or '']} has no direction")
        return self._moves

    def _read_token(self, token: Token) -> None:
        kind = token.kind
        if kind is Kind.UNKNOWN:
            self._refuse(token)
        elif kind is Kind.ROBOT or (kind is Kind.DIRECTION and self._is_initial(token)):
            self._read_robot(token)
        elif kind is Kind.DIRECTION:
            if token.text != "→" or self._is_move_right():
                self._read_direction(token)
        elif kind is Kind.DIRECTION_KEY and not self._needs_direction:
            self._read_direction_first()
        elif kind is Kind.LABEL:
            self._read_label(token)
        elif kind is Kind.HEADING:
            self._has_ended = bool(self._moves)
        elif self._starts_remark(token):
            self._skip_remark(token)
        elif kind in (Kind.OPEN, Kind.CLOSE):
            self._in_brackets = kind is Kind.OPEN

    def _read_robot(self, token: Token) -> None:
        if self._needs_direction or token.text not in _ROBOTS:
            self._refuse(token)
        self._robot, self._spelling = token.text, None

    def _read_direction(self, token: Token) -> None:
        if self._robot is None or token.text not in DIRECTIONS:
            self._refuse(token)
        spelling = DIRECTIONS[token.text]
        if self._spelling:
            # As in "south-east", "red (R): U" and "S down".
            is_joined = self._peek(-1).kind is Kind.DASH and self._peek(-2).kind is Kind.DIRECTION
            follows_gloss = self._moved_in_brackets and not self._in_brackets
            if is_joined or follows_gloss or spelling.style != self._spelling.style:
                self._fail(f"{brief(token.text)} may be a further move or belong to the last")
        if self._has_ended:
            self._fail("it may be a further move or start another plan")
        self._moves.append(Move(_ROBOTS[self._robot], spelling.direction))
        self._spelling, self._moved_in_brackets = spelling, self._in_brackets

    def _read_direction_first(self) -> None:
        """As in {"dir": "N", "robot": "red"}."""
        key = 3 if self._peek(2).kind is Kind.BREAK else 2
        if self._peek(1).kind is Kind.DIRECTION and self._peek(key).kind is Kind.ROBOT_KEY:
            self._read_robot(self._peek(key + 1))
            self._read_direction(self._peek(1))
            self._place += key + 1

    def _read_label(self, token: Token) -> None:
        """A number that comes twice or out of turn corrects a move, or starts another plan."""
        if digits := "".join(filter(str.isdigit, token.text)):
            if self._label not in (None, int(digits) - 1):
                self._fail(f"step {digits} follows step {self._label}")
            self._label = int(digits)

    def _starts_remark(self, token: Token) -> bool:
        if not self._moves or self._needs_direction:
            return False
        if token.kind is Kind.OPEN:  # Unless it is the next of "(red, N), (blue, E)".
            return not (self._moved_in_brackets and self._peek(1).text in _ROBOTS)
        if token.kind is Kind.DASH and self._peek(-1).kind is not Kind.BREAK:
            names_mover = NAMES.get(self._peek(1).text) == self._moves[-1].robot
            said = DIRECTIONS.get(self._peek(2 if names_mover else 1).text)
            is_same_way = said is not None and said.direction == self._moves[-1].direction
            return is_same_way and said != self._spelling and self._peek(1).text not in self._robot_letters
        return token.kind in (Kind.COMMENT, Kind.OUTCOME)

    def _skip_remark(self, start: Token) -> None:
        move, depth = self._moves[-1], 1
        about = move.robot
        while depth:
            if start.kind is Kind.OPEN and self._peek(1) is _END:
                self._fail("a bracket is not closed")
            token = self._take()
            if token.kind is Kind.UNKNOWN:
                self._fail(f"expected a remark on {move}, got {brief(token.text)}")
            elif token.kind is Kind.ROBOT:
                about = _ROBOTS[token.text]
            elif token.kind is Kind.DIRECTION and not self._links_places(token):
                said = DIRECTIONS[token.text]
                # Where no sign marks the remark off, the same move once more may be meant.
                may_repeat = start.kind is Kind.OUTCOME or (
                    start.kind is Kind.DASH and said == self._spelling
                )
                if may_repeat or Move(about, said.direction) != move:
                    self._fail(f"{brief(token.text)} may be a further move or a remark on {move}")
            elif start.kind is Kind.OPEN:
                depth += {Kind.OPEN: 1, Kind.CLOSE: -1}.get(token.kind, 0)
            elif token.text == "\n" or (token.kind is Kind.BREAK and start.kind is not Kind.COMMENT):
                if token.text == "," and self._peek(-1).text in _ROBOTS and self._peek(1).kind in _WAYS:
                    self._fail(f"{brief(self._peek(-1).text)} may start a move or end a remark")
                depth = 0

    def _links_places(self, token: Token) -> bool:
        return token.text == "→" and self._peek(-1).kind is self._peek(1).kind is Kind.PLACE

    def _is_initial(self, token: Token) -> bool:
        """Whether an R or an S is a robot, and not a direction."""
        if token.text not in self._robot_letters:
            return False
        before, after = self._peek(-1), self._peek(1)
        if self._robot is None or before.kind is Kind.ROBOT_KEY or after.kind is Kind.COLON:
            return True
        if self._spelling is None:
            return False
        starts_entry = before.kind in (Kind.BREAK, Kind.LABEL, Kind.DASH, Kind.COLON)
        if self._spelling.style != DIRECTIONS[token.text].style:
            return starts_entry or self._robot in INITIALS
        # It could go on from the last direction. It could also be a robot, if a direction follows.
        if self._next_but(Kind.BREAK, Kind.PLACE).kind not in _WAYS:
            return False
        is_entry = starts_entry and after.kind is not Kind.BREAK
        if is_entry != (self._robot in INITIALS):
            self._fail(f"{token.text.upper()} may be a robot or a direction")
        return is_entry

    def _is_move_right(self) -> bool:
        """Whether a → is a direction, and not a link as in "red → up"."""
        after = self._peek(1)
        if not self._needs_direction:
            if self._spelling is None or self._spelling.style != ARROWS:
                return after.kind is Kind.BREAK  # With nothing to link, it is a direction out of style.
            following = self._next_but()
            is_clear = following.kind not in _LINKED and following.text not in INITIALS
        elif after.kind is Kind.PLACE:
            may_link = self._peek(-1).kind is Kind.PLACE or self._peek(2).kind is Kind.DIRECTION
            is_clear = self._has_arrows and not may_link
        elif after.kind is not Kind.DIRECTION:
            return True
        elif DIRECTIONS[after.text].style == ARROWS:
            is_clear = self._peek(-1).kind is Kind.COLON
        elif after.text in self._robot_letters and self._robot in INITIALS:
            following = self._next_but(start=2)
            if not self._has_arrows and following.text != "→":
                return False
            is_clear = self._has_arrows and following.kind in (Kind.DIRECTION, Kind.COLON)  # "R→ R↓".
        else:
            return False
        if not is_clear:
            self._fail("→ may be a move to the right or only a link")
        return True

    @property
    def _needs_direction(self) -> bool:
        return self._robot is not None and self._spelling is None

    def _peek(self, offset: int) -> Token:
        place = self._place + offset
        return self._tokens[place] if 0 <= place < len(self._tokens) else _END

    def _next_but(self, *skipped: Kind, start: int = 1) -> Token:
        """The next token that is no dash, no opening bracket, and not of these kinds."""
        for token in map(self._peek, range(start, _IN_VIEW)):
            if token.kind not in (Kind.DASH, Kind.OPEN, *skipped):
                return token
        return _END

    def _take(self) -> Token:
        self._place += 1
        return self._peek(0)

    def _refuse(self, token: Token) -> NoReturn:
        self._fail(f"expected a {'direction' if self._needs_direction else 'robot'}, got {brief(token.text)}")

    def _fail(self, why: str) -> NoReturn:
        raise ReplyError(f"move {len(self._moves) + 1}: {why}")
