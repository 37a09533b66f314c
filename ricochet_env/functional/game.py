"""The rules as array code without branches, written once for JAX and torch.

`xp` is `jax.numpy` or `torch`. Every array may have leading batch axes, which shapes here leave out.
"""

from types import ModuleType
from typing import Any, NamedTuple

from ricochet_env.functional.exact import Array, position_in
from ricochet_env.functional.rails import PLACE_BITS, PLACE_MASK
from ricochet_env.functional.tables import LONGEST_VALUED, Layout, Pool, Tables
from ricochet_env.observations import PLANES
from ricochet_env.rules import RicochetError
from ricochet_env.rules.state import ABSENT, BOTH_AXES

_RED, _GOAL, _FINISHER, _AXES = map(PLANES.index, ("robot_red", "goal_cell", "goal_robot", "used_vertical"))


class State(NamedTuple):
    """An episode. Numbers are int32, robots are in action order, and a cell is `row * cols + col`."""

    level: Array
    """The puzzle's index in the pool."""
    steps: Array
    cells: Array
    """(robots,): -1 for a robot that this puzzle lacks."""
    axes: Array
    """(robots,): those used, under `must_turn`."""
    landings: Array
    """(robots, 4): the cell where each move ends, or -1 if it is illegal."""
    optimal_length: Array
    ended: Array
    own: Pool | None = None
    """For an episode on a `Level`, a pool of that alone."""

    @property
    def action_mask(self) -> Array:
        """bool (actions,): which actions are legal."""
        return (self.landings >= 0).reshape(*self.level.shape, -1)


