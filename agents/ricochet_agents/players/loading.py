"""From whatever names an agent to the agent."""

import copy
import importlib
import inspect
import os
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

from ricochet_agents.players.adapters import FunctionAgent, Sb3Agent
from ricochet_agents.players.agent import Agent
from ricochet_agents.players.heuristic import heuristic_scorer
from ricochet_agents.players.scorer_agent import ScorerAgent
from ricochet_agents.players.search import MAX_WIDTH
from ricochet_env.extras import require_extra
from ricochet_env.rules import RicochetError, checks
from ricochet_env.rules.errors import brief

BUILT_IN = ("random", "heuristic", "optimal", "pretrained")

_REFERENCE = re.compile(r"(?P<module>.+\.py|\w+(?:\.\w+)*):(?P<attribute>\w+(?:\.\w+)*)")


def load_agent(agent: Any, beam: int | None = None, *, avoid_repeats: bool = True, seed: int = 0) -> Agent:
    """An agent with `act(puzzle)` and `plan(puzzle)`.

    Args:
        agent: `"random"`, `"heuristic"`, `"optimal"`, `"pretrained"`, a checkpoint's path,
            `"module:name"`, a function, an SB3 model, or an `Agent`.
        beam: The width of the search for `heuristic`, `pretrained` and checkpoints. Others ignore it.
        avoid_repeats: Whether those three, without a beam, avoid going back to a state of the episode.
        seed: For `random`.
    """
    if beam is not None:
        checks.integer("beam", beam, 1, MAX_WIDTH)
    if not isinstance(agent, str | os.PathLike):
        return _with_search(
            _adapt(agent, getattr(agent, "__name__", type(agent).__name__)), beam, avoid_repeats
        )
    name = os.fspath(agent)
    built_in = name.lower() if isinstance(agent, str) and name.lower() in BUILT_IN else None
    if built_in in ("random", "optimal"):
        from ricochet_agents.players.baselines import (  # Keeps the solver from the rest.
            OptimalAgent,
            RandomAgent,
        )

        return RandomAgent(seed) if built_in == "random" else OptimalAgent()
    if built_in == "heuristic":
        return ScorerAgent(heuristic_scorer, built_in, beam, avoid_repeats=avoid_repeats)
    if not built_in and not os.path.exists(name) and (reference := _REFERENCE.fullmatch(name)):
        loaded = copy.copy(_adapt(_import(name, **reference.groupdict()), name))
        loaded.name = name
        return _with_search(loaded, beam, avoid_repeats)
    if not built_in:
        _check_checkpoint_path(name)
    require_extra("agents", "torch", "safetensors")
    from ricochet_agents.checkpoints import PRETRAINED, load_scorer

    scorer = load_scorer(PRETRAINED if built_in else Path(name))
    return ScorerAgent(scorer, built_in or name, beam, avoid_repeats=avoid_repeats)


def _with_search(agent: Agent, beam: int | None, avoid_repeats: bool) -> Agent:
    """A ready-made scorer agent keeps its own beam, and otherwise takes the options given."""
    if type(agent) is not ScorerAgent or agent.beam:
        return agent
    avoid_repeats = avoid_repeats and agent.avoid_repeats
    return ScorerAgent(
        agent.scorer, agent.name, beam, avoid_repeats=avoid_repeats, distance_weight=agent.distance_weight
    )


def _check_checkpoint_path(name: str) -> None:
    # SB3 adds the ending by itself, so its users often leave it out.
    zipped = name if os.path.exists(name) else f"{name}.zip"
    if os.path.isfile(zipped) and (zipped.lower().endswith(".zip") or zipfile.is_zipfile(zipped)):
        raise RicochetError(
            f"{zipped}: a saved SB3 or torch model holds pickles, which can run any code, so it is not "
            f"opened here. If you trust it, load it in my_agent.py, as in `model = PPO.load({zipped!r})`, "
            "and pass my_agent:model; or pass the model itself to ricochet_agents.evaluate"
        )
    if not os.path.exists(name):
        raise RicochetError(
            f"agent {name!r} is not one of {', '.join(BUILT_IN)}, an existing checkpoint, or module:callable"
        )


def _import(name: str, module: str, attribute: str) -> Any:
    """An attribute of a module that is installed, in the current folder, or given as a .py file."""
    file = Path(module) if module.endswith(".py") else None
    folder = str(file.parent.resolve()) if file else os.getcwd()
    if folder not in sys.path:
        sys.path.append(folder)  # Last, so that a stray file there cannot shadow a library.
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(file.stem if file else module)
        if file and not file.samefile(found.__file__ or ""):
            raise ImportError(f"another module is named {file.stem}, so rename the file")
        for part in attribute.split("."):
            found = getattr(found, part)
    except (Exception, SystemExit) as error:
        raise RicochetError(f"agent {name!r} cannot be loaded: {type(error).__name__}: {error}") from error
    return found


def _adapt(player: Any, name: str) -> Agent:
    if inspect.isclass(player):
        try:
            player = player()
        except Exception as error:
            raise RicochetError(f"agent {name!r} cannot be made without arguments: {error}") from error
    if isinstance(player, Agent):
        return player
    if hasattr(player, "predict") and hasattr(player, "observation_space"):
        return Sb3Agent(player, name)
    if callable(function := getattr(player, "act", player)):
        return FunctionAgent(function, name)
    raise RicochetError(
        f"agent: expected a name, a function, an SB3 model or an object with act(puzzle), got {brief(player)}"
    )
