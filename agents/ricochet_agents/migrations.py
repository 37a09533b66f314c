"""What earlier releases stored of their training, in today's terms."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ricochet_agents.records import DESCRIPTION, MOVES_TO_GO, PRETRAINED, Meaning, Record, read_small_json
from ricochet_env.envs.returns import Returns
from ricochet_env.formats.versions import Format
from ricochet_env.puzzles.generator import PREFIX, PuzzleGenerator
from ricochet_env.puzzles.reading import shipped_name
from ricochet_env.puzzles.suites import BOARDS, POOLS, SUITES
from ricochet_env.rules import SPLITS, checks

CHECKPOINT_FORMAT = Format("ricochet-checkpoint", 3)
PLANES_FORMAT = Format("ricochet-planes-checkpoint", 1)
LIST_OF_VERSION_1 = "list of puzzles"
"""The fingerprint of a list in version 1, which was taken of the training puzzles alone."""

_GIVEN_BY_METHOD = {
    **dict.fromkeys(("random", "blind", "heuristic"), ()),
    **dict.fromkeys(("ppo", "dqn", "pqn"), ("rewards",)),
    "optimal": ("solver",),
    "imitation": ("labels",),
    "self-taught": ("simulator",),
}
_RENAMED_SINCE_1 = {"envs": "num_envs", "episode_steps": "max_episode_steps"}
_EMPTY_IN_1 = "minutes", "init", "network", "puzzles", "validation", "min_length", "max_length", "val_steps"
_DEFAULTS_OF_1: dict[Any, dict[str, Any]] = {
    "imitation": {"focus_length": 7, "own_moves": 0.5},
    "ppo": {"max_episode_steps": 40},
    "dqn": {"max_episode_steps": 20},
}


def record_of_config(config: Mapping[str, Any], version: int, position: Mapping[str, Any]) -> Record:
    """From version 1 or 2 of a run's config. `position` has the `step` and the `notes`, if they are known."""
    checks.mapping("settings", config.get("settings", {}))
    config = _from_version_1(config) if version == 1 and "settings" in config else config
    method, settings = str(config.get("method")), config.get("settings", {})
    if method == "pretrained":
        return Record.from_json(read_small_json(PRETRAINED / DESCRIPTION, CHECKPOINT_FORMAT)["record"])
    given, splits = set(_GIVEN_BY_METHOD.get(method, ())), checks.mapping("splits", config.get("splits", {}))
    if method in _GIVEN_BY_METHOD and given <= {"solver"}:
        return Record(method, given=frozenset(given))
    also = {
        "shaping": settings.get("reward") == "shaped",
        "other weights": settings.get("init") or config.get("starts_trained"),
        "scored starts": shipped_name(settings.get("validation")) in BOARDS,
        "chosen starts": config.get("solver_chose")
        or any(map(settings.get, ("min_length", "max_length", "start_length"))),
    }
    task, fingerprints = config.get("task"), {}
    fingerprints[LIST_OF_VERSION_1 if version == 1 and "checksum" in str(task) else "set of puzzles"] = task
    if config.get("architecture"):
        fingerprints["network"] = config["architecture"]
    known = position.get("step") and splits.get("training") and splits.get("validation")
    record = Record.from_json(
        {
            **{key: config.get(key) for key in ("method", "sweep", "device")},
            "settings": settings,
            "unset": config.get("unset", ()),
            "fingerprints": fingerprints,
            "steps": position.get("step") or 0,
            "reported": method == "self-taught",
            "given": [*given, *(name for name, holds in also.items() if holds)],
            "max_length": settings.get("max_length") or None,
            "splits": {use: splits.get(use) or () for use in ("training", "validation")},
            "complete": bool(known and given and not also["other weights"]),
        }
    )
    return replace(record, value=_meaning_of(record, position.get("notes")))


def record_of_result(training: Mapping[str, Any], version: int) -> Record:
    """From the `training` of a track result of version 1 or 2."""
    steps = training.get("steps")
    if version == 1 and "settings" in training:
        # PPO then ran whole rollouts, and DQN whole steps of all environments.
        settings = checks.mapping("training: settings", training["settings"])
        steps, *sizes = (checks.integer(k, settings.get(k, 1), 1) for k in ("steps", "envs", "rollout_steps"))
        steps += -steps % math.prod(sizes)
    record = record_of_config(training, version, {"step": steps})
    # A result had no fingerprints, so only the names tell one network or set of puzzles from another.
    return replace(record, fingerprints={name: record.settings.get(name) for name in ("network", "puzzles")})


def description_of_checkpoint(old: Mapping[str, Any]) -> dict[str, Any]:
    """From a checkpoint of version 1 or 2, or a planes checkpoint."""
    is_distance = checks.boolean("predicts_distance", old.get("predicts_distance"))
    described = {"value": MOVES_TO_GO.to_json() if is_distance else None, "size": old.get("trained_on")}
    if old["format"] == PLANES_FORMAT.name:
        return described | {key: old.get(key) for key in ("network", "options")}
    shape = checks.fields("shape", old.get("shape"), ("rounds", "token_width", "action_width"), ["design"])
    shape["width"] = shape.pop("token_width")
    return described | {"network": shape.pop("design", "wishes"), "options": shape}


def kept_in_version_2(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """What a run kept, from the flat tensors of its state. Version 1 is the same."""
    model: dict[str, Any] = {}
    optimizer: dict[int, dict[str, Any]] = {}
    for key, value in tensors.items():
        owner, _, name = key.partition("/")
        if owner == "model":
            model[name.removeprefix("0.network.")] = value  # PQN's network was inside other layers.
        else:
            index, _, name = name.partition("/")
            optimizer.setdefault(int(index), {})[name] = value
    return {"model": model, "optimizer": {"state": optimizer}}


def _meaning_of(record: Record, notes: Any) -> Meaning | None:
    settings, network = record.settings, str(record.fingerprints.get("network", "routes"))
    if "rewards" not in record.given or not {"reward", "gamma"} <= settings.keys():
        return None
    returns = Returns(
        settings["reward"],
        settings["gamma"],
        settings.get("shaping_cap"),
        "her" in settings and settings["her"],
    )
    if record.method != "ppo":
        return Meaning(returns, per_action=True)
    if network.startswith(("routes", "wishes")) or not notes:  # Our designs had a critic apart.
        return None
    return Meaning(returns, scale=notes["returns"]["var"] ** 0.5)


def _from_version_1(config: Mapping[str, Any]) -> dict[str, Any]:
    first_network = "wishes:rounds=3,width=40,action_width=96"
    defaults = _DEFAULTS_OF_1.get(config.get("method"), {}) | {"network": first_network}
    settings = {_RENAMED_SINCE_1.get(name, name): value for name, value in config["settings"].items()}
    settings |= {name: settings.get(name) or None for name in _EMPTY_IN_1}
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
    return {
        **config,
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
