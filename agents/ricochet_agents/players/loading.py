"""From whatever names an agent to the agent."""

import copy
import inspect
import os
import sys
import zipfile
from pathlib import Path
from typing import Any

from ricochet_agents.players.adapters import FunctionAgent, Sb3Agent
from ricochet_agents.players.agent import Agent
from ricochet_agents.players.baselines import OptimalAgent, RandomAgent
from ricochet_agents.players.heuristic import heuristic_scorer
from ricochet_agents.players.learned import ObservationAgent, learned_of
from ricochet_agents.players.scorer_agent import BLIND_NODES, ScorerAgent, blind_scorer, check_search
from ricochet_agents.records import SHIPPED, Record
from ricochet_agents.signatures import parameters_of, required_by
from ricochet_env.references import import_reference, is_reference
from ricochet_env.rules import RicochetError, checks, deal
from ricochet_env.rules.errors import brief

BUILT_IN = ("random", "blind", "heuristic", "optimal", *SHIPPED)


def load_agent(
    agent: Any,
    beam: int | None = None,
    *,
    nodes: int | None = None,
    avoid_repeats: bool | None = None,
    seed: int = 0,
    network: Any = None,
    device: Any = None,
) -> Agent:
    """An agent with `act(puzzle)` and `plan(puzzle)`.

    Args:
        agent: `"random"`, `"blind"`, `"heuristic"`, `"optimal"`, `"pretrained"`, `"pretrained-plain"`,
            a checkpoint's path, `"module:name"`, a torch module on the planes, a function, an SB3 model, or
            an `Agent`.
        beam: The width of the search for `heuristic`, networks and checkpoints. Others ignore it.
        nodes: Instead of a beam: the most states that they may score for one puzzle. `blind` has 1,000.
        avoid_repeats: Whether an agent that gives logits, without a search, avoids going back to a state of
            the episode. By default it does.
        seed: For `random`.
        network: For the checkpoint of a network of your own: see `checkpoints.load_network`.
        device: Such as `"cpu"`, `"cuda:1"` or `"mps"`. By default a checkpoint takes a CUDA GPU if there is
            one, and a module stays where it is. One that is elsewhere is copied.
    """
    check_search(beam, nodes)
    if avoid_repeats is not None:
        checks.boolean("avoid_repeats", avoid_repeats)
    if device is not None:
        from ricochet_agents.network.hardware import pick_device

        device = pick_device(device)
    if isinstance(agent, str | os.PathLike):
        loaded = _load_named(agent, avoid_repeats, seed, network, device)
    else:
        loaded = _adapt(agent, getattr(agent, "__name__", type(agent).__name__), avoid_repeats, device)
    if device is not None and device_of(loaded) not in (None, str(device)):
        raise RicochetError(f"device: {loaded.name} is on {device_of(loaded)}; load or make it on {device}")
    return _with_search(loaded, beam, nodes, avoid_repeats is not False)


def record_of(agent: Agent) -> Record | None:
    """What is known of an agent's training, however it was named."""
    if learned := learned_of(agent):
        return learned.current_record()
    if isinstance(agent, OptimalAgent):
        return Record("optimal", given=frozenset(["solver"]))
    is_ours = type(agent) is RandomAgent or getattr(agent, "scorer", None) in (heuristic_scorer, blind_scorer)
    return Record(agent.name) if is_ours else None


def device_of(agent: Agent) -> str | None:
    """Where an agent's weights are, if that shows."""
    if learned := learned_of(agent):
        return learned.device
    player = agent.player if isinstance(agent, FunctionAgent | Sb3Agent) else None
    torch = sys.modules.get("torch")
    weights = player.parameters() if torch and isinstance(player, torch.nn.Module) else ()
    return next((str(weight.device) for weight in weights), None)


def _load_named(agent: Any, avoid_repeats: bool | None, seed: int, network: Any, device: Any) -> Agent:
    name = os.fspath(agent)
    built_in = name.lower() if isinstance(agent, str) and name.lower() in BUILT_IN else None
    if built_in in ("random", "optimal"):
        return RandomAgent(seed) if built_in == "random" else OptimalAgent()
    if built_in in ("heuristic", "blind"):
        return ScorerAgent(heuristic_scorer if built_in == "heuristic" else blind_scorer, built_in)
    if not built_in and is_reference(name):
        loaded = copy.copy(_adapt(import_reference(name, "agent"), name, avoid_repeats, device))
        loaded.name = name
        return loaded
    if not built_in:
        _check_checkpoint_path(name)
    from ricochet_agents.checkpoints import load_scorer

    return ScorerAgent(load_scorer(built_in or Path(name), network, device or "auto"), built_in or name)


def _with_search(agent: Agent, beam: int | None, nodes: int | None, avoid_repeats: bool) -> Agent:
    """A ready-made scorer agent keeps its own search, and otherwise takes the options given."""
    if type(agent) not in (ScorerAgent, ObservationAgent):
        return agent
    assert isinstance(agent, ScorerAgent)
    if agent.beam or agent.nodes:
        return agent
    if agent.scorer is blind_scorer:
        beam, nodes = None, nodes or BLIND_NODES
    avoid_repeats = avoid_repeats and agent.avoid_repeats
    return ScorerAgent(
        agent.scorer,
        agent.name,
        beam,
        nodes=nodes,
        avoid_repeats=avoid_repeats,
        distance_weight=agent.distance_weight,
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


def _adapt(player: Any, name: str, avoid_repeats: bool | None, device: Any) -> Agent:
    if inspect.isclass(player) or (inspect.isfunction(player) and not parameters_of(player)):
        try:
            player = player()
        except Exception as error:
            raise RicochetError(f"agent {name!r} cannot be made without arguments: {error}") from error
    if hasattr(player, "watch") and isinstance(getattr(player, "agent", None), Agent):  # A `Run`.
        player = player.agent
    if isinstance(player, Agent):
        return player
    if hasattr(player, "predict") and hasattr(player, "observation_space"):
        return Sb3Agent(player, name, avoid_repeats is not False)
    if _is_network(player):
        from ricochet_agents.checkpoints import checkpoint_of

        if device is not None and any(weight.device != device for weight in player.parameters()):
            player = copy.deepcopy(player).to(device)
        return ScorerAgent(checkpoint_of(player), name)
    if callable(function := getattr(player, "act", player)):
        return FunctionAgent(function, name, avoid_repeats is not False)
    raise RicochetError(
        "agent: expected a name, a function, a torch module, an SB3 model or an object with act(puzzle), "
        f"got {brief(player)}"
    )


def _is_network(player: Any) -> bool:
    """Whether this is a torch module that scores batches, rather than one that is asked with a puzzle."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(player, torch.nn.Module):
        return False
    from ricochet_agents.checkpoints import checkpoint_of
    from ricochet_agents.network import Network
    from ricochet_agents.network.planes import wrapped_name

    if isinstance(player, Network) or wrapped_name(player) or checkpoint_of(player).size:
        return True
    # Both kinds of module may call their method `act` and its argument anything, so only a trial tells.
    asked = getattr(player, "act", player.forward)
    if "puzzle" in required_by(asked):
        return False
    try:
        asked(deal(0, "mini", split="train"))
    except Exception as error:  # What wants a tensor trips over the puzzle's type.
        return isinstance(error, TypeError | AttributeError | AssertionError) or "Puzzle" in str(error)
    return False
