"""The learned agent at the table. It never calls the solver."""

from collections.abc import Iterator

import numpy as np

from ricochet_agents.players.search import MAX_BEAM, MAX_MOVES, Scorer, beam_search
from ricochet_env.rules import Batch, Puzzle, checks
from ricochet_env.table import Idea, round_puzzles
from ricochet_env.table.settings import positive


class BeamPlayer:
    """Runs beam searches of width 1, 2, 4, ... up to `beam`, each for a plan shorter than its best.

    Its thinking time is the number of states scored so far over `states_per_second`, so a match goes the
    same way on every machine.
    """

    def __init__(self, scorer: Scorer, beam: int = 64, states_per_second: float = 0.5) -> None:
        self.scorer = scorer
        self.beam = checks.integer("beam", beam, 1, MAX_BEAM)
        self.states_per_second = positive("states_per_second", states_per_second)

    def think(self, puzzle: Puzzle, rng: np.random.Generator) -> Iterator[Idea]:
        scored, longest = 0, MAX_MOVES

        def counting_scorer(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
            nonlocal scored
            scored += len(batch.states)
            return self.scorer(batch)

        for doublings in range((self.beam - 1).bit_length() + 1):
            for form in round_puzzles(puzzle):
                plan = beam_search(counting_scorer, form, min(2**doublings, self.beam), longest)
                yield Idea(scored / self.states_per_second, plan)
                if plan and not (longest := len(plan) - 1):
                    return
