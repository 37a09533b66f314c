"""The memory of one search: a single record, so that kernels pass one pointer and can pause anywhere.

Each part is defined by the module of its name. Any module may read a part, but only that one writes it.
"""

import numpy as np

from ricochet_env.solver.anchors import ANCHORS
from ricochet_env.solver.arena import ARENA
from ricochet_env.solver.bounds import BOUNDS
from ricochet_env.solver.bumps import BUMPS
from ricochet_env.solver.deepening import DEEPENING
from ricochet_env.solver.effort import EFFORT
from ricochet_env.solver.keys import KEYS
from ricochet_env.solver.pairs import PAIRS
from ricochet_env.solver.real import REAL
from ricochet_env.solver.relaxed import RELAXED
from ricochet_env.solver.routes import ROUTES
from ricochet_env.solver.runs import RUNS
from ricochet_env.solver.transpositions import TRANSPOSITIONS

WORKSPACE = np.dtype(
    [
        # What holds for a whole arena.
        ("arena", ARENA),
        ("runs", RUNS),
        ("bounds", BOUNDS),
        ("pairs", PAIRS),
        ("routes", ROUTES),
        ("bumps", BUMPS),
        ("transpositions", TRANSPOSITIONS),
        # Where the search stands.
        ("keys", KEYS),
        ("anchors", ANCHORS),
        ("relaxed", RELAXED),
        ("real", REAL),
        ("effort", EFFORT),
        ("deepening", DEEPENING),
    ],
    align=True,
)
