"""Boards, puzzles and solutions as text, SVG, pixels and GIF."""

from typing import TYPE_CHECKING

from ricochet_env.lazy import lazy_exports
from ricochet_env.render.svg import to_svg
from ricochet_env.render.text import to_text

if TYPE_CHECKING:
    from ricochet_env.render.raster import to_gif, to_image, to_pixels

__all__ = ["to_gif", "to_image", "to_pixels", "to_svg", "to_text"]

# Loaded on first use, so that text and SVG do not wait for Pillow.
__getattr__, __dir__ = lazy_exports(globals(), dict.fromkeys(("to_gif", "to_image", "to_pixels"), "raster"))
