"""Puzzles one after another, with no clock."""

from collections.abc import Iterable

from ricochet_env.render.scene import count_moves
from ricochet_env.render.text import Span
from ricochet_env.rules import Move, Puzzle, RicochetError
from ricochet_env.table import shortest_plan
from ricochet_env.table.game import reached_goal
from ricochet_env.terminal.session import SECONDS_PER_MOVE, Session, View, move_lines

_KEYS = "r g b y s robot · arrows move · u undo · x restart\nh hint · o optimum · n next puzzle · q quit"


class Solo(Session):
    def __init__(self, first: Puzzle, later: Iterable[Puzzle] = ()) -> None:
        self._puzzles = iter(later)
        self.number = 0
        self.results: dict[int, bool] = {}
        """By puzzle number, for those solved: whether in the fewest moves."""
        super().__init__(first)

    def view(self) -> View:
        replayed = self._replayed()
        moves = self.moves if replayed is None else replayed
        heading = f"Your moves: {len(moves)}" if replayed is None else f"The optimum: {len(moves)}"
        panel = [*self._goal_lines(), self._robot_line(), [], *move_lines(heading, moves), []]
        panel.append([Span(f"Solved {len(self.results)}, optimally {sum(self.results.values())}", "label")])
        selected = self.selected if replayed is None else None
        return View(f"Puzzle {self.number}", self._scene(moves), selected, panel, self.message, _KEYS)

    def _begin(self, puzzle: Puzzle) -> None:
        super()._begin(puzzle)
        self.number += 1
        self.moves: tuple[Move, ...] = ()
        self.message = "Pick a robot by its letter, and slide it with the arrows to the goal."

    @property
    def _finished(self) -> bool:
        return bool(self.moves) and reached_goal(self.start.play_all(self.moves), self.moves[-1])

    def _move(self, move: Move) -> None:
        if self._finished:
            raise RicochetError("this one is solved: n goes to the next puzzle, x starts it again")
        if self._replay_from is not None:
            self._set_moves(self.moves, "Back to your own moves.")
            return
        self.start.play_all(self.moves).play(move)
        self._set_moves((*self.moves, move))
        if self._finished:
            self._judge()

    def _judge(self) -> None:
        best = shortest_plan(self.start)
        optimal = best is not None and len(best) == len(self.moves)
        self.results[self.number] = optimal or self.results.get(self.number, False)
        self.message = f"Solved in {count_moves(len(self.moves))}"
        if best is None or optimal:
            self.message += ", the optimum!" if optimal else "."
        else:
            self.message += f". The optimum is {len(best)}: watch."
            self._replay_from = self.now + 2 * SECONDS_PER_MOVE

    def _command(self, key: str) -> None:
        if key in ("u", "backspace"):
            self._set_moves(self.moves[:-1], "" if self.moves else "There is no move to undo.")
        elif key == "x":
            self._set_moves(())
        elif key == "h" and not self._finished:
            self._replay_from = None
            self._hint(self.start.play_all(self.moves))
        elif key == "o":
            self._replay()
            self.message = f"The optimum takes {count_moves(len(shortest_plan(self.start) or ()))}."
        elif key == "n" or (key == "enter" and self._finished):
            puzzle = next(self._puzzles, None)
            if puzzle is None:
                raise RicochetError("that was the last puzzle: q quits")
            self._begin(puzzle)

    def _set_moves(self, moves: tuple[Move, ...], message: str = "") -> None:
        self.moves, self.message, self._replay_from = moves, message, None
