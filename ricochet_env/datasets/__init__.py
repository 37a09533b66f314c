"""Labelled data: the test suites, Parquet folders, a loader for training, and Minari export."""

from typing import TYPE_CHECKING

from ricochet_env.datasets.suites import POOLS, SUITES, VALIDATION_SUITES, load_suite, move_limits
from ricochet_env.lazy import lazy_exports

if TYPE_CHECKING:
    from ricochet_env.datasets.labelling import label
    from ricochet_env.datasets.loader import LabelLoader
    from ricochet_env.datasets.minari_export import export_minari
    from ricochet_env.datasets.reading import iter_labelled, read_labels
    from ricochet_env.datasets.sources import take_puzzles

# Loaded on first use, so that a suite needs neither pyarrow nor the solver.
_LAZY = {
    "LabelLoader": "loader",
    "export_minari": "minari_export",
    "iter_labelled": "reading",
    "label": "labelling",
    "read_labels": "reading",
    "take_puzzles": "sources",
}

__all__ = [
    "POOLS",
    "SUITES",
    "VALIDATION_SUITES",
    "LabelLoader",
    "export_minari",
    "iter_labelled",
    "label",
    "load_suite",
    "move_limits",
    "read_labels",
    "take_puzzles",
]

__getattr__, __dir__ = lazy_exports(globals(), _LAZY)
