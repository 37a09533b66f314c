"""Lines of play that a reader can step through."""

import json
import math
from collections.abc import Sequence
from html import escape

from ricochet_agents.evaluation.regret import first_mistake
from ricochet_env.render import to_svg
from ricochet_env.render.drawing import Arrangement
from ricochet_env.render.scene import count_moves, scene_of
from ricochet_env.rules import Move, Puzzle

# Keeps the page small when many moves were allowed.
LONGEST_REPLAY = 100

KEY_TO_BOXES = (
    "<p>Under each game, a box gives each move's number and regret. Click one to see the move.</p>"
    '<ul class="legend boxes">'
    '<li><span class="box good">0</span> an optimal move</li>'
    '<li><span class="box bad first">+2</span> the first mistake</li>'
    '<li><span class="box bad">+2</span> throws away two moves</li>'
    '<li><span class="box bad">∞</span> makes the puzzle unsolvable</li>'
    '<li><span class="box unknown">?</span> the solver gave up</li></ul>'
)


class Replays:
    """Frames are nearly alike, so the page stores each line of their SVG once, and frames as line numbers."""

    def __init__(self) -> None:
        self._pieces: dict[str, int] = {}

    def pane(
        self, caption: str, puzzle: Puzzle, moves: list[Move], regrets: Sequence[float | None] = ()
    ) -> str:
        """A picture of the whole line, which needs no script, and the controls that replay it."""
        if len(moves) > LONGEST_REPLAY:
            moves, caption = moves[:LONGEST_REPLAY], f"{caption} (the first {LONGEST_REPLAY} are shown)"
        frames, position = [], puzzle
        for number, move in enumerate(moves, 1):
            frames.append(self._frame(f"move {number}: {move}", position, [move], number))
            position = position.play(move)
        frames.append(self._frame("solved" if position.solved else "not solved", position, [], 1))
        return (
            f'<figure class="replay" data-frames="{escape(json.dumps(frames, separators=(",", ":")))}">'
            f"<figcaption>{escape(caption)}</figcaption>"
            '<div class="controls" hidden><button type="button" class="play">Play</button>'
            '<button type="button" class="previous" aria-label="Previous move">◀</button>'
            '<button type="button" class="next" aria-label="Next move">▶</button>'
            f'<input type="range" min="0" max="{len(frames)}" value="0" aria-label="Move" '
            'autocomplete="off">'  # Or the browser's Back restores the slider, and not its picture.
            "<output></output></div>"
            f'<div class="picture">{to_svg(puzzle, moves)}</div>{_regrets(moves, regrets)}</figure>'
        )

    def pieces_json(self) -> str:
        return json.dumps(list(self._pieces)).replace("<", "\\u003c")

    def _frame(self, label: str, position: Puzzle, moves: list[Move], number: int) -> tuple[str, list[int]]:
        # Cut off below the board, where the picture's caption would count this one move as the whole line.
        layout = Arrangement(scene_of(position))
        picture = to_svg(position, moves, first_number=number)
        svg = f'<svg viewBox="0 0 {layout.width} {layout.bottom + 8}">\n{picture}</svg>'
        return label, [self._pieces.setdefault(line, len(self._pieces)) for line in svg.splitlines()]


def _regrets(moves: list[Move], regrets: Sequence[float | None]) -> str:
    """Where the game went wrong, and a numbered box for each move that says what it cost."""
    if not regrets:
        return ""
    wrong = first_mistake(regrets)
    if wrong is not None:
        surely = "First mistake" if None not in regrets[:wrong] else "First known mistake"
        verdict = f"{surely}: move {wrong + 1}, {moves[wrong]}, {_cost(regrets[wrong])}."
    else:
        verdict = "No move is known to be a mistake." if None in regrets else "Every move played was optimal."
    boxes = []
    for number, (move, regret) in enumerate(zip(moves, regrets, strict=True), 1):
        kind = "unknown" if regret is None else "bad" if regret else "good"
        cost = "?" if regret is None else "∞" if regret == math.inf else f"+{regret}" if regret else "0"
        if number - 1 == wrong:
            kind += " first"
        boxes.append(f'<li class="box {kind}" title="{move} {_cost(regret)}"><b>{number}</b>{cost}</li>')
    listed = f'<ol class="regrets" aria-label="Regret by move">{"".join(boxes)}</ol>'
    return f'<p class="mistake">{verdict}</p>{listed}'


def _cost(regret: float | None) -> str:
    if regret is None:
        return "has an unknown regret"
    if regret == math.inf:
        return "makes the puzzle unsolvable"
    return f"throws away {count_moves(int(regret))}" if regret else "loses nothing"
