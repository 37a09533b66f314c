"""Every source of puzzles, and `open_puzzles`, which opens any of them. See docs/puzzles.md."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so reading a file waits for no generator.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
