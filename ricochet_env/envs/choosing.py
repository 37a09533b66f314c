"""From an environment's settings to its supplier."""

from typing import Any

from ricochet_env.datasets.dealing import deal_within
from ricochet_env.datasets.sources import Pool, open_puzzles, take_pool
from ricochet_env.envs.dealt import DealtPuzzles
from ricochet_env.envs.own import OwnPuzzles, with_rules
from ricochet_env.envs.settings import ALL_LEVELS, Settings
from ricochet_env.envs.suppliers import DrawnPuzzles, Supplier
from ricochet_env.generation import Source
from ricochet_env.generation.ranges import LengthRange
from ricochet_env.rules import Dealer, RicochetError


def make_supplier(
    settings: Settings, puzzles: Any, wanted: LengthRange, size: tuple[int, int] | None = None
) -> Supplier:
    """For `puzzles` in a length range. A running engine gives its `size`, and then takes a list whole."""
    levels, rules = settings.levels, (settings.barriers, settings.must_turn)
    if settings.rounds and (puzzles is not None or levels is not None or settings.goal_conditioned):
        raise RicochetError("rounds: they are dealt, so they take no puzzles, levels or goal_conditioned")
    opened = None if puzzles is None else open_puzzles(puzzles)
    supplier: Supplier
    if isinstance(opened, Pool):
        if isinstance(levels, int) and size is None:
            if levels > len(opened.puzzles):
                raise RicochetError(f"levels: there are only {len(opened.puzzles):,} puzzles, not {levels:,}")
            opened = Pool(opened.puzzles[:levels], opened.lengths[:levels])
        supplier = OwnPuzzles(with_rules(opened, *rules), size)
    elif levels == ALL_LEVELS:
        raise RicochetError("levels: these puzzles never run out, so give a number")
    elif opened is None:
        dealer = Dealer(settings.variant, settings.split, *rules)
        if isinstance(levels, int):
            supplier = OwnPuzzles(deal_within(dealer, settings.level_seed, levels, wanted))
        else:
            supplier = DealtPuzzles(dealer, settings.rounds)
    elif isinstance(levels, int):
        pool = take_pool(opened.with_rules(*rules), levels, settings.level_seed, wanted)
        supplier = OwnPuzzles(pool, _most(opened, size))
        supplier.robots = opened.robots
    else:
        supplier = DrawnPuzzles(opened.with_rules(*rules), _most(opened, size))
    supplier.solving = settings.solving
    supplier.restrict(wanted)
    return supplier


def _most(source: Source, size: tuple[int, int] | None) -> tuple[int, int]:
    rows, cols = size or (0, 0)
    return max(source.rows, rows), max(source.cols, cols)
