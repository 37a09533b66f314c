"""`sweep`, and what it returns."""

import functools
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from ricochet_env.rules import MOVES, Batch, Move, Puzzle, RicochetError, check_batch, checks, children, pack
from ricochet_env.rules.chance import seed_key
from ricochet_env.rules.errors import brief
from ricochet_env.rules.packing import puzzle_of
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, STATE
from ricochet_env.sweeps.bitboards import SQUARES
from ricochet_env.sweeps.geometry import WALLED_IN
from ricochet_env.sweeps.lookups import (
    ELSEWHERE,
    HAS_WALLED_IN_ROBOT,
    NO_SOLUTION,
    TRIAL,
    Stored,
    find_positions,
    play_plans,
    read_lengths,
    read_move_values,
    shuffle_numbers,
)
from ricochet_env.sweeps.sweeper import Sweeper, check_sweepable

if TYPE_CHECKING:
    from ricochet_env.envs.mdp import Mdp

MAX_SAMPLES = 10_000_000
CANNOT_STAND = -2
"""In a what-if map: another robot is on the cell, or it has four walls."""

_MAPS_AT_ONCE = 128


def sweep(puzzle: Puzzle, *, progress: bool | None = None) -> "Sweep":
    """The optimal length of every position of a puzzle's board and goal, with as many robots as it has.

    Args:
        puzzle: On a board of up to 16×16 without barriers, with up to four robots and no `must_turn`.
        progress: Whether to show a progress bar. By default a terminal gets one after a second.
    """
    return Sweep(puzzle, progress)


