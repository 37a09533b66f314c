"""Release 0.1's name for `transpositions.py`."""

from ricochet_env.solver.transpositions import *  # noqa: F403
