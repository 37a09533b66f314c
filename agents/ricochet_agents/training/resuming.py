"""Telling whether a folder holds the run that is asked for."""

import math
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ricochet_agents.checkpoints import WEIGHTS
from ricochet_agents.run_config import CONFIG, read_config, recipe_of
from ricochet_agents.training.settings import CommonSettings
from ricochet_agents.training.state import STATE, cannot_go_on
from ricochet_agents.training.task import Task, checksum
from ricochet_env.puzzles import PuzzleList
from ricochet_env.rules import RicochetError, pack


def stored_config(folder: Path) -> dict[str, Any] | None:
    """None for a new or empty folder. One with other files is refused."""
    if (folder / CONFIG).exists():
        return read_config(folder)
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise RicochetError(f"{folder} is not empty and holds no run; choose another folder")
    return None


def carried_on(folder: Path, config: dict[str, Any], settings: CommonSettings, task: Task) -> dict[str, Any]:
    """The config, with all that the run in the folder has seen so far. Any other run there is refused."""
    if (stored := stored_config(folder)) is None:
        return config
    # A run from before a setting existed had its default.
    defaults = {item.name: item.metadata["usual"] for item in fields(settings)}
    theirs, ours = recipe_of(stored | {"settings": defaults | stored["settings"]}), recipe_of(config)
    theirs["architecture"] = theirs["architecture"] or ours["architecture"]
    if stored["format_version"] == 1 and theirs["task"] == _list_checksum_of_version_1(task, settings):
        theirs["task"] = ours["task"]
    for name, value in theirs.items():
        if ours.get(name) != value and not _extends(name, value, ours.get(name)):
            name_shown = {"task": "set of puzzles", "architecture": "network"}.get(name, name)
            raise RicochetError(
                f"{folder} holds another run: its {name_shown} is {value!r}, not {ours.get(name)!r}; "
                "choose another folder"
            )
    if (folder / WEIGHTS).exists() and not (folder / STATE).exists():
        raise RicochetError(
            f"{folder} has weights but no {STATE}, so the run cannot go on. {cannot_go_on(folder)}"
        )
    splits = {use: seen and sorted({*seen, *config["splits"][use]}) for use, seen in stored["splits"].items()}
    return config | {"splits": splits, "starts_trained": stored.get("starts_trained", False)}


def _extends(name: str, old: Any, new: Any) -> bool:
    """A run may be given more steps, or more minutes, where None is no limit."""
    return name in ("steps", "minutes") and isinstance(old, int | float) and (new or math.inf) > old


def _list_checksum_of_version_1(task: Task, settings: CommonSettings) -> str:
    """It was taken of the puzzles in range, less the tenth that was then held out."""
    if not isinstance(task.given, PuzzleList):
        return ""
    puzzles = list(task.given.within(*settings.lengths))
    if len(puzzles) >= 200 and settings.validation is None:
        by_board, numbers = len({puzzle.board.grid for puzzle in puzzles}) >= 10, dict[Any, int]()
        kinds = [numbers.setdefault(p.board.grid if by_board else p, len(numbers)) for p in puzzles]
        places = np.random.default_rng(0).permutation(len(numbers))[kinds]
        puzzles = [p for p, place in zip(puzzles, places, strict=True) if place >= int(0.1 * len(numbers))]
    return checksum(pack(puzzles))
