"""A match between people at one keyboard and computer players."""

import math
from collections.abc import Sequence

from ricochet_env.render.scene import count_moves
from ricochet_env.render.text import Span
from ricochet_env.rules import Move, RicochetError
from ricochet_env.table import Phase, Player, Seat, Table, shortest_plan
from ricochet_env.table.seats import run_bidding
from ricochet_env.terminal.session import SECONDS_PER_MOVE, Line, Session, View, move_lines

NAME_WIDTH = 12

_BAR_WIDTH = 24
_BID_DIGITS = 3
_KEYS = {
    Phase.BIDDING: "digits and enter bid · tab next person · space done thinking\nh hint · q quit",
    Phase.DEMONSTRATING: "r g b y s robot · arrows move · u undo · x give up · h hint · q quit",
    Phase.ROUND_OVER: "n next chip · o optimum again · q quit",
    Phase.GAME_OVER: "o optimum again · q quit",
}


class Match(Session):
    """`players` has a name for each seat, with a computer player or with None for a person."""

    def __init__(self, table: Table, players: Sequence[tuple[str, Player | None]]) -> None:
        self.table = table
        self.names = [name for name, _ in players]
        self._bots = {seat: Seat(bot, seat) for seat, (_, bot) in enumerate(players) if bot is not None}
        self._people = [seat for seat in range(len(players)) if seat not in self._bots]
        self._typed = ""
        self._skipped = 0.0  # How far the table's clock is ahead of ours.
        self._bot_moves_at = 0.0
        super().__init__(table.markers)
        self.message = self._opening()

    def tick(self, now: float) -> None:
        super().tick(now)
        table = self.table
        if table.phase == Phase.BIDDING:
            until = max(self.now + self._skipped, table.now)
            self._advance(run_bidding(table, list(self._bots.values()), until))
        elif table.demonstrator in self._bots and self.now >= self._bot_moves_at:
            self._advance(self._bots[table.demonstrator].demonstrate(table))

    def view(self) -> View:
        table, replayed = self.table, self._replayed()
        moves = table.shown if replayed is None else replayed
        panel = [*self._goal_lines(), [], *self._score_lines(), []]
        showing = table.demonstrator in self._people
        if table.phase == Phase.BIDDING:
            panel += self._bidding_lines()
        elif table.phase == Phase.DEMONSTRATING:
            panel += [self._robot_line()] * showing + move_lines(f"Moves left: {table.moves_left}", moves)
        elif moves or replayed is not None:
            panel += move_lines(f"{'Shown' if replayed is None else 'The optimum'}: {len(moves)}", moves)
        to_win = table.settings.chips_to_win
        title = f"Round {table.round} · {len(table.pile)} in the pile · "
        title += f"first to {to_win} chips" if to_win else "most chips win"
        keys = _KEYS[table.phase] if table.demonstrator not in self._bots else "q quit"
        if len(self._people) < 2:
            keys = keys.replace("tab next person · ", "")
        return View(title, self._scene(moves), self.selected if showing else None, panel, self.message, keys)

    def _move(self, move: Move) -> None:
        table = self.table.move(self._person_showing(), move)
        self.message = ""
        self._advance(table)

    def _command(self, key: str) -> None:
        table = self.table
        if table.chip is None:
            if key == "o":
                self._replay()
            elif key == "n":
                self._next_round()
            elif key.isdecimal():
                raise RicochetError(f"bidding is closed: the {table.phase.replace(' ', ' is ')}")
        elif key == "h":
            self._hint(table.puzzle)
        elif table.phase == Phase.BIDDING:
            self._bidding_command(key)
        elif key in ("u", "backspace"):
            self.table, self.message = table.undo(self._person_showing()), ""
        elif key == "x":
            self._advance(table.give_up(self._person_showing()))
        elif key.isdecimal():
            raise RicochetError("bidding is closed: the hourglass has run out")

    def _bidding_command(self, key: str) -> None:
        if key == "space":
            table = run_bidding(self.table, list(self._bots.values()))
            self._skipped = table.now - self.now
            self._advance(table)
        elif not self._people:
            return
        elif key.isdecimal():
            self._typed = (self._typed + key)[:_BID_DIGITS]
        elif key == "backspace":
            self._typed = self._typed[:-1]
        elif key == "tab":
            self._people.append(self._people.pop(0))
        elif key == "enter":
            typed, self._typed = self._typed, ""
            if not typed or not int(typed):
                raise RicochetError("a bid is a number of moves, at least 1: type it, then press Enter")
            self._advance(self.table.bid(self._people[0], int(typed), self.table.now))

    def _person_showing(self) -> int:
        demonstrator = self.table.demonstrator
        if self.table.phase == Phase.BIDDING:
            raise RicochetError("robots stay put while you bid: type how many moves you need, then Enter")
        if demonstrator is None:
            raise RicochetError(f"the {self.table.phase.replace(' ', ' is ')}")
        if demonstrator in self._bots:
            raise RicochetError(f"wait: {self.names[demonstrator]} is demonstrating")
        return demonstrator

    def _next_round(self) -> None:
        self.table = self.table.next_round(max(self.now + self._skipped, self.table.now))
        self._begin(self.table.markers)
        self._typed, self.message = "", self._opening()

    def _opening(self) -> str:
        return "Find a solution in your head, and bid its length." if self._people else "The bots think."

    def _advance(self, table: Table) -> None:
        """Go on to a later table, and tell what happened."""
        before, self.table = self.table, table
        self._bot_moves_at = self.now + SECONDS_PER_MOVE
        news = [f"{self.names[p]}: bid {moves}." for p, moves in table.bids if before.bid_of(p) != moves]
        if table.failures > before.failures:
            news.append(f"{self.names[table.bids[before.failures].player]}: failed, so the robots go back.")
        if table.demonstrator is not None and table.demonstrator != before.demonstrator:
            news.append(f"{self.names[table.demonstrator]}: show it in {count_moves(table.moves_left)}.")
        if table.chip is None:
            news += self._outcome()
        if news:
            self.message = " ".join(news)

    def _outcome(self) -> list[str]:
        table, best = self.table, shortest_plan(self.start)
        news = ["The chip goes back."]
        if table.taker is not None:
            news = [f"The chip goes to {self.names[table.taker]}, in {count_moves(len(table.shown))}."]
        if table.winners:
            names = " and ".join(self.names[winner] for winner in table.winners)
            news.append(f"Game over. {'Winner' if len(table.winners) == 1 else 'Shared win'}: {names}!")
        if best:
            self._replay_from = self.now + 2 * SECONDS_PER_MOVE
            news.append(f"The optimum is {len(best)}.")
        return news

    def _score_lines(self) -> list[Line]:
        table = self.table
        active = self._people[0] if table.phase == Phase.BIDDING and self._people else table.demonstrator
        failed = [bid.player for bid in table.bids[: table.failures]]
        lines = [[Span(f"{'chips':>{NAME_WIDTH + 6}}  bid", "label")]]
        for seat, name in enumerate(self.names):
            text = f"{'>' if seat == active else ' '} {name:<{NAME_WIDTH}}{table.scores[seat]:>4}"
            text += f"{table.bid_of(seat) or '-':>5}{' ✗' * (seat in failed)}"
            lines.append([Span(text, "wall" if seat == active else "floor")])
        return lines

    def _bidding_lines(self) -> list[Line]:
        table = self.table
        left = table.deadline - table.now
        minutes, seconds = divmod(math.ceil(left), 60)
        lines = [[Span(f"{'Hourglass' if table.bids else 'No bid yet'}  {minutes}:{seconds:02}", "wall")]]
        if table.bids:
            sand = min(math.ceil(left / table.settings.hourglass * _BAR_WIDTH), _BAR_WIDTH)
            lines.append([Span("█" * sand), Span("░" * (_BAR_WIDTH - sand), "label")])
        if self._people:
            lines.append([Span(f"Bid for {self.names[self._people[0]]}: "), Span(f"{self._typed}_", "wall")])
        return lines
