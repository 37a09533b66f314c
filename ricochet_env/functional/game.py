"""The rules as array code without branches, written once for JAX and torch.

`xp` is `jax.numpy` or `torch`. Every array may have leading batch axes, which shapes here leave out.
"""

from types import ModuleType
from typing import NamedTuple

from ricochet_env.functional.rails import PLACE_BITS, PLACE_MASK
from ricochet_env.functional.tables import Array, Layout, Tables
from ricochet_env.observations import PLANES
from ricochet_env.rules.state import ABSENT, BOTH_AXES, HORIZONTAL, MAX_ROBOTS, VERTICAL

_BOARD_PLANES = PLANES.index("robot_red")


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
    layout: Layout

    def start(self, level: Array) -> State:
        tables = self.tables
        return State(level, level * 0, tables.cells[level], tables.axes[level], tables.landings[level])

    def step(self, state: State, action: Array) -> tuple[State, Array, Array, Array]:
        """The next state, the reward, terminated and truncated. An action out of range is illegal."""
        xp, tables, layout, level = self.xp, self.tables, self.layout, state.level
        actions = tables.counting[: 4 * layout.robots].reshape(layout.robots, 4)
        played = (actions == action[..., None, None]) & (state.landings >= 0)  # (robots, 4)
        cells = xp.amax(xp.where(played, state.landings, ABSENT), -1)
        cells, axes = xp.where(cells >= 0, cells, state.cells), state.axes
        if layout.has_must_turn:
            counts = tables.must_turn[level][..., None] & tables.may_finish[level]
            axes = axes | xp.amax(xp.where(played & counts[..., None], tables.axis_bits, 0), -1)
        after = State(level, state.steps + 1, cells, axes, self.landings(level, cells))
        won = self.is_solved(after)
        reward = xp.asarray(won, dtype=xp.float32)
        return (
            after,
            reward if layout.reward == "sparse" else reward * 0 - 1,
            won,
            after.steps >= layout.max_steps,
        )

    def is_solved(self, state: State) -> Array:
        tables, level = self.tables, state.level
        home = (state.cells == tables.goal[level][..., None]) & tables.may_finish[level]
        if self.layout.has_must_turn:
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
            self._integers(state, fixed) if self.layout.observation == "state" else self._planes(state, fixed)
        )

    def landings(self, level: Array, cells: Array) -> Array:
        """A robot goes on along its rail, up to the nearest place on it that is another robot's cell.

        Masking the number of free places before another turns a negative one into one that is too large.
        """
        xp, tables, present = self.xp, self.tables, (cells >= 0)[..., None]
        rows, at = tables.rail_row[level], xp.where(cells >= 0, cells, 0)
        firsts = rows * (self.layout.rows * self.layout.cols)
        entries = tables.rails[firsts + at]  # (robots, 4)
        place, room = entries & PLACE_MASK, entries >> PLACE_BITS & PLACE_MASK
        if not self.layout.has_barriers:  # All robots share the rails, and a slide keeps its heading.
            free = (
                xp.where(present, place, 0)[..., None, :, :] - place[..., None, :] - 1
            )  # (robots, others, 4)
            run = xp.minimum(room, xp.amin(free & PLACE_MASK, -2))
            return xp.where((run > 0) & present, at[..., None] + run * tables.offsets, ABSENT)
        others = tables.rails[firsts[..., None] + at[..., None, :]] & PLACE_MASK  # (robots, others, headings)
        blocks = (cells[..., None] != cells[..., None, :]) & (cells >= 0)[..., None, :]
        others = xp.where(blocks[..., None], others, 0).reshape(*cells.shape, 1, -1)
        free = others - place[..., None] - 1  # (robots, 4, others × headings)
        round_the_loop = free + (room * (entries >> 2 * PLACE_BITS))[..., None]
        run = xp.minimum(room, xp.amin(xp.where(free < 0, round_the_loop, free) & PLACE_MASK, -1))
        ends = xp.asarray(tables.cell_at[rows[..., None], place + run], dtype=xp.int32)
        return xp.where((ends != at[..., None]) & present, ends, ABSENT)

    def _by_color(self, state: State, values: Array, colors: Array) -> Array:
        """For each of some colours, its robot's value of (robots,), or else 0."""
        is_color = self.tables.colors[state.level][..., None] == colors
        return self.xp.amax(self.xp.where(is_color, values[..., None], 0), -2)

    def _integers(self, state: State, fixed: Array) -> Array:
        tables, cols = self.tables, self.layout.cols
        # A byte each, in the order of ROBOT_FIELDS. An absent robot's row and column are -1 in `fixed`.
        packed = state.cells // cols + 1 | state.cells % cols + 1 << 8 | state.axes << 16
        changes = self._by_color(state, packed, tables.field_colors) >> tables.field_shifts & 0xFF
        return fixed + self.xp.asarray(changes, dtype=self.xp.int16)

    def _planes(self, state: State, fixed: Array) -> Array:
        xp, tables, (rows, cols) = self.xp, self.tables, (self.layout.rows, self.layout.cols)
        every_cell = tables.counting[: rows * cols]
        robots = (
            self._by_color(state, state.cells + 1, tables.counting[:MAX_ROBOTS])[..., None] == every_cell + 1
        )
        goal = tables.goal[state.level][..., None, None] == every_cell
        marked = [tables.may_finish[state.level], state.axes & VERTICAL > 0, state.axes & HORIZONTAL > 0]
        marked_cells = xp.where(xp.stack(marked, -2), state.cells[..., None, :], ABSENT)  # (3, robots)
        marks = (marked_cells[..., None] == every_cell).any(-2)
        parts = fixed[..., :_BOARD_PLANES, :], robots, goal, marks, fixed[..., _BOARD_PLANES:, :]
        planes = xp.concatenate([xp.asarray(part, dtype=xp.uint8) for part in parts], -2)
        return planes.reshape(*state.level.shape, len(PLANES), rows, cols)
