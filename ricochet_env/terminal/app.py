"""The Textual application: it passes keys and the time to a session, and shows its view."""

import asyncio
import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, ScrollableContainer
from textual.widgets import Static

from ricochet_env.render.palette import COLORS, WHITE, lettering_on, mix
from ricochet_env.render.text import Span
from ricochet_env.terminal.board import compact_size, draw_board
from ricochet_env.terminal.session import Session, View

_TICK_SECONDS = 0.1
_PATIENCE_SECONDS = 0.5
_PANEL_WIDTH = 28
_OTHER_LINES = 6
_ADVICE_KEYS = ("h", "o")


class PlayApp(App[None]):
    CSS = f"""
    #title {{ height: 1; text-style: bold; }}
    #middle {{ height: 1fr; }}
    #frame {{ width: 1fr; scrollbar-size: 1 1; }}
    #board {{ width: auto; }}
    #panel {{ width: {_PANEL_WIDTH}; padding: 1 0 0 2; }}
    #message {{ height: 2; margin-top: 1; }}
    #keys {{ height: 2; }}
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,Q,ctrl+c", "quit", priority=True)]
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    TITLE = "Ricochet Robots"

    def __init__(self, session: Session, clock: Callable[[], float] = time.monotonic) -> None:
        # With ANSI colours, NO_COLOR keeps the terminal's own look; otherwise Textual would paint greys.
        super().__init__(ansi_color="NO_COLOR" in os.environ)
        self.session = session
        self.inbox: asyncio.Queue[tuple[str | None, float, threading.Event]] = asyncio.Queue()
        """Keys, or None for a tick, each with its time and the event that cancels its search."""
        self._cancel = threading.Event()
        self._clock, self._opened = clock, clock()
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        with Horizontal(id="middle"):
            with ScrollableContainer(id="frame", can_focus=False):
                yield Static(id="board")
            yield Static(id="panel")
        yield Static(id="message")
        yield Static(id="keys")

    def on_mount(self) -> None:
        self._opened = self._clock()
        self._show(self.session.view())
        self.run_worker(self._serve())
        self.set_interval(_TICK_SECONDS, self.tick)
        # A plain `kill` should restore the terminal too. Only a main thread on Unix can ask for that.
        with contextlib.suppress(RuntimeError):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)

    def on_key(self, event: events.Key) -> None:
        if event.key == "escape":
            self._cancel.set()
            self._cancel = threading.Event()
        self._post(event.key)

    def tick(self) -> None:
        if self.inbox.empty():
            self._post(None)

    def _post(self, key: str | None) -> None:
        # A bot's search, or the one that judges a solution, is part of the game and must end.
        cancel = self._cancel if (key or "").lower() in _ADVICE_KEYS else threading.Event()
        self.inbox.put_nowait((key, self._clock() - self._opened, cancel))

    async def _serve(self) -> None:
        while True:
            key, now, cancel = await self.inbox.get()
            done: Future[View] = Future()
            # The solver may take seconds. On a daemon thread it holds up neither the screen nor quitting.
            threading.Thread(target=self._handle, args=(key, now, cancel, done), daemon=True).start()
            view = asyncio.wrap_future(done)
            if (await asyncio.wait([view], timeout=_PATIENCE_SECONDS))[1]:
                waiting = "Thinking… Esc cancels." if cancel is self._cancel else "Thinking…"
                self.query_one("#message", Static).update(waiting)
                self._shown = None
            self._show(await view)
            self.inbox.task_done()

    def _handle(self, key: str | None, now: float, cancel: threading.Event, done: Future[View]) -> None:
        if not done.set_running_or_notify_cancel():
            return
        try:
            if key is None:
                self.session.tick(now)
            else:
                self.session.press(key, now, cancel)
            done.set_result(self.session.view())
        except Exception as error:
            done.set_exception(error)

    def _show(self, view: View) -> None:
        if self._shown == (view, self.size) or not self.is_running:
            return
        self._shown = view, self.size
        color, title = not self.no_color, f"{self.TITLE} · {view.title}"
        room = self.size.width - _PANEL_WIDTH, self.size.height - _OTHER_LINES
        width, height = compact_size(view.scene.board)
        if width > room[0] or height > room[1]:
            title = f"Enlarge the terminal to {width + _PANEL_WIDTH}×{height + _OTHER_LINES}, or scroll"
        board = draw_board(view.scene, view.selected, room, color)
        self.query_one("#frame").styles.max_width = max(map(len, board.split())) + 1
        panel = (Text.assemble(*((s.text, _panel_style(s, color)) for s in line)) for line in view.panel)
        parts = {
            "title": Text(title),
            "board": board,
            "panel": Text("\n").join(panel),
            "message": Text(view.message),
            "keys": Text(view.keys, "dim"),
        }
        for name, text in parts.items():
            self.query_one(f"#{name}", Static).update(text)


def _panel_style(span: Span, color: bool) -> Style:
    style = Style(bold=span.kind in ("wall", "goal", "robot"), dim=span.kind == "label")
    if not (color and span.color):
        return style
    if span.kind == "robot":
        return style + Style(color=lettering_on(span.color), bgcolor=COLORS[span.color])
    return style + Style(color=mix(COLORS[span.color], WHITE, 0.3))
