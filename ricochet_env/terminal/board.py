"""The board on the screen: at full size where that fits, or else with one line to a row."""

from collections.abc import Iterator, Mapping

from rich.style import Style
from rich.text import Text

from ricochet_env.render.palette import COLORS, GROUT, INK, MUTED, TILE, deep, lettering_on, mix
from ricochet_env.render.scene import Scene
from ricochet_env.render.text import CLOSED, Span, cell_spans, grid_lines
from ricochet_env.rules import Board, Cell

_FLOOR_WALL, _SIDE_WALL, _GOAL = "▁", "┃", "★"


def compact_size(board: Board) -> tuple[int, int]:
    """Columns and lines."""
    return 3 * board.cols + 4, board.rows + 2


def draw_board(scene: Scene, selected: str | None, room: tuple[int, int], color: bool) -> Text:
    """The board in the largest drawing that fits a number of columns and lines."""
    board, spans = scene.board, cell_spans(scene)
    if scene.puzzle and selected:
        cell = scene.puzzle.robots[selected]
        spans[cell] = spans[cell]._replace(text=f"<{spans[cell].text[1]}>")
    if 4 * board.cols + 4 <= room[0] and 2 * board.rows + 2 <= room[1]:
        lines = [
            Text.assemble(*((span.text, _style(span, color)) for span in line))
            for line in grid_lines(board, spans)
        ]
    else:
        lines = list(_compact_lines(board, spans, color))
    return Text("\n", no_wrap=True).join(lines)


def _compact_lines(board: Board, spans: Mapping[Cell, Span], color: bool) -> Iterator[Text]:
    """A cell is two characters, then a column for its east wall. Its south wall runs along the line's foot.

    Targets other than the goal are left out: they play no part in a round, and would hide those walls.
    """
    label, wall = _style(Span("", "label"), color), _style(Span("", "wall"), color)
    yield Text("   " + "".join(f"{col:<3}" for col in range(board.cols)) + " ", label)
    yield Text("   " + _FLOOR_WALL * (3 * board.cols - 1) + "  ", wall)
    for row in range(board.rows):
        line = Text.assemble((f"{row:>2}", label), (_SIDE_WALL, wall))
        for col in range(board.cols):
            span, south = spans.get((row, col)), board.has_wall((row, col), "S")
            if span and span.kind != "target":
                line.append_text(_compact_piece(span, south, color))
            elif south:
                line.append(_FLOOR_WALL * 2, wall)
            else:
                line.append("· ", _style(Span(""), color))
            if board.has_wall((row, col), "E"):
                line.append("█" if span and span == spans.get((row, col + 1)) == CLOSED else _SIDE_WALL, wall)
            else:
                line.append(_FLOOR_WALL if south or board.has_wall((row, col + 1), "S") else " ", wall)
        line.append(" ", wall)
        yield line


def _compact_piece(span: Span, south_wall: bool, color: bool) -> Text:
    if span.kind == "robot":
        first, second = span.text[1], {">": "<", "]": _GOAL}.get(span.text[2], " ")
    else:
        text = {"goal": _GOAL, "closed": "██"}.get(span.kind, span.text.strip()[-2:])
        first, second = text[0], text[1:] or " "
    style = _style(span, color) + Style(underline=south_wall)
    # In reverse, a wall would look like a gap.
    rest = style + Style(reverse=False)
    if second == " " and south_wall:
        second, rest = _FLOOR_WALL, rest + Style(color=INK if color else None, underline=False)
    return Text.assemble((first, style), (second, rest))


def _style(span: Span, color: bool) -> Style:
    """The board is light with dark walls, like its picture. Without colour, pieces are in reverse."""
    loud = span.kind in ("robot", "goal")
    if not color:
        return Style(
            bold=loud or span.kind == "barrier", reverse=loud, dim=span.kind in ("floor", "target", "label")
        )
    if span.color is None:
        ink = {"floor": mix(GROUT, INK, 0.2), "label": MUTED}.get(span.kind, INK)
        return Style(color=ink, bgcolor=TILE)
    if span.kind == "robot":
        return Style(color=lettering_on(span.color), bgcolor=COLORS[span.color], bold=True)
    if span.kind == "goal":
        return Style(color=INK, bgcolor=mix(COLORS[span.color], TILE, 0.5), bold=True)
    faded = span.kind == "target"
    return Style(color=mix(deep(span.color), TILE, 0.3 * faded), bgcolor=TILE, bold=not faded)
