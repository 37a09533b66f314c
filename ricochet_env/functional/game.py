"""The rules as array code without branches, written once for JAX and torch.

`xp` is `jax.numpy` or `torch`. Every array may have leading batch axes, which shapes here leave out.
"""

from types import ModuleType
from typing import NamedTuple

from ricochet_env.functional.pool import Array, Tables, Terms
from ricochet_env.functional.tracks import LOOP, PLACE, ROOM
from ricochet_env.observations import PLANES, STATE_FIELDS
from ricochet_env.rules.state import ABSENT, BOTH_AXES, HORIZONTAL, MAX_ROBOTS, VERTICAL

_BOARD_PLANES = PLANES.index("robot_red")
_GOAL, _AXES, _RULES = map(STATE_FIELDS.index, ("goal_row", "red_axes", "must_turn"))


class State(NamedTuple):
    """An episode. All are int32, robots are in action order, and a cell is `row * cols + col`."""

    level: Array
    """The puzzle's index in the pool."""
    steps: Array
    cells: Array
    """(robots,): -1 for a robot that this puzzle lacks."""
    axes: Array
    """(robots,): those used, under `must_turn`."""
    landings: Array
    """(robots, 4): the cell where each move ends, or -1 if it is illegal."""

    @property
    def action_mask(self) -> Array:
        """bool (actions,): which actions are legal."""
        return (self.landings >= 0).reshape(*self.level.shape, -1)


class Game(NamedTuple):
    xp: ModuleType
    tables: Tables
    terms: Terms

    def start(self, level: Array) -> State:
        tables = self.tables
        return State(level, level * 0, tables.cells[level], tables.axes[level], tables.landings[level])

    def step(self, state: State, action: Array) -> tuple[State, Array, Array, Array]:
        """The next state, the reward, terminated and truncated. An action out of range is illegal."""
        xp, tables, terms, level = self.xp, self.tables, self.terms, state.level
        actions = tables.counting[: 4 * terms.robots].reshape(terms.robots, 4)
        played = (actions == action[..., None, None]) & (state.landings >= 0)  # (robots, 4)
        cells = xp.amax(xp.where(played, state.landings, ABSENT), -1)
        cells, axes = xp.where(cells >= 0, cells, state.cells), state.axes
        if terms.has_must_turn:
            counts = tables.must_turn[level][..., None] & tables.may_finish[level]
            axes = axes | xp.amax(xp.where(played & counts[..., None], tables.axis_bits, 0), -1)
        after = State(level, state.steps + 1, cells, axes, self._landings(level, cells))
        won = self.is_solved(after)
        reward = xp.asarray(won, dtype=xp.float32)
        return (
            after,
            reward if terms.reward == "sparse" else reward * 0 - 1,
            won,
            after.steps >= terms.max_steps,
        )

    def is_solved(self, state: State) -> Array:
        tables, level = self.tables, state.level
        home = (state.cells == tables.goal[level][..., None]) & tables.may_finish[level]
        if self.terms.has_must_turn:
            home = home & ((state.axes == BOTH_AXES) | ~tables.must_turn[level][..., None])
        return home.any(-1)

    def choose(self, first: Array, one: State, other: State) -> State:
        """`one` where `first` is true."""
        pairs = zip(one, other, strict=True)
        return State(*(self.xp.where(first[(..., *[None] * (a.ndim - first.ndim))], a, b) for a, b in pairs))

    def info(self, state: State) -> dict[str, Array]:
        return {
            "action_mask": state.action_mask,
            "is_success": self.is_solved(state),
            "optimal_length": self.tables.optimal_length[state.level],
            "level": state.level,
        }

    def observe(self, state: State) -> Array:
        fixed = self.tables.fixed[self.tables.fixed_row[state.level]]
        return (
            self._integers(state, fixed) if self.terms.observation == "state" else self._planes(state, fixed)
        )

    def _landings(self, level: Array, cells: Array) -> Array:
        """A robot goes on along its track, up to the nearest place on it that is another robot's cell."""
        xp, tables, present = self.xp, self.tables, cells >= 0
        rows, at = tables.track_row[level], xp.where(present, cells, 0)
        own = xp.asarray(tables.tracks[rows, at], dtype=xp.int32)  # (robots, 3, 4)
        place, room = own[..., PLACE, :], own[..., ROOM, :]
        if not self.terms.has_barriers:
            # All robots share the tracks, and a slide keeps its heading.
            gaps = place[..., None, :, :] - place[..., :, None, :]  # (robots, others, 4)
            in_the_way = (gaps > 0) & present[..., None, :, None]
            run = xp.amin(
                xp.where(in_the_way, xp.minimum(gaps - 1, room[..., None, :]), room[..., None, :]), -2
            )
            return xp.where((run > 0) & present[..., None], at[..., None] + run * tables.offsets, ABSENT)
        others = tables.tracks[rows[..., :, None], at[..., None, :], PLACE]  # (robots, others, headings)
        gaps = others[..., None, :, :] - place[..., None, None]  # (robots, 4, others, headings)
        gaps = xp.where(gaps < 0, gaps + own[..., LOOP, :, None, None], gaps)
        blocks = (cells[..., :, None] != cells[..., None, :]) & present[..., None, :]  # (robots, others)
        in_the_way = (gaps > 0) & blocks[..., :, None, :, None]
        run = xp.minimum(room, xp.amin(xp.where(in_the_way, gaps - 1, room[..., None, None]), (-2, -1)))
        ends = xp.asarray(tables.cell_at[rows[..., None], place + run], dtype=xp.int32)
        return xp.where((ends != at[..., None]) & present[..., None], ends, ABSENT)

    def _by_color(self, state: State, values: Array, absent: int) -> Array:
        """(robots,) in action order, as (MAX_ROBOTS,). No value may be below `absent`."""
        is_color = self.tables.colors[state.level][..., None, :] == self.tables.counting[:MAX_ROBOTS, None]
        return self.xp.amax(self.xp.where(is_color, values[..., None, :], absent), -1)

    def _integers(self, state: State, fixed: Array) -> Array:
        xp, cols, cells = self.xp, self.terms.cols, self._by_color(state, state.cells, ABSENT)
        places = xp.stack([cells // cols, xp.where(cells >= 0, cells % cols, ABSENT)], -1)
        goal, rules = fixed[..., : _AXES - _GOAL], fixed[..., _RULES - _GOAL :]
        parts = places.reshape(*state.level.shape, -1), goal, self._by_color(state, state.axes, 0), rules
        return xp.concatenate([xp.asarray(part, dtype=xp.int16) for part in parts], -1)

    def _planes(self, state: State, fixed: Array) -> Array:
        xp, tables, (rows, cols) = self.xp, self.tables, (self.terms.rows, self.terms.cols)
        every_cell = tables.counting[: rows * cols]
        robots = self._by_color(state, state.cells, ABSENT)[..., None] == every_cell
        goal = tables.goal[state.level][..., None, None] == every_cell
        marked = [tables.may_finish[state.level], state.axes & VERTICAL > 0, state.axes & HORIZONTAL > 0]
        marked_cells = xp.where(xp.stack(marked, -2), state.cells[..., None, :], ABSENT)  # (3, robots)
        marks = (marked_cells[..., None] == every_cell).any(-2)
        parts = fixed[..., :_BOARD_PLANES, :], robots, goal, marks, fixed[..., _BOARD_PLANES:, :]
        planes = xp.concatenate([xp.asarray(part, dtype=xp.uint8) for part in parts], -2)
        return planes.reshape(*state.level.shape, len(PLANES), rows, cols)
