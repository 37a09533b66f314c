"""The optimal length of every position of a board and goal, all at once. See docs/exact-answers.md."""

from ricochet_env.sweeps.results import Sweep, sweep

__all__ = ["Sweep", "sweep"]
