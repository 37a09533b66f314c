"""What was released stays. To record additions, run `python tests/test_public_names.py`."""

import argparse
import inspect
import json
from importlib import import_module
from pathlib import Path

import gymnasium as gym

from ricochet_env.cli import COMMANDS, build_parser
from ricochet_env.envs.settings import Settings

RECORD = Path(__file__).parent / "data/public_names.json"
PACKAGES = "rules solver sweeps generation formats render observations datasets table widget".split()  # noqa: SIM905
MODULES = [
    "ricochet_env",
    *(f"ricochet_env.{name}" for name in PACKAGES),
    "ricochet_agents",
    "ricochet_agents.network",
]
NAMED = {
    "ricochet_agents.checkpoints": ["PRETRAINED", "load_network", "load_scorer", "save_checkpoint"],
    "ricochet_agents.policies": ["RicochetExtractor", "RicochetPolicy", "RicochetQPolicy"],
    "ricochet_agents.search": ["beam_search", "beam_search_batch", "play_greedily"],
    "ricochet_agents.table_player": ["BeamPlayer"],
    **{f"ricochet_agents.training.{method}": ["Settings", "train"] for method in ("imitation", "ppo", "dqn")},
}


def parameters(function):
    """Each parameter with its position, if it has one, and whether it may be left out."""
    found = []
    for position, item in enumerate(inspect.signature(function).parameters.values()):
        found.append(item.name if item.kind == item.KEYWORD_ONLY else f"{position}:{item.name}")
        if item.default is not item.empty:
            found.append(f"{item.name}?")
    return found


def python_names():
    for module_name in [*MODULES, *NAMED]:
        module = import_module(module_name)
        for name in NAMED.get(module_name) or module.__all__:
            value, path = getattr(module, name), f"{module_name}.{name}"
            ours = getattr(value, "__module__", "").startswith("ricochet_")
            yield (
                path,
                parameters(value) if ours and callable(value) and not issubclass_of(value, Exception) else [],
            )
            if ours and inspect.isclass(value):
                for base in (base for base in value.__mro__ if base.__module__.startswith("ricochet_")):
                    for member in (member for member in vars(base) if not member.startswith("_")):
                        method = getattr(value, member)
                        yield f"{path}.{member}", parameters(method) if inspect.isfunction(method) else []


def issubclass_of(value, base):
    return inspect.isclass(value) and issubclass(value, base)


def flags(parser, path):
    yield path, [flag for action in parser._actions for flag in action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                yield from flags(child, f"{path} {name}")


def public_names():
    names = dict(python_names())
    for command in COMMANDS:
        names |= {path: found for path, found in flags(build_parser(command), "ricochet") if command in path}
    names["environment IDs"] = [name for name in gym.registry if name.startswith("RicochetRobots")]
    names["environment keywords"] = [
        f"{name}={default!r}" for name, default in Settings._field_defaults.items()
    ]
    return names


def test_nothing_public_is_lost_or_unrecorded():
    recorded, current = json.loads(RECORD.read_text()), public_names()
    lost = [
        (name, set(parts) - set(current.get(name, [])))
        for name, parts in recorded.items()
        if name not in current or not set(parts) <= set(current[name])
    ]
    assert not lost, "this breaks released programs"
    assert current == recorded, "record the additions"


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(parts)}" for name, parts in sorted(public_names().items()))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