class Sweep:
    """Every position of one board and goal, with its optimal length. `sweep` makes one.

    Robots that could swap places count as a set: the helpers, and under the vortex all the robots.
    Counts and samples leave out the positions with a robot on a cell that is walled on all four sides.
    """

    def __init__(self, puzzle: Puzzle, progress: bool | None = None) -> None:
        check_sweepable(puzzle)
        self._puzzle = puzzle
        sweeper = Sweeper(puzzle.board, len(puzzle.robots))
        vortex, planes, by_strip = puzzle.goal.robot == "any", sweeper.new_planes(), []
        self._copies, self._positions = sweeper.copies(vortex), sweeper.positions(vortex)
        hidden = None if progress is None else not progress
        style: dict[str, Any] = {"unit": " positions", "unit_scale": True, "leave": False, "disable": hidden}
        with tqdm(desc="sweeping", total=self._positions, delay=0 if progress else 1, **style) as bar:
            for counts in sweeper.levels(puzzle.goal.cell, vortex, planes):
                by_strip.append(counts)
                bar.update(int(counts.sum()) // self._copies)
        self._firsts = np.cumsum([0, *(int(counts.sum()) for counts in by_strip)]).tolist()
        totals = np.cumsum(by_strip, dtype=np.int64)
        grids, states = pack([puzzle])
        # Unsolvable positions count one level on, which may take a plane more.
        used = planes[: max(1, len(by_strip) - (self.unsolvable == 0)).bit_length()]
        self._stored = Stored(
            sweeper.layout, used, totals, len(by_strip) - 1, grids[0], states, sweeper.slides.by_mover
        )

    @property
    def puzzle(self) -> Puzzle:
        """The puzzle that was swept."""
        return self._puzzle

    @property
    def counts(self) -> list[int]:
        """How many positions have each optimal length, from 0 to the longest."""
        return [count // self._copies for count in np.diff(self._firsts).tolist()]

    @property
    def positions(self) -> int:
        """How many there are in all."""
        return self._positions

    @property
    def unsolvable(self) -> int:
        """How many have no solution."""
        return self._positions - sum(self.counts)

    @property
    def longest(self) -> int | None:
        """The greatest optimal length, or None if no position is solvable."""
        return self._stored.longest if self._stored.longest >= 0 else None

    def length(self, puzzle: Puzzle) -> int | None:
        """A position's optimal length, or None if it is unsolvable."""
        length = int(self.lengths([puzzle])[0])
        return None if length == NO_SOLUTION else length

    def lengths(self, puzzles: Batch | Iterable[Puzzle]) -> np.ndarray:
        """int64 (puzzles,): each optimal length, or -1 for an unsolvable position."""
        lengths = self.look_up(_as_batch(puzzles))
        if (lengths == ELSEWHERE).any():
            swept = self._puzzle
            raise RicochetError(
                f"puzzle {int((lengths == ELSEWHERE).argmax())} is not a position of this sweep, which has "
                f"{len(swept.robots)} robots on one {swept.board.rows}×{swept.board.cols} board, no "
                f"must_turn, and the goal {swept.goal.cell} for "
                f"{'any robot' if swept.goal.robot == 'any' else 'one robot'}"
            )
        return lengths

    def optimal_moves(self, puzzle: Puzzle) -> list[Move]:
        """Every first move of a shortest plan; none if the position is solved or unsolvable."""
        bits = int(self.first_moves([puzzle])[0])
        return [move for move in MOVES if bits >> move.code & 1]

    def first_moves(self, puzzles: Batch | Iterable[Puzzle]) -> np.ndarray:
        """uint32 (puzzles,): a bit for the code of each optimal move, as `solve_batch` gives them."""
        batch = _as_batch(puzzles)
        return _optimal_bits(self.move_values(batch), self.lengths(batch))

    def move_values(self, puzzles: Batch | Iterable[Puzzle]) -> np.ndarray:
        """int16 (puzzles, 20), by move code: 1 + the length after it; 0 if illegal, -1 if no plan is left."""
        batch = _as_batch(puzzles)
        self.lengths(batch)  # Refuses the positions of other games.
        cells = batch.states["cells"]
        stuck = ((self._stored.layout.rank_of[cells] == WALLED_IN) & (cells != ABSENT)).any(axis=1)
        values = np.zeros((batch.size, len(MOVES)), np.int16)
        values[~stuck] = self._move_values(batch.states[~stuck])
        after, parents, moves = children(batch.take(stuck))
        lengths = self.look_up(after)
        values[np.flatnonzero(stuck)[parents], moves] = np.where(lengths < 0, NO_SOLUTION, 1 + lengths)
        return values

    def what_if(self, puzzles: Batch | Iterable[Puzzle]) -> np.ndarray:
        """int16 (puzzles, robots, rows, cols): the optimal length if that robot stood on that cell.

        It is -1 if there would be no plan, and -2 if the cell holds another robot or has four walls.
        Robots are in the order of `Puzzle.robots`. A robot's own cell has the position's own length.
        """
        batch, board, robots = _as_batch(puzzles), self._puzzle.board, len(self._puzzle.robots)
        self.lengths(batch)  # Refuses the positions of other games.
        maps = np.empty((batch.size, robots, board.rows * board.cols), np.int16)
        for first in range(0, batch.size, _MAPS_AT_ONCE):
            rows = slice(first, first + _MAPS_AT_ONCE)
            for robot in range(robots):
                maps[rows, robot] = self._with_robot_elsewhere(batch.take(rows), robot)
        return maps.reshape(batch.size, robots, board.rows, board.cols)

    def plan(self, puzzle: Puzzle) -> list[Move]:
        """One shortest plan; empty if the position is solved or unsolvable."""
        moves = []
        while options := self.optimal_moves(puzzle):
            moves.append(options[0])
            puzzle = puzzle.play(options[0])
        return moves

    def sample(self, length: int, count: int = 1, seed: int | None = 0) -> list[Puzzle]:
        """Positions drawn evenly from those of one length, which each carries in its metadata.

        A larger count begins with the same ones. One repeats only once all of that length have been drawn.
        """
        length = checks.integer("length", length, 0)
        count = checks.integer("count", count, 0, MAX_SAMPLES)
        if length > self._stored.longest:
            raise RicochetError(f"length: no position needs {brief(length)} moves; {self._extent()}")
        states = self._shuffled(length, count, seed_key(seed, "sweep", length))
        puzzles = (puzzle_of(state, self._puzzle.board) for state in states)
        return [puzzle.replace(metadata={"length": length}) for puzzle in puzzles]

    def mdp(self, reward: str = "step", gamma: float = 0.99, shaping_cap: int | None = None) -> "Mdp":
        """Every state of the environment with these keywords, as arrays; for up to 20 million states."""
        from ricochet_env.envs.mdp import Mdp  # Environments are built on sweeps.
        from ricochet_env.envs.settings import read_settings

        return Mdp(
            self, read_settings({"reward": reward, "gamma": gamma, "shaping_cap": shaping_cap}).returns
        )

    def look_up(self, batch: Batch) -> np.ndarray:
        """`lengths` of a checked batch, with -2 for each puzzle that is not a position of this sweep."""
        lengths = np.empty(batch.size, np.int64)
        read_lengths(self._stored, *batch, lengths)
        if lengths.min(initial=0) == HAS_WALLED_IN_ROBOT:
            rows = lengths == HAS_WALLED_IN_ROBOT
            lengths[rows] = self._without_a_walled_in_robot(batch.take(rows))
        return lengths

    def as_arrays(self) -> tuple[np.ndarray, ...]:
        """For look-ups on a device: `functional.exact.Swept` names them."""
        layout, helpers = self._stored.layout, len(self._puzzle.robots) - 1
        # A trio's number is a sum of binomials, one for each helper. The phantoms' never change.
        ranks, planes = layout.rank_of.clip(0), self._stored.planes
        terms = [[math.comb(rank, 1 + k) for rank in ranks] for k in range(helpers)]
        places = np.array([layout.square_of, *(SQUARES * np.array(row) for row in terms)])
        integers = ranks, places, self._stored.longest, layout.cell_at
        return planes.view(np.int32), *(np.array(each, np.int32) for each in integers)

    def between(self, shortest: int, longest: int, tickets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each random uint64, the state and length of a position drawn evenly from a range of lengths."""
        if shortest > min(longest, self._stored.longest):
            raise RicochetError(f"no position of this sweep has such an optimal length; {self._extent()}")
        first, end = self._firsts[shortest], self._firsts[min(longest, self._stored.longest) + 1]
        return self._find(first + (tickets % np.uint64(end - first)).astype(np.int64), tickets)

    def spread(self, shortest: int, longest: int, count: int, seed: int) -> np.ndarray:
        """States whose lengths take turns. A length that has run out is skipped, until all of them have."""
        available = np.array(self.counts[shortest : longest + 1])
        turns = 1
        while np.minimum(available, turns).sum() < min(count, available.sum()):
            turns *= 2
        ranks, rungs = (each[:count] for each in np.nonzero(np.arange(turns)[:, None] < available))
        states = np.empty(len(ranks), STATE)
        for rung, taken in enumerate(np.bincount(rungs).tolist()):
            key = seed_key(seed, "spread", shortest + rung)
            states[rungs == rung] = self._shuffled(shortest + rung, taken, key)
        return states[np.arange(count) % len(states)]

    def answers(self, batch: Batch) -> tuple[np.ndarray, ...]:
        """`lengths`, `move_values`, `first_moves`, and a plan for each as int8 codes padded with -1.

        It is for positions in which no robot is walled in.
        """
        lengths, states = self.lengths(batch), batch.states.take(np.arange(batch.size))
        values = self._move_values(states)
        first_moves = _optimal_bits(values, lengths)
        plans = np.full((batch.size, lengths.max(initial=0)), -1, np.int8)
        play_plans(self._stored, states, lengths, first_moves, np.zeros(batch.size, TRIAL), plans)
        return lengths, values, first_moves, plans

    def _move_values(self, states: np.ndarray) -> np.ndarray:
        values = np.zeros((len(states), len(MOVES)), np.int16)
        read_move_values(self._stored, states, np.empty((2, len(MOVES)), np.int64), values)
        return values

    def _shuffled(self, length: int, count: int, key: np.uint64) -> np.ndarray:
        # Under the vortex each position is stored once for each robot, and the first copy to turn up counts.
        stored = self._firsts[length + 1] - self._firsts[length]
        numbers = np.empty(count * self._copies, np.int64)
        shuffle_numbers(key, stored, numbers)
        states = self._find(self._firsts[length] + numbers, key + np.arange(len(numbers), dtype=np.uint64))[0]
        if self._copies > 1:
            laps_and_cells = np.column_stack([np.arange(len(states)) // stored, np.sort(states["cells"])])
            states = states[np.sort(np.unique(laps_and_cells, axis=0, return_index=True)[1])]
        return states[:count]

    def _with_robot_elsewhere(self, batch: Batch, robot: int) -> np.ndarray:
        """(puzzles, cells): the length with each puzzle's n-th robot on each cell."""
        rows, cells = np.arange(batch.size), batch.states["cells"]
        color = np.argsort(cells == ABSENT, axis=1, kind="stable")[:, robot]
        own, free = cells[rows, color], np.tile(self._stored.layout.rank_of != WALLED_IN, (batch.size, 1))
        free[np.nonzero(cells != ABSENT)[0], cells[cells != ABSENT]] = False
        free[rows, own] = True
        moved = batch.states.repeat(free.shape[1])
        places = np.where(free, np.arange(free.shape[1]), own[:, None])
        moved["cells"].reshape(*free.shape, -1)[rows, :, color] = places
        return np.where(free, self.look_up(Batch(batch.grids, moved)).reshape(free.shape), CANNOT_STAND)

    def _find(self, numbers: np.ndarray, tickets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states, lengths = np.empty(len(numbers), STATE), np.empty(len(numbers), np.int64)
        find_positions(self._stored, numbers, np.argsort(numbers), tickets, states, lengths)
        return states, lengths

    def _without_a_walled_in_robot(self, batch: Batch) -> np.ndarray:
        """Such a robot never moves and is in nobody's way, so the game is the one with a robot less."""
        states, rows = batch.states, np.arange(batch.size)
        cells = states["cells"]
        stuck = (self._stored.layout.rank_of[cells] == WALLED_IN) & (cells != ABSENT)
        finisher_stuck = stuck[rows, states["goal_robot"] % ANY_ROBOT] & (states["goal_robot"] != ANY_ROBOT)
        hopeful = ~finisher_stuck & (len(self._puzzle.robots) > 1)
        cells[rows, stuck.argmax(axis=1)] = ABSENT
        lengths = np.full(batch.size, NO_SOLUTION)
        if hopeful.any():
            lengths[hopeful] = self._one_robot_less.look_up(batch.take(hopeful))
        return lengths

    @functools.cached_property
    def _one_robot_less(self) -> "Sweep":
        robots = dict(self._puzzle.robots)
        del robots[next(name for name in robots if name != self._puzzle.goal.robot)]
        return Sweep(self._puzzle.replace(robots=robots), False)

    def _extent(self) -> str:
        return "none is solvable" if self.longest is None else f"the longest needs {self.longest}"

    def __repr__(self) -> str:
        return f"<Sweep of {self._positions:,} positions: {self._extent()}>"

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Sweep, (self._puzzle, False)  # Sweeping again is about as quick as sending the result.

    def __deepcopy__(self, memo: dict[int, Any]) -> "Sweep":
        return self  # It never changes, and Gymnasium copies every keyword.


def _optimal_bits(move_values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """uint32 (puzzles,): a bit for each move whose value is the position's own length."""
    optimal = np.zeros((len(lengths), 32), bool)
    optimal[:, : len(MOVES)] = (move_values == lengths[:, None]) & (lengths[:, None] > 0)
    return np.packbits(optimal, bitorder="little").view("<u4")


def _as_batch(puzzles: Batch | Iterable[Puzzle]) -> Batch:
    return check_batch(puzzles) if isinstance(puzzles, Batch) else pack(puzzles)
