"""The five variants, and which of their boards belong to which split."""

import functools
import hashlib
import itertools
from typing import NamedTuple

from ricochet_env.rules import checks
from ricochet_env.rules.board import Board
from ricochet_env.rules.mini import MINI_BOARDS, mini_board, mini_numbers

SPLITS = ("train", "val", "test")


class Variant(NamedTuple):
    robots: int
    boards: str
    """`"plain"` (faces A-C), `"barriers"` (at least one D face), `"all"` or `"mini"`."""
    must_turn: bool = False


VARIANTS = {
    "classic": Variant(4, "plain"),
    "silver": Variant(5, "plain"),
    "barriers": Variant(4, "barriers"),
    "full": Variant(5, "all", must_turn=True),
    "mini": Variant(2, "mini"),
}


def variant_boards(variant: str = "classic", split: str | None = None) -> tuple[Board, ...]:
    """Every board of a variant, or those of one split. A board has the same split in every variant."""
    kind = VARIANTS[checks.choice("variant", variant, tuple(VARIANTS))].boards
    splits = SPLITS if split is None else (checks.choice("split", split, SPLITS),)
    kinds = ("plain", "barriers") if kind == "all" else (kind,)
    return tuple(board for name in splits for each in kinds for board in _boards(each, name))


def _share(count: int, split: str) -> slice:
    """A tenth each for validation and test."""
    tenth = round(count / 10)
    return {"test": slice(tenth), "val": slice(tenth, 2 * tenth), "train": slice(2 * tenth, None)}[split]


@functools.cache
def _boards(kind: str, split: str) -> tuple[Board, ...]:
    if kind == "mini":
        return tuple(map(mini_board, mini_numbers()[_share(MINI_BOARDS, split)]))
    # With mark 1 in the NW corner, each board stands for its four rotations, which so share a split.
    upright = [
        tuple(mark + side for mark, side in zip(("1", *marks), sides, strict=True))
        for marks in itertools.permutations("234")
        for sides in itertools.product("ABCD", repeat=4)
        if ("D" in sides) == (kind == "barriers")
    ]
    upright.sort(key=lambda faces: hashlib.sha256("".join(faces).encode()).digest())
    chosen = upright[_share(len(upright), split)]
    return tuple(Board.from_faces(faces[turn:] + faces[:turn]) for faces in chosen for turn in range(4))
