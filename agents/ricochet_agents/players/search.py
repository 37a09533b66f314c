"""Playing with a scorer: greedily, or by beam search. Nothing here knows the solver."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ricochet_agents.players.agent import MAX_MOVES, MOST_MOVES
from ricochet_env.jit.bits import widen
from ricochet_env.jit.compiling import inline, kernel
from ricochet_env.rules import MOVES, Batch, Move, Puzzle, check_batch, checks, pack, position_keys
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import is_solved, landings, play_move, play_moves, solved
from ricochet_env.rules.state import MAX_CELLS, MAX_ROBOTS, STATE, State

Scorer = Callable[[Batch], Any]
"""Gives log-probabilities (N, 20) by move code, and the estimated moves to go (N,)."""

MAX_BEAM = 65_536
DISTANCE_WEIGHT = 0.5
STATES_PER_PASS = 1024

# Stands in for a score of minus infinity or NaN, so that any legal move still beats an illegal one.
_HOPELESS = -1e6


class Plans(NamedTuple):
    moves: np.ndarray
    """int8 (N, max_moves): move codes, padded with -1."""
    solved: np.ndarray
    """bool (N,)."""


def play_greedily(
    scorer: Scorer, batch: Batch, max_moves: int = MAX_MOVES, avoid_repeats: bool = True
) -> Plans:
    """Play each puzzle's best-scored move until it is solved: one scored state per move.

    With `avoid_repeats`, a move back to a state of this episode is played only if there is no other.
    """
    batch = check_batch(batch)
    plans = _no_plans(batch, max_moves)
    playing = np.flatnonzero(~plans.solved)
    current = batch.take(playing)
    visited = np.zeros((batch.size, max_moves if avoid_repeats else 0), np.int64)
    spare = np.empty(1, STATE)
    for depth in range(max_moves):
        if not len(playing):
            break
        logits = ask(scorer, current).logits
        _play_best(*current, logits, playing, depth, visited, spare, *plans)
        goes_on = ~plans.solved[playing] & (plans.moves[playing, depth] >= 0)
        playing, current = playing[goes_on], current.take(goes_on)
    return plans


@inline
def _key_of(state: State) -> int:
    """Tells apart the positions of one episode."""
    key = 0
    for color in range(MAX_ROBOTS):
        key = key << 12 | widen(state.cells[color]) % MAX_CELLS << 2 | widen(state.axes[color])
    return key


@kernel
def _play_best(
    grids: np.ndarray,
    states: np.ndarray,
    logits: np.ndarray,
    owners: np.ndarray,
    depth: int,
    visited: np.ndarray,
    spare: np.ndarray,
    moves: np.ndarray,
    won: np.ndarray,
) -> None:
    """Play each state's best legal move in place, and note it in its owner's row of `moves` and `won`."""
    for row, owner in enumerate(owners):
        grid, state, seen = grids[states[row].board], states[row], visited[owner, : depth + 1]
        if len(seen):
            seen[depth] = _key_of(state)
        best, best_score = -1, -np.inf
        for move in range(MOVE_CODES):
            score = logits[row, move] if logits[row, move] > -np.inf else _HOPELESS
            spare[0] = state
            if score > best_score and play_move(grid, spare[0], move):
                key = _key_of(spare[0])
                for earlier in seen:
                    if earlier == key:
                        score += 2 * _HOPELESS
                        break
                if score > best_score:
                    best, best_score = move, score
        if best >= 0:
            play_move(grid, state, best)
            moves[owner, depth], won[owner] = best, is_solved(state)


def beam_search(
    scorer: Scorer,
    puzzle: Puzzle,
    beam: int,
    max_moves: int = MAX_MOVES,
    distance_weight: float = DISTANCE_WEIGHT,
) -> list[Move] | None:
    """The solution that `beam_search_batch` finds for one puzzle, or None."""
    plans = beam_search_batch(scorer, pack([puzzle]), beam, max_moves, distance_weight)
    return decode_moves(plans.moves[0]) if plans.solved[0] else None


def beam_search_batch(
    scorer: Scorer,
    batch: Batch,
    beam: int,
    max_moves: int = MAX_MOVES,
    distance_weight: float = DISTANCE_WEIGHT,
) -> Plans:
    """Search each puzzle, scoring at most `beam` of its states per depth.

    A line's rank is its summed log-probability, less `distance_weight` times the moves to go as
    estimated before its last move. Every successor of the beam is checked for being solved.
    An unsolved puzzle gets its best-ranked line.
    """
    checks.integer("beam", beam, 1, MAX_BEAM)
    batch = check_batch(batch)
    plans = _no_plans(batch, max_moves)
    unsolved = np.flatnonzero(~plans.solved)
    together = max(1, 2 * STATES_PER_PASS // beam)
    for first in range(0, len(unsolved), together):
        _search_together(scorer, batch, unsolved[first : first + together], beam, distance_weight, plans)
    return plans


def score_moves(scorer: Scorer, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """The scorer's output as float64, finite for exactly the legal moves."""
    return made_finite(batch := check_batch(batch), *ask(scorer, batch)[:2])


