"""From a user's keywords to the tables of an array environment. What it cannot do is refused here."""

from typing import Any

import numpy as np

from ricochet_env.envs.engine import step_limit
from ricochet_env.envs.settings import Settings, read_settings
from ricochet_env.envs.stepping import SLOT
from ricochet_env.envs.suppliers import make_supplier, open_source
from ricochet_env.functional.exact import MAX_POSITIONS, Swept
from ricochet_env.functional.tables import Statics, Tables, WallSettings, constants, make_pool
from ricochet_env.puzzles import PuzzleList, Source
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.puzzles.building import WALL_STYLES
from ricochet_env.puzzles.generator import PuzzleGenerator
from ricochet_env.puzzles.ranges import LONGEST, LengthRange, moves_allowed
from ricochet_env.puzzles.splits import ANY_BOARD
from ricochet_env.rules import Batch, Puzzle, RicochetError, checks
from ricochet_env.rules.state import BARRIER
from ricochet_env.solver.jobs import NOT_FOUND

DEFAULT_LEVELS = 10_000
# The lengths in a pool: as many as the default number of levels may have, and the limit.
_USUAL_LENGTHS, _MOST_LENGTHS = 2**24, 2**30
_LEFT_OUT = ("puzzles", "goal_conditioned", "render_mode", "rounds", "optimal_actions")
_KEYWORDS = (*(name for name in Settings._fields if name not in _LEFT_OUT), "max_episode_steps")
_MOST_STEPS = 2**31 - 1


def open_pool(puzzles: Any, keywords: dict[str, Any]) -> tuple[Tables, Statics, list[Puzzle]]:
    keywords = dict(checks.fields("keywords", keywords, (), _KEYWORDS))
    max_steps = keywords.pop("max_episode_steps", None)
    checks.choice("observation", keywords.get("observation", "planes"), ("planes", "state"))
    settings = read_settings(keywords)
    if puzzles is not None and "variant" in keywords:
        raise RicochetError("variant: it says what to deal, so it cannot go with puzzles")
    source, wanted = (
        open_source(settings, puzzles),
        LengthRange.checked(settings.min_length, settings.max_length),
    )
    swept = source.swept if isinstance(source, SweepSource) else None
    positions = (source.rows * source.cols) ** source.robots
    solves = (settings.labels == "step" or settings.reward == "shaped") and not swept
    is_whole = settings.levels is None
    if is_whole and not isinstance(source, PuzzleList):
        settings = settings._replace(
            levels=min(DEFAULT_LEVELS, _USUAL_LENGTHS // positions) if solves else DEFAULT_LEVELS
        )
    if solves:
        _check_size(positions, settings.levels if isinstance(settings.levels, int) else source.size or 0)
    supplier = make_supplier(settings, source, wanted)

    slots = np.zeros(len(supplier.supply.levels), SLOT)
    slots["level"] = supplier.supply.levels
    batch = Batch(supplier.grids, supplier.supply.puzzles[slots["level"]])
    has_barriers, has_must_turn = bool((batch.grids & BARRIER).any()), bool(batch.states["must_turn"].any())
    if solves and (has_barriers or has_must_turn):
        raise RicochetError(
            f"{_NEED}, which array code does not find under barriers or must_turn; use gym.make_vec"
        )
    can_solve, must_solve = positions <= MAX_POSITIONS and not has_must_turn, source.check or wanted.filters
    layout = Statics(
        observation=settings.observation,
        returns=settings.returns,
        labels=settings.labels,
        rows=supplier.rows,
        cols=supplier.cols,
        robots=supplier.robots,
        has_barriers=has_barriers,
        has_must_turn=has_must_turn,
        lookup=bool(solves or swept),
        draws_positions=bool(swept and is_whole),
        solves_levels=can_solve and (solves or must_solve or settings.labels != "none"),
        no_levels=_why_no_levels(source, must_solve and not can_solve),
    )
    optima = np.full(batch.size, NOT_FOUND) if settings.labels == "none" else supplier.lengths(batch, slots)
    if max_steps is None:
        max_steps = moves_allowed(source.longest() if layout.draws_positions else supplier.longest())
    tables = Tables(
        make_pool(batch, optima, layout, solves),
        Swept(*swept.as_arrays()) if swept else None,
        None if layout.no_levels else _recipe(source, wanted, batch),
        np.array(min(step_limit(max_steps), _MOST_STEPS), np.int32),
        np.array([wanted.min_length or min(1, wanted.longest), min(wanted.longest, LONGEST)], np.int32),
        **constants(layout),
    )
    return tables, layout, [supplier.source[level] for level in slots["level"]]


_NEED = 'labels="step" and reward="shaped" need the length of every position'


def _check_size(positions: int, levels: int) -> None:
    if positions > MAX_POSITIONS:
        raise RicochetError(
            f"{_NEED}. These puzzles have {positions:,} each, and the limit is {MAX_POSITIONS:,}; "
            "take fewer robots, a smaller board, a sweep, or gym.make_vec"
        )
    if positions * levels > _MOST_LENGTHS:
        raise RicochetError(
            f"levels: {_NEED}, so there is room for {_MOST_LENGTHS // positions:,} and not {levels:,}"
        )


def _why_no_levels(source: Source, is_unprovable: bool) -> str | None:
    if not isinstance(source, PuzzleGenerator) or WALL_STYLES[source.recipe.style] != "random":
        return "it needs a generator with walls=random as the puzzles"
    if source.recipe.barrier_count[1]:
        return "it lays no barriers"
    if source.allowed_boards != ANY_BOARD:
        return "it follows a generator's split, but cannot leave out single boards"
    if is_unprovable:
        return (
            f"it solves no level with more than {MAX_POSITIONS:,} positions or with must_turn, "
            "so give the generator check=false, and no length range"
        )
    return None


def _recipe(source: Any, wanted: LengthRange, batch: Batch) -> WallSettings:
    native, wanted = source.recipe, source.length_range.narrowed(wanted)
    shortest = wanted.min_length or (0 if source.check or wanted.filters else NOT_FOUND)
    integers = {
        "ranges": [native.rows, native.cols, native.robots, native.density],
        "vortex": native.vortex,
        "split": native.split,
        "rules": batch.states[["must_turn", "barriers_stop"]][0].tolist(),
        "lengths": [shortest, min(wanted.longest, LONGEST)],
    }
    arrays = {name: np.array(each, np.int32) for name, each in integers.items()}
    return WallSettings(**arrays, square=np.array(native.square), anywhere=np.array(native.anywhere))
