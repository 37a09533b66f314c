"""The widget's Python half. It holds the position; the browser only shows it and reports clicks."""

import base64
import os
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import DisplayHandle, display

from ricochet_env.render import to_svg
from ricochet_env.render.drawing import Arrangement
from ricochet_env.render.palette import COLORS, lettering_on
from ricochet_env.render.scene import count_moves, scene_of
from ricochet_env.rules import DIRECTIONS, Move, Puzzle, RicochetError
from ricochet_env.rules.errors import brief
from ricochet_env.widget.analysis import Agent, Analysis, analyse, ask, open_agent

_HERE = Path(__file__).parent
_NOT_LIVE = "This is a saved picture. To play, run the notebook up to this cell."
# In a reopened notebook, JupyterLab puts the bare text "model not found" in the output after the picture.
_HIDE_MISSING_WIDGET = (
    "<style>.jp-OutputArea-child:has(.ricochet-still) + .jp-OutputArea-child "
    ".jp-OutputArea-output:not(:has(*)) { display: none; }</style>"
)


class PuzzleWidget(anywidget.AnyWidget):
    """A puzzle to play, with the solver's verdict and an agent's probability on each move.

    Args:
        puzzle: where to start.
        agent: a name or path for `load_agent`, or anything with `probabilities(puzzle)`, which maps
            moves to numbers from 0 to 1.
        timeout: seconds for the solver on each position, and as many again on all its moves together.
    """

    _esm = (_HERE / "widget.js").read_text("utf-8")
    _css = (_HERE / "widget.css").read_text("utf-8")
    _shown = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        puzzle: Puzzle,
        agent: Agent | str | os.PathLike[str] | None = None,
        *,
        timeout: float | None = 2,
    ) -> None:
        super().__init__()
        if not isinstance(puzzle, Puzzle):
            raise RicochetError(f"puzzle: expected a Puzzle, got {brief(puzzle)}")
        self._agent = None if agent is None else open_agent(agent)
        self._timeout = timeout
        self._moves: list[Move] = []
        self._positions = [puzzle]
        self._analyses: dict[Puzzle, Analysis] = {}
        self._draws_optimum = False
        self._stills: list[DisplayHandle] = []
        self._refresh()
        self.on_msg(self._obey)

    @property
    def puzzle(self) -> Puzzle:
        """The position on the board."""
        return self._positions[-1]

    @property
    def moves(self) -> list[Move]:
        """The moves that led to it."""
        return list(self._moves)

    def play(self, move: Move | str) -> None:
        """Make a move. An illegal one raises `IllegalMoveError`, and changes nothing."""
        move = Move.parse(move)
        self._positions.append(self.puzzle.play(move))
        self._moves.append(move)
        self._refresh()

    def step(self) -> None:
        """Make the next move of a shortest solution from here, if one is known."""
        if moves := self._analysis(self.puzzle).solution.moves:
            self.play(moves[0])

    def undo(self) -> None:
        """Take the last move back, if there is one."""
        del self._moves[-1:], self._positions[len(self._moves) + 1 :]
        self._refresh()

    def reset(self) -> None:
        """Go back to the start."""
        del self._moves[:], self._positions[1:]
        self._refresh()

    def _obey(self, _widget: Any, message: Any, _buffers: Any) -> None:
        match message:
            case {"do": "play"} if self.puzzle.solved:
                self._refresh("It is solved: undo or reset to play on.")
            case {"do": "play", "move": str(move)}:
                try:
                    self.play(move)
                except RicochetError as error:
                    self._refresh(str(error))
            case {"do": "step" | "undo" | "reset" as action}:
                getattr(self, action)()
            case {"do": "optimum"}:
                self._draws_optimum = not self._draws_optimum
                self._refresh()

    def _analysis(self, puzzle: Puzzle) -> Analysis:
        if puzzle not in self._analyses:
            self._analyses[puzzle] = analyse(puzzle, self._timeout)
        return self._analyses[puzzle]

    def _refresh(self, notice: str = "") -> None:
        puzzle = self.puzzle
        solution, verdicts = self._analysis(puzzle)
        chances = None
        if self._agent is not None and verdicts:
            try:
                chances = ask(self._agent, puzzle)
            except Exception as error:  # A notebook shows no error that a click raises.
                notice = f"The agent failed: {type(error).__name__}: {error}"

        def describe(move: Move) -> dict[str, Any]:
            kind, text = verdicts.get(move, ("illegal", ""))
            chance = chances.get(move, 0.0) if chances is not None else None
            return {"move": str(move), "kind": kind, "verdict": text, "chance": chance}

        drawn = solution.moves if self._draws_optimum else []
        layout = Arrangement(scene_of(puzzle, drawn))
        self._shown = {
            "svg": to_svg(puzzle, drawn),
            "status": self._status(),
            "notice": notice or self._where_the_solver_gave_up(),
            "not_live": _NOT_LIVE,
            "played": [str(move) for move in self._moves],
            "can_step": bool(solution.moves),
            "draws_optimum": self._draws_optimum,
            "has_agent": self._agent is not None,
            "model_id": self.model_id,
            "still_class": self._still_class,
            "still": self._still(),
            "cell": layout.cell,
            "robots": [
                {
                    "name": name,
                    "color": COLORS[name],
                    "lettering": lettering_on(name),
                    "at": layout.centre(*cell),
                    "moves": [describe(Move(name, direction)) for direction in DIRECTIONS],
                }
                for name, cell in puzzle.robots.items()
            ],
        }
        for still in self._stills:
            still.update(self._shown["still"], raw=True)

    def _status(self) -> str:
        now, best = self._analysis(self.puzzle).solution, self._analysis(self._positions[0]).solution.length
        optimum = "" if best is None else f" The optimum is {best}."
        if self.puzzle.solved:
            return f"Solved in {count_moves(len(self._moves))}.{optimum}"
        if now.status == "unsolvable":
            return "No solution from here."
        if now.length is None:
            return f"{len(self._moves)} played, at least {now.lower_bound} to go.{optimum}"
        return f"{len(self._moves)} played, {now.length} to go.{optimum}"

    def _where_the_solver_gave_up(self) -> str:
        analysis = self._analysis(self.puzzle)
        if analysis.solution.status == "limit":
            what = "this position"
        elif analysis.open_moves:
            what = f"{analysis.open_moves} of these moves"
        elif self._analysis(self._positions[0]).solution.status == "limit":
            what = "the first position, so the optimum is unknown"
        else:
            return ""
        return f"The solver gave up on {what}. Give it more than timeout={self._timeout} seconds."

    @property
    def _still_class(self) -> str:
        return f"ricochet-still-{self.model_id}"

    def _still(self) -> dict[str, str]:
        svg = to_svg(self._positions[0], self._moves)
        source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
        picture = (
            f'<div class="ricochet-still {self._still_class}"><img alt="The board" src="{source}">'
            f"<p>{self._status()}<br>{_NOT_LIVE}</p></div>"
        )
        return {
            "text/html": picture + _HIDE_MISSING_WIDGET,
            "text/plain": self._status(),
        }

    def _ipython_display_(self) -> None:
        # Without a kernel, Jupyter shows an error for a widget rather than a picture from the same output.
        # So the picture is an output of its own, which the widget hides for as long as it is on the page.
        if still := display(self._shown["still"], raw=True, display_id=True):
            self._stills.append(still)
        data, metadata = self._repr_mimebundle_() or ({}, {})
        display({**data, "text/plain": ""}, metadata=metadata, raw=True)  # The picture says all.
