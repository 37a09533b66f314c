"""The puzzles and the solver's labels that a run hands out."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.puzzles import Source
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.rules import Batch, RicochetError, children, pack
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import action_codes, mask_bits
from ricochet_env.rules.state import ABSENT
from ricochet_env.solver import LIMIT, solve_batch


class Labelled(NamedTuple):
    batch: Batch
    lengths: np.ndarray
    """Each state's optimal length."""
    optimal: np.ndarray
    """bool (states, 20): its optimal moves, by move code."""
    what_if: np.ndarray | None = None
    """From a label folder, on request: (states, robots, rows, cols), as `Sweep.what_if` gives them."""
    given_up: int = 0
    """How many states were left out because they need more effort."""

    def take(self, rows: Any) -> "Labelled":
        maps = None if self.what_if is None else self.what_if[rows]
        return Labelled(self.batch.take(rows), self.lengths[rows], self.optimal[rows], maps, self.given_up)


def draw(source: Source, count: int, random: np.random.Generator) -> Batch:
    """Neither the solver nor a sweep has a say, unless the source has a length range."""
    if isinstance(source, SweepSource) and not source.length_range.filters:
        return _scattered(source, count, random)
    tickets = random.integers(2**64, size=count, dtype=np.uint64)
    return source.changed(check=False).draw(tickets, or_example=True).batch


def label(source: Source, batch: Batch, shortest: np.ndarray, longest: int | None, effort: int) -> Labelled:
    """Those states whose length is in the range, by look-up if the source knows their lengths."""
    known = source.known_lengths(batch)
    if known is None or (known < -1).any():
        found = solve_batch(batch, longest, effort=effort, first_moves=True)
        rows = np.flatnonzero(found.length >= shortest)
        given_up = (found.status == LIMIT) & (found.lower_bound <= (longest or np.inf))
        optimal = mask_bits(found.first_moves[rows])
        return Labelled(batch.take(rows), found.length[rows], optimal, given_up=int(given_up.sum()))
    rows = np.flatnonzero((known >= shortest) & (known <= (longest or np.inf)))
    batch, lengths, optimal = batch.take(rows), known[rows], np.zeros((len(rows), MOVE_CODES), bool)
    after, parents, moves = children(batch)
    optimal[parents, moves] = source.known_lengths(after) == lengths[parents] - 1
    return Labelled(batch, lengths, optimal)


def from_folder(path: str, batch_size: int, what_if: bool, seed: int, step: int) -> Iterator[Labelled]:
    """Endless batches of a label folder, from where `step` of its rows have been used."""
    from ricochet_env.datasets import LabelLoader

    loader = LabelLoader(path, batch_size, "packed", symmetries=True, what_if=what_if, seed=seed)
    first, used = divmod(step, loader.contents.rows)
    for epoch in itertools.count(first):
        for loaded in loader.epoch(epoch, skip=used // batch_size if epoch == first else 0):
            batch, by_action = loaded["observation"], loaded["optimal_actions"]
            optimal = np.zeros((batch.size, MOVE_CODES), bool)
            np.put_along_axis(optimal, action_codes(batch.states)[:, : by_action.shape[1]], by_action, 1)
            yield Labelled(batch, loaded["length"], optimal, loaded.get("what_if"))


def draw_folder(shares: Any, count: int, random: np.random.Generator) -> int:
    weights = np.array(shares, float)
    if weights.shape != (count,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise RicochetError(f"shares: expected a weight for each label folder, got {weights}")
    return int(random.choice(count, p=weights / weights.sum()))


def _scattered(source: SweepSource, count: int, random: np.random.Generator) -> Batch:
    """Robots put anywhere on the sweep's board."""
    puzzle = source.swept.puzzle
    batch = pack([puzzle]).take(np.zeros(count, int))
    cells = np.flatnonzero(
        [not puzzle.board.is_closed(cell) for cell in np.ndindex(source.rows, source.cols)]
    )
    places, clashes = np.zeros((count, source.robots), int), np.ones(count, bool)
    while clashes.any():
        places[clashes] = random.choice(cells, (clashes.sum(), source.robots))
        clashes = (np.diff(np.sort(places)) == 0).any(axis=1)
    batch.states["cells"][batch.states["cells"] != ABSENT] = places.ravel()
    return batch