class Scores(NamedTuple):
    logits: np.ndarray
    moves_to_go: np.ndarray
    has_logits: np.ndarray
    """bool (N,). False for an estimate alone, or beside logits that are all alike and so say nothing."""


def ask(scorer: Scorer, batch: Batch) -> Scores:
    logits, moves_to_go = np.zeros((batch.size, MOVE_CODES)), np.zeros(batch.size)
    has_logits = np.zeros(batch.size, bool)
    for first in range(0, batch.size, STATES_PER_PASS):
        part = slice(first, first + STATES_PER_PASS)
        answer = scorer(batch.take(part))
        if isinstance(answer, tuple | list) and len(answer) == 2 and np.ndim(answer[0]):
            logits[part], moves_to_go[part] = answer
            has_logits[part] = (logits[part] != logits[part, :1]).any(axis=1) | (moves_to_go[part] == 0)
        else:
            moves_to_go[part] = np.reshape(answer, len(moves_to_go[part]))
    return Scores(logits, moves_to_go, has_logits)


def made_finite(batch: Batch, scores: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores = np.where(landings(batch) >= 0, np.nan_to_num(scores, nan=_HOPELESS, neginf=_HOPELESS), -np.inf)
    return scores, np.nan_to_num(distances, nan=-_HOPELESS, posinf=-_HOPELESS)


def decode_moves(codes: np.ndarray) -> list[Move]:
    """The moves of one padded row of codes."""
    return [MOVES[code] for code in np.asarray(codes).tolist() if code >= 0]


def _search_together(
    scorer: Scorer, batch: Batch, owners: np.ndarray, beam: int, distance_weight: float, plans: Plans
) -> None:
    """Fill in the plans of some puzzles. `owners` says to which puzzle each state of the beam belongs."""
    states = batch.states[owners]
    totals = np.zeros(len(owners))
    lines = np.empty((len(owners), 0), np.int8)
    seen_owners, seen_keys = owners, position_keys(states)
    for depth in range(1, plans.moves.shape[1] + 1):
        front = Batch(batch.grids, states)
        scores, distances = score_moves(scorer, front)
        parents, codes, states = _successors(front, scores)
        owners, keys = owners[parents], position_keys(states)
        totals = totals[parents] + scores[parents, codes]
        lines = np.column_stack([lines[parents], codes.astype(np.int8)])
        won = solved(states)

        order = np.lexsort((distance_weight * distances[parents] - totals, ~won, owners))
        order = order[_is_new(owners[order], keys[order], seen_owners, seen_keys)]
        places = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        best = order[places == 0]
        plans.moves[owners[best], :depth] = lines[best]
        plans.solved[owners[best]] = won[best]

        kept = order[(places < beam) & ~plans.solved[owners[order]]]
        if not len(kept):
            return
        owners, states, totals, lines = owners[kept], states[kept], totals[kept], lines[kept]
        needed = ~plans.solved[seen_owners]
        seen_owners = np.concatenate([seen_owners[needed], owners])
        seen_keys = np.concatenate([seen_keys[needed], keys[kept]])


def _is_new(
    owners: np.ndarray, keys: np.ndarray, seen_owners: np.ndarray, seen_keys: np.ndarray
) -> np.ndarray:
    """Whether each state is neither among those seen nor earlier in its own array."""
    owners, keys = np.concatenate([seen_owners, owners]), np.concatenate([seen_keys, keys])
    order = np.lexsort((keys, owners))  # Stable, so the first of equal states stays first.
    new = np.ones(len(order), bool)
    new[order[1:]] = (np.diff(owners[order]) != 0) | (np.diff(keys[order]) != 0)
    return new[len(seen_keys) :]


def _no_plans(batch: Batch, max_moves: int) -> Plans:
    checks.integer("max_moves", max_moves, 1, MOST_MOVES)
    return Plans(np.full((len(batch.states), max_moves), -1, np.int8), solved(batch.states))


def _successors(batch: Batch, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every legal move: the row it is played in, its code, and the state after it."""
    parents, codes = np.nonzero(np.isfinite(scores))
    return parents, codes, play_moves(batch.take(parents), codes).states
