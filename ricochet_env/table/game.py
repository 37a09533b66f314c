"""The table game as an immutable state machine. It reads no clock: callers say what time it is."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from numbers import Real
from typing import NamedTuple, TypeVar

from ricochet_env.rules import Goal, IllegalMoveError, Move, Puzzle, RicochetError, Rules, checks
from ricochet_env.rules.chance import seed_key
from ricochet_env.rules.errors import brief
from ricochet_env.table.settings import Settings

Item = TypeVar("Item")


class IllegalActionError(IllegalMoveError):
    """A bid or another action that the table's rules forbid just now."""


class Phase(StrEnum):
    BIDDING = "bidding"
    DEMONSTRATING = "demonstrating"
    ROUND_OVER = "round over"
    GAME_OVER = "game over"


class Bid(NamedTuple):
    player: int
    moves: int


def reached_goal(puzzle: Puzzle, last_move: Move) -> bool:
    """Whether that move solved the puzzle. A robot that began on the goal has to leave and come back."""
    return puzzle.solved and puzzle.robots[last_move.robot] == puzzle.goal.cell


@dataclass(frozen=True)
class Table:
    """One moment of a match. Each action returns a new table, so one that is refused changes nothing."""

    settings: Settings
    seed: int
    markers: Puzzle
    """The round's puzzle: the robots on their start markers, and the chip as the goal."""
    puzzle: Puzzle
    """Where the robots stand now."""
    pile: tuple[Goal, ...]
    """The face-down chips, from the top."""
    won: tuple[tuple[Goal, ...], ...]
    """Each player's chips."""
    now: float
    phase: Phase = Phase.ROUND_OVER
    round: int = 0
    started: float = 0
    deadline: float = 0
    """When bidding closes. The first bid moves it."""
    bids: tuple[Bid, ...] = ()
    """In the order of demonstration."""
    failures: int = 0
    """How many of the bidders have tried and failed."""
    shown: tuple[Move, ...] = ()
    """The moves of the demonstration under way, or of the one that took the chip."""
    idle_rounds: int = 0

    @staticmethod
    def start(
        puzzle: Puzzle, settings: Settings | None = None, seed: int | None = None, now: float = 0
    ) -> Table:
        """A match on a puzzle's board, from its robots' cells, with the first chip turned over.

        There is a chip for each target whose robot is present. Without any, the puzzle's goal is the chip.
        """
        if not isinstance(puzzle, Puzzle):
            raise RicochetError(f"puzzle: expected a Puzzle, got {brief(puzzle)}")
        if not isinstance(settings, Settings | None):
            raise RicochetError(f"settings: expected a Settings, got {brief(settings)}")
        settings = settings or Settings()
        seed = secrets.randbits(64) if seed is None else checks.integer("seed", seed, 0)
        puzzle = puzzle.replace(rules=Rules(settings.barriers or puzzle.rules.barriers, settings.must_turn))
        chips = [Goal(t.color, (t.row, t.col)) for t in puzzle.board.targets]
        chips = [chip for chip in chips if chip.robot in (*puzzle.robots, "any")] or [puzzle.goal]
        table = Table(settings, seed, puzzle, puzzle, (), ((),) * settings.players, now)
        return replace(table, pile=table._shuffled(chips, "pile")).next_round(now)

    @property
    def chip(self) -> Goal | None:
        """The chip that is face up."""
        return self.markers.goal if self.phase in (Phase.BIDDING, Phase.DEMONSTRATING) else None

    @property
    def scores(self) -> tuple[int, ...]:
        return tuple(map(len, self.won))

    @property
    def demonstrator(self) -> int | None:
        return self.bids[self.failures].player if self.phase == Phase.DEMONSTRATING else None

    @property
    def moves_left(self) -> int:
        """Of the demonstration under way."""
        return self.bids[self.failures].moves - len(self.shown) if self.phase == Phase.DEMONSTRATING else 0

    @property
    def taker(self) -> int | None:
        """Who took the chip, once the round is over."""
        return self.bids[self.failures].player if self.chip is None and self.shown else None

    @property
    def winners(self) -> tuple[int, ...]:
        """Everyone with the most chips, once the game is over."""
        if self.phase != Phase.GAME_OVER:
            return ()
        return tuple(player for player, score in enumerate(self.scores) if score == max(self.scores))

    def bid_of(self, player: int) -> int | None:
        return next((bid.moves for bid in self.bids if bid.player == player), None)

    def at(self, now: float) -> Table:
        """The table at a later time. Bidding closes once the deadline is reached."""
        if not isinstance(now, Real) or not now >= self.now:
            raise RicochetError(f"now: expected a time of at least {self.now}, got {brief(now)}")
        table = replace(self, now=now)
        return table._call_bidder() if self.phase == Phase.BIDDING and now >= self.deadline else table

    def bid(self, player: int, moves: int, now: float) -> Table:
        """Make a bid, or lower one. Among equal bids, a lowered one counts from when it was lowered."""
        return self.bid_together({player: moves}, now)

    def bid_together(self, bids: Mapping[int, int], now: float) -> Table:
        """Bids made at the same instant. The seed settles their order."""
        table = self.at(now)
        made = sorted(table._checked_bid(player, moves) for player, moves in bids.items())
        if not made:
            return table
        kept = [bid for bid in table.bids if bid.player not in bids]
        queue = sorted([*kept, *table._shuffled(made, "bids", float(now))], key=lambda bid: bid.moves)
        deadline = table.deadline if table.bids else now + self.settings.hourglass
        return replace(table, bids=tuple(queue), deadline=deadline)

    def move(self, player: int, move: Move | str | int) -> Table:
        """One move of a demonstration. It fails if this was the last move bid, and misses the goal."""
        self._check_turn(player)
        puzzle = self.puzzle.play(move)
        move = Move.parse(move) if isinstance(move, Move | str) else puzzle.actions[move]
        table = replace(self, puzzle=puzzle, shown=(*self.shown, move))
        if reached_goal(puzzle, move):
            won = [(*chips, puzzle.goal) if p == player else chips for p, chips in enumerate(self.won)]
            return replace(table, won=tuple(won), idle_rounds=0)._end_round()
        return table if table.moves_left else table.give_up(player)

    def undo(self, player: int) -> Table:
        """Take back the last move of a demonstration that is still under way."""
        self._check_turn(player)
        if not self.shown:
            raise IllegalActionError("there is no move to undo")
        return replace(self, puzzle=self.markers.play_all(self.shown[:-1]), shown=self.shown[:-1])

    def give_up(self, player: int) -> Table:
        """Fail the demonstration: the robots go back to their markers, and the next bidder tries."""
        self._check_turn(player)
        return replace(self, puzzle=self.markers, shown=(), failures=self.failures + 1)._call_bidder()

    def next_round(self, now: float) -> Table:
        """Turn over the next chip."""
        if self.phase != Phase.ROUND_OVER:
            raise IllegalActionError(f"no new round can start: {self._situation()}")
        table = self.at(now)
        puzzles = (self.puzzle.replace(goal=chip, axes_used=None, metadata=None) for chip in self.pile)
        top = next(puzzles)
        # A chip whose robot is already home goes back. If all are like that, it must leave and return.
        puzzle = next((other for other in puzzles if not other.solved), top) if top.solved else top
        pile = tuple(chip for chip in self.pile if chip != puzzle.goal)
        pile = pile if puzzle is top else self._shuffled(pile, "redraw")
        table = replace(table, markers=puzzle, puzzle=puzzle, pile=pile, bids=(), failures=0, shown=())
        deadline = now + self.settings.patience
        return replace(table, phase=Phase.BIDDING, round=self.round + 1, started=now, deadline=deadline)

    def _call_bidder(self) -> Table:
        if self.failures < len(self.bids):
            return replace(self, phase=Phase.DEMONSTRATING)
        pile = self._shuffled([*self.pile, self.markers.goal], "pile")
        return replace(self, pile=pile, idle_rounds=self.idle_rounds + 1)._end_round()

    def _end_round(self) -> Table:
        stalled = self.idle_rounds >= self.settings.max_idle_rounds
        over = stalled or not self.pile or max(self.scores) == self.settings.chips_to_win
        return replace(self, phase=Phase.GAME_OVER if over else Phase.ROUND_OVER)

    def _checked_bid(self, player: int, moves: int) -> Bid:
        player = checks.integer("player", player, 0, self.settings.players - 1)
        bid = Bid(player, checks.integer("bid", moves, 1))
        if self.phase != Phase.BIDDING:
            raise IllegalActionError(f"bidding is closed: {self._situation()}")
        standing = self.bid_of(player)
        if standing is not None and moves >= standing:
            raise IllegalActionError(
                f"a bid can only be lowered, and {brief(bid.moves)} is not below {standing}"
            )
        return bid

    def _check_turn(self, player: int) -> None:
        if self.phase != Phase.DEMONSTRATING or player != self.demonstrator:
            raise IllegalActionError(f"it is not player {brief(player)}'s demonstration: {self._situation()}")

    def _situation(self) -> str:
        return {
            Phase.BIDDING: "the players are still bidding",
            Phase.DEMONSTRATING: f"player {self.demonstrator} is demonstrating",
            Phase.ROUND_OVER: "the round is over",
            Phase.GAME_OVER: "the game is over",
        }[self.phase]

    def _shuffled(self, items: Iterable[Item], *purpose: object) -> tuple[Item, ...]:
        """An order that follows from the seed, the round and the purpose, so the table holds no generator."""
        return tuple(sorted(items, key=lambda item: int(seed_key(self.seed, self.round, *purpose, item))))
