"""Interim."""

import os
from typing import Any

import numpy as np

from ricochet_env.datasets.sources import is_label_folder, is_suite, iter_source
from ricochet_env.datasets.suites import suite_version


class Source:
    def __init__(self, given: Any) -> None:
        self.given = given
        self.puzzles = None if callable(given) else list(iter_source(given))
        self.labelled = self.puzzles is not None and (is_suite(given) or is_label_folder(given))
        self.description = (
            suite_version(given)
            if is_suite(given)
            else os.fspath(given)
            if isinstance(given, str | os.PathLike)
            else "the given puzzles"
        )
        self.max_moves = None

    def sample(self, count, seed):
        random = np.random.default_rng(seed)
        return [self.given(random) for _ in range(count)]

    def on_split(self, split):
        return self
