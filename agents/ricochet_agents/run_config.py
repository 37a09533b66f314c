"""A training run's `config.json`. Reading it needs no torch."""

from pathlib import Path
from typing import Any

from ricochet_agents.checkpoints import read_small_json
from ricochet_env.formats.versions import Format
from ricochet_env.puzzles.generator import PREFIX, PuzzleGenerator
from ricochet_env.puzzles.reading import shipped_name
from ricochet_env.puzzles.suites import POOLS, SUITES
from ricochet_env.rules import SPLITS, checks

FORMAT = Format("ricochet-run", 2)
CONFIG = "config.json"

# These do not change what is learned. The last two may be spelled in many ways, so the config has
# fingerprints of what they stand for: `architecture` and `task`.
_FREE_SETTINGS = ("device", "checkpoint_seconds", "val_puzzles", "validation", "track", "network", "puzzles")

_RENAMED_SINCE_1 = {"envs": "num_envs", "episode_steps": "max_episode_steps"}
_WISHES_OF_1 = "wishes:rounds=3,width=40,action_width=96"
_DEFAULTS_OF_1: dict[Any, dict[str, Any]] = {
    "imitation": {"focus_length": 7, "own_moves": 0.5},
    "ppo": {"max_episode_steps": 40},
    "dqn": {"max_episode_steps": 20},
}


def read_config(folder: Path) -> dict[str, Any]:
    """In the newest version's terms. `format_version` stays that of the file."""
    config = read_small_json(folder / CONFIG, FORMAT)
    checks.mapping(f"{folder / CONFIG}: settings", config.get("settings"))
    return from_version_1(config) if config["format_version"] == 1 else config


def recipe_of(config: dict[str, Any]) -> dict[str, Any]:
    """All in a config that decides what a run learns."""
    kept = {name: value for name, value in config["settings"].items() if name not in _FREE_SETTINGS}
    return {key: config.get(key) for key in ("method", "architecture", "task")} | kept


def from_version_1(config: dict[str, Any]) -> dict[str, Any]:
    defaults = _DEFAULTS_OF_1.get(config.get("method"), {}) | {"network": _WISHES_OF_1}
    settings = {_RENAMED_SINCE_1.get(name, name): value for name, value in config["settings"].items()}
    for name in (
        "minutes",
        "init",
        "network",
        "puzzles",
        "validation",
        "min_length",
        "max_length",
        "val_steps",
    ):
        settings[name] = settings.get(name) or None
    design, *sizes = (
        settings.pop(name, None) for name in ("design", "rounds", "token_width", "action_width")
    )
    architecture = config.get("architecture")
    if settings["network"] is None and settings["init"] is None:
        architecture = settings["network"] = "{}:rounds={},width={},action_width={}".format(
            design or "wishes", *sizes
        )
    elif str(architecture).startswith(("Network ", "RouteNetwork ")):
        architecture = None  # Ours now go by name. The stored weights still have to fit.
    if settings["puzzles"] is not None:
        settings["variant"] = None
    training = _splits_named(settings["puzzles"], ["train"])
    return config | {
        "settings": defaults | settings,
        "architecture": architecture,
        "unset": [name for name, value in defaults.items() if settings.get(name, value) == value],
        "splits": {
            "training": training,
            "validation": _splits_named(settings["validation"], training and ["val"]),
        },
    }


def _splits_named(source: Any, otherwise: list[str] | None) -> list[str] | None:
    """None where the name does not tell."""
    if source is None:
        return otherwise
    if name := shipped_name(source):
        return ["test" if name in SUITES else "train" if name in POOLS else "val"]
    if str(source).lower().startswith(PREFIX):
        return [split for split in SPLITS if PuzzleGenerator.parse(source).split in (split, None)]
    return None
