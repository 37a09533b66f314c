"""Where the moves' lines and numbers go, so that they stay readable where they overlap.

Points are `(x, y)` in cells, with whole numbers at the cells' centres.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ricochet_env.render.shapes import Point
from ricochet_env.rules import Cell

_LANE_GAP = 0.24
_ROAD_WIDTH = 0.66
_SPOTS_PER_CELL = 4
_HEAD_ROOM = 0.45


class Leg(NamedTuple):
    """A straight part of a move."""

    move: int
    part: int
    start: Cell
    end: Cell

    @property
    def horizontal(self) -> bool:
        return self.start[0] == self.end[0]

    @property
    def span(self) -> list[int]:
        return sorted((self.start[self.horizontal], self.end[self.horizontal]))


def heading(start: Point, end: Point) -> Point:
    length = math.dist(start, end)
    return (end[0] - start[0]) / length, (end[1] - start[1]) / length


def plan_routes(paths: Sequence[Sequence[Cell]]) -> list[list[Point]]:
    """The corners of each path's line. Lines that share a stretch run side by side."""
    runs = [list(_runs(move, path)) for move, path in enumerate(paths)]
    shifts = _lane_shifts(run for parts in runs for run in parts)

    def shifted(cell: Cell, *touching: Leg) -> Point:
        by_axis = {run.horizontal: shifts[run] for run in touching}
        return cell[1] + by_axis.get(False, 0), cell[0] + by_axis.get(True, 0)

    return [
        [
            shifted(parts[0].start, parts[0]),
            *(shifted(before.end, before, after) for before, after in pairwise(parts)),
            shifted(parts[-1].end, parts[-1]),
        ]
        for parts in runs
    ]


def _runs(move: int, path: Sequence[Cell]) -> Iterator[Leg]:
    for part, (_, group) in enumerate(groupby(pairwise(path), lambda step: heading(*step))):
        steps = list(group)
        yield Leg(move, part, steps[0][0], steps[-1][1])


def _lane_shifts(runs: Iterable[Leg]) -> dict[Leg, float]:
    """How far each run lies from the middle of its row or column."""
    roads = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.span):
        roads[run.horizontal, run.start[not run.horizontal]].append(run)
    shifts: dict[Leg, float] = {}
    for road in roads.values():
        for crowd in _crowds(road):
            lanes: dict[Leg, int] = {}
            free_from: list[int] = []
            for run in crowd:
                low, high = run.span
                lanes[run] = next((i for i, end in enumerate(free_from) if end <= low), len(free_from))
                free_from[lanes[run] : lanes[run] + 1] = [high]
            last = len(free_from) - 1
            gap = min(_LANE_GAP, _ROAD_WIDTH / max(last, 1))
            shifts |= {run: (lane - last / 2) * gap for run, lane in lanes.items()}
    return shifts


def _crowds(road: list[Leg]) -> list[list[Leg]]:
    """Runs, sorted by where they begin, in groups that overlap."""
    crowds: list[list[Leg]] = []
    reach = -1
    for run in road:
        if run.span[0] >= reach:
            crowds.append([])
        crowds[-1].append(run)
        reach = max(reach, run.span[1])
    return crowds


def place_numbers(routes: Sequence[Sequence[Point]], pieces: Iterable[Cell]) -> list[Point]:
    """A spot on each route: early on it, and clear of pieces, arrowheads, other lines and other numbers."""
    spots = [list(_spots(route)) for route in routes]
    traffic = Counter(cell for along in spots for cell in {_cell_of(spot) for spot in along})
    obstacles: dict[Point, list[tuple[Point, float]]] = defaultdict(list)

    def avoid(point: Point, weight: float) -> None:
        x, y = _cell_of(point)
        for near in ((x + dx, y + dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)):
            obstacles[near].append((point, weight))

    def crowding(spot: Point) -> float:
        cell = _cell_of(spot)
        overlap = sum(weight * max(0, 0.72 - math.dist(spot, at)) for at, weight in obstacles[cell])
        return overlap + 0.4 * traffic[cell]

    for row, col in pieces:
        avoid((col, row), 8)
    for route in routes:
        avoid(route[-1], 6)
    chosen = {}
    # Short moves have the fewest spots, so they choose first.
    for move in sorted(range(len(routes)), key=lambda move: len(spots[move])):
        costs = [crowding(spot) + 0.02 * abs(index - 2) for index, spot in enumerate(spots[move])]
        chosen[move] = spots[move][costs.index(min(costs))]
        avoid(chosen[move], 30)
    return [chosen[move] for move in range(len(routes))]


def _cell_of(point: Point) -> Point:
    return round(point[0]), round(point[1])


def _spots(route: Sequence[Point]) -> Iterator[Point]:
    for start, end in pairwise(route):
        dx, dy = heading(start, end)
        room = max(math.dist(start, end) - _HEAD_ROOM, 0.5)
        for step in range(1, int(room * _SPOTS_PER_CELL) + 1):
            yield start[0] + dx * step / _SPOTS_PER_CELL, start[1] + dy * step / _SPOTS_PER_CELL
