"""A training run's `config.json`. Reading it needs no torch."""

from pathlib import Path
from typing import Any

from ricochet_agents.checkpoints import read_small_json
from ricochet_env.datasets.versions import Format

FORMAT = Format("ricochet-run", 1)
CONFIG = "config.json"

# These do not change what is learned. The last two may be spelled in many ways, so the config has
# fingerprints of what they stand for: `architecture` and `task`.
_FREE_SETTINGS = ("device", "checkpoint_seconds", "val_puzzles", "validation", "network", "puzzles")


def read_config(folder: Path) -> dict[str, Any]:
    return read_small_json(folder / CONFIG, FORMAT)


def recipe_of(config: dict[str, Any]) -> dict[str, Any]:
    """All in a config that decides what a run learns."""
    settings = config.get("settings")
    kept = (
        {k: v for k, v in settings.items() if k not in _FREE_SETTINGS} if isinstance(settings, dict) else {}
    )
    return {key: config.get(key) for key in ("method", "architecture", "task")} | kept
