"""Telling which checkpoints are seeds of one method."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ricochet_agents.checkpoints import checkpoint_folder
from ricochet_agents.run_config import CONFIG, read_config, recipe_of
from ricochet_env.rules import VARIANTS, RicochetError


def group_seeds(agents: Mapping[str, Any]) -> dict[str, list[str]]:
    """The names of runs that differ only in their seed, under a name for each such group."""
    by_recipe: dict[str, dict[str, str]] = {}
    for name, agent in agents.items():
        if config := _config_of(agent):
            recipe = recipe_of(config)
            seed = str(recipe.pop("seed", None))
            # A run that is given twice is still one seed.
            by_recipe.setdefault(json.dumps(recipe, sort_keys=True), {}).setdefault(seed, name)
    groups: dict[str, list[str]] = {}
    for names in (list(seeds.values()) for seeds in by_recipe.values() if len(seeds) > 1):
        pattern = name_pattern(names)
        groups[pattern if pattern not in groups else " + ".join(names)] = names
    return groups


def shared_variant(agents: Iterable[Any]) -> str:
    """The one variant that the runs among the agents were dealt; or else classic."""
    configs = filter(None, map(_config_of, agents))
    variants = {str(config["settings"].get("variant")).strip().lower() for config in configs}
    return variants.pop() if len(variants) == 1 and variants <= VARIANTS.keys() else "classic"


def name_pattern(names: list[str]) -> str:
    """Such as `runs/ppo-*` for `runs/ppo-0` and `runs/ppo-1`."""
    start = _common_start(names)
    end = _common_start([name[len(start) :][::-1] for name in names])[::-1]
    return f"{start}*{end}" if start or end else " + ".join(names)


def _common_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071  (letter by letter is what we want)


def _config_of(agent: Any) -> dict[str, Any] | None:
    if not isinstance(agent, str | os.PathLike) or not (checkpoint_folder(agent) / CONFIG).is_file():
        return None
    try:
        return read_config(checkpoint_folder(agent))
    except RicochetError:  # Playing a checkpoint does not need its config.
        return None
