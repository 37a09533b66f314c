"""Scoring agents against the optimum: episodes, scores, intervals, tables and the report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
