"""An agent that plays by a scorer: a network, the heuristic, or your own."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ricochet_agents.players import search
from ricochet_agents.players.agent import Agent, CountedLine, NoMoveError
from ricochet_agents.players.budget import MAX_NODES, search_within
from ricochet_env.rules import MOVES, Batch, Move, Puzzle, RicochetError, checks, children, pack
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import solved

BLIND_NODES = 1000
_WON, _UNREACHABLE = -1e4, 1e4  # Beyond any estimate of the moves to go.
_NODES_AT_ONCE = 50_000  # Of all the puzzles that are searched together; each takes about 5 kB.
_BEAM_STATES = 512
_PUZZLES_AT_ONCE = 128  # So that a slow scorer's progress shows.


def check_search(beam: int | None, nodes: int | None) -> tuple[int | None, int | None]:
    if beam is not None and nodes is not None:
        raise RicochetError("beam and nodes: they are two ways to search, so give one of them")
    return (
        None if beam is None else checks.integer("beam", beam, 1, search.MAX_BEAM),
        None if nodes is None else checks.integer("nodes", nodes, 1, MAX_NODES),
    )


def blind_scorer(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """It knows nothing, so its search is breadth-first."""
    return np.zeros((batch.size, MOVE_CODES)), np.zeros(batch.size)


class ScorerAgent(Agent):
    """Plays greedily, with a beam of width `beam`, or by a search that scores at most `nodes` states.

    A scorer may give the estimated moves to go alone. Each move is then scored by the state after it.
    """

    def __init__(
        self,
        scorer: search.Scorer,
        name: str = "scorer",
        beam: int | None = None,
        *,
        nodes: int | None = None,
        avoid_repeats: bool = True,
        distance_weight: float = search.DISTANCE_WEIGHT,
    ) -> None:
        self.scorer, self.name = scorer, name
        self.beam, self.nodes = check_search(beam, nodes)
        self.avoid_repeats = checks.boolean("avoid_repeats", avoid_repeats)
        self.distance_weight = distance_weight
        together = _NODES_AT_ONCE // self.nodes if self.nodes else _BEAM_STATES // (self.beam or 1)
        self.batch_size = max(1, min(_PUZZLES_AT_ONCE, together))
        # A network on the state is so quick that its calls cost more than its work.
        reads_state = getattr(getattr(scorer, "network", scorer), "observation", None) == "state"
        if reads_state and not (self.beam or self.nodes):
            self.batch_size = search.STATES_PER_PASS

    def probabilities(self, puzzle: Puzzle) -> dict[Move, float]:
        """The scorer's probability for each legal move."""
        scores = search.score_moves(partial(self._with_logits, self.scorer), pack([puzzle]))[0][0]
        legal = np.flatnonzero(np.isfinite(scores))
        shares = np.exp(scores[legal] - np.logaddexp.reduce(scores[legal]))
        return {MOVES[code]: float(share) for code, share in zip(legal, shares, strict=True)}

    def act(self, puzzle: Puzzle) -> Move:
        """The first move of a search's line, or without one the likeliest. Only `plan` avoids repeats."""
        if (self.beam or self.nodes) and not puzzle.solved:
            return super().act(puzzle)
        if probabilities := self.probabilities(puzzle):
            return max(probabilities, key=probabilities.__getitem__)
        raise NoMoveError("no move is legal")

    def moves(self, puzzle: Puzzle, max_moves: int) -> list[Move]:
        return self.moves_for_many([puzzle], max_moves)[0]

    def moves_for_many(self, puzzles: Sequence[Puzzle], max_moves: int) -> list[CountedLine]:
        grids, states = pack(puzzles)  # Packing keeps no metadata, so a scorer cannot see a label.
        # With a board of its own, every state that the scorer is given says whose it is.
        batch, counts = Batch(grids[states["board"]], states), np.zeros(len(states), int)
        states["board"] = np.arange(len(states))

        def counted(asked: Batch) -> object:
            np.add.at(counts, asked.states["board"], 1)
            return self.scorer(asked)

        if self.nodes:
            lines = [CountedLine([], 0, 0) for _ in puzzles]
            rows = np.flatnonzero(~solved(states))
            graphs = search_within(
                counted, batch.take(rows), self.nodes, max_moves, self.scorer is blind_scorer
            )
            for row, graph in zip(rows, graphs, strict=True):
                lines[row] = CountedLine(
                    [MOVES[code] for code in graph.plan()], int(counts[row]), graph.found_after
                )
            return lines
        scorer = partial(self._with_logits, counted)
        if self.beam:
            plans = search.beam_search_batch(scorer, batch, self.beam, max_moves, self.distance_weight)
        else:
            plans = search.play_greedily(scorer, batch, max_moves, self.avoid_repeats)
        return list(map(CountedLine, map(search.decode_moves, plans.moves), counts.tolist(), counts.tolist()))

    def warm_up(self, puzzle: Puzzle) -> None:
        self.moves(puzzle, 1)

    def _with_logits(self, scorer: search.Scorer, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        scores, distances, has_logits = search.ask(scorer, batch)
        rows = np.flatnonzero(~has_logits)
        if len(rows):
            self.scores_children = True
            after, parents, moves = children(batch.take(rows))
            left, goes_on = np.full(after.size, _WON), ~solved(after.states)
            left[goes_on] = search.ask(scorer, after.take(goes_on)).moves_to_go
            by_move = np.full((len(rows), MOVE_CODES), -_UNREACHABLE)
            by_move[parents, moves] = -np.nan_to_num(left, nan=_UNREACHABLE).clip(_WON, _UNREACHABLE)
            scores[rows] = by_move - np.logaddexp.reduce(by_move, axis=1, keepdims=True)
        return scores, distances
