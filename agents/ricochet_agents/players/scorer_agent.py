"""An agent that plays by a scorer: a network, the heuristic, or your own."""

from collections.abc import Sequence

import numpy as np

from ricochet_agents.players import search
from ricochet_agents.players.agent import Agent, NoMoveError
from ricochet_env.rules import MOVES, Move, Puzzle, checks, pack


class ScorerAgent(Agent):
    """Plays greedily, or with a beam search of width `beam`. See `ricochet_agents.players.search`."""

    def __init__(
        self,
        scorer: search.Scorer,
        name: str = "scorer",
        beam: int | None = None,
        *,
        avoid_repeats: bool = True,
        distance_weight: float = search.DISTANCE_WEIGHT,
    ) -> None:
        self.scorer, self.name = scorer, name
        self.beam = None if beam is None else checks.integer("beam", beam, 1, search.MAX_BEAM)
        self.avoid_repeats = checks.boolean("avoid_repeats", avoid_repeats)
        self.distance_weight = distance_weight
        self.batch_size = max(1, min(128, search.STATES_PER_PASS // (self.beam or 1)))

    def probabilities(self, puzzle: Puzzle) -> dict[Move, float]:
        """The scorer's probability for each legal move."""
        scores = search.score_moves(self.scorer, pack([puzzle]))[0][0]
        legal = np.flatnonzero(np.isfinite(scores))
        shares = np.exp(scores[legal] - np.logaddexp.reduce(scores[legal]))
        return {MOVES[code]: float(share) for code, share in zip(legal, shares, strict=True)}

    def act(self, puzzle: Puzzle) -> Move:
        """The first move of the beam's line, or without a beam the likeliest. Only `plan` avoids repeats."""
        if self.beam and not puzzle.solved:
            return super().act(puzzle)
        if probabilities := self.probabilities(puzzle):
            return max(probabilities, key=probabilities.__getitem__)
        raise NoMoveError("no move is legal")

    def moves(self, puzzle: Puzzle, max_moves: int) -> list[Move]:
        return self.moves_for_many([puzzle], max_moves)[0]

    def moves_for_many(self, puzzles: Sequence[Puzzle], max_moves: int) -> list[list[Move]]:
        batch = pack(puzzles)  # Packing keeps no metadata, so a scorer cannot see a label.
        if self.beam:
            plans = search.beam_search_batch(self.scorer, batch, self.beam, max_moves, self.distance_weight)
        else:
            plans = search.play_greedily(self.scorer, batch, max_moves, self.avoid_repeats)
        return [search.decode_moves(row) for row in plans.moves]

    def warm_up(self, puzzle: Puzzle) -> None:
        self.moves(puzzle, 1)
