"""Labelled data: the test suites, Parquet folders, a loader for training, and Minari export."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so an import is quick and needs no extra.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in __all__ if not name.isupper()]  # The manual shows none of the constants.
