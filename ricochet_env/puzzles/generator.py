"""`PuzzleGenerator`: its settings, their checks, and their text form."""

import functools
import inspect
import re
from collections.abc import Sequence
from typing import Any, Self, TypeGuard

import numpy as np

from ricochet_env.puzzles.building import (
    ANY_SPLIT,
    MILLION,
    SCRATCH,
    TRIES,
    WALL_STYLES,
    Recipe,
    build_puzzles,
)
from ricochet_env.puzzles.drawn import Drawn
from ricochet_env.puzzles.source import DEFAULT_EFFORT, SplitSource
from ricochet_env.puzzles.splits import ALL
from ricochet_env.rules import SPLITS, Batch, RicochetError, checks, variant_boards
from ricochet_env.rules.batches import stack_grids
from ricochet_env.rules.board import STANDARD_SIDE
from ricochet_env.rules.errors import brief
from ricochet_env.rules.packing import GOAL_ROBOTS
from ricochet_env.rules.puzzle import BARRIER_RULES
from ricochet_env.rules.state import MAX_CELLS, MAX_ROBOTS, MAX_SIDE, STATE
from ricochet_env.solver.jobs import NOT_FOUND

PREFIX = "generate:"
GOALS = ("corner", "anywhere")
MIN_SIDE = 4
UNNAMED = "default"

# For each style of walls: the usual density, and the greatest.
_DENSITIES = {"corners": (17 / 256, 0.15), "random": (0.15, 0.75)}
_REAL_VORTEX_SHARE = 1 / 17
_WORDS = {"true": True, "false": False, "none": None}