class Game(NamedTuple):
    xp: ModuleType
    tables: Tables
    layout: Layout

    def start(self, level: Array) -> State:
        pool = self.tables.pool
        robots = pool.cells[level], pool.axes[level], pool.landings[level]
        return State(level, level * 0, *robots, pool.optimal_length[level], level < 0)

    def draw(self, lots: Array) -> State:
        """A start for `(1 + robots,)` random numbers, of which a pool needs only the first."""
        xp, tables = self.xp, self.tables
        listed = self.start(xp.asarray(lots[..., 0] % len(tables.pool.goal), dtype=xp.int32))
        if not (self.layout.draws_positions and tables.swept):
            return listed
        # Compiled code cannot try again, so a position out of range gives way to one of the pool.
        cells = tables.swept.scatter(xp, xp.asarray(lots[..., 1:] >> 1, dtype=xp.int32))
        length = self.distance(listed.level, cells)
        drawn = listed._replace(cells=cells, landings=self.landings(listed.level, cells))
        if self.layout.labels != "none":
            drawn = drawn._replace(optimal_length=length)
        return self.choose(
            (tables.length_range[0] <= length) & (length <= tables.length_range[1]), drawn, listed
        )

    def step(self, state: State, action: Array) -> tuple[State, Array, Array, Array]:
        """The next state, the reward, terminated and truncated. An action out of range is illegal."""
        xp, tables, layout, level, goes_on = self.xp, self.tables, self.layout, state.level, ~state.ended
        actions = self._spread(tables.counting[: 4 * layout.robots].reshape(layout.robots, 4), level)
        played = (actions == action[..., None, None]) & (state.landings >= 0) & goes_on[..., None, None]
        cells = xp.amax(xp.where(played, state.landings, ABSENT), -1)
        cells, axes = xp.where(cells >= 0, cells, state.cells), state.axes
        if layout.has_must_turn:
            counts = tables.pool.must_turn[level][..., None] & tables.pool.may_finish[level]
            axes = axes | xp.amax(
                xp.where(played & counts[..., None], self._spread(tables.axis_bits, cells), 0), -1
            )
        steps = xp.where(goes_on, state.steps + 1, state.steps)
        after = state._replace(steps=steps, cells=cells, axes=axes, landings=self.landings(level, cells))
        won, out_of_time = self.is_solved(after), steps >= tables.max_steps
        reward = xp.asarray(won, dtype=xp.float32)
        if layout.returns.reward != "sparse":
            reward = reward * 0 - 1
        if layout.returns.reward == "shaped":
            reward = reward + layout.returns.gamma * self._potential(after) - self._potential(state)
        return after._replace(ended=won | out_of_time), xp.where(goes_on, reward, 0), won, out_of_time

    def is_solved(self, state: State) -> Array:
        pool, level = self.tables.pool, state.level
        home = (state.cells == pool.goal[level][..., None]) & pool.may_finish[level]
        if self.layout.has_must_turn:
            home = home & ((state.axes == BOTH_AXES) | ~pool.must_turn[level][..., None])
        return home.any(-1)

    def distance(self, level: Array, cells: Array) -> Array:
        xp, pool = self.xp, self.tables.pool
        if self.tables.swept:
            return self.tables.swept.look_up(xp, cells, pool.may_finish[level])
        position = position_in(xp, cells, self.layout.rows * self.layout.cols)
        return xp.asarray(pool.lengths[pool.lengths_row[level], position], dtype=xp.int32)

    def q_values(self, given: Any) -> Array:
        """float32 (actions,): Q* of a state, or on a sweep of an observation too."""
        if not self.layout.lookup:
            raise RicochetError('q_values: it needs a sweep, labels="step" or reward="shaped"')
        xp, robots, state = (
            self.xp,
            self.layout.robots,
            given if isinstance(given, State) else self._decode(given),
        )
        own = self._spread(self.tables.counting[:robots], state.landings)
        moves = (own == own.swapaxes(-1, -3)) & (state.landings[..., None] >= 0)  # (robots, 4, robots)
        cells = xp.where(moves, state.landings[..., None], state.cells[..., None, None, :])
        after = self.distance(state.level[..., None, None] + 0 * state.landings, cells).reshape(
            *state.level.shape, -1
        )
        values = self.tables.worth[after.clip(max=LONGEST_VALUED)]
        if self.layout.returns.reward == "shaped":
            values = values - self._potential(state)[..., None]
        return xp.where(self.is_solved(state)[..., None], 0, values)

    def choose(self, first: Array, one: State, other: State) -> State:
        """`one` where `first` is true."""
        pairs = zip(one[:-1], other[:-1], strict=True)
        return State(
            *(self.xp.where(first[(..., *[None] * (a.ndim - first.ndim))], a, b) for a, b in pairs), other.own
        )

    def info(self, state: State) -> dict[str, Array]:
        info = {
            "action_mask": state.action_mask,
            "is_success": self.is_solved(state),
            "optimal_length": state.optimal_length,
            "level": state.level if state.own is None else state.level - 1,
        }
        if self.layout.labels == "step":
            info["distance"] = self.distance(state.level, state.cells)
        return info

    def observe(self, state: State) -> Array:
        fixed = self.tables.pool.fixed[self.tables.pool.fixed_row[state.level]]
        return (
            self._integers(state, fixed) if self.layout.observation == "state" else self._planes(state, fixed)
        )

    def landings(self, level: Array, cells: Array) -> Array:
        """A robot goes on along its rail, up to the nearest place on it that is another robot's cell.

        Masking the number of free places before another turns a negative one into one that is too large.
        """
        xp, pool, present = self.xp, self.tables.pool, (cells >= 0)[..., None]
        rows, at = pool.rail_row[level], xp.where(cells >= 0, cells, 0)
        firsts = rows * (self.layout.rows * self.layout.cols)
        entries = pool.rails[firsts + at]  # (robots, 4)
        place, room = entries & PLACE_MASK, entries >> PLACE_BITS & PLACE_MASK
        if not self.layout.has_barriers:  # All robots share the rails, and a slide keeps its heading.
            free = xp.where(present, place, 0)[..., None, :, :] - place[..., None, :] - 1
            run = xp.minimum(room, xp.amin(free & PLACE_MASK, -2))  # Over (robots, others, 4).
            return xp.where(
                (run > 0) & present, at[..., None] + run * self._spread(self.tables.offsets, at), ABSENT
            )
        others = pool.rails[firsts[..., None] + at[..., None, :]] & PLACE_MASK  # (robots, others, headings)
        blocks = (cells[..., None] != cells[..., None, :]) & (cells >= 0)[..., None, :]
        others = xp.where(blocks[..., None], others, 0).reshape(*cells.shape, 1, -1)
        free = others - place[..., None] - 1  # (robots, 4, others × headings)
        round_the_loop = free + (room * (entries >> 2 * PLACE_BITS))[..., None]
        run = xp.minimum(room, xp.amin(xp.where(free < 0, round_the_loop, free) & PLACE_MASK, -1))
        ends = xp.asarray(pool.cell_at[rows[..., None], place + run], dtype=xp.int32)
        return xp.where((ends != at[..., None]) & present, ends, ABSENT)

    @staticmethod
    def _spread(constant: Array, front: Array) -> Array:
        """With an axis of one for each of `front`'s, as JAX can be told to refuse to add them."""
        return constant[(None,) * front.ndim]

    def _potential(self, state: State) -> Array:
        potential = self.layout.returns.potentials(self.distance(state.level, state.cells), self.xp)
        return self.xp.asarray(potential, dtype=self.xp.float32)

    def _decode(self, observation: Array) -> State:
        xp, layout, shape = self.xp, self.layout, self.layout.spaces()[0].shape
        if not self.tables.swept or tuple(observation.shape[-len(shape) :]) != shape:
            raise RicochetError(f"q_values: expected a state; or on a sweep, observations of shape {shape}")
        front, colors = observation.shape[: -len(shape)], self.tables.pool.colors[0]
        if layout.observation == "state":
            cells = observation[..., 2 * colors] * layout.cols + observation[..., 2 * colors + 1]
        else:
            cells = observation.reshape(*front, len(PLANES), -1)[..., _RED + colors, :].argmax(-1)
        cells = xp.asarray(cells, dtype=xp.int32)
        state = self.start(cells[..., 0] * 0)
        return state._replace(cells=cells, landings=self.landings(state.level, cells))

    def _integers(self, state: State, fixed: Array) -> Array:
        xp, tables, cols = self.xp, self.tables, self.layout.cols
        # A byte each, in the order of ROBOT_FIELDS. An absent robot's row and column are -1 in `fixed`.
        packed = state.cells // cols + 1 | state.cells % cols + 1 << 8 | state.axes << 16
        is_about = tables.pool.colors[state.level][..., None] == self._spread(tables.field_colors, packed)
        changes = xp.amax(xp.where(is_about, packed[..., None], 0), -2) >> self._spread(
            tables.field_shifts, state.level
        )
        return fixed + xp.asarray(changes & 0xFF, dtype=xp.int16)

    def _planes(self, state: State, bits: Array) -> Array:
        xp, pool, level, (rows, cols) = (
            self.xp,
            self.tables.pool,
            state.level,
            (self.layout.rows, self.layout.cols),
        )
        every_cell = self._spread(self.tables.counting[: rows * cols], level)
        marks = 1 << _RED + pool.colors[level] | state.axes << _AXES
        marks = xp.where(pool.may_finish[level], marks | 1 << _FINISHER, marks)
        bits = xp.where(every_cell == pool.goal[level][..., None], bits | 1 << _GOAL, bits)
        for robot in range(self.layout.robots):
            bits = xp.where(every_cell == state.cells[..., robot, None], bits | marks[..., robot, None], bits)
        planes = bits[..., None, :] >> self._spread(self.tables.counting[: len(PLANES), None], level) & 1
        return xp.asarray(planes, dtype=xp.uint8).reshape(*level.shape, len(PLANES), rows, cols)
