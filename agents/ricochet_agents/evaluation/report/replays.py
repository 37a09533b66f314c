"""Lines of play that a reader can step through."""

import json
from html import escape

from ricochet_env.render import to_svg
from ricochet_env.render.drawing import Layout
from ricochet_env.render.scene import scene_of
from ricochet_env.rules import Move, Puzzle

# Keeps the page small when many moves were allowed.
LONGEST_REPLAY = 100


class Replays:
    """Frames are nearly alike, so the page stores each line of their SVG once, and frames as line numbers."""

    def __init__(self) -> None:
        self._pieces: dict[str, int] = {}

    def pane(self, caption: str, puzzle: Puzzle, moves: list[Move]) -> str:
        """A picture of the whole line, which needs no script, and the controls that replay it."""
        if len(moves) > LONGEST_REPLAY:
            moves, caption = moves[:LONGEST_REPLAY], f"{caption} (the first {LONGEST_REPLAY} are shown)"
        frames, position = [], puzzle
        for number, move in enumerate(moves, 1):
            frames.append(self._frame(f"move {number}: {move}", position, [move]))
            position = position.play(move)
        frames.append(self._frame("solved" if position.solved else "not solved", position, []))
        return (
            f'<figure class="replay" data-frames="{escape(json.dumps(frames, separators=(",", ":")))}">'
            f"<figcaption>{escape(caption)}</figcaption>"
            '<div class="controls" hidden><button type="button">Play</button>'
            f'<input type="range" min="0" max="{len(frames)}" value="0" aria-label="Move">'
            "<output></output></div>"
            f'<div class="picture">{to_svg(puzzle, moves)}</div></figure>'
        )

    def pieces_json(self) -> str:
        return json.dumps(list(self._pieces)).replace("<", "\\u003c")

    def _frame(self, label: str, position: Puzzle, moves: list[Move]) -> tuple[str, list[int]]:
        # Cut off below the board, where the picture's caption would count this one move as the whole line.
        layout = Layout(scene_of(position))
        svg = f'<svg viewBox="0 0 {layout.width} {layout.bottom + 8}">\n{to_svg(position, moves)}</svg>'
        return label, [self._pieces.setdefault(line, len(self._pieces)) for line in svg.splitlines()]
