"""Boards, puzzles and solutions as text, SVG, pixels and GIF."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ricochet_env.render.svg import to_svg
from ricochet_env.render.text import to_text

if TYPE_CHECKING:
    from ricochet_env.render.raster import to_gif, to_image, to_pixels

__all__ = ["to_gif", "to_image", "to_pixels", "to_svg", "to_text"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that text and SVG do not wait for Pillow.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.raster"), name)
