"""An agent that plays by a scorer: a network, the heuristic, or your own."""

from collections.abc import Sequence

import numpy as np

from ricochet_agents.players import search
from ricochet_agents.players.agent import Agent, NoMoveError
from ricochet_env.rules import MOVES, Batch, Move, Puzzle, checks, children, pack
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import solved

_WON, _UNREACHABLE = -1e4, 1e4  # Beyond any estimate of the moves to go.


class ScorerAgent(Agent):
    """Plays greedily, or with a beam search of width `beam`. See `ricochet_agents.players.search`.

    A scorer may give the estimated moves to go alone. Each move is then scored by the state after it.
    """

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
        scores = search.score_moves(self._score, pack([puzzle]))[0][0]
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
            plans = search.beam_search_batch(self._score, batch, self.beam, max_moves, self.distance_weight)
        else:
            plans = search.play_greedily(self._score, batch, max_moves, self.avoid_repeats)
        return [search.decode_moves(row) for row in plans.moves]

    def warm_up(self, puzzle: Puzzle) -> None:
        self.moves(puzzle, 1)

    def _score(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Logits that are all alike beside an estimate say nothing either, so they count as none."""
        scores, distances = self._ask(batch)
        rows = np.flatnonzero((scores == scores[:, :1]).all(axis=1) & (distances != 0))
        if len(rows):
            self.scores_children = True
            after, parents, moves = children(batch.take(rows))
            left, goes_on = np.full(after.size, _WON), np.flatnonzero(~solved(after.states))
            for first in range(0, len(goes_on), search.STATES_PER_PASS):
                part = goes_on[first : first + search.STATES_PER_PASS]
                left[part] = self._ask(after.take(part))[1]
            by_move = np.full((len(rows), MOVE_CODES), -_UNREACHABLE)
            by_move[parents, moves] = -np.nan_to_num(left, nan=_UNREACHABLE).clip(_WON, _UNREACHABLE)
            scores[rows] = by_move - np.logaddexp.reduce(by_move, axis=1, keepdims=True)
        return scores, distances

    def _ask(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        answer = self.scorer(batch)
        scores, distances = np.zeros((batch.size, MOVE_CODES)), np.zeros(batch.size)
        if isinstance(answer, tuple | list) and len(answer) == 2 and np.ndim(answer[0]):
            scores[:], distances[:] = answer
        else:
            distances[:] = np.reshape(answer, batch.size)
            distances[distances == 0] = np.finfo(float).tiny  # Even then its children are to be scored.
        return scores, distances
