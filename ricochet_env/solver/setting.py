"""Release 0.1's name for `arena.py`."""

from ricochet_env.solver.arena import arena_number as setting_number
from ricochet_env.solver.arena import prepare

__all__ = ["prepare", "setting_number"]
