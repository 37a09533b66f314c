"""Released import paths of modules that have moved. Each gives the very module of the new path."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PLAYERS = ("adapters", "agent", "baselines", "heuristic", "loading", "scorer_agent", "search")
_EVALUATION = ("episodes", "intervals", "results", "scores", "tables")
_REPORT = ("report", "report.page", "report.plots", "report.replays")

MOVED = {
    **{name: f"players.{name}" for name in _PLAYERS},
    **{name: f"evaluation.{name}" for name in _EVALUATION + _REPORT},
    "table_player": "players.bidding",
    "network.lanes": "network.channels",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and module in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        new_path = MOVED[module.__name__.partition(".")[2]]
        # An import gives whatever is in sys.modules once the loader is done.
        sys.modules[module.__name__] = import_module(f"{__package__}.{new_path}")
