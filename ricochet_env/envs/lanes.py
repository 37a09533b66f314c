"""Release 0.1's name for `shortcuts.py`."""

from ricochet_env.envs.shortcuts import Shortcuts as Lanes
from ricochet_env.envs.shortcuts import legal_directions, move_robot, runs_of
from ricochet_env.envs.shortcuts import make_shortcuts as make_lanes

__all__ = ["Lanes", "legal_directions", "make_lanes", "move_robot", "runs_of"]
