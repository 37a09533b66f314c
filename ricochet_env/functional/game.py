"""The rules as array code without branches, written once for JAX and torch.

`xp` is `jax.numpy` or `torch`. Every array may have leading batch axes, which shapes here leave out.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from ricochet_env.functional.exact import Array, position_in
from ricochet_env.functional.rails import ALONE, BLOCKING, ENTRY_MASK, LANDING_MASK, LOOP_SHIFT
from ricochet_env.functional.tables import LONGEST_VALUED, Pool, Statics, Tables
from ricochet_env.observations import PLANES
from ricochet_env.rules import RicochetError
from ricochet_env.rules.state import ABSENT, BOTH_AXES, HORIZONTAL, MAX_ROBOTS, VERTICAL

_RED = PLANES.index("robot_red")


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

    def changed(self, **fields: Any) -> "State":
        """`_replace`, which torch 2.8 cannot compile."""
        return State(*[fields.get(name, old) for name, old in zip(State._fields, self, strict=True)])


class Game(NamedTuple):
    xp: ModuleType
    tables: Tables
    layout: Statics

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
        drawn = listed.changed(cells=cells, landings=self.landings(listed.level, cells))
        if self.layout.labels != "none":
            drawn = drawn.changed(optimal_length=length)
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
        after = state.changed(steps=steps, cells=cells, axes=axes, landings=self.landings(level, cells))
        won, out_of_time = self.is_solved(after), steps >= tables.max_steps
        reward = xp.asarray(won, dtype=xp.float32)
        if layout.returns.reward != "sparse":
            reward = reward * 0 - 1
        if layout.returns.reward == "shaped":
            reward = reward + layout.returns.gamma * self._potential(after) - self._potential(state)
        return after.changed(ended=won | out_of_time), xp.where(goes_on, reward, 0), won, out_of_time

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

    def q_values(self, state: State) -> Array:
        """float32 (actions,): Q*."""
        if not self.layout.lookup:
            raise RicochetError('q_values: it needs a sweep, labels="step" or reward="shaped"')
        xp, robots = self.xp, self.layout.robots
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

    def q_values_of(self, observation: Array, is_traced: Callable[[Array], bool]) -> Array:
        """Q* of a sweep's observation. Any other is refused; compiled code cannot, and gives NaN."""
        state, is_sound = self._decode(observation)
        if not (is_traced(is_sound) or is_sound.all()):
            raise RicochetError(
                "observations: one of them shows no position of this sweep; were they normalised, "
                "or given another goal?"
            )
        return self.xp.where(is_sound[..., None], self.q_values(state), self.xp.nan)

    def choose(self, first: Array, one: State, other: State) -> State:
        """`one` where `first` is true."""
        # In lists, as torch 2.8 cannot compile a slice of a State.
        pairs: Any = zip([*one][:-1], [*other][:-1], strict=True)
        chosen = (self.xp.where(first[(..., *[None] * (a.ndim - first.ndim))], a, b) for a, b in pairs)
        return State(*[*chosen, other.own])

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
        xp, pool, robots, present = self.xp, self.tables.pool, self.layout.robots, (cells >= 0)[..., None]
        firsts, at = (
            pool.rail_row[level] * (self.layout.rows * self.layout.cols),
            xp.where(cells >= 0, cells, 0),
        )
        own = pool.rails[firsts + at]  # (robots, 2, 4)
        next_place, nearest = (own[..., BLOCKING, :] | LANDING_MASK) + 1, own[..., ALONE, :] & ENTRY_MASK
        if self.layout.has_barriers:
            others = xp.stack([xp.roll(cells, turn, -1) for turn in range(1, max(2, robots))], -1)
            blocks = (others >= 0) & (others != cells[..., None])  # (robots, others)
            entries = xp.where(
                blocks[..., None], pool.rails[firsts[..., None] + others.clip(min=0), BLOCKING], 0
            )
            loop = (nearest * (own[..., ALONE, :] >> LOOP_SHIFT))[..., None, :]
            # XLA is twice as fast with the headings unrolled as with one minimum over both axes.
            frees = (entries[..., heading, None] - next_place[..., None, :] for heading in range(4))
            stops = functools.reduce(
                xp.minimum, (xp.where(each < 0, each + loop, each) & ENTRY_MASK for each in frees)
            )
        else:  # All robots share the rails, and a slide keeps its heading.
            stops = (
                xp.where(present, own[..., BLOCKING, :], 0)[..., None, :, :] - next_place[..., None, :]
                & ENTRY_MASK
            )
        nearest = xp.minimum(nearest, xp.amin(stops, -2))  # Over (robots, others, 4).
        ends = (nearest & LANDING_MASK) - 1
        return xp.where((ends != at[..., None]) & present, ends, ABSENT)

    @staticmethod
    def _spread(constant: Array, front: Array) -> Array:
        """With an axis of one for each of `front`'s, as JAX can be told to refuse to add them."""
        return constant[(None,) * front.ndim]

    def _potential(self, state: State) -> Array:
        potential = self.layout.returns.potentials(self.distance(state.level, state.cells), self.xp)
        return self.xp.asarray(potential, dtype=self.xp.float32)

    def _decode(self, observation: Array) -> tuple[State, Array]:
        """The state, and whether it is a position of the sweep that has just this observation."""
        xp, layout, swept = self.xp, self.layout, self.tables.swept
        shape = self.layout.shape()
        if not swept or tuple(observation.shape[-len(shape) :]) != shape:
            raise RicochetError(f"q_values: expected a state; or on a sweep, observations of shape {shape}")
        front, colors = observation.shape[: -len(shape)], self.tables.pool.colors[0]
        if layout.observation == "state":
            observation = xp.asarray(observation, dtype=xp.float32)  # In int8, a cell would overflow.
            cells = observation[..., 2 * colors] * layout.cols + observation[..., 2 * colors + 1]
        else:
            planes = observation.reshape(*front, len(PLANES), layout.rows * layout.cols)
            cells = xp.asarray(planes[..., _RED + colors, :], dtype=xp.float32).argmax(-1)
        cells = xp.asarray(cells, dtype=xp.int32).clip(0, layout.rows * layout.cols - 1)
        is_alone = (cells[..., None] == cells[..., None, :]).sum(-1) == 1
        are_placed = (is_alone & (swept.open_cells[swept.ranks[cells]] == cells)).all(-1)
        start = self.start(cells[..., 0] * 0)
        cells = xp.where(are_placed[..., None], cells, start.cells)  # The look-ups check no index.
        state = start.changed(cells=cells, landings=self.landings(start.level, cells))
        agrees = xp.asarray(self.observe(state), dtype=observation.dtype) == observation
        return state, are_placed & agrees.all(tuple(range(len(front), observation.ndim)))

    def _by_color(self, state: State, values: Array, colors: Array) -> Array:
        """For each of some colours, its robot's value of (robots,), or else 0."""
        is_color = self.tables.pool.colors[state.level][..., None] == self._spread(colors, values)
        return self.xp.amax(self.xp.where(is_color, values[..., None], 0), -2)

    def _integers(self, state: State, fixed: Array) -> Array:
        tables, cols = self.tables, self.layout.cols
        # A byte each, in the order of ROBOT_FIELDS. An absent robot's row and column are -1 in `fixed`.
        packed = state.cells // cols + 1 | state.cells % cols + 1 << 8 | state.axes << 16
        changes = self._by_color(state, packed, tables.field_colors) >> self._spread(
            tables.field_shifts, state.level
        )
        return fixed + self.xp.asarray(changes & 0xFF, dtype=self.xp.int16)

    def _planes(self, state: State, fixed: Array) -> Array:
        xp, pool, level, one_hot = self.xp, self.tables.pool, state.level, self.tables.one_hot
        robots = self._by_color(state, state.cells + 1, self.tables.counting[:MAX_ROBOTS])
        marked = [pool.may_finish[level], state.axes & VERTICAL > 0, state.axes & HORIZONTAL > 0]
        marked_cells = xp.where(xp.stack(marked, -2), state.cells[..., None, :] + 1, 0)  # (3, robots)
        marks = one_hot[marked_cells[..., 0]]
        for robot in range(1, self.layout.robots):
            marks = marks | one_hot[marked_cells[..., robot]]
        single = one_hot[xp.concatenate([robots, pool.goal[level][..., None] + 1], -1)]
        planes = xp.concatenate([fixed[..., :_RED, :], single, marks, fixed[..., _RED:, :]], -2)
        return planes.reshape(*level.shape, len(PLANES), self.layout.rows, self.layout.cols)