class PuzzleGenerator(SplitSource):
    """Seeded puzzles on fresh boards. Where a `range` is given, each puzzle draws its value from it.

    Args:
        size: The side of a square board, or `(rows, cols)`; 4 to 32. Each number may be a `range`.
        robots: 1 to 5, or a `range`. They are the first of red, green, blue, yellow and silver.
        walls: `"corners"` are laid out like the real game's, `"random"` ones are scattered,
            and `"faces"` are the real boards.
        goal: In a `"corner"` of two walls, or `"anywhere"`.
        split: `"train"`, `"val"` or `"test"`, which share no board; or None for all three.
            Unless one is named, it makes train boards, but test boards for `evaluate`.
        density: For random walls, the share of the inner edges that have one: 0.15 by default, and mazes
            begin at 0.3. For corners, their number per cell: 17/256 by default. `(low, high)` is a range.
        barrier_count: How many diagonal barriers, or a `range`. Real boards have 0, 2, 4, 6 or 8.
        vortex: The share of goals that any robot may take. By default 1 in 17, as in the real game.
        barriers: The barrier rule, `"deflect"` or `"stop"`.
        must_turn: Whether the finishing robot must have moved along both axes.
        check: Whether to keep only puzzles that the solver proves solvable.
        effort: The search steps that one proof may take. Harder puzzles are left out.
    """

    def __init__(
        self,
        size: int | range | tuple[int | range, int | range] = STANDARD_SIDE,
        robots: int | range = 4,
        walls: str = "corners",
        goal: str = "corner",
        split: str | None = UNNAMED,
        *,
        density: float | tuple[float, float] | None = None,
        barrier_count: int | range = 0,
        vortex: float | None = None,
        barriers: str = "deflect",
        must_turn: bool = False,
        check: bool = True,
        effort: int = DEFAULT_EFFORT,
    ) -> None:
        square = not (_is_listed(size) and len(size) == 2)
        sides: Any = (size, size) if square else size
        rows, cols = (_ends("size", side, MIN_SIDE, MAX_SIDE) for side in sides)
        robot_counts = _ends("robots", robots, 1, MAX_ROBOTS)
        barrier_counts = _ends("barrier_count", barrier_count, 0, MAX_CELLS)
        walls, goal = checks.choice("walls", walls, WALL_STYLES), checks.choice("goal", goal, GOALS)
        self.names_split = split != UNNAMED
        split = checks.choice("split", split or ALL, (*SPLITS, ALL)) if self.names_split else "train"
        self.split = split = None if split == ALL else split
        barriers = checks.choice("barriers (the rule; barrier_count is how many)", barriers, BARRIER_RULES)
        must_turn = checks.boolean("must_turn", must_turn)
        self.check, self.effort = checks.boolean("check", check), checks.integer("effort", effort, 1, 2**60)
        self.rows, self.cols, self.robots = rows[1], cols[1], robot_counts[1]
        if walls == "faces" and ({*rows, *cols} != {STANDARD_SIDE} or density is not None):
            raise RicochetError("size and density: real boards are 16×16, and have the walls that they have")
        densities = (0.0, 0.0) if walls == "faces" else _densities(walls, density)
        vortex = None if vortex is None else checks.number("vortex", vortex, 0, 1)

        self._texts = {
            "size": _text(rows) if square else f"{_text(rows)}x{_text(cols)}",
            "robots": _text(robot_counts),
            "walls": walls,
            "goal": goal,
            "split": split if self.names_split else UNNAMED,
            "density": None if density is None else _text(densities),
            "barrier_count": _text(barrier_counts),
            "vortex": vortex,
            "barriers": barriers,
            "must_turn": must_turn,
            "check": self.check,
            "effort": self.effort,
        }
        self._real_boards, *real_arrays = _real_boards(walls == "faces", split, barrier_counts)
        self.recipe = Recipe(
            rows=rows,
            cols=cols,
            square=square,
            robots=robot_counts,
            style=WALL_STYLES.index(walls),
            density=(round(densities[0] * MILLION), round(densities[1] * MILLION)),
            barrier_count=barrier_counts,
            anywhere=goal == "anywhere",
            vortex=round((_REAL_VORTEX_SHARE if vortex is None else vortex) * MILLION),
            keeps_target_colors=vortex is None and goal == "corner",
            barriers_stop=barriers == "stop",
            must_turn=must_turn,
            split=ANY_SPLIT if split is None else SPLITS.index(split),
            real_grids=real_arrays[0],
            real_targets=real_arrays[1],
        )
        self.origin = str(self)
        self.propose(np.zeros(1, np.uint64))  # Settings that leave no room are refused at once.

    @staticmethod
    def parse(text: str) -> "PuzzleGenerator":
        """The generator of a text form, such as `"generate:size=9x13,robots=2..4,walls=random"`."""
        if not isinstance(text, str) or not text.lower().startswith(PREFIX):
            raise RicochetError(f"expected {PREFIX}NAME=VALUE,NAME=VALUE,..., got {brief(text)}")
        names, settings = list(inspect.signature(PuzzleGenerator).parameters), {}
        for item in filter(str.strip, text[len(PREFIX) :].split(",")):
            written, _, value = item.partition("=")
            name = checks.choice(f"{PREFIX} unknown setting", written.replace("-", "_"), names)
            if name in settings:
                raise RicochetError(f"{name}: given twice")
            settings[name] = _read_value(name, value.strip().lower())
        return PuzzleGenerator(**settings)

    def replace(self, **changes: Any) -> Self:
        """A generator with some settings changed, such as `split="test"` for unseen boards."""
        settings = {name: _read_value(name, str(text).lower()) for name, text in self._texts.items()}
        return self.changed(**vars(PuzzleGenerator(**(settings | changes))), _examples={})

    def in_split(self, split: str) -> Self:
        return self.replace(split=split)

    def propose(self, tickets: np.ndarray) -> Drawn:
        """A puzzle for each ticket, not yet checked."""
        count, tickets = len(tickets), np.require(tickets, np.uint64, ["C", "W"])
        grids, states = np.empty((count, self.rows * self.cols), np.uint8), np.zeros(count, STATE)
        if not build_puzzles(self.recipe, np.empty(1, SCRATCH), tickets, grids, states):
            raise RicochetError(
                f"{self}: none of {TRIES:,} boards had room for all the walls, barriers and robots and lay "
                "in the split; ask for fewer of them, a larger board, or split=None"
            )
        boards = self._real_boards[states["board"]]
        states["board"] = np.arange(count)
        return Drawn(Batch(grids, states), np.full(count, NOT_FOUND), boards)

    def fingerprint(self) -> str:
        if self != PuzzleGenerator.parse(str(self)):  # Its text does not tell of its filters.
            return super().fingerprint()
        return str(self.replace(split=UNNAMED) if self.split == "train" else self)

    def __str__(self) -> str:
        """The text form, which names the settings that are not at their defaults."""
        defaults = inspect.signature(PuzzleGenerator).parameters
        changed = {name: str(v) for name, v in self._texts.items() if str(v) != str(defaults[name].default)}
        return PREFIX + ",".join(f"{name}={text.lower()}" for name, text in changed.items())

    def __repr__(self) -> str:
        return f"PuzzleGenerator.parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return (
            self.__reduce__() == other.__reduce__() if isinstance(other, PuzzleGenerator) else NotImplemented
        )

    def __hash__(self) -> int:
        return hash(tuple(self._texts.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        narrowing = ("length_range", "allowed_boards", "changed_rules")
        return PuzzleGenerator.parse, (str(self),), {name: getattr(self, name) for name in narrowing}


def _ends(field: str, value: Any, low: int, high: int) -> tuple[int, int]:
    """The least and the greatest of a number or a range."""
    if _is_listed(value):
        raise RicochetError(f"{field}: expected a number, or a range such as range(2, 5); got {brief(value)}")
    if not isinstance(value, range):
        return (checks.integer(field, value, low, high),) * 2
    if not value or value.step != 1:
        raise RicochetError(f"{field}: expected a range that is not empty and has no step, got {value}")
    return checks.integer(field, value[0], low, high), checks.integer(field, value[-1], low, high)


def _densities(walls: str, density: Any) -> tuple[float, float]:
    usual, most = _DENSITIES[walls]
    ends = density if _is_listed(density) and len(density) == 2 else (density, density)
    low, high = (usual if density is None else checks.number("density", end, 0, most) for end in ends)
    if low > high:
        raise RicochetError(f"density: {low} is greater than {high}")
    return low, high


@functools.cache
def _real_boards(
    wanted: bool, split: str | None, barrier_counts: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boards, their grids and their targets. If none is wanted, every puzzle's board is None."""
    if not wanted:
        return np.full(1, None), np.empty((0, 0), np.uint8), np.empty((0, 0, 2), np.int16)
    fewest, most = barrier_counts
    every = variant_boards("full" if most else "classic", split)
    boards = [board for board in every if fewest <= len(board.barriers) <= most]
    if not boards:
        counts = sorted({len(board.barriers) for board in every})
        raise RicochetError(f"barrier_count: the real boards of this split have one of {counts}")
    targets = [[(b.index(t[:2]), GOAL_ROBOTS.index(t.color)) for t in b.targets] for b in boards]
    return np.array(boards, object), stack_grids(board.grid for board in boards), np.array(targets, np.int16)


def _text(ends: tuple[float, float]) -> str:
    return str(ends[0]) if ends[0] == ends[1] else f"{ends[0]}..{ends[1]}"


def _read_value(name: str, text: str) -> Any:
    if name == "size" and len(sides := re.split("[x×]", text)) == 2:
        return tuple(_read_value("side", side.strip()) for side in sides)
    try:
        if ".." in text:
            low, high = text.split("..")
            return (float(low), float(high)) if name == "density" else range(int(low), int(high) + 1)
        return float(text) if name in ("density", "vortex") else int(text)
    except ValueError:  # A word, or something that the setting's own check will name.
        return _WORDS.get(text, text)


def _is_listed(value: Any) -> TypeGuard[Sequence[Any]]:
    """Any sequence but a range, which here means all the numbers in it."""
    return checks.is_list(value) and not isinstance(value, range)
