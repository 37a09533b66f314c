"""Telling which agents are seeds of one method."""

import os
from collections.abc import Iterable, Mapping

from ricochet_agents.records import Record
from ricochet_env.rules import VARIANTS


def group_seeds(records: Mapping[str, Record | None]) -> dict[str, list[str]]:
    """The names of runs that differ only in their seed, under a name for each such group."""
    by_recipe: dict[str, dict[int, str]] = {}
    for name, record in records.items():
        if record and record.seed is not None:  # A run that is given twice is still one seed.
            by_recipe.setdefault(record.recipe, {}).setdefault(record.seed, name)
    groups: dict[str, list[str]] = {}
    for names in (list(seeds.values()) for seeds in by_recipe.values() if len(seeds) > 1):
        pattern = name_pattern(names)
        groups[pattern if pattern not in groups else " + ".join(names)] = names
    return groups


def shared_variant(records: Iterable[Record | None]) -> str:
    """The one variant that the runs among some agents were dealt; or else classic."""
    runs = (record for record in records if record and record.seed is not None)
    variants = {str(record.settings.get("variant")).strip().lower() for record in runs}
    return variants.pop() if len(variants) == 1 and variants <= VARIANTS.keys() else "classic"


def name_pattern(names: list[str]) -> str:
    """Such as `runs/ppo-*` for `runs/ppo-0` and `runs/ppo-1`."""
    start = _common_start(names)
    end = _common_start([name[len(start) :][::-1] for name in names])[::-1]
    return f"{start}*{end}" if start or end else " + ".join(names)


def _common_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071  (letter by letter is what we want)
