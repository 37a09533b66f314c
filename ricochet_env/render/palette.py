"""The colours of every picture."""

import functools

INK = "#232a3b"
MUTED = "#7b7a78"
PAPER = "#fbf9f4"
WHITE = "#ffffff"
TILE = "#f3eee2"
GROUT = "#ddd5c3"
COLORS = {
    "red": "#dc3d43",
    "green": "#1f9254",
    "blue": "#2a6fdb",
    "yellow": "#f5b40a",
    "silver": "#aab2bf",
    "any": "#8347b9",
}


def channels(color: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(color[1:]))


@functools.cache
def mix(color: str, other: str, share: float) -> str:
    """`color` with a share of `other` stirred in."""
    pairs = zip(channels(color), channels(other), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


def lettering_on(name: str) -> str:
    """The colour that reads best on a robot's colour."""
    return INK if name in ("yellow", "silver") else WHITE


def deep(name: str) -> str:
    """A robot's colour, dark enough for thin lines and letters on a tile."""
    return mix(COLORS[name], INK, 0.3 if lettering_on(name) == INK else 0.1)
