"""Kernels do not check their indices, so a stray one may go unnoticed. Here some tests run with checks on.

The vector operations of `solver/vectors.py` bypass them. Numba's optimiser is off, to save compiling time.
"""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from ricochet_env import deal
from ricochet_env.rules import pack
from ricochet_env.rules.play import _land_all

CHECKED = [
    "tests/test_bounds_checking.py::test_a_stray_index_is_caught",
    "tests/rules/test_batches.py",
    "tests/rules/test_planning.py",
    "tests/observations",
    "tests/solver/test_exactness.py::test_lengths_match_brute_force[0]",
    "tests/solver/test_exactness.py::test_a_plan_of_hundreds_of_moves",
    "tests/solver/test_exactness.py::test_the_tracker_gives_what_a_fresh_search_does[5]",
]


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="the next test runs it, with the checks on")
def test_a_stray_index_is_caught():
    grids, states = pack([deal(0)])
    with pytest.raises(IndexError):
        _land_all(grids, states, np.empty((2, 19), np.int16))


@pytest.mark.skipif(bool(numba.config.BOUNDSCHECK), reason="the checks are on already")
def test_no_index_is_out_of_bounds():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *CHECKED],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout[-3000:]
