"""Computer players at a table: turning their ideas into bids and moves."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ricochet_env.rules import Move, Puzzle, RicochetError
from ricochet_env.table.game import Phase, Table
from ricochet_env.table.players import Idea, Player
from ricochet_env.table.settings import Settings

_NO_MORE_IDEAS = Idea(math.inf, None)


class Seat:
    """A player in seat `number`. It bids the length of its best plan so far, and shows that plan."""

    def __init__(self, player: Player, number: int) -> None:
        self.player, self.number = player, number
        self._round: object = None
        self._now = 0.0
        self._ideas: Iterator[Idea] = iter(())
        self._coming = _NO_MORE_IDEAS
        self._plans: dict[int, Sequence[Move]] = {}

    def next_idea_at(self, table: Table) -> float:
        """The time of the next idea, or infinity."""
        this_round = table.seed, table.round, table.started, table.markers
        if self._round != this_round or table.now < self._now:  # Time runs back when a seed is replayed.
            rng = np.random.default_rng([table.seed, table.round, self.number])
            self._round, self._plans = this_round, {}
            self._ideas = iter(self.player.think(table.markers, rng))
            self._coming = next(self._ideas, _NO_MORE_IDEAS)
        self._now = table.now
        return table.started + self._coming.seconds

    def bid(self, table: Table) -> int | None:
        """The bid to make at the table's time, if any."""
        due = self.next_idea_at(table)
        while due <= table.now:
            if self._coming.plan:
                self._plans[len(self._coming.plan)] = self._coming.plan
            self._coming = next(self._ideas, _NO_MORE_IDEAS)
            due = table.started + self._coming.seconds
        standing = table.bid_of(self.number) or math.inf
        return min((length for length in self._plans if length < standing), default=None)

    def move(self, table: Table) -> Move | None:
        """The demonstration's next move, or None to give up."""
        plan = self._plans.get(table.bid_of(self.number) or 0, ())
        move = Move.parse(plan[len(table.shown)]) if plan else None
        return move if move in table.puzzle.legal_moves() else None

    def demonstrate(self, table: Table) -> Table:
        """The table after this seat's next move."""
        move = self.move(table)
        return table.move(self.number, move) if move else table.give_up(self.number)


def run_bidding(table: Table, seats: Sequence[Seat], until: float = math.inf) -> Table:
    """Let the seats bid as their ideas come, up to a time or until bidding closes."""
    while table.phase == Phase.BIDDING:
        now = min([until, table.deadline, *(seat.next_idea_at(table) for seat in seats)])
        table = table.at(max(now, table.now))
        if table.phase == Phase.BIDDING:
            bids = {seat.number: moves for seat in seats if (moves := seat.bid(table))}
            table = table.bid_together(bids, table.now)
        if table.now >= until:
            break
    return table


def play_match(
    players: Sequence[Player], puzzle: Puzzle, settings: Settings | None = None, seed: int | None = None
) -> Table:
    """The final table of a match between computer players. The clock jumps from one event to the next."""
    table = Table.start(puzzle, settings or Settings(len(players)), seed)
    if table.settings.players != len(players):
        raise RicochetError(f"players: the settings seat {table.settings.players}, got {len(players)}")
    seats = [Seat(player, number) for number, player in enumerate(players)]
    while True:
        table = run_bidding(table, seats)
        while table.demonstrator is not None:
            table = seats[table.demonstrator].demonstrate(table)
        if table.phase == Phase.GAME_OVER:
            return table
        table = table.next_round(table.now)
