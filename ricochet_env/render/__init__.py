"""Boards, puzzles and solutions as text, SVG, pixels and GIF."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so text and SVG do not wait for Pillow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
