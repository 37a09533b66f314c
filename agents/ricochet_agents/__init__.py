"""Agents for Ricochet Robots: baselines, a learned player, search, training and evaluation."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so an import is quick and needs no extra.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
